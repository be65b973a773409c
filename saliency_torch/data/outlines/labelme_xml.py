"""MIT's LabelMe: an XML file for each image. CVAT exports it too."""

import re
from xml.etree.ElementTree import Element

import numpy as np

from saliency_torch.data.dataset import Outline
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.drawing import Drawing, stated_size
from saliency_torch.data.outlines.shapes import rotated
from saliency_torch.ops.raster import Shape

_ROTATION = re.compile(r"(?:^|,)\s*rotation=(-?[\d.]+)")
"""CVAT writes a box as it was before its rotation, and the angle in degrees among the box's attributes."""


def recognises(root: Element) -> bool:
    """Pascal VOC has the same root, with boxes in `bndbox`."""
    return root.tag == "annotation" and root.find("object/bndbox") is None


def _text(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _shape(item: Element) -> Shape:
    points = [(float(_text(point, "x")), float(_text(point, "y"))) for point in item.iterfind("polygon/pt")]
    corners = np.reshape(points, (-1, 2))
    rotation = _ROTATION.search(_text(item, "attributes"))
    if rotation and _text(item, "type") == "bounding_box":
        corners = rotated(corners, float(rotation[1]))
    return Shape.of(corners)


def read(root: Element, log: Log) -> list[Drawing]:
    """The polygons that are not marked as deleted."""
    outlines = []
    for item in root.iterfind("object"):
        if _text(item, "deleted") not in ("", "0"):
            log.drop("Outlines marked as deleted")
        elif item.find("polygon") is None:
            log.drop("LabelMe objects with no polygon")
        else:
            outlines.append(Outline(_text(item, "name"), _shape(item)))
    size = stated_size(_text(root, "imagesize/nrows"), _text(root, "imagesize/ncols"))
    return [Drawing(_text(root, "filename"), outlines, size, named_after_image=True)]
