import base64
import io
import json

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from saliency_torch.data import Screen, load_files
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.reader import read_outlines
from saliency_torch.data.paths import find_images
from saliency_torch.objects import Regions

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")

CORNERS = [[10, 20], [40, 20], [40, 30], [10, 30]]
MASK = np.zeros((60, 80), np.uint8)
MASK[20:30, 10:40] = 1
POINTS = "".join(f"<pt><x>\n{x}\n</x><y>{y}</y></pt>" for x, y in CORNERS)
XML = (
    f"<annotation><filename>old_name.jpg</filename><object><name> thé </name><polygon>{POINTS}</polygon></object>"
    f"<object><name>gone</name><deleted>1</deleted><polygon>{POINTS}</polygon></object></annotation>"
)


def labelme(**shape):
    return json.dumps({"imagePath": "..\\pictures\\007.jpg", "shapes": [{"label": "thé", **shape}]})


def coco(segmentation, width=80, **more):
    return json.dumps({
        "images": [{"id": 5, "file_name": "007.jpg", "height": 60, "width": width}],
        "categories": [{"id": 2, "name": "thé"}],
        "annotations": [
            {"image_id": 5, "category_id": 2, "segmentation": segmentation, "bbox": [10, 20, 30, 10], **more}
        ],
    })  # fmt: skip


def cvat(*shapes):
    return f'<annotations><image name="007.jpg" width="80" height="60">{"".join(shapes)}</image></annotations>'


VIA_BOX = {"name": "rect", "x": 10, "y": 20, "width": 30, "height": 10}
VIA_POLYGON = {"name": "polygon", "all_points_x": [10, 40, 40, 10], "all_points_y": [20, 20, 30, 30]}


def via(shape, attributes=None, version=2):
    region = {"shape_attributes": shape, "region_attributes": attributes or {"what": "thé"}}
    regions = [region] if version == 2 else {"0": region}
    return {"007.jpg123": {"filename": "007.jpg", "size": 123, "regions": regions}}


def via_csv(first_heading):
    rows = [("café.png", 5, "{}", "{}"), ("007.jpg", 9, json.dumps(VIA_BOX), json.dumps({"kind": {"thé": True}}))]
    columns = [first_heading, "file_size", "region_shape_attributes", "region_attributes"]
    return pd.DataFrame(rows, columns=columns).to_csv(index=False)


def vertices(header, row, order=range(4)):
    return "\n".join([header, *(row.format(*CORNERS[i], i + 1) for i in order)])


def boxes_of(outlines, size=(60, 80)):
    """Each outline's label, area, left, top, right and bottom."""
    found = Regions([[outline.shape for outline in outlines]], size)
    parts = zip(outlines, found.areas[0].tolist(), found.boxes[0].tolist(), strict=True)
    return [(outline.label, area, *box) for outline, area, box in parts]


@pytest.fixture
def read(images, tmp_path):
    """Write one file, and give the outlines that it puts on 007.jpg."""

    def read(name, text, **settings):
        (tmp_path / name).write_text(text, "utf-8")
        return read_outlines(tmp_path / name, find_images(images), Log(), **settings)["007.jpg"]

    return read


