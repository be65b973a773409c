"""A lab's table of regions: a row for each rectangle, ellipse or polygon, or a row for each vertex."""

from collections import defaultdict

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Outline
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.drawing import Coordinates, Drawing, stated_size
from saliency_torch.data.outlines.region_columns import Columns, Form, find_columns
from saliency_torch.data.outlines.shapes import ellipse_within, rectangle
from saliency_torch.data.tables import to_numbers, to_text
from saliency_torch.ops.raster import Shape
from saliency_torch.ops.resample import Size

_IDS = ["image", "id", "label"]
_EDGES = ["left", "top", "right", "bottom"]

_BOXES = ("", "rectangle", "rect", "box", "square")
_ELLIPSES = ("ellipse", "circle", "oval")

_Region = tuple[str, str, Shape]
"""The image's name, the label and the shape."""


class _Cells:
    """A table's columns by their roles."""

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows
        self.columns: Columns = find_columns(list(rows.columns))

    def has(self, role: str) -> bool:
        return role in self.columns.positions

    def heading(self, role: str) -> str:
        return self.rows.columns[self.columns.positions[role]]

    def text(self, role: str) -> pd.Series:
        """Empty where the table has no such column."""
        if not self.has(role):
            return pd.Series("", self.rows.index)
        return to_text(self.rows.iloc[:, self.columns.positions[role]])

    def numbers_at(self, position: int) -> np.ndarray:
        return to_numbers(self.rows.iloc[:, position], self.rows.columns[position])

    def numbers(self, role: str) -> np.ndarray:
        """A column with a number in every row."""
        values = self.numbers_at(self.columns.positions[role])
        self.refuse(np.isnan(values), f"has no {self.heading(role)!r}")
        return values

    def ids(self) -> pd.DataFrame:
        """Each row's image, id and label."""
        ids = pd.DataFrame({role: self.text(role) for role in _IDS})
        if self.has("image"):
            self.refuse(ids.image == "", f"has no {self.heading('image')!r}")
        return ids

    def refuse(self, is_wrong: np.ndarray | pd.Series, problem: str) -> None:
        if is_wrong.any():
            raise ValueError(f"row {self.rows.index[np.argmax(is_wrong)]} {problem}")


def _edges(cells: _Cells, form: Form, log: Log) -> np.ndarray:
    """Each row's left, top, right and bottom, `(N, 4)`."""
    values = np.column_stack([cells.numbers(role) for role in form.value])
    if form is Form.EDGES:
        if "top" in cells.heading("top").casefold():
            cells.refuse(values[:, 1] > values[:, 3], "has its top below its bottom, but y must count downwards")
        return values

    point, extent = np.split(values, [2], axis=1)
    if "radius" in form.value:
        return np.hstack([point - extent, point + extent])
    if form is Form.CENTER_AND_SIZE:
        return np.hstack([point - extent / 2, point + extent / 2])
    if form is Form.POINT_AND_SIZE:
        log.note("The regions' x and y are taken as their top-left corners. Name centres center_x and center_y.")
    return np.hstack([point, point + extent])


def _are_ellipses(cells: _Cells, form: Form) -> np.ndarray:
    """A column `shape` says so. A column `type` may, or it may be the lab's own."""
    if "radius" in form.value:
        return np.ones(len(cells.rows), bool)
    shapes = cells.text("shape" if cells.has("shape") else "type").str.lower()
    is_known = shapes.isin([*_BOXES, *_ELLIPSES])
    is_polygon = shapes.isin(["polygon", "freehand"])
    is_other_shape = ~is_known if cells.has("shape") else is_polygon
    cells.refuse(is_other_shape, "is neither a rectangle nor an ellipse, so it needs a row for each vertex")
    return shapes.isin(_ELLIPSES).to_numpy()


def _read_boxes(cells: _Cells, form: Form, log: Log) -> list[_Region]:
    boxes = cells.ids()
    boxes[_EDGES] = _edges(cells, form, log)
    boxes["is_ellipse"] = _are_ellipses(cells, form)

    # Data Viewer's interest area report repeats each area for every trial.
    distinct = boxes.drop_duplicates()
    log.drop("Rows that repeat a region", len(boxes) - len(distinct))
    if cells.has("observer"):
        has_moved = distinct.duplicated(_IDS).reindex(boxes.index, fill_value=False)
        cells.refuse(has_moved, "puts a region elsewhere than an earlier trial did, but an image has one set")

    regions = []
    for image, region_id, label, *edges, is_ellipse in distinct.itertuples(index=False):
        corners = ellipse_within(*edges) if is_ellipse else rectangle(*edges)
        regions.append((image, label or region_id, Shape.of(corners)))
    return regions


