"""Colour spaces and colour histograms.

kornia's Lab conversion copies its constants to the GPU on every call, which makes the host wait.
The one here gives the same values without that.
"""

import math

import numpy as np
import torch
from torch import Tensor

from saliency_torch.checks import require
from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.precision import at_least_float32, matmul
from saliency_torch.ops.resample import Size, resize
from saliency_torch.ops.row_sums import mix_rows

Matrix = tuple[tuple[float, ...], ...]

_D65 = (0.95047, 1.0, 1.08883)
_XYZ = ((0.412453, 0.357580, 0.180423), (0.212671, 0.715160, 0.072169), (0.019334, 0.119193, 0.950227))
XYZ_OVER_WHITE = tuple(map(tuple, (np.array(_XYZ) / np.array(_D65)[:, None] / 1.055**2.4).tolist()))
"""From linear RGB to X, Y and Z over those of white. sRGB's divisor of 1.055 is folded in, which saves a pass."""

LAB = ((0.0, 116.0, 0.0), (500.0, -500.0, 0.0), (0.0, 200.0, -200.0))
"""From the cube roots of X, Y and Z to L, a and b."""

_LUMA = ((0.299, 0.587, 0.114),)

SRGB_KNEE = 0.04045
LAB_KNEE = 0.008856
"""Where each curve turns from a line into a power."""


@constant
def matrix_tensor(matrix: Matrix) -> np.ndarray:
    """A matrix as a tensor, on the device of the images that it mixes."""
    return np.array(matrix)


def _transpose(grad: Tensor, *, matrix: Matrix) -> Tensor:
    return _mixed_channels(grad, matrix=tuple(zip(*matrix, strict=True)))


@op(kernel="color", example=lambda draw: call(draw(2, 3, 4, 12), matrix=_LUMA), transpose=_transpose)
def _mixed_channels(images: Tensor, *, matrix: Matrix) -> Tensor:
    count, channels, *size = images.shape
    mixed = mix_rows(images.reshape(count, channels, -1), matrix_tensor(images, matrix).expand(count, -1, -1))
    return mixed.view(count, -1, *size)


@_mixed_channels.short_cut()
def _mixed_by_sums(images: Tensor, *, matrix: Matrix) -> Tensor:
    """For one channel, sums are quicker than a matrix product."""
    if len(matrix) > 1:
        return _mixed_channels.definition(images, matrix=matrix)
    total = matrix[0][0] * images[:, :1]
    for channel, weight in enumerate(matrix[0][1:], 1):
        total.add_(images[:, channel : channel + 1], alpha=weight)
    return total


def mix_channels(images: Tensor, matrix: Matrix) -> Tensor:
    """Multiply the channels of `(B, C, ...)` by a matrix with `C` columns."""
    return _mixed_channels(images, matrix=matrix)


def luma(images: Tensor) -> Tensor:
    """Rec. 601 brightness: `(B, 3, ...)` to `(B, 1, ...)`."""
    return mix_channels(images, _LUMA)


@op()
def _raise_(x: Tensor, *, exponent: float) -> Tensor:
    """A power of positive values, in place."""
    return x.pow_(exponent)


@_raise_.short_cut()
def _raise_by_logarithm_(x: Tensor, *, exponent: float) -> Tensor:
    """The three parts take a quarter of the time of `pow`, with NumPy's logarithm, which is the quickest."""
    values = x.detach().numpy()
    np.log(values, out=values)
    return x.mul_(exponent * math.log2(math.e)).exp2_()


def lab_roots(images: Tensor) -> Tensor:
    """The cube roots of X, Y and Z, less those of black, for sRGB `(B, 3, ...)`. Lab is linear in them."""
    # Both curves are a line up to a knee and a power beyond, so each is a sum of two clamped parts.
    bright = images.clamp(min=SRGB_KNEE).add_(0.055)
    linear = _raise_(bright, exponent=2.4).sub_((SRGB_KNEE + 0.055) ** 2.4)
    linear.add_(images.clamp(max=SRGB_KNEE), alpha=1.055**2.4 / 12.92)
    xyz = mix_channels(linear, XYZ_OVER_WHITE)

    roots = _raise_(xyz.clamp(min=LAB_KNEE), exponent=1 / 3).sub_(LAB_KNEE ** (1 / 3))
    return roots.add_(xyz.clamp(max=LAB_KNEE), alpha=7.787)


def rgb_to_lab(images: Tensor) -> Tensor:
    """Convert sRGB to CIE Lab under D65, in which distances follow perceived differences of colour.

    Args:
        images: floats in 0–1, `(B, 3, ...)`.

    Returns:
        L from 0 to 100, a and b, in the same shape.

    Example:
        >>> rgb_to_lab(torch.tensor([[1.0, 0.0, 0.0]])).round()
        tensor([[53., 80., 67.]])
    """
    require(images.is_floating_point(), "float images in 0–1", images.dtype)
    roots = lab_roots(at_least_float32(images))
    return mix_channels(roots, LAB).to(images.dtype)


@op(
    kernel="color",
    example=lambda draw: call(draw(2, 3, 6, 9), cell_px=3, bins=4),
    suits=lambda images, cell_px, bins: bins <= 8,
)
def _soft_histograms(images: Tensor, *, cell_px: int, bins: int) -> Tensor:
    pixels = images.clamp(0, 1).mul_(bins - 1)
    cells = pixels.unflatten(3, (-1, cell_px)).unflatten(2, (-1, cell_px))
    cells = cells.permute(1, 0, 2, 4, 3, 5)  # (3, B, rows, columns, cell_px, cell_px)
    levels = torch.arange(bins, device=images.device, dtype=images.dtype).view(-1, 1, 1)
    distances = (cells.reshape(3, 1, -1, cell_px**2) - levels).abs_()

    # Each share is 1 − distance. They are kept negative, to save a pass, and the sign is mended below.
    red, green, blue = distances.clamp_(max=1).sub_(1)
    red_green = (red[:, None] * green).flatten(0, 1)
    counts = matmul(red_green.transpose(0, 1), blue.permute(1, 2, 0))
    return counts.reshape(*cells.shape[1:4], -1) / -(cell_px**2)


@_soft_histograms.short_cut()
def _histograms_in_cache(images: Tensor, *, cell_px: int, bins: int) -> Tensor:
    """A few rows of cells at a time, so that the products of their shares never leave the cache."""
    count, _, height, width = images.shape
    rows = piece_length(images, 16 * count * cell_px * width * bins * (bins + 3))
    strips = images.split(rows * cell_px, 2)
    histograms = (_soft_histograms.definition(strip, cell_px=cell_px, bins=bins) for strip in strips)
    return join(histograms, height // cell_px, dim=1)


def cell_histograms(images: Tensor, grid: Size, cell_px: int, bins: int) -> Tensor:
    """Soft RGB histograms `(B, rows, columns, bins³)` of the cells of a grid, each summing to 1.

    The image is first resized to `cell_px` pixels a cell. A pixel is shared trilinearly between
    the eight bins around its colour.
    """
    pixels = resize(images, (grid[0] * cell_px, grid[1] * cell_px), "linear")
    return _soft_histograms(pixels, cell_px=cell_px, bins=bins)


def chi_squared(difference: Tensor, total: Tensor) -> Tensor:
    """½ Σ (a − b)² / (a + b) over the last axis, from a − b and a + b of two histograms. Both are overwritten."""
    return difference.square_().div_(total.clamp_(min=1e-5)).sum(-1) / 2
