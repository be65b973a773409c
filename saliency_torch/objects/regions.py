"""The objects of a batch of images, as runs of pixels."""

import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from saliency_torch.checks import require
from saliency_torch.metrics.inputs import locate, pixels_of
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.raster import Shape, expand_ranges, rasterise
from saliency_torch.ops.resample import Size
from saliency_torch.ops.sorting import sort_rows

_BYTES_PER_LISTED_PIXEL = 40


class Segments(NamedTuple):
    """The batch's pixels in one row, cut wherever a run or an image starts or ends.

    All the pixels of a segment lie on the same objects, and a photo has some sixty times fewer segments than pixels.

    Attributes:
        start, length: of each segment.
        covered, covering: for every pair of a segment and an object on it, the segment and the object's flat index.
            The pairs are in the objects' order.
        counts: how many segments each object covers, `(B, K)`.
    """

    start: Tensor
    length: Tensor
    covered: Tensor
    covering: Tensor
    counts: Tensor


class ObjectPixels(NamedTuple):
    """Every pixel of some objects.

    Attributes:
        objects: a range of the objects' flat indices.
        pixel: each pixel's flat index in the batch.
        owner: each pixel's object, counted from the first of `objects`.
    """

    objects: slice
    pixel: Tensor
    owner: Tensor


