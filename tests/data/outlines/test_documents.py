"""Outlines from labelling tools' documents and from tables."""

import base64
import io
import json

import cv2
import numpy as np
import pandas as pd
import pytest
from PIL import Image
from pycocotools import mask as coco_masks

from saliency_torch.data import load_files
from tests.data.outlines.drawings import CORNERS, MASK, XML, boxes_of, coco, labelme, regions_of

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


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