def regions_of(dataset, name):
    size = next(stimulus.size for stimulus in dataset.stimuli if stimulus.name == name)
    return Regions([[outline.shape for outline in dataset.outlines[name]]], size)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("007.xml", XML),
        ("renamed.json", labelme(points=CORNERS)),
        ("007.json", labelme(points=[[40, 30], [10, 20]], shape_type="rectangle")),
        ("all.json", coco([np.ravel(CORNERS).tolist()])),
        ("all.json", coco([])),
        ("all.json", coco({"size": [60, 80], "counts": [620, *[10, 50] * 29, 10, 2430]})),
        ("all.json", coco({"size": [60, 80], "counts": coco_masks.encode(np.asfortranarray(MASK))["counts"].decode()})),
        ("all.json", coco([[]], ignore=0, attributes={"rotation": 180})),
        ("all.json", coco([np.ravel(CORNERS).tolist()], attributes={"rotation": 45})),
        ("café.json", coco([])),
        ("all.xml", cvat('<box label="thé" xtl="20" ytl="10" xbr="30" ybr="40" rotation="90.00"/><tag label="a"/>')),
        ("all.xml", cvat('<polygon label="thé" points="10,20;40,20;40,30;10,30"/><points label="a" points="1,2"/>')),
        ("all.xml", cvat('<mask label="thé" rle="0, 300, 30" left="10" top="20" width="30" height="11"/>')),
        ("via.json", json.dumps(via(VIA_BOX))),
        ("via.json", json.dumps(via(VIA_POLYGON, {"note": "x", "Name": "thé"}, version=1))),
        ("via.json", json.dumps({"_via_settings": {}, "_via_img_metadata": via(VIA_POLYGON)})),
        ("via.csv", via_csv("filename")),
        ("via.csv", via_csv("#filename")),
        ("007.ias", "# EyeLink Interest Area Set\r\n\r\nRECTANGLE\t1\t10\t20\t40\t30\tthé\r\n"),
        ("007.ias", "rectangle 1.0 1e1 2.0E+01 40 30 the\N{COMBINING ACUTE ACCENT}"),
        ("007.jpg.ias", "FREEHAND 1 10,20 40, 20 40.0,30 10,30 thé"),
        ("007.txt", 'FREEHAND,1,"10,20","40,20","40,30","10,30",thé,,'),
        ("all.csv", "image,label,left,top,right,bottom\n007.jpg,thé,10,20,40,30"),
        ("all.csv", "Regions\n\nStimulus;AOI name;X;Y;Width;Height\n7;thé;10,0;20;30;10"),
        ("all.csv", "filename,width,height,class,xmin,ymin,xmax,ymax\n007.jpg,80,60,thé,10,20,40,30"),
        ("all.csv", "image,aoi,center_x,center_y,w,h,angle\n007,thé,25,25,30,10,0"),
        ("007.csv", "name,x0,y0,x1,y1\nthé,10,20,40,30"),
        ("007.csv", "name,x1,y1,x2,y2\nthé,40,30,10,20"),
        ("007.csv", "name,x1,y1,x2,y2,x3,y3,x4,y4,x5,y5\nthé,10,20,40,20,40,30,10,30,,"),
        ("all.csv", vertices("image,id,label,x,y", "007.jpg,1,thé,{},{}")),
        ("all.tsv", vertices("image\tregion\tx\ty\tvertex", "007.jpg\tthé\t{}\t{}\t{}", [2, 0, 3, 1])),
        ("report.xls", "RECORDING_SESSION_LABEL\timage\tIA_ID\tIA_LABEL\tIA_LEFT\tIA_TOP\tIA_RIGHT\tIA_BOTTOM\n"
         "p1\t007.jpg\t1\tthé\t10\t20\t40\t30\np2\t007.jpg\t1\tthé\t10\t20\t40\t30"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)  # fmt: skip
def test_each_format_gives_the_same_box(images, tmp_path, name, text, encoding):
    (tmp_path / name).write_text(text, encoding)
    (tmp_path / f"{name}~").write_text("a backup")
    dataset = load_files(images, outlines=tmp_path)
    assert [outline.label for outline in dataset.outlines["007.jpg"]] == ["thé"]
    found = regions_of(dataset, "007.jpg")
    assert (found.boxes.tolist(), found.areas.item()) == ([[[10, 20, 40, 30]]], 300)


