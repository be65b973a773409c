"""Colour spaces and colour histograms.

kornia's Lab conversion copies its constants to the GPU on every call, which makes the host wait.
The one here gives the same values without that.
"""

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.eager import allows_short_cuts
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, resize

Matrix = tuple[tuple[float, ...], ...]

_D65 = (0.95047, 1.0, 1.08883)
_XYZ = ((0.412453, 0.357580, 0.180423), (0.212671, 0.715160, 0.072169), (0.019334, 0.119193, 0.950227))
# sRGB's divisor of 1.055 is folded in, which saves a pass.
_XYZ_OVER_WHITE = tuple(tuple(v / white / 1.055**2.4 for v in row) for row, white in zip(_XYZ, _D65, strict=True))
_LAB = ((0.0, 116.0, 0.0), (500.0, -500.0, 0.0), (0.0, 200.0, -200.0))


@constant
def _array(matrix: Matrix) -> np.ndarray:
    return np.array(matrix)


def mix_channels(images: Tensor, matrix: Matrix) -> Tensor:
    """Multiply the channels of `(B, C, ...)` by a matrix with `C` columns."""
    mixed = matmul(_array(images, matrix).expand(len(images), -1, -1), images.flatten(2))
    return mixed.unflatten(2, images.shape[2:])


def luma(images: Tensor) -> Tensor:
    """Rec. 601 brightness: `(B, 3, ...)` to `(B, 1, ...)`."""
    red, green, blue = images.split(1, 1)
    return (0.299 * red).add_(green, alpha=0.587).add_(blue, alpha=0.114)


def _raise_(x: Tensor, exponent: float) -> Tensor:
    """A power of positive values, in place. On the CPU, its three parts take half the time of `pow`."""
    return x.log2_().mul_(exponent).exp2_() if allows_short_cuts(x) else x.pow_(exponent)


def rgb_to_lab(images: Tensor) -> Tensor:
    """sRGB in 0–1 to CIE Lab under D65, for `(B, 3, ...)`."""
    # Both curves are a line up to a knee and a power beyond, so each is a sum of two clamped parts.
    knee = 0.04045
    linear = _raise_(images.clamp(min=knee).add_(0.055), 2.4).sub_((knee + 0.055) ** 2.4)
    xyz = mix_channels(linear.add_(images.clamp(max=knee), alpha=1.055**2.4 / 12.92), _XYZ_OVER_WHITE)
    knee = 0.008856
    root = _raise_(xyz.clamp(min=knee), 1 / 3).sub_(knee ** (1 / 3))
    return mix_channels(root.add_(xyz.clamp(max=knee), alpha=7.787), _LAB)


def cell_histograms(images: Tensor, grid: Size, cell_px: int, bins: int) -> Tensor:
    """Soft RGB histograms `(B, rows, columns, bins³)` of the cells of a grid, each summing to 1.

    The image is first resized to `cell_px` pixels a cell. A pixel is shared trilinearly between
    the eight bins around its colour.
    """
    pixels = resize(images, (grid[0] * cell_px, grid[1] * cell_px), "linear").clamp(0, 1).mul_(bins - 1)
    cells = pixels.unflatten(3, (-1, cell_px)).unflatten(2, (-1, cell_px)).permute(1, 0, 2, 4, 3, 5)
    levels = torch.arange(bins, device=images.device, dtype=images.dtype).view(-1, 1, 1)
    # Each share is 1 − distance. They are kept negative, to save a pass, and the sign is mended below.
    red, green, blue = (cells.reshape(3, 1, -1, cell_px**2) - levels).abs_().clamp_(max=1).sub_(1)
    red_green = (red[:, None] * green).flatten(0, 1)
    counts = matmul(red_green.transpose(0, 1), blue.permute(1, 2, 0))
    return counts.reshape(len(images), *grid, -1) / -(cell_px**2)


def chi_squared(difference: Tensor, total: Tensor) -> Tensor:
    """½ Σ (a − b)² / (a + b) over the last axis, from a − b and a + b of two histograms. Both are overwritten."""
    return difference.square_().div_(total.clamp_(min=1e-5)).sum(-1) / 2
