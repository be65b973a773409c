import base64
import io
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from saliency_torch.data import load_files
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


def coco(segmentation, width=80):
    return json.dumps({
        "images": [{"id": 5, "file_name": "007.jpg", "height": 60, "width": width}],
        "categories": [{"id": 2, "name": "thé"}],
        "annotations": [{"image_id": 5, "category_id": 2, "segmentation": segmentation, "bbox": [10, 20, 30, 10]}],
    })  # fmt: skip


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
    ],
    ids=range(7),
)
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
    ],
    ids=range(9),
)
def test_wrong_files_are_named(images, tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(ValueError, match=f"{name}.*{message}"):
        load_files(images, outlines=tmp_path)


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
