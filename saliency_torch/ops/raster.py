"""Polygons and masks as horizontal runs of pixels, which take memory by the row and not by the pixel."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.resample import Size
from saliency_torch.ops.sorting import argsort

_FURTHEST_PX = 10**9
"""No corner lies further than this from the origin."""


def label_runs(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value `(N,)` and the (row, first column, end column) `(N, 3)` of each run of a non-zero label."""
    padded = np.pad(labels, ((0, 0), (1, 1)))
    rows, columns = np.nonzero(padded[:, 1:] != padded[:, :-1])
    values = padded[rows, columns + 1]
    starts = np.flatnonzero(values)
    runs = np.stack([rows[starts], columns[starts], columns[starts + 1]], 1)
    return values[starts], runs


def _is_list_of_parts(value: Any) -> bool:
    """Whether `value` lists polygons or masks, as opposed to being one."""
    if not isinstance(value, Sequence):
        return False
    if not value:
        return True
    return isinstance(value[0], Shape) or np.ndim(value[0]) == 2


@dataclass(frozen=True)
class Shape:
    """A union of polygons `(N, 2)` and of runs `(N, 3)` as `label_runs` gives them."""

    polygons: tuple[np.ndarray, ...] = ()
    runs: np.ndarray = field(default_factory=lambda: np.zeros((0, 3), np.int64))

    @staticmethod
    def of(value: Any) -> "Shape":
        """From (x, y) corners `(N, 2)`, a bool mask `(H, W)`, or a list of such parts."""
        if isinstance(value, Shape):
            return value
        if _is_list_of_parts(value):
            parts = [Shape(), *map(Shape.of, value)]
            polygons = tuple(polygon for part in parts for polygon in part.polygons)
            return Shape(polygons, np.concatenate([part.runs for part in parts]))

        array = value.numpy(force=True) if isinstance(value, Tensor) else np.asarray(value)
        if array.ndim == 2 and array.dtype == bool:
            _, runs = label_runs(array)
            return Shape(runs=runs)
        if array.ndim != 2 or array.shape[1] != 2:
            raise ValueError(f"expected corners (N, 2) or a bool mask (H, W), got {array.dtype} {array.shape}")
        if not (np.abs(array) < _FURTHEST_PX).all():
            raise ValueError("expected finite corners, got NaN or a huge number")
        if len(array) < 3:
            return Shape()
        return Shape(polygons=(array.astype(np.float64),))

    def arrays(self) -> tuple[np.ndarray, ...]:
        """All the numbers that define it."""
        return (*self.polygons, self.runs)

    def reaches(self, size: Size) -> bool:
        """Whether its bounds overlap an image of `size`."""
        height, width = size
        for polygon in self.polygons:
            low = polygon.min(0)
            high = polygon.max(0)
            overlaps = (high > 0) & (low < (width, height))
            has_extent = high > low
            if (overlaps & has_extent).all():
                return True
        return len(self.runs) > 0


class Runs(NamedTuple):
    """Runs of pixels, in order: the shape that each belongs to, its first pixel's flat index, and its length."""

    owner: Tensor
    start: Tensor
    length: Tensor


