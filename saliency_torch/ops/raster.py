"""Polygons and masks as horizontal runs of pixels, which take memory by the row and not by the pixel."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.resample import Size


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
        if not (np.abs(array) < 1e9).all():
            raise ValueError("expected finite corners, got NaN or a huge number")
        return Shape((array.astype(np.float64),) if len(array) >= 3 else ())

    def arrays(self) -> tuple[np.ndarray, ...]:
        """All the numbers that define it."""
        return (*self.polygons, self.runs)

    def reaches(self, size: Size) -> bool:
        """Whether its bounds overlap an image of `size`."""
        boxes = (((p.max(0) > 0) & (p.min(0) < size[::-1]) & (np.ptp(p, axis=0) > 0)).all() for p in self.polygons)
        return len(self.runs) > 0 or any(boxes)


def expand_ranges(starts: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Every integer of each range, and the range that it is from.

    >>> expand_ranges(torch.tensor([5, 0]), torch.tensor([2, 1]))
    (tensor([5, 6, 0]), tensor([0, 0, 1]))
    """
    source = torch.repeat_interleave(lengths)
    offsets = starts - lengths.cumsum(0) + lengths
    return offsets.index_select(0, source) + torch.arange(len(source), device=starts.device), source


def _fill(polygons: Sequence[np.ndarray], height: int) -> Tensor:
    """(polygon, row, first column, end column) of the pixels whose centres are inside, by the even–odd rule."""
    if not polygons:
        return torch.zeros(0, 4, dtype=torch.long)
    start = torch.from_numpy(np.concatenate(polygons))
    end = torch.from_numpy(np.concatenate([np.roll(polygon, -1, 0) for polygon in polygons]))
    owner = torch.repeat_interleave(torch.tensor([len(polygon) for polygon in polygons]))
    # Two polygons that share an edge must compute the same crossings, so every edge is walked downwards.
    upward = start[:, 1:] > end[:, 1:]
    start, end = torch.where(upward, end, start), torch.where(upward, start, end)
    top, bottom = ((corner[:, 1] - 0.5).ceil().clamp(0, height).long() for corner in (start, end))
    row, edge = expand_ranges(top, bottom - top)
    (x, y), (across, down) = start[edge].T, (end - start)[edge].T
    column = (x + (row + 0.5 - y) * across / down - 0.5).ceil().long()
    order = column.argsort()
    order = order[(owner[edge] * height + row)[order].argsort(stable=True)]
    enter, leave = order[::2], order[1::2]
    return torch.stack([owner[edge[enter]], row[enter], column[enter], column[leave]], 1)


def _union(owner: Tensor, start: Tensor, end: Tensor, pixels: int) -> tuple[Tensor, Tensor, Tensor]:
    """Trim each shape's runs so that they do not overlap, and sort them."""
    order = (owner * pixels + start).argsort()
    owner, start, end = owner[order], start[order], end[order]
    covered = (owner * pixels + end).cummax(0).values.roll(1) - owner * pixels
    start = torch.where(torch.arange(len(start)) > 0, start.maximum(covered), start)
    keep = end > start
    return owner[keep], start[keep], (end - start)[keep]


def rasterise(shapes: Sequence[Shape], size: Size) -> tuple[Tensor, Tensor, Tensor]:
    """The runs of all `shapes` on an image: each one's shape, first flat pixel index and length.

    A pixel is inside a polygon if its centre is. A polygon too thin to hold a centre gets the pixel
    under the middle of its corners, so that a tiny object still has a value.
    """
    height, width = size
    polygons = [polygon for shape in shapes for polygon in shape.polygons]
    owners = torch.tensor([i for i, shape in enumerate(shapes) for _ in shape.polygons], dtype=torch.long)
    filled = _fill(polygons, height)
    given = [np.insert(shape.runs, 0, i, 1) for i, shape in enumerate(shapes)]
    whole = set(filled[filled[:, 3] > filled[:, 2], 0].tolist())
    for i, polygon in enumerate(polygons):
        if i not in whole:
            x, y = np.floor(polygon.mean(0)).astype(np.int64)
            given.append(np.array([[int(owners[i]), y, x, x + 1]]))
    filled[:, 0] = owners[filled[:, 0]]
    runs = torch.cat([filled, *map(torch.from_numpy, given)])
    owner, row, left, right = runs[(runs[:, 1] >= 0) & (runs[:, 1] < height)].T
    return _union(owner, row * width + left.clamp(0, width), row * width + right.clamp(0, width), height * width)
