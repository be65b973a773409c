"""The filters of the real steerable pyramid (Simoncelli and Freeman, 1995), as half spectra."""

import math

import torch
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.resample import Size


def level_size(size: Size, level: int) -> Size:
    """The size after `level` halvings, each rounded up."""
    return -(-size[0] >> level), -(-size[1] >> level)


def _response(size: Size, scales: int, orientations: int, level: int, mirrored: bool) -> Tensor:
    """The filters of one level at its half spectrum's frequencies, or at their negatives."""
    # plenoptic and matlabPyrTools shift an odd axis by half a sample, and give the constant term its
    # neighbour's radius. Do so at the sizes that they accept, so that coefficients can be exchanged.
    conventional = min(size) >= 2 ** (scales + 2)
    grid, axes = level_size(size, max(level, 0)), []
    for n, m, count in zip(size, grid, (grid[0], grid[1] // 2 + 1), strict=True):
        k = torch.arange(count, dtype=torch.float64) * (-1 if mirrored else 1)
        axes.append((2 * ((k + m // 2) % m - m // 2) - conventional * (n % 2)) / n)
    y, x = axes[0][:, None], axes[1]
    radius = (x.square() + y.square()).sqrt_()
    inverse = radius.clamp(min=1e-30).reciprocal_()
    if conventional:
        radius[0, 0] = torch.hypot(x[0] - 2 / size[1], y[0, 0])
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
    angles = torch.arange(orientations, dtype=torch.float64)[:, None, None] * math.pi / orientations
    cosines = (x * angles.cos() + y * angles.sin()).mul_(inverse)
    bands = (gain * low_pass * high_pass(level + 1)).repeat(orientations, 1, 1)
    for _ in range(order):  # Many times faster than `pow`, which matters when every image has its own size.
        bands.mul_(cosines)
    return bands


@constant
def steerable_filters(size: Size, scales: int, orientations: int, level: int) -> Tensor:
    """Complex filters `(n, h, w // 2 + 1)` that give real bands, for images of `size`.

    `level` −1 is the high-pass residual and `scales` the low-pass one. The others are oriented.
    """
    order = orientations - 1 if 0 <= level < scales else 0
    response = _response(size, scales, orientations, level, mirrored=False)
    if size[0] % 2 or size[1] % 2:  # Only then do a frequency and its negative differ by more than a sign.
        response = response.add_(_response(size, scales, orientations, level, mirrored=True), alpha=(-1) ** order) / 2
    return response * (-1j) ** (order % 4)