def expand_ranges(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Every integer of each range, and the range that it is from.

    >>> expand_ranges(torch.tensor([5, 0]), torch.tensor([2, 1]))
    (tensor([5, 6, 0]), tensor([0, 0, 1]))
    """
    source = torch.repeat_interleave(lengths)
    offsets = starts - lengths.cumsum(0) + lengths
    return offsets.index_select(0, source) + torch.arange(len(source), device=starts.device), source


def _next_centre(positions: Tensor) -> Tensor:
    """The first pixel whose centre is at or past each position along an axis."""
    return (positions - 0.5).ceil().long()


def _crossings(corners: Tensor, counts: Tensor, height: int) -> tuple[Tensor, Tensor, Tensor]:
    """Where the edges of polygons with `counts` corners cross the middle of a row: the polygon, row and column."""
    polygon = torch.repeat_interleave(counts, output_size=len(corners))
    after_last = counts.cumsum(0)
    following = torch.arange(1, len(corners) + 1, device=corners.device)
    following[after_last - 1] = after_last - counts

    # Two polygons that share an edge must compute the same crossings, so every edge is walked downwards.
    upward = corners[:, 1:] > corners[following, 1:]
    upper = torch.where(upward, corners[following], corners)
    lower = torch.where(upward, corners, corners[following])

    first_row = _next_centre(upper[:, 1]).clamp(0, height)
    end_row = _next_centre(lower[:, 1]).clamp(0, height)
    row, edge = expand_ranges(first_row, end_row - first_row)
    x, y = upper.index_select(0, edge).T
    across, down = (lower - upper).index_select(0, edge).T
    below_corner = row + 0.5 - y
    column = _next_centre(x + below_corner * across / down)
    return polygon[edge], row, column


def _fill(shapes: Sequence[Shape], height: int, device: torch.device | str) -> Tensor:
    """The runs inside the shapes' polygons, by the even–odd rule: (shape, row, first column, end column)."""
    polygons = [polygon for shape in shapes for polygon in shape.polygons]
    if not polygons:
        return torch.zeros(0, 4, dtype=torch.long, device=device)
    corners = torch.from_numpy(np.concatenate(polygons)).to(device)
    counts = torch.tensor([len(polygon) for polygon in polygons], device=device)
    polygons_each = [len(shape.polygons) for shape in shapes]
    owners = torch.from_numpy(np.repeat(np.arange(len(shapes)), polygons_each)).to(device)

    # Along each row of each polygon, the crossings enter and leave it in turn.
    polygon, row, column = _crossings(corners, counts, height)
    line = polygon * height + row
    order = argsort(line * 2 * _FURTHEST_PX + column)
    enter = order[::2]
    leave = order[1::2]
    run_polygon = polygon[enter]
    left = column[enter]
    right = column[leave]
    filled = torch.stack([owners[run_polygon], row[enter], left, right], 1)

    # A polygon that holds no pixel's centre gets the pixel under the middle of its corners.
    centres_inside = torch.zeros_like(counts).index_add_(0, run_polygon, right - left)
    single_pixels = []
    for thin in (centres_inside == 0).nonzero()[:, 0].tolist():
        x, y = np.floor(polygons[thin].mean(0)).astype(int).tolist()
        single_pixels.append([thin, y, x, x + 1])
    thin_runs = filled.new_tensor(single_pixels).view(-1, 4)
    thin_runs[:, 0] = owners[thin_runs[:, 0]]
    return torch.cat([filled, thin_runs])


def _given_runs(shapes: Sequence[Shape], device: torch.device | str) -> Tensor:
    """The runs that the shapes already hold: (shape, row, first column, end column)."""
    runs_each = [len(shape.runs) for shape in shapes]
    owners = np.repeat(np.arange(len(shapes)), runs_each)
    runs = np.concatenate([shape.runs for shape in shapes])
    return torch.from_numpy(np.column_stack([owners, runs])).to(device)


def _union(owner: Tensor, start: Tensor, end: Tensor, pixels: int) -> Runs:
    """Sort each shape's runs, trim them so that they do not overlap, and drop the empty ones."""
    # With each shape on an image of its own, one sort and one running maximum serve them all.
    offset = owner * pixels
    order = argsort(start + offset)
    start = (start + offset)[order]
    end = (end + offset)[order]
    covered_until = end.cummax(0).values
    start[1:] = start[1:].maximum(covered_until[:-1])
    kept = (end > start).nonzero()[:, 0]
    start = start[kept]
    end = end[kept]
    return Runs(start // pixels, start % pixels, end - start)


def rasterise(shapes: Sequence[Shape], size: Size, device: torch.device | str = "cpu") -> Runs:
    """The runs of all `shapes` on an image. This waits for the GPU a few times, however many shapes there are.

    A pixel is inside a polygon if its centre is. A polygon too thin to hold a centre gets the pixel
    under the middle of its corners, so that a tiny object still has a value.
    """
    height, width = size
    runs = torch.cat([_fill(shapes, height, device), _given_runs(shapes, device)])
    on_image = (runs[:, 1] >= 0) & (runs[:, 1] < height)
    owner, row, left, right = runs[on_image].T
    start = row * width + left.clamp(0, width)
    end = row * width + right.clamp(0, width)
    return _union(owner, start, end, height * width)
