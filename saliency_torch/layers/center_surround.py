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
from saliency_torch.ops.maps import carry_nan, fit_size, resample_to_unit_range
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, resize, resizing, size_of

_CELL_PX = 6
"""Each cell of the grid is sampled at up to this many pixels along a side."""


def _surround_radius(radius: int) -> int:
    """A surround √2 times as wide as its box leaves a ring of the box's area. It is at least one cell thick."""
    return max(radius + 1, int((radius + 0.5) * math.sqrt(2)))


def _radii(side: float, aspect: float) -> Radii:
    down = int(side / math.sqrt(aspect) / 2)
    across = int(side * math.sqrt(aspect) / 2)
    return down, across, _surround_radius(down), _surround_radius(across)


def _cut_gaussians(cells: int, radii: np.ndarray, variances: np.ndarray) -> np.ndarray:
    offsets = np.subtract.outer(np.arange(cells), np.arange(cells))
    is_in_box = abs(offsets) <= radii
    return np.exp(-0.5 * offsets**2 / variances) * is_in_box


@constant
def _spreading(grid: Size, shapes: tuple[Radii, ...]) -> tuple[np.ndarray, np.ndarray]:
    """The two factors, `(S, h, h)` and `(S, w, w)`, of the Gaussian with which a centre spreads over its box."""
    rows, columns = grid
    down, across, _, _ = np.array(shapes).T[:, :, None, None]
    variances = box_area(down, across) / 3
    return _cut_gaussians(rows, down, variances), _cut_gaussians(columns, across, variances)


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

    Returns:
        Called on images `(B, 3, H, W)` in 0–1, maps `(B, 1, H, W)` in 0–1.

    Example:
        >>> import torch
        >>> CenterSurroundHistogram(cells=20)(torch.rand(1, 3, 60, 80)).shape
        torch.Size([1, 1, 60, 80])
    """

    scratch_bytes_per_pixel = 96
    spreads_nan = True

    def __init__(
        self,
        sizes: Sequence[float] = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7),
        aspect_ratios: Sequence[float] = (0.5, 0.75, 1.0, 1.5, 2.0),
        bins: int = 4,
        cells: int = 50,
    ) -> None:
        super().__init__()
        are_shares = all(0 < size <= 1 for size in sizes)
        require(bool(sizes) and are_shares, "`sizes` in 0–1", sizes)
        require(bool(aspect_ratios) and min(aspect_ratios) > 0, "positive `aspect_ratios`", aspect_ratios)
        self.sizes = tuple(sizes)
        self.aspect_ratios = tuple(aspect_ratios)
        self.bins = require_count("bins", bins, 2)
        self.cells = require_count("cells", cells)

    def scratch_bytes(self, height: int, width: int) -> int:
        shapes = len(self.sizes) * len(self.aspect_ratios)
        for_each_centre = 16 * self.bins**3 + 12 * shapes
        return super().scratch_bytes(height, width) + for_each_centre * self.cells**2

    def _grid(self, size: Size) -> Size:
        """The rows and columns of centres."""
        shorter_side = min(self.cells, *size)
        longer_side = shorter_side * max(size) / min(size)
        # A panorama gets fewer rows, since the work grows with the square of the grid's longer side.
        return fit_size(size, min(longer_side, 8 * self.cells))

    def _shapes(self, grid: Size) -> tuple[Radii, ...]:
        """The boxes whose surround fits on the grid."""
        rows, columns = grid
        shapes = []
        for share in self.sizes:
            for aspect in self.aspect_ratios:
                shape = _radii(share * min(grid), aspect)
                _, _, outer_down, outer_across = shape
                if 2 * outer_down < rows and 2 * outer_across < columns:
                    shapes.append(shape)
        return tuple(shapes)

    def compute(self, images: Tensor) -> Tensor:
        size = size_of(images)
        grid = self._grid(size)
        shapes = self._shapes(grid)
        if not shapes:
            return carry_nan(0 * images[:, :1], images)

        rows, columns = grid
        cell_px = min(_CELL_PX, math.ceil(min(size) / min(grid)))
        pixels = resize(images, (rows * cell_px, columns * cell_px), "linear")
        histograms = cell_histograms(pixels, grid, cell_px, self.bins)
        distance, best_shape = best_boxes(histograms, shapes)

        by_shape = distance.new_zeros(len(images), len(shapes), rows, columns)
        by_shape = by_shape.scatter(1, best_shape, distance)
        down, across = _spreading(histograms, grid, shapes)
        spread = matmul(down, matmul(by_shape, across))
        total = carry_nan(spread.sum(1, keepdim=True), pixels)
        return resample_to_unit_range(total, *resizing(grid, size, "linear"))
