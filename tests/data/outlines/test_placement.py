"""Outlines reach the right image, and the right place on it."""

import pandas as pd
import pytest
from PIL import Image

from saliency_torch.data import Screen, load_files
from tests.data.outlines.drawings import CORNERS, MASK, XML, boxes_of, coco, labelme

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


def test_other_tables_and_pictures_in_the_folder_are_passed_over(images, table, tmp_path):
    (tmp_path / "007.xml").write_text(XML, "utf-8")
    table.assign(label="a").to_csv(tmp_path / "fixations.csv")
    Image.fromarray(MASK).save(tmp_path / "café.png")
    dataset = load_files(images, outlines=tmp_path)
    assert list(dataset.outlines) == ["007.jpg"]
    assert "'fixations.csv' had no columns for regions" in dataset.log.notes[0]


TABLE = "label,left,top,right,bottom\na,{},{},{},{}"


@pytest.mark.parametrize(
    ("name", "text", "place", "coordinates"),
    [
        ("007.ias", "RECTANGLE 1 15 24 45 34 a", (5, 4, 80, 60), "auto"),
        ("007.ias", "RECTANGLE 1 120 110 180 140 a", (100, 50, 160, 180), "auto"),
        ("007.ias", "RECTANGLE 1 10 20 40 30 a", None, "image"),
        ("007.csv", TABLE.format(110, 70, 140, 80), (100, 50, 80, 60), "auto"),
        ("007.csv", TABLE.format(10, 20, 40, 30), (100, 50, 80, 60), "auto"),
        ("007.csv", TABLE.format(15, 24, 45, 34), (5, 4, 80, 60), "screen"),
        ("007.csv", TABLE.format(10, 20, 40, 30), (5, 4, 80, 60), "image"),
        ("007.json", labelme(points=CORNERS, label="a"), (5, 4, 80, 60), "screen"),
    ],
    ids=range(8),
)
def test_regions_land_on_the_image_wherever_it_was_shown(read, name, text, place, coordinates):
    found = read(name, text, places={"007.jpg": place}, coordinates=coordinates)
    assert boxes_of(found) == [("a", 300, 10, 20, 40, 30)]


@pytest.mark.parametrize(
    ("name", "text", "place", "message"),
    [
        ("007.csv", TABLE.format(15, 24, 45, 34), (5, 4, 80, 60), "outline_coordinates='screen'"),
        ("007.csv", TABLE.format(15, 24, 45, 34), None, "outline_coordinates='screen'"),
        ("007.ias", "RECTANGLE 1 15 24 45 34 a", None, "no one known place"),
    ],
    ids=range(3),
)
def test_regions_whose_place_is_in_doubt_are_refused(read, name, text, place, message):
    with pytest.raises(ValueError, match=message):
        read(name, text, places={"007.jpg": place})


@pytest.mark.parametrize(
    ("screen", "edges"),
    [
        (Screen(size=(100, 80)), (20, 30, 50, 40)),
        (Screen(size=(200, 120), scale="fit"), (40, 40, 100, 60)),
        (Screen(size=(160, 180), scale="stretch"), (20, 60, 80, 90)),
        (Screen(offset=(7, 3)), (17, 23, 47, 33)),
    ],
)
@pytest.mark.parametrize("has_fixations", [True, False])
def test_interest_areas_and_fixations_go_through_one_screen(images, tmp_path, screen, edges, has_fixations):
    (tmp_path / "007.ias").write_text("RECTANGLE 1 {} {} {} {} a".format(*edges))
    corners = pd.DataFrame({"observer": "a", "image": "007.jpg", "x": edges[::2], "y": edges[1::2]})
    dataset = load_files(images, corners if has_fixations else None, tmp_path, screen=screen)
    assert boxes_of(dataset.outlines["007.jpg"]) == [("a", 300, 10, 20, 40, 30)]
    if has_fixations:
        assert dataset.fixations[["x", "y"]].to_numpy().tolist() == [[10, 20], [40, 30]]


def test_interest_areas_follow_the_geometry_that_a_tracker_states(images, tmp_path):
    def export(lefts):
        shown = {"Presented Media name": "007.jpg", "Presented Media width": 160, "Presented Media height": 120}
        return pd.DataFrame(
            {
                "Recording timestamp": 1000,
                "Participant name": ["ann", "bob"],
                **shown,
                "Presented Media position X (DACSpx)": lefts,
                "Presented Media position Y (DACSpx)": 50,
                "Eye movement type": "Fixation",
                "Gaze event duration": 200,
                "Eye movement type index": 1,
                "Fixation point X": 150,
                "Fixation point Y": 100,
            }
        )

    (tmp_path / "007.ias").write_text("RECTANGLE 1 120 90 180 110 a")
    assert boxes_of(load_files(images, export([100, 100]), tmp_path).outlines["007.jpg"]) == [
        ("a", 300, 10, 20, 40, 30)
    ]
    with pytest.raises(ValueError, match="no one known place"):
        load_files(images, export([100, 60]), tmp_path)


@pytest.mark.parametrize("kind", ["labelme", "xml", "coco", "coco beside", "table", "label image", "masks", "ias"])
def test_outlines_stay_in_their_images_folder(tmp_path, kind):
    for name in ("Action/007.jpg", "Art/001.jpg"):
        (tmp_path / "images" / name).parent.mkdir(parents=True)
        Image.new("RGB", (80, 60)).save(tmp_path / "images" / name)
    folder = tmp_path / "outlines"
    (folder / "Art/007.jpg").mkdir(parents=True)
    (folder / "Art/001.jpg").mkdir()
    for stem in ("007", "001"):
        if kind in ("label image", "masks"):
            Image.fromarray(MASK).save(folder / (f"Art/{stem}.jpg/a.png" if kind == "masks" else f"Art/{stem}.png"))
            continue
        name, text = {
            "labelme": (f"Art/{stem}.json", labelme(points=CORNERS).replace(r"..\\pictures\\007", stem)),
            "xml": (f"Art/{stem}.xml", XML.replace("old_name", stem)),
            "coco": (f"{stem}.json", coco([]).replace("007", f"Art/{stem}")),
            "coco beside": (f"Art/all{stem}.json", coco([]).replace("007", stem)),
            "table": (f"{stem}.csv", f"image,left,top,right,bottom\nArt/{stem}.jpg,1,2,30,40"),
            "ias": (f"Art/{stem}.ias", "RECTANGLE 1 1 2 30 40"),
        }[kind]
        (folder / name).write_text(text, "utf-8")
    dataset = load_files(tmp_path / "images", outlines=folder)
    assert list(dataset.outlines) == ["Art/001.jpg"]
    assert dataset.log.dropped["Outlines of images that are missing or have no fixations"] == 1