def _read_corner_lists(cells: _Cells) -> list[_Region]:
    """Polygons with fewer corners than the table has room for leave the last cells empty."""
    values = np.column_stack([cells.numbers_at(position) for position in cells.columns.corners])
    corners = values.reshape(len(values), -1, 2)
    is_empty = np.isnan(corners)
    cells.refuse((is_empty[..., 0] != is_empty[..., 1]).any(1), "has a corner with only one of x and y")
    regions = []
    for (image, region_id, label), own in zip(cells.ids().to_numpy(), corners, strict=True):
        regions.append((image, label or region_id, Shape.of(own[~np.isnan(own[:, 0])])))
    return regions


def _polygon_numbers(cells: _Cells, ids: pd.DataFrame) -> pd.Series:
    """The polygon that each vertex belongs to."""
    regions = ids.groupby(_IDS, sort=False).ngroup()
    if cells.has("vertex"):
        # A label that is used twice has each vertex number twice, and the lowest number starts each polygon.
        vertices = pd.Series(cells.numbers("vertex"), ids.index)
        by_region = vertices.groupby(regions)
        has_repeats = by_region.transform("nunique") < by_region.transform("size")
        starts_polygon = has_repeats & (vertices == by_region.transform("min"))
        polygon_in_region = starts_polygon.groupby(regions).cumsum()
        return ids.groupby([regions, polygon_in_region], sort=False).ngroup()

    runs = regions.ne(regions.shift()).cumsum()
    is_short = runs.groupby(runs).transform("size") < 3
    is_split = runs.groupby(regions).transform("nunique") > 1
    problem = "is apart from its region's other vertices, and no column 'vertex' gives their order"
    cells.refuse(is_short & is_split, problem)
    return runs


def _read_vertices(cells: _Cells) -> list[_Region]:
    ids = cells.ids()
    cells.refuse((ids.id == "") & (ids.label == ""), "has no id or label")
    points = np.column_stack([cells.numbers("x"), cells.numbers("y")])
    polygons = _polygon_numbers(cells, ids).to_numpy()
    cells.refuse(np.bincount(polygons)[polygons] < 3, "is in a region with fewer than three vertices")
    order_within = cells.numbers("vertex") if cells.has("vertex") else np.arange(len(points))

    in_order = np.lexsort((order_within, polygons))
    starts = np.flatnonzero(np.diff(polygons[in_order], prepend=-1))
    first_rows = ids.to_numpy()[in_order[starts]]
    regions = []
    for (image, region_id, label), corners in zip(first_rows, np.split(points[in_order], starts[1:]), strict=True):
        regions.append((image, label or region_id, Shape.of(corners)))
    return regions


def _image_sizes(cells: _Cells) -> dict[str, Size | None]:
    """The height and width that the table gives each image, if it does."""
    if not cells.has("image width") or not cells.has("image height"):
        return {}
    sizes = map(stated_size, cells.numbers("image height"), cells.numbers("image width"))
    return dict(zip(cells.text("image"), sizes, strict=True))


def read_rows(rows: pd.DataFrame, log: Log) -> list[Drawing]:
    """A drawing for each image. A table with no column for the image is about the one that it is named after."""
    cells = _Cells(rows)
    form = cells.columns.form
    if rows.empty:
        return []
    if cells.has("rotation"):
        angles = np.nan_to_num(cells.numbers_at(cells.columns.positions["rotation"]))
        cells.refuse(angles != 0, "is rotated, and programs differ in the unit and direction, so it needs its corners")

    if form is None:
        regions = _read_corner_lists(cells)
    elif form is Form.VERTEX:
        regions = _read_vertices(cells)
    else:
        regions = _read_boxes(cells, form, log)

    by_image = defaultdict(list)
    for image, label, shape in regions:
        by_image[image].append(Outline(label or "region", shape))
    sizes = _image_sizes(cells)
    return [
        Drawing(
            image or None, outlines, sizes.get(image), named_after_image=not image, coordinates=Coordinates.UNSTATED
        )
        for image, outlines in by_image.items()
    ]
