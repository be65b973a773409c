"""Small operations on maps."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.precision import at_least_float32, matmul
from saliency_torch.ops.resample import Size, Steps, fading, resample, size_of
from saliency_torch.ops.taps import band, round_half_up

_LEAST_EXPONENT = -32
"""A Gaussian's tails are cut here, before products of them become denormal, which is slow on many CPUs."""


def value_range(x: Tensor) -> Tensor:
    """The maximum less the minimum of each `(H, W)` plane, as `(..., 1, 1)`."""
    return x.amax((-2, -1), keepdim=True) - x.amin((-2, -1), keepdim=True)


def carry_nan(result: Tensor, source: Tensor) -> Tensor:
    """`result` `(B, C, h, w)`, but NaN throughout for each image whose `source` `(B, c, H, W)` is not finite.

    Comparisons and clamps drop a NaN, and would leave a plausible map. Zero times the source's sum keeps it.
    """
    return result.add(source.detach().sum((1, 2, 3), keepdim=True), alpha=0)


@op(kernel="ranges", example=lambda draw: call(draw(9, 2, 2), least=0.6))
def _planes_vary(planes: Tensor, *, least: float) -> Tensor:
    return value_range(planes) > least


def varies_by(x: Tensor, least: float) -> Tensor:
    """Whether the values of each small `(H, W)` plane span more than `least`, as `(..., 1, 1)`."""
    return _planes_vary(x.detach(), least=least)


@op(
    kernel="ranges",
    example=lambda draw: call(draw(2, 21, 48), rows=(), columns=(), flat_below=1e-6),
)
def _scale_planes(planes: Tensor, *, rows: Steps, columns: Steps, flat_below: float) -> Tensor:
    filtered = resample(planes, rows, columns)
    low = filtered.amin((-2, -1), keepdim=True)
    spread = filtered.amax((-2, -1), keepdim=True) - low
    divisor = torch.where(spread > flat_below, spread, torch.inf)
    return (filtered - low.to(divisor.dtype)).div_(divisor)


def resample_to_unit_range(x: Tensor, rows: Steps, columns: Steps, flat_below: float = 1e-6) -> Tensor:
    """`unit_range(resample(x, rows, columns))`. A GPU never stores what lies between."""
    planes = _scale_planes(x.reshape(-1, *size_of(x)), rows=rows, columns=columns, flat_below=flat_below)
    return planes.reshape(*x.shape[:-2], *planes.shape[-2:])


def unit_range(x: Tensor, flat_below: float = 1e-6) -> Tensor:
    """Scale each plane to 0–1, as a layer does with its map.

    Args:
        x: `(..., H, W)`.
        flat_below: a plane with no more range than this holds only rounding noise, and becomes zero.

    Returns:
        The shape of `x`.

    Example:
        >>> unit_range(torch.tensor([[2.0, 3.0, 6.0]]))
        tensor([[0.0000, 0.2500, 1.0000]])
    """
    return resample_to_unit_range(x, (), (), flat_below)


@constant
def _fade(size: Size, width: int) -> np.ndarray:
    steps = fading(size, width)
    _, down = band(size[0], steps, transposed=False)
    _, across = band(size[1], steps, transposed=False)
    return np.outer(down, across)


def fade_border(x: Tensor, width: int) -> Tensor:
    """Fade the outer `width` rows and columns of `(..., H, W)` linearly towards zero."""
    return x * _fade(x, size_of(x), width)


def fit_size(size: Size, longer_side: float) -> Size:
    """The size with the proportions of `size` and the given longer side.

    >>> fit_size((600, 800), 32)
    (24, 32)
    """
    height, width = (max(1, round_half_up(side * longer_side / max(size))) for side in size)
    return height, width


def pixel_centres(n: int, like: Tensor) -> Tensor:
    """The coordinates 0.5, 1.5, ... of `n` pixels."""
    return torch.arange(n, device=like.device, dtype=like.dtype) + 0.5


def gaussian_profiles(centres: Tensor, sigma_px: Tensor | float, size: Size) -> tuple[Tensor, Tensor]:
    """The factors `(..., N, H)` and `(..., N, W)` of Gaussians with peak 1 at `(..., N, 2)` points.

    `sigma_px` is one number, or `(x, y)` widths that broadcast with `centres`.
    """
    sigma = sigma_px if isinstance(sigma_px, Tensor) else torch.full_like(centres, sigma_px)

    def profile(axis: int, n: int) -> Tensor:
        z = (pixel_centres(n, centres) - centres[..., axis, None]) / sigma[..., axis, None]
        exponent = z.square().mul_(-0.5).clamp_(min=_LEAST_EXPONENT - 1)
        return F.threshold(exponent.exp(), math.exp(_LEAST_EXPONENT), 0)

    return profile(1, size[0]), profile(0, size[1])


def gaussians(centres: Tensor, sigma_px: Tensor | float, size: Size, heights: Tensor | None = None) -> Tensor:
    """Draw a Gaussian at each point and sum them, as for a fixation map.

    Args:
        centres: `(..., N, 2)`, as (x, y) in pixels.
        sigma_px: one number, or (x, y) widths that broadcast with `centres`.
        size: the height and width of the result.
        heights: each Gaussian's peak `(..., N)`, by default 1. A mask of the points serves too.

    Returns:
        `(..., H, W)` in the dtype of `centres`, or in float32 if those are integers.

    Example:
        >>> gaussians(torch.tensor([[1.5, 0.5]]), 1.0, (1, 3))
        tensor([[0.6065, 1.0000, 0.6065]])
    """
    down, across = gaussian_profiles(at_least_float32(centres), sigma_px, size)
    if heights is not None:
        down = down * heights[..., None]
    total = matmul(down.mT, across)
    return total.to(centres.dtype) if centres.is_floating_point() else total
