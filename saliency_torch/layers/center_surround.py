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
from saliency_torch.ops.maps import fit_size, unit_range
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, resize, size_of

Radii = tuple[int, int, int, int]
"""Cells from a centre to the edge of its box, down and across, and likewise of the surround."""

_CELL_PX = 6


def _radii(side: float, aspect: float) -> Radii:
    down, across = int(side / math.sqrt(aspect) / 2), int(side * math.sqrt(aspect) / 2)
    outer_down, outer_across = (max(r + 1, int((r + 0.5) * math.sqrt(2))) for r in (down, across))
    return down, across, outer_down, outer_across


@constant
def _geometry(grid: Size, shapes: tuple[Radii, ...], margin: int) -> tuple[np.ndarray, ...]:
    """Tables over the shapes, for boxes that are clipped to the grid.

    They are: the weights `(S, 4, h, w, 1)` that turn the sums over a box and its outer box into the
    difference and the sum of two histograms; the corners `(S, 8, h, w)` of both boxes in the padded
    integral image; and the two factors of the Gaussian with which a centre spreads over its box.
    """
    radii = np.array(shapes).T[:, :, None, None]
    y, x = np.arange(grid[0])[:, None], np.arange(grid[1])
    areas, corners = [], []
    for down, across in (radii[:2], radii[2:]):
        top, bottom, left, right = y - down, y + down + 1, x - across, x + across + 1
        areas.append((bottom.clip(max=grid[0]) - top.clip(0)) * (right.clip(max=grid[1]) - left.clip(0)))
        stride = grid[1] + 2 * margin + 1
        corners += [(row + margin) * stride + column + margin for row in (bottom, top) for column in (right, left)]
    has_surround = areas[1] > areas[0]
    inner, ring = has_surround / areas[0], has_surround / (areas[1] - areas[0]).clip(1)
    weights = np.stack([inner + ring, -ring, inner - ring, ring], 1)[..., None]
    variance = (2 * radii[0] + 1) * (2 * radii[1] + 1) / 3
    offsets = (np.subtract.outer(np.arange(n), np.arange(n)) for n in grid)
    spread = (np.exp(-0.5 * d**2 / variance) * (abs(d) <= r) for d, r in zip(offsets, radii, strict=False))
    return weights, np.stack(corners, 1), *spread


def _distance(inner: Tensor, outer: Tensor, weights: Sequence[Tensor], twice_mean: Tensor) -> Tensor:
    difference = (inner * weights[0]).addcmul_(outer, weights[1])
    return chi_squared(difference, torch.addcmul(twice_mean, inner, weights[2]).addcmul_(outer, weights[3]))


class CenterSurroundHistogram(Layer):
    """How much the colours of a box differ from those of a surround of equal area.

    Each centre finds the box with the largest χ² distance between the two RGB histograms, and
    spreads that distance over the box with a Gaussian of variance area / 3. Centres lie on a grid,
    and each of its cells is sampled at up to 6×6 pixels: 400×300 by default, the size of Liu et
    al.'s images. Histograms bin softly. The gradient holds each centre's best box fixed.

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
        return self._run(self._map, images)

    def _map(self, images: Tensor) -> Tensor:
        size = size_of(images)
        cells = min(self.cells, *size)
        # A panorama gets fewer rows, since the work grows with the square of the grid's longer side.
        grid = fit_size(size, min(cells * max(size) / min(size), 8 * self.cells))
        histograms = cell_histograms(images, grid, min(_CELL_PX, -(-min(size) // min(grid))), self.bins)
        shapes = tuple(_radii(s * min(grid), aspect) for s in self.sizes for aspect in self.aspect_ratios)
        margin = max(max(shape) for shape in shapes)
        weights, corners, down, across = _geometry(histograms, grid, shapes, margin)

        # Summing departures from the mean keeps a float32 integral image accurate.
        mean = histograms.mean((1, 2), keepdim=True)
        integral = F.pad(histograms - mean, (0, 0, 1, 0, 1, 0)).cumsum(1).cumsum(2)
        for dim in (2, 1):  # Repeating its edges clips every box to the grid.
            padded = torch.arange(-margin, grid[dim - 1] + margin + 1, device=images.device)
            integral = integral.index_select(dim, padded.clamp(0, grid[dim - 1]))
        twice_mean = 2 * mean

        def box_sums(rows: int, columns: int) -> Tensor:
            strip = integral.narrow(2, margin - columns, grid[1] + 2 * columns + 1)
            strip = strip.narrow(1, margin + rows + 1, grid[0]) - strip.narrow(1, margin - rows, grid[0])
            return strip[:, :, -grid[1] :] - strip[:, :, : grid[1]]

        with torch.no_grad():
            distances = [
                _distance(box_sums(*shape[:2]), box_sums(*shape[2:]), weight.unbind(), twice_mean)
                for shape, weight in zip(shapes, weights, strict=True)
            ]
            score, best = torch.stack(distances, -1).max(-1)
        if integral.requires_grad:
            batch = torch.arange(len(images), device=images.device)[:, None, None, None]
            at = integral.flatten(1, 2)[batch, corners.gather(0, best[:, None].expand(-1, 8, -1, -1))]
            inner, outer = ((a - b) - (c - d) for a, b, c, d in (at.unbind(1)[:4], at.unbind(1)[4:]))
            chosen = weights.gather(0, best[:, None, :, :, None].expand(-1, 4, -1, -1, -1))
            score = _distance(inner, outer, chosen.unbind(1), twice_mean)

        by_shape = score[:, None] * (best[:, None] == torch.arange(len(shapes), device=best.device).view(-1, 1, 1))
        total = matmul(down, matmul(by_shape, across)).sum(1, keepdim=True)
        return unit_range(resize(total, size, "linear"))
