"""The centre–surround histogram (Liu et al., 2011)."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.layers.base import Layer, require, require_count
from saliency_torch.ops.color import cell_histograms, chi_squared
from saliency_torch.ops.constants import constant
from saliency_torch.ops.eager import is_tracked
from saliency_torch.ops.maps import fit_size, unit_range
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, resize, size_of
from saliency_torch.ops.row_sums import row_sums

Radii = tuple[int, int, int, int]
"""Cells from a centre to the edge of its box, down and across, and likewise of the surround."""

_CELL_PX = 6


def _radii(side: float, aspect: float) -> Radii:
    down, across = int(side / math.sqrt(aspect) / 2), int(side * math.sqrt(aspect) / 2)
    outer_down, outer_across = (max(r + 1, int((r + 0.5) * math.sqrt(2))) for r in (down, across))
    return down, across, outer_down, outer_across


def _area(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    return (2 * down + 1) * (2 * across + 1)


@constant
def _spreading(grid: Size, shapes: tuple[Radii, ...]) -> tuple[np.ndarray, ...]:
    """The two factors, `(S, h, h)` and `(S, w, w)`, of the Gaussian with which a centre spreads over its box."""
    radii = np.array(shapes).T[:2, :, None, None]
    variance = _area(*radii) / 3
    offsets = (np.subtract.outer(np.arange(n), np.arange(n)) for n in grid)
    return tuple(np.exp(-0.5 * d**2 / variance) * (abs(d) <= r) for d, r in zip(offsets, radii, strict=True))


@constant
def _corners(columns: int, shapes: tuple[Radii, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each shape reads the integral image, from its centre, and the weights of a − b and a + b: all `(S, 8)`.

    Here a is the box's histogram, and b that of the ring between the box and the surround's edge.
    """
    down, across = np.array(shapes).reshape(-1, 2, 2).transpose(2, 0, 1)[..., None]
    rows, cells = np.concatenate([-down, -down, down + 1, down + 1], 2), np.concatenate([-across, across + 1] * 2, 2)
    inner, outer = _area(down, across).transpose(1, 0, 2)
    signs = np.array([1, -1, -1, 1])
    a, b = np.r_[signs, 0 * signs] / inner, np.r_[-signs, signs] / (outer - inner)
    return (rows * (columns + 1) + cells).reshape(-1, 8), a - b, a + b


@constant
def _candidates(grid: Size, shapes: tuple[Radii, ...]) -> tuple[np.ndarray, ...]:
    """The shape, row and column of every box whose surround is on the grid."""
    y, x = np.indices(grid)
    down, across = np.array(shapes).T[2:, :, None, None]
    return np.nonzero((down <= y) & (y < grid[0] - down) & (across <= x) & (x < grid[1] - across))


def _best_boxes(histograms: Tensor, shapes: tuple[Radii, ...]) -> tuple[Tensor, Tensor]:
    """Each centre's largest χ² between box and surround, and which shape has it: both `(B, 1, h, w)`."""
    count, rows, columns, bins = histograms.shape
    # Summing departures from the mean keeps a float32 integral image accurate.
    mean = histograms.mean((1, 2), keepdim=True)
    integral = F.pad(histograms - mean, (0, 0, 1, 0, 1, 0)).cumsum(1).cumsum(2).flatten(1, 2)
    offsets, for_difference, for_total = _corners(histograms, int(columns), shapes)

    def distances(integral: Tensor, mean: Tensor, shape: Tensor, y: Tensor, x: Tensor) -> Tensor:
        index = F.embedding(shape, offsets).add_((y * (columns + 1) + x)[..., None]).clamp_(0, integral.shape[1] - 1)
        difference, total = (row_sums(integral, index, F.embedding(shape, w)) for w in (for_difference, for_total))
        return chi_squared(difference, total.add_(mean[:, 0], alpha=2))

    shape, y, x = _candidates(histograms, (int(rows), int(columns)), shapes)
    pieces = zip(*(v.split(piece_length(histograms, 16 * count * bins)) for v in (shape, y, x)), strict=True)
    every = histograms.new_zeros(count, len(shapes), rows, columns)
    every[:, shape, y, x] = join((distances(integral.detach(), mean.detach(), *p) for p in pieces), len(shape), 1)
    score, best = every.max(1, keepdim=True)
    if is_tracked(histograms):  # Only the best boxes have a gradient, so only they are recorded.
        cell = torch.arange(rows * columns, device=best.device)
        score = distances(integral, mean, best.flatten(1), cell // columns, cell % columns).view_as(score) * (score > 0)
    return score, best


class CenterSurroundHistogram(Layer):
    """How much the colours of a box differ from those of a surround of equal area.

    Each centre finds the box with the largest χ² distance between the two RGB histograms, and spreads
    that distance over the box with a Gaussian of variance area / 3. A box counts only where its whole
    surround is on the image. Centres lie on a grid, and each of its cells is sampled at up to 6×6
    pixels: 400×300 by default, the size of Liu et al.'s images. Histograms bin softly. The gradient
    holds each centre's best box fixed.

    Args:
        sizes: the square root of a box's area, as shares of the shorter side.
        aspect_ratios: a box's width over its height.
        bins: histogram bins along each of red, green and blue.
        cells: centres along the shorter side.

    >>> CenterSurroundHistogram(cells=20)(torch.rand(1, 3, 60, 80)).shape
    torch.Size([1, 1, 60, 80])
    """

    scratch_bytes_per_pixel = 96

    def __init__(
        self,
        sizes: Sequence[float] = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
        aspect_ratios: Sequence[float] = (0.5, 0.75, 1.0, 1.5, 2.0),
        bins: int = 4,
        cells: int = 50,
    ) -> None:
        super().__init__()
        require(bool(sizes) and all(0 < size <= 1 for size in sizes), "sizes in 0–1", sizes)
        require(bool(aspect_ratios) and min(aspect_ratios) > 0, "positive aspect_ratios", aspect_ratios)
        self.sizes, self.aspect_ratios = tuple(sizes), tuple(aspect_ratios)
        self.bins, self.cells = require_count("bins", bins, 2), require_count("cells", cells)

    def forward(self, images: Tensor) -> Tensor:
        """`(B, 3, H, W)` to `(B, 1, H, W)` in 0–1."""
        for_each_centre = 16 * self.bins**3 + 12 * len(self.sizes) * len(self.aspect_ratios)
        return self._run(self._map, images, bytes_each=for_each_centre * self.cells**2)

    def _map(self, images: Tensor) -> Tensor:
        size = size_of(images)
        cells = min(self.cells, *size)
        # A panorama gets fewer rows, since the work grows with the square of the grid's longer side.
        grid = fit_size(size, min(cells * max(size) / min(size), 8 * self.cells))
        histograms = cell_histograms(images, grid, min(_CELL_PX, -(-min(size) // min(grid))), self.bins)
        every_shape = (_radii(share * min(grid), aspect) for share in self.sizes for aspect in self.aspect_ratios)
        shapes = tuple(shape for shape in every_shape if 2 * shape[2] < grid[0] and 2 * shape[3] < grid[1])
        if not shapes:
            return 0 * images[:, :1]

        score, best = _best_boxes(histograms, shapes)
        down, across = _spreading(histograms, grid, shapes)
        by_shape = score.new_zeros(len(images), len(shapes), *grid).scatter(1, best, score)
        return unit_range(resize(matmul(down, matmul(by_shape, across)).sum(1, keepdim=True), size, "linear"))
