"""Fixations blurred by a Gaussian, at every pixel."""

import math

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.maps import gaussians
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size

# Both are in sigmas, and each leaves a relative error of about 1e-6.
_NODE_SPACING = 0.6
_MARGIN = 2.5

_NEGLIGIBLE = 1e-10
"""Tails are cut here, before products of them become denormal, which is slow on many CPUs."""


def _node_count(side: int, sigma_px: float) -> int:
    return math.ceil((side / sigma_px + 2 * _MARGIN) / _NODE_SPACING)


@constant
def _nodes_to_pixels(side: int, sigma_px: float) -> np.ndarray:
    """The second blur along one side, as a matrix `(pixels, nodes)`."""
    nodes = (np.arange(_node_count(side, sigma_px)) + 0.5) * _NODE_SPACING - _MARGIN
    pixels = (np.arange(side) + 0.5) / sigma_px
    weights = _NODE_SPACING * math.sqrt(2 / math.pi) * np.exp(-np.square(pixels[:, None] - nodes))
    return np.where(weights > _NEGLIGIBLE, weights, 0)


def fixation_maps(points: Tensor, mask: Tensor, sigma_px: float, size: Size) -> Tensor:
    """The sums `(B, 1, H, W)` of Gaussians with peak 1 at the points `(B, N, 2)` in a mask `(B, N)`.

    A Gaussian is two blurs of σ/√2 in a row, and between them it is smooth. So the first needs only a coarse
    grid of nodes, and the work at full size does not grow with the number of points.
    """
    height, width = size
    heights = mask.to(points.dtype)
    grid = _node_count(height, sigma_px), _node_count(width, sigma_px)
    if points.shape[1] <= grid[0]:
        return gaussians(points, sigma_px, size, heights)[:, None]

    on_grid = (points / sigma_px + _MARGIN) / _NODE_SPACING
    at_nodes = gaussians(on_grid, 1 / (math.sqrt(2) * _NODE_SPACING), grid, heights)
    at_nodes = F.threshold(at_nodes, _NEGLIGIBLE, 0)
    down, across = _nodes_to_pixels(points, height, sigma_px), _nodes_to_pixels(points, width, sigma_px)
    return matmul(down.expand(len(points), -1, -1), matmul(at_nodes, across.T))[:, None]
