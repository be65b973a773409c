"""The centre–surround histogram (Liu et al., 2011)."""

import math
from collections.abc import Sequence

import numpy as np
from torch import Tensor

from saliency_torch.checks import require, require_count
from saliency_torch.layers.base import Layer
from saliency_torch.ops.boxes import Radii, best_boxes, box_area
from saliency_torch.ops.color import cell_histograms
from saliency_torch.ops.constants import constant
from saliency_torch.ops.maps import fit_size, resample_to_unit_range
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, resizing, size_of

_CELL_PX = 6


def _radii(side: float, aspect: float) -> Radii:
    down, across = int(side / math.sqrt(aspect) / 2), int(side * math.sqrt(aspect) / 2)
    outer_down, outer_across = (max(r + 1, int((r + 0.5) * math.sqrt(2))) for r in (down, across))
    return down, across, outer_down, outer_across


@constant
def _spreading(grid: Size, shapes: tuple[Radii, ...]) -> tuple[np.ndarray, ...]:
    """The two factors, `(S, h, h)` and `(S, w, w)`, of the Gaussian with which a centre spreads over its box."""
    radii = np.array(shapes).T[:2, :, None, None]
    variance = box_area(*radii) / 3
    offsets = (np.subtract.outer(np.arange(n), np.arange(n)) for n in grid)
    return tuple(np.exp(-0.5 * d**2 / variance) * (abs(d) <= r) for d, r in zip(offsets, radii, strict=True))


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

    >>> import torch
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

        score, best = best_boxes(histograms, shapes)
        down, across = _spreading(histograms, grid, shapes)
        by_shape = score.new_zeros(len(images), len(shapes), *grid).scatter(1, best, score)
        spread = matmul(down, matmul(by_shape, across)).sum(1, keepdim=True)
        return resample_to_unit_range(spread, *resizing(grid, size, "linear"))
