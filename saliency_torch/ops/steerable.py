"""The filters of the real steerable pyramid (Simoncelli and Freeman, 1995), as half spectra."""

import math

import torch
from torch import Tensor

from saliency_torch.ops.constants import constant_like
from saliency_torch.ops.resample import Size


def level_size(size: Size, level: int) -> Size:
    """The size after `level` halvings, each rounded up."""
    return -(-size[0] >> level), -(-size[1] >> level)


def _response(like: Tensor, size: Size, scales: int, orientations: int, level: int, mirrored: bool) -> Tensor:
    """The filters of one level at its half spectrum's frequencies, or at their negatives."""
    # plenoptic and matlabPyrTools shift an odd axis by half a sample, and give the constant term its
    # neighbour's radius. Do so at the sizes that they accept, so that coefficients can be exchanged.
    conventional = min(size) >= 2 ** (scales + 2)
    grid, axes = level_size(size, max(level, 0)), []
    for n, m, count in zip(size, grid, (grid[0], grid[1] // 2 + 1), strict=True):
        k = torch.arange(count, dtype=like.dtype, device=like.device) * (-1 if mirrored else 1)
        axes.append((2 * ((k + m // 2) % m - m // 2) - conventional * (n % 2)) / n)
    y, x = axes[0], axes[1][:, None]
    radius = (x.square() + y.square()).sqrt_()
    inverse = radius.clamp(min=1e-30).reciprocal_()
    if conventional:
        radius[:1, :1] = torch.hypot(x[:1] - 2 / size[1], y[:1])
    octave = radius.log2()

    def high_pass(edge: int) -> Tensor:
        return torch.sin(math.pi / 2 * (octave + edge + 1).clamp(0, 1))

    if level < 0:
        return high_pass(0)[None]
    low_pass = torch.sin(math.pi / 2 * (-octave - level).clamp(0, 1))
    if level == scales:
        return low_pass[None]
    order = orientations - 1
    gain = math.sqrt(4**order / (orientations * math.comb(2 * order, order)))
    angles = torch.arange(orientations, dtype=like.dtype, device=like.device)[:, None, None] * math.pi / orientations
    cosines = (x * angles.cos() + y * angles.sin()).mul_(inverse)
    bands = (gain * low_pass * high_pass(level + 1)).repeat(orientations, 1, 1)
    for _ in range(order):  # Many times faster than `pow`, which matters when every image has its own size.
        bands.mul_(cosines)
    return bands


@constant_like
def steerable_filters(like: Tensor, size: Size, scales: int, orientations: int, level: int) -> Tensor:
    """Complex filters `(n, w // 2 + 1, h)` that give real bands, for images of `size`.

    `level` −1 is the high-pass residual and `scales` the low-pass one. The others are oriented.
    """
    order = orientations - 1 if 0 <= level < scales else 0
    response = _response(like, size, scales, orientations, level, mirrored=False)
    if size[0] % 2 or size[1] % 2:  # Only then do a frequency and its negative differ by more than a sign.
        response.add_(_response(like, size, scales, orientations, level, mirrored=True), alpha=(-1) ** order).div_(2)
    filters = response.new_zeros(*response.shape, 2)  # The response times (−i) to the power `order`.
    filters[..., order % 2] = response.mul_(-1 if order % 4 in (1, 2) else 1)
    return torch.view_as_complex(filters)
