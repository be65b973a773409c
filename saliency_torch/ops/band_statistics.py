"""The covariance of an image's oriented bands, and the energy of mixtures of them, both from its spectrum.

`spectra` `(B, 3, W // 2 + 1, H, 2)` are those of three colours of `size`, times the filters' phase.
Bands are ordered by scale from coarse to fine, then by colour, then by orientation.
"""

from collections.abc import Iterator
from itertools import zip_longest

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.constants import constant_like
from saliency_torch.ops.kernels.choice import op
from saliency_torch.ops.kernels.forms import Call, call
from saliency_torch.ops.kernels.trial import Draw
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size
from saliency_torch.ops.spectra import add_into, crop, sum_of_squares
from saliency_torch.ops.steerable import filter_responses, level_size

MOST_ORIENTATIONS = 16
"""The kernels hold sums for all orientations in registers."""

_GROUP_BYTES = 400 * 2**20
"""The CPU synthesises a large image's mixtures in groups of about this size."""


def oriented_responses(like: Tensor, size: Size, scales: int, orientations: int, scale: int) -> Tensor:
    """A scale's real responses `(orientations, w // 2 + 1, h)`, for bands of zero mean."""
    responses = filter_responses(like, size, scales, orientations, scale)
    height = responses.shape[2]
    responses[:, 0, 0] = 0
    if height % 2 == 0:  # This frequency has no mirror image on a finer grid. The filters all but vanish there.
        responses[:, 0, height // 2] = 0
    return responses


@constant_like
def _responses(like: Tensor, size: Size, scales: int, orientations: int, scale: int) -> Tensor:
    """`(w // 2 + 1, orientations, h)`. With the frequencies across outermost, any run of them is one block."""
    return oriented_responses(like, size, scales, orientations, scale).transpose(0, 1).contiguous()


def _blocks(step: int, colours: Tensor, *responses: Tensor) -> list[tuple[Tensor, ...]]:
    """Colours `(B, 3, w, h)` with responses `(w, n, h)`, `step` frequencies across at a time."""
    if colours.shape[2] <= step:
        return [(colours, *responses)]
    response_blocks = [response.split(step) for response in responses]
    return list(zip(colours.split(step, 2), *response_blocks, strict=True))


def _filtered_power(colours: Tensor, first: Tensor, second: Tensor) -> Tensor:
    """Σ Re(Sᶜ S̄ᵈ) Rᵐ Rⁿ down each column of frequencies, as `(w, B × c × d, m × n)`.

    `colours` holds the S, `(B, 3, w, h)`. `first` and `second` hold the R, `(w, m, h)` and `(w, n, h)`.
    """
    parts = torch.view_as_real(colours).permute(4, 2, 0, 1, 3)  # (2, w, B, 3, h)
    real, imaginary = parts.contiguous().unsqueeze(4)
    power = torch.addcmul(real * real.transpose(2, 3), imaginary, imaginary.transpose(2, 3))
    products = first.unsqueeze(2) * second.unsqueeze(1)
    return matmul(power.flatten(1, 3), products.flatten(1, 2).mT)


def _cross_covariance(colours: Tensor, own: Tensor, others: Tensor) -> Tensor:
    """That of one scale's bands with those of several scales, `(B, n, scales × n)`."""
    count = len(colours)
    orientations = own.shape[1]
    values_per_frequency = 30 * count + 2 * orientations * others.shape[1]
    step = piece_length(colours, 4 * colours.shape[3] * values_per_frequency)
    first_block, *blocks = _blocks(step, colours, own, others)
    columns = _filtered_power(*first_block)
    # By Parseval's theorem. Each frequency across but the first stands for itself and its mirror image.
    covariance = 2 * columns.sum(0, dtype=torch.float64) - columns[0]
    for block in blocks:
        covariance = covariance + 2 * _filtered_power(*block).sum(0, dtype=torch.float64)
    by_colours = covariance.view(count, 3, 3, orientations, -1, orientations)
    return by_colours.permute(0, 1, 3, 4, 2, 5).reshape(count, 3 * orientations, -1)


@op(
    kernel="covariances",
    example=lambda draw: call(draw(1, 3, 9, 13, 2) - 0.5, size=(13, 16), scales=2, orientations=6),
    suits=lambda spectra, *, orientations, **_: orientations <= MOST_ORIENTATIONS,
)
def band_covariance(spectra: Tensor, *, size: Size, scales: int, orientations: int) -> Tensor:
    """The bands' covariance over pixels, `(B, n, n)` in float64."""
    colours = torch.view_as_complex(spectra)
    responses = _responses(spectra, size, scales, orientations, 0)
    covariance = _cross_covariance(colours, responses, responses)
    for scale in range(1, scales):
        # Each scale goes before the finer ones, with which it shares only the frequencies of its own grid.
        grid = level_size(size, scale)
        own = _responses(spectra, size, scales, orientations, scale)
        colours = crop(colours, grid)
        finer = crop(responses.transpose(0, 1), grid).transpose(0, 1)
        responses = torch.cat([own, finer], 1)
        rows = _cross_covariance(colours, own, responses)
        with_finer = rows[:, :, 3 * orientations :]
        finer_rows = torch.cat([with_finer.mT, covariance], 2)
        covariance = torch.cat([rows, finer_rows], 1)
    return covariance


def _mix_one_scale(colours: Tensor, responses: Tensor, weights: Tensor) -> Tensor:
    """Mixtures `(B, w, K, h)` of the bands of `(B, 3, w, h)` under `(w, orientations, h)`."""
    bands = colours.transpose(1, 2).contiguous().unsqueeze(3) * responses.unsqueeze(1)
    parts = torch.view_as_real(bands.flatten(2, 3)).flatten(3)
    mixed = matmul(weights.flatten(2)[:, None], parts)
    return torch.view_as_complex(mixed.unflatten(3, (-1, 2)))


def _mixed_blocks(spectra: Tensor, weights: Tensor, size: Size, scales: int, step: int) -> Iterator[Tensor]:
    """The mixtures' spectra `(B, w, K, h)` on their finest scale's grid, `step` frequencies across at a time."""
    whole = torch.view_as_complex(spectra)
    coarse_to_fine = reversed(range(scales))
    by_scale = []
    for scale, matrix in zip(coarse_to_fine, weights.unbind(2), strict=False):
        colours = crop(whole, level_size(size, scale))
        responses = _responses(spectra, size, scales, weights.shape[4], scale)
        by_scale.append([(*block, matrix) for block in _blocks(step, colours, responses)])

    for blocks_by_scale in zip_longest(*by_scale):
        coarsest, *finer = (_mix_one_scale(*block) for block in blocks_by_scale if block is not None)
        total = coarsest
        for mixed in finer:
            add_into(mixed.transpose(1, 2), total.transpose(1, 2))
            total = mixed
        yield total


def _mixing_example(draw: Draw) -> Call:
    spectra = draw(1, 3, 9, 13, 2) - 0.5
    weights = draw(1, 3, 2, 3, 6) - 0.5
    return call(spectra, weights, size=(13, 16), scales=2, grid=(13, 16))


@op(
    kernel="mixtures_of_bands",
    example=_mixing_example,
    suits=lambda spectra, weights, **_: weights.shape[4] <= MOST_ORIENTATIONS,
)
def _paired_mixtures(spectra: Tensor, weights: Tensor, *, size: Size, scales: int, grid: Size) -> Tensor:
    """The whole spectra `(B, ⌈K / 2⌉, *grid, 2)` of each even mixture plus i times the next."""
    unpaired = weights.shape[1] % 2
    weights = F.pad(weights, (0, 0, 0, 0, 0, 0, 0, unpaired))
    (mixed,) = _mixed_blocks(spectra, weights, size, scales, spectra.shape[2])
    height, width = grid
    padded = mixed.new_zeros(*weights.shape[:2], width // 2 + 1, height)
    padded = add_into(padded, mixed.transpose(1, 2))

    # A real plane's spectrum at a negative frequency is the conjugate of that at the positive one.
    with_mirror_image = padded[:, :, 1 : (width + 1) // 2]
    mirrored = with_mirror_image.flip(2, 3).roll(1, 3).conj()
    whole = torch.cat([padded, mirrored], 2).mT
    return torch.view_as_real(whole[:, 0::2] + 1j * whole[:, 1::2])


@op(kernel="squares", example=lambda draw: call(draw(2, 3, 21, 24, 2)))
def _squared_magnitude(planes: Tensor) -> Tensor:
    """Σ |z|² over complex planes `(B, n, H, W, 2)`, as `(B, 1, H, W)`."""
    return planes.square().sum(1, keepdim=True).sum(4)


@op(kernel="mixtures_of_bands", example=_mixing_example)
def band_energy(spectra: Tensor, weights: Tensor, *, size: Size, scales: int, grid: Size) -> Tensor:
    """The sum of the squares of K mixtures of bands, sampled on `grid`: `(B, 1, *grid)`.

    `weights` `(B, K, n, 3, orientations)` mix the bands of the n coarsest scales.
    """
    # One complex transform gives two real planes, in half the time that a GPU takes for them apart.
    pairs = _paired_mixtures(spectra, weights, size=size, scales=scales, grid=grid)
    planes = torch.fft.ifft2(torch.view_as_complex(pairs), norm="forward")
    return _squared_magnitude(torch.view_as_real(planes))


@band_energy.short_cut(autograd_follows=True)
def _band_energy_in_blocks(spectra: Tensor, weights: Tensor, *, size: Size, scales: int, grid: Size) -> Tensor:
    count, _, mixed_scales, _, orientations = weights.shape
    height, width = level_size(size, scales - mixed_scales)
    across = width // 2 + 1
    step = piece_length(spectra, 72 * count * orientations * height)
    bytes_per_mixture = 8 * count * across * grid[0]
    group_length = max(1, _GROUP_BYTES // bytes_per_mixture)
    total = None
    for group in weights.split(group_length, 1):
        energy = sum_of_squares(_mixed_blocks(spectra, group, size, scales, step), grid)
        total = energy if total is None else total + energy
    assert total is not None
    return total