@pytest.mark.parametrize("kind", ["grey", "deep", "colour"])
def test_label_images(images, tmp_path, kind):
    labels = MASK.copy()
    labels[25:, 35:] = 2
    pixels = {
        "grey": labels,
        "deep": labels * np.uint16(300),
        "colour": np.uint8([[0, 0, 0], [0, 9, 0], [9, 0, 0]])[labels],
    }
    Image.fromarray(pixels[kind]).save(tmp_path / "007.png")
    assert regions_of(load_files(images, outlines=tmp_path), "007.jpg").areas.tolist() == [[275, 35 * 45]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("007.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', "entities"),
        ("007.xml", "<a>" * 5000, "nested"),
        ("007.json", "[" * 200_000, "nested"),
        ("007.xml", XML[:-9], "not well formed"),
        ("007.json", labelme(), "'points'"),
        ("007.json", labelme(points=[[1, 2], [3, float("nan")], [5, 1]]), "finite"),
        ("all.json", coco([], width=160), "160×60"),
        ("all.json", coco({"size": [60, 80], "counts": [620, 10**6]}), "Correct it"),
        ("all.json", "{}", "neither"),
        ("all.json", "[]", "neither"),
        ("all.json", coco([], bbox=[10, 20, 30, 10, 0.5]), "bbox"),
        ("007.xml", "<annotation><object><bndbox/></object></annotation>", "not a LabelMe"),
        ("007.ias", "0 -500 RECTANGLE 1 10 20 40 30 a", "line 1 is a dynamic area"),
        ("007.ias", "#\nRECTANGLE 1 10 20 40 a", "line 2 lacks"),
        ("007.ias", "RECTANGLE\t1\t10,5\t20\t40\t30", "decimal commas"),
        ("007.ias", "RECTANGLE 1 10 20 140 30", "beyond their images.*`screen="),
        ("007.csv", "label,left,top,right,bottom\na,0.1,0.2,0.5,0.9", "too small"),
        ("007.csv", "label,left,top,right,bottom\na,-20,-10,20,10", "beyond their images"),
        ("007.csv", "label,left,top,right,bottom\na,10,30,40,20", "row 2.*downwards"),
        ("007.csv", "label,left,top,right,bottom\na,10,,40,20", "row 2 has no 'top'"),
        ("007.csv", "label,x,y,w,h,rotation\na,10,20,30,10,15", "row 2 is rotated"),
        ("007.csv", "label,shape,x,y,w,h\na,star,10,20,30,10", "neither a rectangle"),
        ("007.csv", "observer,id,left,top,right,bottom\na,1,1,2,8,9\nb,1,5,2,9,9", "row 3.*elsewhere"),
        ("007.csv", "id,x,y\n1,5,5\n2,9,9\n1,9,5\n2,9,20\n1,5,9\n2,20,9", "'vertex'"),
        ("007.csv", "id,label,x,y\n1,dor,5,5\n1,door,9,5\n1,door,9,9\n1,door,5,9", "row 2.*fewer than three"),
        ("007.csv", vertices("observer,aoi,x,y", "p1,a,{},{}"), "no column for regions"),
    ],
    ids=lambda value: value if len(value) < 12 else "",
)
def test_wrong_files_are_named(images, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        load_files(images, outlines=tmp_path)


@pytest.mark.parametrize("degrees", [30, 90, -20, 200])
def test_rotated_shapes_turn_clockwise_about_their_centres(read, degrees):
    box = cv2.boxPoints(((25, 25), (30, 10), degrees))
    attributes = f"<type>bounding_box</type><attributes>occluded=False, rotation={degrees}.0</attributes>"
    for name, text in [
        ("a.json", coco([], attributes={"rotation": degrees})),
        ("a.xml", cvat(f'<box label="a" xtl="10" ytl="20" xbr="40" ybr="30" rotation="{degrees}"/>')),
        ("007.xml", XML.replace("</name>", f"</name>{attributes}")),
    ]:
        corners = read(name, text)[0].shape.polygons[0]
        assert np.linalg.norm(corners[:, None] - box, axis=2).min(0).max() < 1e-4

    ellipse = {"name": "ellipse", "cx": 40, "cy": 30, "rx": 20, "ry": 8, "theta": np.radians(degrees)}
    for name, text in [
        ("a.json", json.dumps(via(ellipse))),
        ("a.xml", cvat(f'<ellipse label="a" cx="40" cy="30" rx="20" ry="8" rotation="{degrees}"/>')),
    ]:
        corners = read(name, text)[0].shape.polygons[0]
        reference = cv2.ellipse2Poly((4000, 3000), (2000, 800), degrees, 0, 360, 1) / 100
        assert np.linalg.norm(corners[:, None] - reference, axis=2).min(1).max() < 0.2


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("007.ias", "ELLIPSE 4 20 10 60 50"),
        ("007.csv", "id,shape,left,top,right,bottom\n4,Ellipse,20,10,60,50"),
        ("007.csv", "id,x,y,radius\n4,40,30,20"),
        ("a.json", json.dumps(via({"name": "circle", "cx": 40, "cy": 30, "r": 20}, {"n": 4}))),
    ],
    ids=range(4),
)
def test_circles(read, name, text):
    assert boxes_of(read(name, text)) == [("4", pytest.approx(np.pi * 400, rel=0.01), 20, 10, 60, 50)]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_regions_in_a_workbook_or_with_typed_columns(images, tmp_path, caplog, suffix):
    regions = pd.DataFrame(CORNERS, columns=["x", "y"]).assign(image=7, id=3)
    save = regions.to_excel if suffix == "xlsx" else regions.to_parquet
    save(tmp_path / f"regions.{suffix}")
    assert boxes_of(load_files(images, outlines=tmp_path).outlines["007.jpg"]) == [("3", 300, 10, 20, 40, 30)]
    assert not caplog.records


