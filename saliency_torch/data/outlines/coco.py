"""COCO's format for objects: one JSON file with lists of images, categories and annotations."""

from typing import Any

import numpy as np
from pycocotools import mask as coco_masks

from saliency_torch.data.dataset import Outline
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.drawing import IGNORED, Drawing, stated_size
from saliency_torch.data.outlines.shapes import rectangle, rotated
from saliency_torch.ops.raster import Shape
from saliency_torch.ops.resample import Size
from saliency_torch.runtime.decoding import MAX_PIXELS


def recognises(document: dict[str, Any]) -> bool:
    """Whether a JSON object is COCO's."""
    return "annotations" in document


def _attributes(item: dict[str, Any]) -> dict[str, Any]:
    """What CVAT adds to an annotation."""
    attributes = item.get("attributes")
    return attributes if isinstance(attributes, dict) else {}


def _is_ignored(item: dict[str, Any]) -> bool:
    flags = (item.get("ignore"), _attributes(item).get("ignore"))
    return any(str(flag).lower() in ("1", "1.0", "true") for flag in flags)


def _mask(item: dict[str, Any], size: Size | None) -> Shape:
    """Run lengths, which are a list or else compressed into text."""
    encoded = item["segmentation"]
    height, width = encoded["size"]
    if not 0 < height * width <= MAX_PIXELS or size not in (None, (height, width)):
        raise ValueError(f"annotation {item.get('id')} has a mask of {width}×{height}, unlike its image")
    if isinstance(encoded["counts"], list):
        encoded = coco_masks.frPyObjects(encoded, height, width)
    return Shape.of(coco_masks.decode(encoded) > 0)


def _box(item: dict[str, Any]) -> Shape:
    """CVAT writes a box as it was before its rotation, and the angle in degrees as an attribute."""
    if len(item["bbox"]) != 4:
        raise ValueError(f"the bbox of annotation {item.get('id')} is not [left, top, width, height]")
    left, top, width, height = map(float, item["bbox"])
    degrees = float(_attributes(item).get("rotation") or 0)
    return Shape.of(rotated(rectangle(left, top, left + width, top + height), degrees))


def _shape(item: dict[str, Any], size: Size | None) -> Shape:
    """A segmentation is as it is seen, so a rotation applies only to a box."""
    segmentation = item.get("segmentation") or []
    if isinstance(segmentation, dict):
        return _mask(item, size)
    polygons = [np.array(polygon, float).reshape(-1, 2) for polygon in segmentation if polygon]
    return Shape.of(polygons) if polygons else _box(item)


def read(document: dict[str, Any], log: Log) -> list[Drawing]:
    """Every annotation that is not flagged `ignore`. A crowd is one object."""
    labels = {category["id"]: str(category["name"]) for category in document.get("categories", [])}
    drawings = {}
    for image in document["images"]:
        if image["id"] in drawings:
            raise ValueError(f"two of its images have the id {image['id']!r}")
        size = stated_size(image.get("height"), image.get("width"))
        drawings[image["id"]] = Drawing(image["file_name"], [], size)

    for item in document["annotations"]:
        if "category_id" not in item:
            raise ValueError("its annotations have no category_id, so they are not COCO's objects")
        if _is_ignored(item):
            log.drop(IGNORED)
            continue
        drawing = drawings[item["image_id"]]
        label = labels.get(item["category_id"], str(item["category_id"]))
        drawing.outlines.append(Outline(label, _shape(item, drawing.size)))
    return list(drawings.values())