class Regions:
    """Rasterised outlines, which may be concave, overlap, touch themselves or leave the image.

    Values for objects are `(B, K)`, padded to the most objects in any image. `counts` lists how many each image has,
    and `mask` tells which are real objects with a pixel on the image. Building regions waits for the GPU.

    Args:
        outlines: for each image, its objects. An object is (x, y) corners `(N, 2)`, a bool mask
            `(H, W)`, or a list of such parts.
        size: the images' height and width.
        device: where the runs are kept, which must be where the maps are.

    Example:
        >>> regions = Regions([[[(0, 0), (4, 0), (4, 2), (0, 2)]]], (8, 8))
        >>> regions.areas
        tensor([[8]])
    """

    def __init__(self, outlines: Sequence[Sequence[Any]], size: Size, device: torch.device | str = "cpu") -> None:
        self.size = (int(size[0]), int(size[1]))
        self.image_area = self.size[0] * self.size[1]
        self.counts = [len(objects) for objects in outlines]
        most_objects = max(1, *self.counts)
        self.shape = (len(outlines), most_objects)
        shapes: list[Shape] = []
        for objects in outlines:
            shapes += map(Shape.of, objects)
            shapes += [Shape()] * (most_objects - len(objects))
        # A run is a stretch of one row of pixels. Its owner is its object's flat index.
        self.owner, start_in_image, self.length = rasterise(shapes, self.size, device)
        self.start = self.owner // most_objects * self.image_area + start_in_image
        self.areas = self._total(self.length)
        self.mask = self.areas > 0

    def _total(self, by_run: Tensor) -> Tensor:
        """Sum a whole number for each run over each object."""
        return by_run.new_zeros(self.shape).flatten().index_add(0, self.owner, by_run).view(self.shape)

    def _extreme(self, by_run: Tensor, how: str) -> Tensor:
        """The `amin` or `amax` of a value for each run over each object; 0 for padding."""
        empty = by_run.new_zeros(self.shape).flatten()
        return empty.scatter_reduce(0, self.owner, by_run, how, include_self=False).view(self.shape)

    def _rows_and_columns(self) -> tuple[Tensor, Tensor]:
        """Where each run starts in its image."""
        _, width = self.size
        start_in_image = self.start % self.image_area
        return start_in_image // width, start_in_image % width

    @functools.cached_property
    def boxes(self) -> Tensor:
        """Left, top, right and bottom, `(B, K, 4)`."""
        y, x = self._rows_and_columns()
        left = self._extreme(x, "amin")
        right = self._extreme(x + self.length, "amax")
        top = self._extreme(y, "amin")
        bottom = self._extreme(y + 1, "amax")
        return torch.stack([left, top, right, bottom], -1).float()

    @functools.cached_property
    def centroids(self) -> Tensor:
        """(x, y), `(B, K, 2)`."""
        y, x = self._rows_and_columns()
        # Twice a run's middle is a whole number, so these sums are exact.
        doubled_x = self._total(self.length * (2 * x + self.length))
        doubled_y = self._total(self.length * (2 * y + 1))
        doubled = torch.stack([doubled_x, doubled_y], -1).double()
        return (doubled / (2 * self.areas.clamp(min=1)[..., None])).float()

    @functools.cached_property
    def segments(self) -> Segments:
        """The stretches of pixels that lie on the same objects."""
        run_ends = self.start + self.length
        image_bounds = self.image_area * torch.arange(self.shape[0] + 1, device=self.start.device)
        cuts = sort_rows(torch.cat([self.start, run_ends, image_bounds])).unique_consecutive()
        first = torch.searchsorted(cuts, self.start)
        counts = torch.searchsorted(cuts, run_ends) - first
        segment, run = expand_ranges(first, counts)
        return Segments(cuts[:-1], cuts.diff(), segment, self.owner[run], self._total(counts))

    def flatten(self, maps: Tensor) -> Tensor:
        """Maps `(B, 1, H, W)` as the one row of pixels that runs and segments refer to."""
        pixels = pixels_of(maps)
        shape = (self.shape[0], 1, *self.size)
        require(maps.shape == shape, f"maps of shape {shape}", tuple(maps.shape))
        return pixels.flatten()

    def pixels(self) -> Iterator[ObjectPixels]:
        """Every pixel of every object, for as many whole objects at a time as suits the device."""
        areas = self.areas.flatten()
        pixels_before = areas.cumsum(0) - areas
        piece_of_run = (pixels_before // piece_length(areas, _BYTES_PER_LISTED_PIXEL))[self.owner]
        run_counts = piece_of_run.unique_consecutive(return_counts=True)[1].tolist()
        pieces = [by_run.split(run_counts) for by_run in (self.owner, self.start, self.length)]
        for owner, start, length in zip(*pieces, strict=True):
            first = int(owner[0])
            last = int(owner[-1])
            index, run = expand_ranges(start, length)
            yield ObjectPixels(slice(first, last + 1), index, (owner - first).index_select(0, run))

    def segment_at(self, points: Tensor, mask: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The segment `(B, N)` under each of `(B, N, 2)` points, and whether the point is unmasked and on the image."""
        images = self.shape[0]
        blank_maps = self.start.new_zeros(()).expand(images, 1, *self.size)
        index, valid = locate(blank_maps, points, mask)
        image_start = self.image_area * torch.arange(images, device=index.device)[:, None]
        return torch.searchsorted(self.segments.start, image_start + index, right=True) - 1, valid

    def highest_by_segment(self, scores: Tensor, background: float) -> Tensor:
        """For each segment, the highest score of the objects on it: `(..., B, K)` to `(..., segments)`."""
        require(scores.shape[-2:] == self.shape, f"scores of shape {self.shape}", tuple(scores.shape))
        segments = self.segments
        by_pair = scores.flatten(-2).index_select(-1, segments.covering)
        empty = scores.new_full((*scores.shape[:-2], len(segments.start)), background)
        return empty.scatter_reduce(-1, segments.covered.expand_as(by_pair), by_pair, "amax", include_self=False)

    def to_pixels(self, by_segment: Tensor) -> Tensor:
        """A value for each segment as maps `(B, 1, H, W)`."""
        images = self.shape[0]
        pixels = by_segment.repeat_interleave(self.segments.length, output_size=images * self.image_area)
        return pixels.view(images, 1, *self.size)

    def paint(self, scores: Tensor, background: float = -torch.inf) -> Tensor:
        """Maps `(B, 1, H, W)` in which each pixel has the highest score `(B, K)` of the objects that cover it."""
        require(scores.shape == self.shape, f"scores of shape {self.shape}", tuple(scores.shape))
        return self.to_pixels(self.highest_by_segment(scores, background))

    @functools.cached_property
    def _smallest_by_segment(self) -> Tensor:
        """The position of the smallest object on each segment, the first among equals; or −1."""
        count = self.shape[1]
        # One whole number sorts by area and then by position, which is its remainder.
        area_then_position = self.areas * count + torch.arange(count, device=self.areas.device)
        smallest = -self.highest_by_segment(-area_then_position, background=0)
        return torch.where(smallest > 0, smallest % count, -1)

    def smallest_cover(self) -> Tensor:
        """`(B, 1, H, W)`: the position of the smallest object on each pixel, or −1."""
        return self.to_pixels(self._smallest_by_segment)

    def smallest_at(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        """`(B, N)`: the position of the smallest object that holds each of `(B, N, 2)` points, or −1."""
        segment, valid = self.segment_at(points, mask)
        return torch.where(valid, self._smallest_by_segment[segment], -1)

    def count_points(self, points: Tensor, mask: Tensor | None = None) -> Tensor:
        """How many of `(B, N, 2)` points each object gets, when each goes to the smallest that holds it."""
        owner = self.smallest_at(points, mask)
        return torch.zeros_like(self.areas).scatter_add_(1, owner.clamp(min=0), (owner >= 0).long())
