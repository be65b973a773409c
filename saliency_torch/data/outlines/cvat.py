"""CVAT's own export, "CVAT for images": one XML file with an `image` element for each image."""

from collections import defaultdict
from xml.etree.ElementTree import Element

import numpy as np

from saliency_torch.data.dataset import Outline
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.drawing import Drawing, stated_size
from saliency_torch.data.outlines.shapes import ellipse, rectangle, rotated
from saliency_torch.ops.raster import Shape
from saliency_torch.runtime.decoding import MAX_PIXELS


def recognises(root: Element) -> bool:
    """The export for videos has the same root, with tracks in place of images."""
    return root.tag == "annotations" and root.find("image") is not None


def _numbers(item: Element, *names: str) -> list[float]:
    return [float(item.attrib[name]) for name in names]


def _mask(item: Element) -> Shape:
    """`rle` has the lengths of runs outside and inside by turns, row after row within the mask's box."""
    left, top, width, height = map(int, _numbers(item, "left", "top", "width", "height"))
    lengths = np.array(item.attrib["rle"].split(","), np.int64)
    if lengths.sum() != width * height or width * height > MAX_PIXELS:
        raise ValueError(f"the mask of {item.get('label')!r} does not fill its box")
    is_inside = np.repeat(np.arange(len(lengths)) % 2 == 1, lengths)
    runs = Shape.of(is_inside.reshape(height, width)).runs
    return Shape(runs=runs + np.array([top, left, left]))


def _shape(item: Element) -> Shape:
    """Lines, points, cuboids and skeletons get no area."""
    degrees = float(item.get("rotation", 0))
    if item.tag == "box":
        corners = rectangle(*_numbers(item, "xtl", "ytl", "xbr", "ybr"))
        return Shape.of(rotated(corners, degrees))
    if item.tag == "ellipse":
        corners = ellipse(_numbers(item, "cx", "cy"), _numbers(item, "rx", "ry"))
        return Shape.of(rotated(corners, degrees))
    if item.tag == "polygon":
        points = [point.split(",") for point in item.attrib["points"].split(";")]
        return Shape.of(np.array(points, float))
    if item.tag == "mask":
        return _mask(item)
    return Shape()


def _outlines(image: Element) -> list[Outline]:
    """Shapes that share a label and a group are parts of one object. A `tag` labels the whole image."""
    parts = defaultdict(list)
    for position, item in enumerate(image):
        if item.tag != "tag":
            group = int(item.get("group_id", 0))
            identity = ("group", group) if group else ("alone", position)
            parts[item.attrib["label"], identity].append(_shape(item))
    return [Outline(label, Shape.of(shapes)) for (label, _), shapes in parts.items()]


def read(root: Element, log: Log) -> list[Drawing]:
    """Boxes and ellipses with their rotation, polygons and masks."""
    drawings = []
    for image in root.iterfind("image"):
        size = stated_size(image.get("height"), image.get("width"))
        drawings.append(Drawing(image.attrib["name"], _outlines(image), size))
    return drawings