def test_a_label_that_is_used_twice_is_two_polygons(read):
    first = vertices("label,x,y,vertex", "a,{},{},{}")
    found = read("007.csv", first + "\na,50,5,1\na,60,5,2\na,60,15,3\na,50,15,4")
    assert boxes_of(found) == [("a", 300, 10, 20, 40, 30), ("a", 100, 50, 5, 60, 15)]


def test_what_is_marked_to_be_ignored_is_no_object(images, tmp_path):
    shapes = [{"label": label, "points": CORNERS} for label in ("__ignore__", "door", "_background_")]
    (tmp_path / "café.json").write_text(json.dumps({"shapes": shapes}))
    document = json.loads(coco([]))
    flags = [{"ignore": 1}, {"ignore": True}, {"attributes": {"ignore": True}}, {"category_id": 0}, {"iscrowd": 1}]
    document["annotations"] = [document["annotations"][0] | flag for flag in flags]
    document["categories"].append({"id": 0, "name": "_background_"})
    (tmp_path / "all.json").write_text(json.dumps(document))
    dataset = load_files(images, outlines=tmp_path)
    assert [[outline.label for outline in own] for own in dataset.outlines.values()] == [["thé"], ["door"]]
    assert dataset.log.dropped == {"Areas marked to be ignored, or as background": 6}


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
def test_a_palette_is_read_by_colour(images, tmp_path, suffix):
    indices = np.where(MASK, 0, 1).astype(np.uint8)
    indices[20:30, 30:40] = 2
    indices[:5] = 3
    picture = Image.fromarray(indices)
    picture.putpalette([255, 0, 0, 0, 0, 0, 255, 0, 0, 224, 224, 192])
    picture.save(tmp_path / f"007.{suffix}")
    assert boxes_of(load_files(images, outlines=tmp_path).outlines["007.jpg"]) == [("#ff0000", 300, 10, 20, 40, 30)]


def test_a_label_image_with_smoothed_edges_is_refused(images, tmp_path):
    disc = cv2.circle(np.zeros((60, 80), np.uint8), (40, 30), 20, 255, -1, cv2.LINE_AA)
    Image.fromarray(disc).save(tmp_path / "007.png")
    with pytest.raises(ValueError, match="edges are smoothed"):
        load_files(images, outlines=tmp_path)


