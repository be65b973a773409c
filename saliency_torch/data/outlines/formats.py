"""The file formats of labelling tools."""

import base64
import io
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from defusedxml import ElementTree
from pycocotools import mask as coco_masks

from saliency_torch.data.dataset import Outline
from saliency_torch.data.log import Log
from saliency_torch.data.tables import read_text
from saliency_torch.ops.raster import Shape, label_runs
from saliency_torch.ops.resample import Size
from saliency_torch.runtime.decoding import MAX_PIXELS, open_image

MAX_LABELS = 10_000
MAX_NESTING = 200


class Labelled(NamedTuple):
    """One image's objects, with the name and size that the file gives for the image."""

    image: str | None
    size: Size | None
    outlines: list[Outline]


def _size(height: Any, width: Any) -> Size | None:
    return (int(height), int(width)) if height and width else None


def read_labelme_xml(path: Path, log: Log) -> Iterator[Labelled]:
    """An annotation from MIT's LabelMe."""
    depth, events = 0, ElementTree.iterparse(io.StringIO(read_text(path).lstrip()), ("start", "end"))
    for event, _ in events:
        depth += 1 if event == "start" else -1
        if depth > MAX_NESTING:
            raise RecursionError
    root, outlines = events.root, []
    if root.tag != "annotation" or root.find("object/bndbox") is not None:
        raise ValueError("it is not a LabelMe annotation")
    for item in root.iterfind("object"):
        if item.findtext("deleted", "").strip() not in ("", "0"):
            log.drop("Outlines marked as deleted")
        elif item.find("polygon") is None:
            log.drop("LabelMe objects with no polygon")
        else:
            points = [[float(pt.findtext(axis, "")) for axis in "xy"] for pt in item.iterfind("polygon/pt")]
            outlines.append(Outline(item.findtext("name", "").strip(), Shape.of(np.reshape(points, (-1, 2)))))
    size = _size(*(root.findtext(f"imagesize/{side}", "").strip() for side in ("nrows", "ncols")))
    yield Labelled(root.findtext("filename", "").strip(), size, outlines)


def _labelme_shape(item: dict[str, Any]) -> Shape:
    kind, points = item.get("shape_type") or "polygon", np.array(item["points"], float).reshape(-1, 2)
    if kind == "mask":
        inside = np.asarray(open_image(io.BytesIO(base64.b64decode(item["mask"]))).convert("L")) > 0
        left, top = points.min(0).astype(int)
        return Shape(runs=Shape.of(inside).runs + np.array([top, left, left]))
    if kind == "rectangle" and len(points) == 2:
        points = np.stack([points[[0, 1, 1, 0], 0], points[[0, 0, 1, 1], 1]], 1)
    elif kind == "circle":
        angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
        points = points[0] + np.hypot(*(points[1] - points[0])) * np.stack([np.cos(angles), np.sin(angles)], 1)
    elif kind in ("point", "points", "line", "linestrip"):
        return Shape()
    return Shape.of(points)


def _read_labelme(document: dict[str, Any]) -> Labelled:
    """Shapes that share a label and a group are parts of one object."""
    parts = defaultdict(list)
    for position, item in enumerate(document["shapes"]):
        group = item.get("group_id")
        parts[str(item["label"]), group, position if group is None else None].append(_labelme_shape(item))
    outlines = [Outline(key[0], Shape.of(shapes)) for key, shapes in parts.items()]
    size = _size(document.get("imageHeight"), document.get("imageWidth"))
    return Labelled(document.get("imagePath"), size, outlines)


def _coco_shape(item: dict[str, Any], size: Size | None) -> Shape:
    segmentation = item.get("segmentation")
    if isinstance(segmentation, dict):
        height, width = segmentation["size"]
        if not 0 < height * width <= MAX_PIXELS or size not in (None, (height, width)):
            raise ValueError(f"annotation {item.get('id')} has a mask of {width}×{height}, unlike its image")
        if isinstance(segmentation["counts"], list):
            segmentation = coco_masks.frPyObjects(segmentation, height, width)
        return Shape.of(coco_masks.decode(segmentation) > 0)
    if not segmentation:
        x, y, width, height = item["bbox"]
        segmentation = [[x, y, x + width, y, x + width, y + height, x, y + height]]
    return Shape.of([np.array(polygon, float).reshape(-1, 2) for polygon in segmentation])


def _read_coco(document: dict[str, Any]) -> Iterator[Labelled]:
    labels = {category["id"]: str(category["name"]) for category in document.get("categories", [])}
    by_image: dict[Any, list[Any]] = {image["id"]: [] for image in document["images"]}
    for item in document["annotations"]:
        by_image[item["image_id"]].append(item)
    for image in document["images"]:
        size = _size(image.get("height"), image.get("width"))
        outlines = [
            Outline(labels.get(item["category_id"], str(item["category_id"])), _coco_shape(item, size))
            for item in by_image[image["id"]]
        ]
        yield Labelled(image["file_name"], size, outlines)


def read_json(path: Path, log: Log) -> Iterator[Labelled]:
    """A file from labelme, or a COCO data set."""
    document = json.loads(read_text(path))
    if "shapes" in document:
        yield _read_labelme(document)
    elif "annotations" in document:
        yield from _read_coco(document)
    else:
        raise ValueError("it has neither labelme's 'shapes' nor COCO's 'annotations'")


def read_label_image(path: Path, log: Log) -> Iterator[Labelled]:
    """An image in which each value or colour is an object, and 0 or black is none."""
    image = open_image(path)
    if image.mode in ("RGB", "RGBA", "LA"):
        rgba = np.asarray(image.convert("RGBA")).astype(np.int32)
        labels, name = (rgba[..., 0] << 16 | rgba[..., 1] << 8 | rgba[..., 2]) * (rgba[..., 3] > 0), "#{:06x}"
    else:
        labels, name = np.asarray(image).astype(np.int64), "{}"
    values, runs = label_runs(labels)
    order = values.argsort(kind="stable")
    unique, starts = np.unique(values[order], return_index=True)
    if len(unique) > MAX_LABELS:
        raise ValueError(f"it has {len(unique):,} labels, and the limit is {MAX_LABELS:,}")
    parts = zip(unique, np.split(runs[order], starts[1:]), strict=False)
    yield Labelled(None, labels.shape, [Outline(name.format(value), Shape(runs=part)) for value, part in parts])
