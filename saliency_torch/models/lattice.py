"""Sampling smooth maps far more coarsely than their pixels."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.models.grid import cell_of
from saliency_torch.ops.maps import gaussian_profiles
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size

_CELLS_PER_SIGMA = 2

_LEAST_CELLS = 96
"""Along each side. This resolves the centre density, which is fitted on 64 cells."""

_MOST_CROWDING = 1e-3
"""The chance that two fixations share a cell, where they cannot be ranked. It bounds the error of shuffled AUC."""


def cells_to_separate(unit_points: np.ndarray, longest_side: int) -> int:
    """The cells along each side that keep nearly all pairs of points `(N, 2)` in 0–1 apart, or else every pixel.

    It takes more than the least only where fixations pile up, as on a starting cross that is scored.
    """
    pairs = len(unit_points) * (len(unit_points) - 1)
    cells = _LEAST_CELLS
    while cells < longest_side:
        column, row = (unit_points * cells).astype(int).T
        _, counts = np.unique(row * cells + column, return_counts=True)
        if counts @ (counts - 1) <= _MOST_CROWDING * pairs:
            break
        cells *= 2
    return cells


class Lattice(NamedTuple):
    """Equal cells over an image. A smooth map's values at their centres stand for all of its pixels.

    Attributes:
        size: the image's height and width in pixels.
        shape: the number of rows and columns of cells.
    """

    size: Size
    shape: Size

    @staticmethod
    def resolving(sigma_px: float, size: Size, least_cells: int = _LEAST_CELLS) -> "Lattice":
        """A lattice that is fine enough for Gaussians of this width. Its cells are never smaller than a pixel.

        >>> Lattice.resolving(10, (600, 800)).shape, Lattice.resolving(1, (600, 800)).shape
        ((120, 160), (600, 800))
        """

        def cells_along(side: int) -> int:
            needed = math.ceil(side * _CELLS_PER_SIGMA / sigma_px)
            return min(max(needed, least_cells), side)

        height, width = size
        return Lattice(size, (cells_along(height), cells_along(width)))

    def cell_of(self, points: Tensor) -> Tensor:
        """The flat index `(...)` of the cell that each of `(..., 2)` points, in pixels, lies in."""
        return cell_of(points, self.shape, self.size)

    def sample(self, maps: Tensor) -> Tensor:
        """Full-size maps `(B, 1, H, W)` at the cells' centres, `(B, 1, h, w)`."""
        return F.interpolate(maps, self.shape, mode="bilinear")

    def gaussian_profiles(self, points: Tensor, sigma_px: float) -> tuple[Tensor, Tensor]:
        """The factors `(..., N, h)` and `(..., N, w)` of Gaussians with peak 1 at `(..., N, 2)` points."""
        sigma = torch.full_like(points, sigma_px)
        return gaussian_profiles(self._in_cells(points), self._in_cells(sigma), self.shape)

    def gaussians(self, points: Tensor, sigma_px: float, mask: Tensor) -> Tensor:
        """The sums `(B, 1, h, w)` of Gaussians with peak 1 at the points `(B, N, 2)` in a mask `(B, N)`."""
        down, across = self.gaussian_profiles(points, sigma_px)
        return matmul((down * mask[..., None]).mT, across)[:, None]

    def _in_cells(self, pixels: Tensor) -> Tensor:
        x, y = pixels.unbind(-1)
        height, width = self.size
        rows, columns = self.shape
        return torch.stack([x * (columns / width), y * (rows / height)], -1)
