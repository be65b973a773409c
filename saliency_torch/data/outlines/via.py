"""The VGG Image Annotator, versions 1 and 2: its project, and its exports as JSON and CSV."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Outline
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.drawing import Drawing
from saliency_torch.data.outlines.shapes import ellipse, rectangle, rotated
from saliency_torch.data.tables import find_column, to_text
from saliency_torch.ops.raster import Shape

_HEADINGS = ("filename", "region_shape_attributes", "region_attributes")

_LABEL_NAMES = ("label", "name", "class", "category", "object", "aoi", "region", "type")
"""A region's attributes are the user's own. Of several, the first that has one of these names is the label."""

_UNLABELLED = "region"


class _Region(NamedTuple):
    shape: dict[str, Any]
    attributes: dict[str, Any]


def _entries(document: dict[str, Any]) -> list[Any]:
    """An export is an object with an entry for each image, and a project holds such an object."""
    return list(document.get("_via_img_metadata", document).values())


def recognises(document: dict[str, Any]) -> bool:
    """Whether a JSON object is VIA's."""
    return any(isinstance(entry, dict) and "regions" in entry for entry in _entries(document))


def recognises_header(header: Sequence[str]) -> bool:
    """Whether a table is VIA's."""
    return all(find_column(header, [heading]) is not None for heading in _HEADINGS)


def _shape(shape: dict[str, Any]) -> Shape:
    kind = shape["name"]
    if kind == "rect":
        left, top, width, height = (float(shape[name]) for name in ("x", "y", "width", "height"))
        return Shape.of(rectangle(left, top, left + width, top + height))
    if kind == "circle":
        return Shape.of(ellipse((shape["cx"], shape["cy"]), shape["r"]))
    if kind == "ellipse":
        corners = ellipse((shape["cx"], shape["cy"]), (shape["rx"], shape["ry"]))
        return Shape.of(rotated(corners, np.degrees(float(shape.get("theta", 0)))))
    if kind == "polygon":
        return Shape.of(np.column_stack([shape["all_points_x"], shape["all_points_y"]]).astype(float))
    if kind in ("point", "polyline"):
        return Shape()
    raise ValueError(f"the shape {kind!r} is not one of VIA's")


def _attribute_text(value: Any) -> str:
    """Checkboxes are saved as an object that says which are ticked."""
    if isinstance(value, dict):
        return ", ".join(option for option, is_ticked in value.items() if is_ticked)
    return "" if value is None else str(value).strip()


def _label_attributes(regions: list[_Region]) -> list[str]:
    """The attributes that are in use, with the likeliest label first: by its name, and then by its use."""
    uses = Counter(name for region in regions for name, value in region.attributes.items() if _attribute_text(value))
    by_use = [name for name, _ in uses.most_common()]
    by_name = [name for known in _LABEL_NAMES for name in by_use if name.casefold() == known]
    return list(dict.fromkeys(by_name + by_use))


def _drawings(regions_by_image: dict[str, list[_Region]], log: Log) -> list[Drawing]:
    attributes = _label_attributes([region for regions in regions_by_image.values() for region in regions])
    if len(attributes) > 1:
        log.note(f"VIA's regions are labelled by their attribute {attributes[0]!r}, or else by the next that is set.")

    def outline(region: _Region) -> Outline:
        texts = (_attribute_text(region.attributes.get(name)) for name in attributes)
        label = next(filter(None, texts), _UNLABELLED)
        return Outline(label, _shape(region.shape))

    return [Drawing(image, list(map(outline, regions))) for image, regions in regions_by_image.items()]


def _require_one_size(images: Sequence[tuple[str, Any]]) -> None:
    """VIA knows an image by its name and its bytes, so one name may stand for files from two folders."""
    uses = Counter(name for name, _ in set(images))
    for name, count in uses.items():
        if count > 1:
            raise ValueError(f"it has regions on {count} different files that are named {name!r}")


def read(document: dict[str, Any], log: Log) -> list[Drawing]:
    """A project or a JSON export."""
    entries = [entry for entry in _entries(document) if entry["regions"]]
    _require_one_size([(entry["filename"], entry.get("size")) for entry in entries])
    regions_by_image = defaultdict(list)
    for entry in entries:
        # Version 1 numbers the regions in an object, where version 2 lists them.
        items = entry["regions"].values() if isinstance(entry["regions"], dict) else entry["regions"]
        for item in items:
            region = _Region(item["shape_attributes"], item.get("region_attributes") or {})
            regions_by_image[entry["filename"]].append(region)
    return _drawings(regions_by_image, log)


def read_rows(rows: pd.DataFrame, log: Log) -> list[Drawing]:
    """A CSV export: a row a region, with JSON in its cells. An image with no region has a row with no shape."""
    header = list(rows.columns)
    names, shapes, attributes = (to_text(rows.iloc[:, find_column(header, [heading])]) for heading in _HEADINGS)
    size_column = find_column(header, ["file_size"])
    regions_by_image = defaultdict(list)
    files = []
    for position, row in enumerate(rows.index):
        try:
            region = _Region(json.loads(shapes[row] or "{}"), json.loads(attributes[row] or "{}"))
        except json.JSONDecodeError as error:
            raise ValueError(f"row {row} has attributes that are not JSON ({error.msg})") from error
        if region.shape:
            regions_by_image[names[row]].append(region)
            files.append((names[row], None if size_column is None else rows.iat[position, size_column]))
    _require_one_size(files)
    return _drawings(regions_by_image, log)
