"""The objects of a batch of images, as runs of pixels."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from saliency_torch.layers.base import require
from saliency_torch.metrics.inputs import locate, pixels_of
from saliency_torch.ops.raster import Shape, expand_ranges, rasterise
from saliency_torch.ops.resample import Size

_PIECE = 4_000_000
"""Pixels that are listed at once. One object is never split."""


class Regions:
    """Rasterised outlines, which may be concave, overlap, touch themselves or leave the image.

    Values for objects are `(B, K)`, padded to the most objects in any image. `mask` tells which
    are real objects with a pixel on the image. Building regions waits for the GPU.

    Args:
        outlines: for each image, its objects. An object is (x, y) corners `(N, 2)`, a bool mask
            `(H, W)`, or a list of such parts.
        size: the images' height and width.

    >>> regions = Regions([[[(0, 0), (4, 0), (4, 2), (0, 2)]]], (8, 8))
    >>> regions.areas
    tensor([[8]])
    """

    def __init__(self, outlines: Sequence[Sequence[Any]], size: Size, device: torch.device | str = "cpu") -> None:
        self.size, self._pixels = (int(size[0]), int(size[1])), int(size[0]) * int(size[1])
        self.shape = (len(outlines), max(1, *map(len, outlines)))
        shapes = [Shape.of(image[k]) if k < len(image) else Shape() for image in outlines for k in range(self.shape[1])]
        self.owner, start, self.length = (part.to(device) for part in rasterise(shapes, self.size))
        self.start = start + self.owner // self.shape[1] * self._pixels
        self.areas = self.total(self.length)
        self.mask = self.areas > 0

    def total(self, by_run: Tensor) -> Tensor:
        """Sum a value for each run over each object."""
        return by_run.new_zeros(self.shape).flatten().index_add(0, self.owner, by_run).view(self.shape)

    def extreme(self, by_run: Tensor, how: str) -> Tensor:
        """The `amin` or `amax` of a value for each run over each object; 0 for padding."""
        empty = by_run.new_zeros(self.shape).flatten()
        return empty.scatter_reduce(0, self.owner, by_run, how, include_self=False).view(self.shape)

    def _rows_and_columns(self) -> tuple[Tensor, Tensor]:
        return self.start % self._pixels // self.size[1], self.start % self.size[1]

    @functools.cached_property
    def boxes(self) -> Tensor:
        """Left, top, right and bottom, `(B, K, 4)`."""
        y, x = self._rows_and_columns()
        sides = (x, "amin"), (y, "amin"), (x + self.length, "amax"), (y + 1, "amax")
        return torch.stack([self.extreme(*side) for side in sides], -1).float()

    @functools.cached_property
    def centroids(self) -> Tensor:
        """(x, y), `(B, K, 2)`."""
        y, x = self._rows_and_columns()
        doubled = torch.stack(
            [self.total(self.length * (2 * x + self.length)), self.total(self.length * (2 * y + 1))], -1
        )
        return (doubled.double() / (2 * self.areas.clamp(min=1)[..., None])).float()

    def flatten(self, maps: Tensor) -> Tensor:
        """Maps `(B, 1, H, W)` as the one row of pixels that runs refer to."""
        pixels = pixels_of(maps)
        shape = (self.shape[0], 1, *self.size)
        require(maps.shape == shape, f"maps of shape {shape}", tuple(maps.shape))
        return pixels.flatten()

    def pixels(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Every pixel of every object, and its object's flat index, for a few whole objects at a time."""
        areas = self.areas.flatten()
        piece = ((areas.cumsum(0) - areas) // _PIECE)[self.owner]
        counts = piece.unique_consecutive(return_counts=True)[1].tolist()
        for owner, start, length in zip(*(x.split(counts) for x in (self.owner, self.start, self.length)), strict=True):
            index, run = expand_ranges(start, length)
            yield index, owner.index_select(0, run)

    @functools.cached_property
    def _segments(self) -> tuple[Tensor, Tensor, Tensor]:
        """Cut the images wherever a run starts or ends: the cuts, and the pairs of a segment and an object on it."""
        ends = self.start.new_tensor([0, self.shape[0] * self._pixels])
        cuts, position = torch.cat([self.start, self.start + self.length, ends]).unique(return_inverse=True)
        first, last = position[:-2].view(2, -1)
        segment, run = expand_ranges(first, last - first)
        return cuts, segment, self.owner[run]

    def paint(self, scores: Tensor, background: float = -torch.inf) -> Tensor:
        """Maps `(B, 1, H, W)` in which each pixel has the highest score `(B, K)` of the objects that cover it."""
        require(scores.shape == self.shape, f"scores of shape {self.shape}", tuple(scores.shape))
        cuts, segment, owner = self._segments
        values = scores.new_full((len(cuts) - 1,), background)
        values = values.scatter_reduce(0, segment, scores.flatten()[owner], "amax", include_self=False)
        return values.repeat_interleave(cuts.diff()).view(self.shape[0], 1, *self.size)

    def smallest_cover(self) -> Tensor:
        """`(B, 1, H, W)`: the position of the smallest object on each pixel, or −1."""
        count = self.shape[1]
        key = self.paint(-(self.areas * count + torch.arange(count, device=self.areas.device)), 1)
        return torch.where(key > 0, -1, -key % count)

    def count_points(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        """How many of `(B, N, 2)` points each object gets, when each goes to the smallest that holds it."""
        cover = self.smallest_cover()
        index, valid = locate(cover, points, mask)
        owner = torch.where(valid, cover.flatten(1).gather(1, index), -1) + 1
        return owner.new_zeros(self.shape[0], self.shape[1] + 1).scatter_add_(1, owner, torch.ones_like(owner))[:, 1:]
