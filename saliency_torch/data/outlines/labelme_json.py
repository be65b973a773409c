"""Wada's labelme: a JSON file for each image."""

import base64
import io
from collections import defaultdict
from typing import Any

import numpy as np

from saliency_torch.data.dataset import Outline
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.drawing import Drawing, stated_size
from saliency_torch.data.outlines.shapes import ellipse, rectangle
from saliency_torch.ops.raster import Shape
from saliency_torch.runtime.decoding import open_image

_WITHOUT_AREA = ("point", "points", "line", "linestrip")


def recognises(document: dict[str, Any]) -> bool:
    """Whether a JSON object is labelme's."""
    return "shapes" in document


def _mask(encoded: str, box: np.ndarray) -> Shape:
    """A mask is a PNG of its box alone."""
    picture = open_image(io.BytesIO(base64.b64decode(encoded)), "a mask")
    is_inside = np.asarray(picture.convert("L")) > 0
    left, top = box.min(0).astype(int)
    return Shape(runs=Shape.of(is_inside).runs + np.array([top, left, left]))


def _shape(item: dict[str, Any]) -> Shape:
    kind = item.get("shape_type")
    points = np.array(item["points"], float).reshape(-1, 2)
    if kind in _WITHOUT_AREA:
        return Shape()
    if kind == "mask":
        return _mask(item["mask"], points)
    if kind == "circle":
        center, on_edge = points
        return Shape.of(ellipse(center, np.hypot(*(on_edge - center))))
    if kind == "rectangle" and len(points) == 2:
        return Shape.of(rectangle(*points.ravel()))

    # Some forks write four corners for a rectangle, and for a rotated one the corners as they are seen.
    return Shape.of(points)


def read(document: dict[str, Any], log: Log) -> list[Drawing]:
    """Shapes that share a label and a group are parts of one object."""
    parts = defaultdict(list)
    for position, item in enumerate(document["shapes"]):
        group = item.get("group_id")
        identity = ("alone", position) if group is None else ("group", group)
        parts[str(item["label"]), identity].append(_shape(item))
    outlines = [Outline(label, Shape.of(shapes)) for (label, _), shapes in parts.items()]
    size = stated_size(document.get("imageHeight"), document.get("imageWidth"))
    return [Drawing(document.get("imagePath"), outlines, size, named_after_image=True)]