MASKS = {
    "white": Image.fromarray(MASK * 255),
    "ones": Image.fromarray(MASK),
    "bits": Image.fromarray(MASK > 0),
    "deep": Image.fromarray(MASK * np.uint16(65535)),
    "palette": Image.fromarray(MASK * 255).convert("RGB").quantize(2),
    "black layer": Image.fromarray(np.uint8([[255, 255, 255, 0], [0, 0, 0, 255]])[MASK]),
    "opaque": Image.fromarray(MASK * 255).convert("RGBA"),
}


@pytest.mark.parametrize("folder", ["007.jpg", "007"])
@pytest.mark.parametrize("kind", MASKS)
def test_a_folder_of_masks(images, tmp_path, folder, kind):
    (tmp_path / folder).mkdir()
    MASKS[kind].save(tmp_path / folder / "café.png")
    Image.fromarray(255 - MASK * 255).save(tmp_path / folder / "ground.jpg")
    for place in (tmp_path, tmp_path / folder):
        found = load_files(images, outlines=place).outlines
        assert list(found) == ["007.jpg"]
        assert boxes_of(found["007.jpg"]) == [("café", 300, 10, 20, 40, 30), ("ground", 4500, 0, 0, 80, 60)]


@pytest.mark.parametrize(
    ("pixels", "message"),
    [(255 - MASK * 255, "black on white"), (MASK * 127 + 128, "several tones"), (MASK[:50], "drawn on 80×50")],
    ids=range(3),
)
def test_wrong_masks(images, tmp_path, pixels, message):
    (tmp_path / "007.jpg").mkdir()
    Image.fromarray(pixels).save(tmp_path / "007.jpg/door.png")
    with pytest.raises(ValueError, match=message):
        load_files(images, outlines=tmp_path)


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


@pytest.mark.parametrize("case", ["cvat-rotated-box", "labelme-ignore", "titta-aoi-masks", "via-json"])
def test_the_shared_cases(real_data, case):
    folder = real_data / "cases" / case
    settings = json.loads((folder / "settings.json").read_text())
    dataset = load_files(folder / "images", **{name: folder / path for name, path in settings.items()})
    expected = pd.read_csv(folder / "expected_outlines.csv").drop(columns="image")
    assert boxes_of(dataset.outlines["barn.png"], (600, 800)) == list(expected.itertuples(index=False, name=None))


def test_a_real_table_of_vertices(real_data):
    folder = real_data / "taskvis"
    dataset = load_files(folder / "images", outlines=folder / "regions.csv")
    found = [
        (outline.label, outline.shape.polygons[0].tolist()) for own in dataset.outlines.values() for outline in own
    ]
    regions = pd.read_csv(folder / "regions.csv").groupby(["image", "id", "label"], sort=False)
    assert found == [(label.strip(), rows[["x", "y"]].to_numpy().tolist()) for (_, _, label), rows in regions]


def test_real_coco_and_labelme_files(real_data):
    folder = real_data / "formats/coco"
    dataset, document = load_files(folder, outlines=folder), json.loads(next(folder.glob("*.json")).read_text())
    for image in document["images"]:
        areas = [item["area"] for item in document["annotations"] if item["image_id"] == image["id"]]
        assert regions_of(dataset, image["file_name"]).areas[0].tolist() == areas
    folder = real_data / "formats/labelme_json"
    dataset = load_files(folder, outlines=folder)
    assert dataset.log.dropped == {"Outlines with no area on the image (points, lines)": 3}
    mask = json.loads((folder / "primitives.json").read_text())["shapes"][-1]["mask"]
    areas = regions_of(dataset, "primitives.jpg").areas[0]
    np.testing.assert_allclose(
        areas[[0, 1, 4]],
        [100 * 100, np.pi * (30**2 + 41**2), np.count_nonzero(Image.open(io.BytesIO(base64.b64decode(mask))))],
        rtol=0.02,
    )
