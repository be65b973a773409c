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
    return torch.fft.fft(torch.fft.rfft(x, norm="forward").mT.contiguous(), norm="forward")


def _synthesise_down(spectrum: Tensor, height: int) -> Tensor:
    if spectrum.shape[-1] != height:
        spectrum = add_into(spectrum.new_zeros(*spectrum.shape[:-1], height), spectrum)
    return torch.fft.ifft(spectrum, norm="forward")


def synthesise(spectrum: Tensor, size: Size) -> Tensor:
    """The inverse of `analyse`. A smaller image's spectrum is interpolated to `size`."""
    rows = _synthesise_down(spectrum, size[0]).mT
    missing = size[1] // 2 + 1 - rows.shape[-1]
    rows = F.pad(rows, (0, missing)) if missing else rows
    return torch.fft.irfft(rows.contiguous(), size[1], norm="forward")


def sum_of_squares(blocks: Iterable[Tensor], size: Size) -> Tensor:
    """`synthesise` n spectra for each image, and sum their squares: `(B, 1, H, W)`.

    The spectra are `(B, w, n, h)`, with the frequencies across outermost, in blocks along those.
    """
    height, width = size
    columns = [_synthesise_down(block, height).permute(0, 2, 3, 1) for block in blocks]
    count, planes = columns[0].shape[:2]
    missing = width // 2 + 1 - sum(block.shape[3] for block in columns)
    if missing:
        columns.append(columns[0].new_zeros(()).expand(count, planes, height, missing))

    def total(strip: Sequence[Tensor]) -> Tensor:
        return torch.fft.irfft(torch.cat(list(strip), 3), width, norm="forward").square().sum(1, keepdim=True)

    step = piece_length(columns[0], 16 * count * planes * width)
    if height <= step:
        return total(columns)
    strips = zip(*(block.split(step, 2) for block in columns), strict=True)
    return join(map(total, strips), height, 2)


def crop(spectrum: Tensor, size: Size) -> Tensor:
    """Keep the frequencies that an image of `size` can hold."""
    height, kept = size[0], spectrum[..., : size[1] // 2 + 1, :]
    if height == kept.shape[-1]:
        return kept
    return torch.cat([kept[..., : (height + 1) // 2], kept[..., kept.shape[-1] - height // 2 :]], -1)


def regrid(x: Tensor, size: Size) -> Tensor:
    """Resample `(..., H, W)` to `size`, losing nothing if both sizes can hold its frequencies."""
    if size_of(x) == size:
        return x
    return synthesise(crop(analyse(x), (min(size[0], x.shape[-2]), min(size[1], x.shape[-1]))), size)


def add_into(spectrum: Tensor, smaller: Tensor) -> Tensor:
    """Add a smaller image's spectrum to `spectrum`, in place."""
    across, height = size_of(smaller)
    positive = (height + 1) // 2
    spectrum[..., :across, :positive].add_(smaller[..., :positive])
    spectrum[..., :across, spectrum.shape[-1] - height // 2 :].add_(smaller[..., positive:])
    return spectrum


@constant
def _seam_responses(size: Size) -> tuple[np.ndarray, np.ndarray]:
    down = np.exp(2j * np.pi * np.fft.fftfreq(size[0]))
    across = np.exp(2j * np.pi * np.fft.rfftfreq(size[1]))[:, None]
    laplacian = 2 * down.real + 2 * across.real - 4
    laplacian[0, 0] = 1
    return (down - 1) / laplacian / size[0], (across - 1) / laplacian / size[1]


def analyse_seamless(x: Tensor) -> Tensor:
    """`analyse`, without the false edge where opposite borders meet.

    This is the periodic part of Moisan's (2011) periodic-plus-smooth decomposition.
    """
    down, across = _seam_responses(x, size_of(x))
    row_jump, column_jump = analyse(x[..., -1:, :] - x[..., :1, :]), analyse(x[..., -1:] - x[..., :1])
    return analyse(x).addcmul_(down, row_jump).addcmul_(across, column_jump)


def _fast_length(n: int) -> int:
    """The least even length from `n` on whose only prime factors are 2, 3, 5 and 7."""
    rest = n
    for prime in (2, 3, 5, 7):
        while rest % prime == 0:
            rest //= prime
    return n if n % 2 == 0 and rest == 1 else _fast_length(n + 1)


def fast_size(size: Size) -> Size:
    """The least size from `size` on that the FFT is quick at."""
    return _fast_length(size[0]), _fast_length(size[1])
