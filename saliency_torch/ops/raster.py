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
    return values[starts], np.stack([rows[starts], columns[starts], columns[starts + 1]], 1)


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
        if isinstance(value, Sequence) and (not value or isinstance(value[0], Shape) or np.ndim(value[0]) == 2):
            parts = [Shape(), *map(Shape.of, value)]
            return Shape(sum((part.polygons for part in parts), ()), np.concatenate([part.runs for part in parts]))
        array = value.detach().cpu().numpy() if isinstance(value, Tensor) else np.asarray(value)
        if array.ndim == 2 and array.dtype == bool:
            return Shape(runs=label_runs(array)[1])
        if array.ndim != 2 or array.shape[1] != 2:
            raise ValueError(f"expected corners (N, 2) or a bool mask (H, W), got {array.dtype} {array.shape}")
        if not (np.abs(array) < _FURTHEST_PX).all():
            raise ValueError("expected finite corners, got NaN or a huge number")
        return Shape((array.astype(np.float64),) if len(array) >= 3 else ())

    def arrays(self) -> tuple[np.ndarray, ...]:
        """All the numbers that define it."""
        return (*self.polygons, self.runs)

    def reaches(self, size: Size) -> bool:
        """Whether its bounds overlap an image of `size`."""
        for polygon in self.polygons:
            low, high = polygon.min(0), polygon.max(0)
            if ((high > 0) & (low < size[::-1]) & (high > low)).all():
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

    first_row = (upper[:, 1] - 0.5).ceil().clamp(0, height).long()
    end_row = (lower[:, 1] - 0.5).ceil().clamp(0, height).long()
    row, edge = expand_ranges(first_row, end_row - first_row)
    x, y = upper.index_select(0, edge).T
    across, down = (lower - upper).index_select(0, edge).T
    column = (x + (row + 0.5 - y) * across / down - 0.5).ceil().long()
    return polygon[edge], row, column


def _fill(shapes: Sequence[Shape], height: int, device: torch.device | str) -> Tensor:
    """The runs inside the shapes' polygons, by the even–odd rule: (shape, row, first column, end column)."""
    polygons = [polygon for shape in shapes for polygon in shape.polygons]
    if not polygons:
        return torch.zeros(0, 4, dtype=torch.long, device=device)
    corners = torch.from_numpy(np.concatenate(polygons)).to(device)
    counts = torch.tensor([len(polygon) for polygon in polygons], device=device)
    owners = torch.tensor([i for i, shape in enumerate(shapes) for _ in shape.polygons], device=device)

    polygon, row, column = _crossings(corners, counts, height)
    order = argsort((polygon * height + row) * 2 * _FURTHEST_PX + column)
    enter, leave = order[::2], order[1::2]
    filled = torch.stack([owners[polygon[enter]], row[enter], column[enter], column[leave]], 1)

    centres_inside = torch.zeros_like(counts).index_add_(0, polygon[enter], column[leave] - column[enter])
    single_pixels = []
    for thin in (centres_inside == 0).nonzero()[:, 0].tolist():
        x, y = np.floor(polygons[thin].mean(0)).astype(int).tolist()
        single_pixels.append([thin, y, x, x + 1])
    thin_runs = filled.new_tensor(single_pixels).view(-1, 4)
    thin_runs[:, 0] = owners[thin_runs[:, 0]]
    return torch.cat([filled, thin_runs])


def _given_runs(shapes: Sequence[Shape], device: torch.device | str) -> Tensor:
    """The runs that the shapes already hold: (shape, row, first column, end column)."""
    owners = np.repeat(np.arange(len(shapes)), [len(shape.runs) for shape in shapes])
    runs = np.concatenate([shape.runs for shape in shapes])
    return torch.from_numpy(np.column_stack([owners, runs])).to(device)


def _union(owner: Tensor, start: Tensor, end: Tensor, pixels: int) -> Runs:
    """Sort each shape's runs, trim them so that they do not overlap, and drop the empty ones."""
    # With each shape on an image of its own, one sort and one running maximum serve them all.
    offset = owner * pixels
    order = argsort(start + offset)
    start, end = (start + offset)[order], (end + offset)[order]
    covered_until = end.cummax(0).values
    start[1:] = start[1:].maximum(covered_until[:-1])
    kept = (end > start).nonzero()[:, 0]
    start, end = start[kept], end[kept]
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
    return _union(owner, row * width + left.clamp(0, width), row * width + right.clamp(0, width), height * width)
