"""The real steerable pyramid (Simoncelli and Freeman, 1995): its filters, as half spectra, and its bands.

Level −1 is the high-pass residual, and level `scales` the low-pass one. The others are oriented.
"""

import math

import torch
from torch import Tensor

from saliency_torch.ops.constants import constant_like
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.resample import Size
from saliency_torch.ops.spectra import crop, synthesise


def level_size(size: Size, level: int) -> Size:
    """The size of a level's bands: that after `level` halvings, each rounded up."""
    step = 2 ** max(level, 0)
    return math.ceil(size[0] / step), math.ceil(size[1] / step)


def level_gain(size: Size, level: int) -> float:
    """Decimation keeps a band's sum, not its height."""
    height, width = level_size(size, level)
    return size[0] * size[1] / (height * width)


def _frequencies(like: Tensor, side: int, grid_side: int, count: int, mirrored: bool, conventional: bool) -> Tensor:
    """The first `count` frequencies along an axis of a level's grid, where 1 is the image's Nyquist frequency."""
    cycles = torch.arange(count, dtype=like.dtype, device=like.device)
    if mirrored:
        cycles = -cycles
    half = grid_side // 2
    signed_cycles = (cycles + half) % grid_side - half
    shift = side % 2 if conventional else 0
    return (2 * signed_cycles - shift) / side


def _response(like: Tensor, size: Size, scales: int, orientations: int, level: int, mirrored: bool) -> Tensor:
    """The filters of one level at its half spectrum's frequencies, or at their negatives."""
    # plenoptic and matlabPyrTools shift an odd axis by half a sample, and give the constant term its
    # neighbour's radius. Do so at the sizes that they accept, so that coefficients can be exchanged.
    conventional = min(size) >= 2 ** (scales + 2)
    height, width = size
    rows, columns = level_size(size, level)
    y = _frequencies(like, height, rows, rows, mirrored, conventional)
    x = _frequencies(like, width, columns, columns // 2 + 1, mirrored, conventional)[:, None]
    radius = (x.square() + y.square()).sqrt_()
    inverse = radius.clamp(min=1e-30).reciprocal_()
    if conventional:
        radius[:1, :1] = torch.hypot(x[:1] - 2 / width, y[:1])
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
    turns = torch.arange(orientations, dtype=like.dtype, device=like.device)
    angles = turns[:, None, None] * math.pi / orientations
    cosines = (x * angles.cos() + y * angles.sin()).mul_(inverse)
    bands = (gain * low_pass * high_pass(level + 1)).repeat(orientations, 1, 1)
    for _ in range(order):  # Many times faster than `pow`, which matters when every image has its own size.
        bands.mul_(cosines)
    return bands


def _order(scales: int, orientations: int, level: int) -> int:
    """A level's filters are directional derivatives of this order."""
    return orientations - 1 if 0 <= level < scales else 0


def filter_phase(scales: int, orientations: int, level: int) -> complex:
    """The factor, a power of −i, that turns a level's real responses into its filters."""
    return (1, -1j, -1, 1j)[_order(scales, orientations, level) % 4]


def filter_responses(like: Tensor, size: Size, scales: int, orientations: int, level: int) -> Tensor:
    """The real responses `(n, w // 2 + 1, h)` of a level's filters, for images of `size`."""
    response = _response(like, size, scales, orientations, level, mirrored=False)
    if size[0] % 2 or size[1] % 2:  # Only then do a frequency and its negative differ by more than a sign.
        sign = (-1) ** _order(scales, orientations, level)
        at_negatives = _response(like, size, scales, orientations, level, mirrored=True)
        response.add_(at_negatives, alpha=sign).div_(2)
    return response


@constant_like
def steerable_filters(like: Tensor, size: Size, scales: int, orientations: int, level: int) -> Tensor:
    """Complex filters `(n, w // 2 + 1, h)` that give real bands, for images of `size`."""
    phase = complex(filter_phase(scales, orientations, level))
    return filter_responses(like, size, scales, orientations, level) * phase


def _filter_level(spectra: Tensor, size: Size, scales: int, orientations: int, level: int) -> tuple[Tensor, Tensor]:
    """The spectra `(N, 1, w // 2 + 1, h)` that a level's filters apply to, and those filters."""
    cropped = crop(torch.view_as_complex(spectra), level_size(size, level))[:, None]
    if level > 0:
        cropped = cropped * level_gain(size, level)
    return cropped, steerable_filters(spectra, size, scales, orientations, level)


@op(
    kernel="bands",
    example=lambda draw: call(draw(2, 21, 18, 2) - 0.5, size=(18, 40), scales=2, orientations=2, level=1),
    suits=lambda spectra, *, size, level, **_: level_size(size, level)[1] % 2 == 0,
)
def level_bands(spectra: Tensor, *, size: Size, scales: int, orientations: int, level: int) -> Tensor:
    """One level's bands `(N, n, h, w)`, from the spectra `(N, W // 2 + 1, H, 2)` of planes of `size`."""
    cropped, filters = _filter_level(spectra, size, scales, orientations, level)
    return synthesise(cropped * filters, level_size(size, level))


@level_bands.short_cut(autograd_follows=True)
def _level_bands_in_pieces(spectra: Tensor, *, size: Size, scales: int, orientations: int, level: int) -> Tensor:
    cropped, filters = _filter_level(spectra, size, scales, orientations, level)
    grid = level_size(size, level)
    step = piece_length(cropped, 12 * grid[0] * grid[1])
    if len(cropped) * len(filters) <= step:
        return synthesise(cropped * filters, grid)
    pieces = (
        synthesise(planes * group, grid).flatten(0, 1)
        for planes in cropped.split(max(1, step // len(filters)))
        for group in filters.split(step)
    )
    return join(pieces, len(cropped) * len(filters)).view(len(cropped), len(filters), *grid)
