"""Operations on the half spectra of real images.

That of `(..., H, W)` is `(..., W // 2 + 1, H)`: `torch.fft.rfft2(..., norm="forward")`, transposed. So on the CPU
both passes of the transform run along contiguous memory, which is up to four times as fast.
Ops take a spectrum as `torch.view_as_real` gives it.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels import op
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.resample import Size, size_of


@op()
def analyse(x: Tensor) -> Tensor:
    """The Fourier coefficients of `(..., H, W)`. They do not depend on how finely it is sampled."""
    return torch.fft.rfft2(x, norm="forward").mT


@analyse.short_cut(autograd_follows=True)
def _analyse_along_memory(x: Tensor) -> Tensor:
    across = torch.fft.rfft(x, norm="forward")
    return torch.fft.fft(across.mT.contiguous(), norm="forward")


def _synthesise_down(spectrum: Tensor, height: int) -> Tensor:
    """The first half of `synthesise`: the inverse transform down each column of frequencies."""
    if spectrum.shape[-1] != height:
        spectrum = add_into(spectrum.new_zeros(*spectrum.shape[:-1], height), spectrum)
    return torch.fft.ifft(spectrum, norm="forward")


def synthesise(spectrum: Tensor, size: Size) -> Tensor:
    """The inverse of `analyse`. A smaller image's spectrum is interpolated to `size`."""
    height, width = size
    rows = _synthesise_down(spectrum, height).mT
    missing = width // 2 + 1 - rows.shape[-1]
    if missing:
        rows = F.pad(rows, (0, missing))
    return torch.fft.irfft(rows.contiguous(), width, norm="forward")


def sum_of_squares(blocks: Iterable[Tensor], size: Size) -> Tensor:
    """`synthesise` n spectra for each image, and sum their squares: `(B, 1, H, W)`.

    The spectra are `(B, w, n, h)`, with the frequencies across outermost, in blocks along those.
    """
    height, width = size
    columns = [_synthesise_down(block, height).permute(0, 2, 3, 1) for block in blocks]
    count, planes = columns[0].shape[:2]
    given = sum(block.shape[3] for block in columns)
    missing = width // 2 + 1 - given
    if missing:
        zero = columns[0].new_zeros(())
        columns.append(zero.expand(count, planes, height, missing))

    def total(strip: Sequence[Tensor]) -> Tensor:
        rows = torch.cat(list(strip), 3)
        pixels = torch.fft.irfft(rows, width, norm="forward")
        return pixels.square().sum(1, keepdim=True)

    step = piece_length(columns[0], 16 * count * planes * width)
    if height <= step:
        return total(columns)
    strips = zip(*(block.split(step, 2) for block in columns), strict=True)
    return join(map(total, strips), height, 2)


def _halves(spectrum: Tensor, height: int) -> tuple[Tensor, Tensor]:
    """Views of the frequencies down that `height` rows can hold: those from zero up, and the negative ones."""
    positive_count = (height + 1) // 2
    first_negative = spectrum.shape[-1] - height // 2
    return spectrum[..., :positive_count], spectrum[..., first_negative:]


def crop(spectrum: Tensor, size: Size) -> Tensor:
    """Keep the frequencies that an image of `size` can hold."""
    height, width = size
    kept = spectrum[..., : width // 2 + 1, :]
    if height == kept.shape[-1]:
        return kept
    positive, negative = _halves(kept, height)
    return torch.cat([positive, negative], -1)


def regrid(x: Tensor, size: Size) -> Tensor:
    """Resample `(..., H, W)` to `size`, losing nothing if both sizes can hold its frequencies."""
    if size_of(x) == size:
        return x
    height, width = size
    shared = (min(height, x.shape[-2]), min(width, x.shape[-1]))
    return synthesise(crop(analyse(x), shared), size)


def add_into(spectrum: Tensor, smaller: Tensor) -> Tensor:
    """Add a smaller image's spectrum to `spectrum`, in place."""
    across, height = size_of(smaller)
    positive, negative = _halves(smaller, height)
    first_negative = spectrum.shape[-1] - negative.shape[-1]
    spectrum[..., :across, : positive.shape[-1]].add_(positive)
    spectrum[..., :across, first_negative:].add_(negative)
    return spectrum


@constant
def _seam_responses(size: Size) -> tuple[np.ndarray, np.ndarray]:
    """The filters that turn the jumps between opposite rows, and columns, into the negative of the smooth part."""
    height, width = size
    shift_down = np.exp(2j * np.pi * np.fft.fftfreq(height))
    shift_across = np.exp(2j * np.pi * np.fft.rfftfreq(width))[:, None]
    laplacian = 2 * shift_down.real + 2 * shift_across.real - 4
    laplacian[0, 0] = 1  # It is zero there, as are both numerators.
    for_rows = (shift_down - 1) / laplacian / height
    for_columns = (shift_across - 1) / laplacian / width
    return for_rows, for_columns


def analyse_seamless(x: Tensor) -> Tensor:
    """`analyse`, without the false edge where opposite borders meet.

    This is the periodic part of Moisan's (2011) periodic-plus-smooth decomposition.
    """
    for_rows, for_columns = _seam_responses(x, size_of(x))
    row_jump = analyse(x[..., -1:, :] - x[..., :1, :])
    column_jump = analyse(x[..., -1:] - x[..., :1])
    spectrum = analyse(x)
    spectrum.addcmul_(for_rows, row_jump)
    return spectrum.addcmul_(for_columns, column_jump)


def _has_only_small_factors(n: int) -> bool:
    for prime in (2, 3, 5, 7):
        while n % prime == 0:
            n //= prime
    return n == 1


def _fast_length(n: int) -> int:
    """The least even length from `n` on whose only prime factors are 2, 3, 5 and 7."""
    while n % 2 == 1 or not _has_only_small_factors(n):
        n += 1
    return n


def fast_size(size: Size) -> Size:
    """The least size from `size` on that the FFT is quick at."""
    return _fast_length(size[0]), _fast_length(size[1])
