"""Operations on half spectra, as `torch.fft.rfft2(..., norm="forward")` lays them out."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.resample import Size, size_of


def analyse(x: Tensor) -> Tensor:
    """The Fourier coefficients of `(..., H, W)`. They do not depend on how finely it is sampled."""
    return torch.fft.rfft2(x, norm="forward")


def synthesise(spectrum: Tensor, size: Size) -> Tensor:
    """The inverse of `analyse`. A smaller image's spectrum is interpolated to `size`."""
    return torch.fft.irfft2(enlarge(spectrum, size), size, norm="forward")


def crop(spectrum: Tensor, size: Size) -> Tensor:
    """Keep the frequencies that an image of `size` can hold."""
    height, width = size[0], size[1] // 2 + 1
    if height == spectrum.shape[-2]:
        return spectrum[..., :width]
    negative = spectrum[..., spectrum.shape[-2] - height // 2 :, :width]
    return torch.cat([spectrum[..., : (height + 1) // 2, :width], negative], -2)


def add_into(spectrum: Tensor, smaller: Tensor) -> Tensor:
    """Add a smaller image's spectrum to `spectrum`, in place."""
    height, width = size_of(smaller)
    positive = (height + 1) // 2
    spectrum[..., :positive, :width] += smaller[..., :positive, :]
    spectrum[..., spectrum.shape[-2] - height // 2 :, :width] += smaller[..., positive:, :]
    return spectrum


def enlarge(spectrum: Tensor, size: Size) -> Tensor:
    """The inverse of `crop`: the higher frequencies are zero."""
    shape = (size[0], size[1] // 2 + 1)
    if size_of(spectrum) == shape:
        return spectrum
    return add_into(spectrum.new_zeros(*spectrum.shape[:-2], *shape), spectrum)


@constant
def _seam_responses(size: Size) -> tuple[np.ndarray, np.ndarray]:
    down = np.exp(2j * np.pi * np.fft.fftfreq(size[0]))[:, None]
    across = np.exp(2j * np.pi * np.fft.rfftfreq(size[1]))
    laplacian = 2 * down.real + 2 * across.real - 4
    laplacian[0, 0] = 1
    return (down - 1) / laplacian / size[0], (across - 1) / laplacian / size[1]


def analyse_seamless(x: Tensor) -> Tensor:
    """`analyse`, without the false edge where opposite borders meet.

    This is the periodic part of Moisan's (2011) periodic-plus-smooth decomposition.
    """
    down, across = _seam_responses(x, size_of(x))
    row_jump = torch.fft.rfft(x[..., -1:, :] - x[..., :1, :], norm="forward")
    column_jump = torch.fft.fft(x[..., -1:] - x[..., :1], dim=-2, norm="forward")
    return analyse(x) + down * row_jump + across * column_jump


def _fast_length(n: int) -> int:
    """The least even length from `n` on whose only prime factors are 2, 3 and 5."""
    return n if n % 2 == 0 and 30**24 % n == 0 else _fast_length(n + 1)


def pad_for_convolution(x: Tensor, radius: int) -> Tensor:
    """Replicate the edges of `(B, C, H, W)` by `radius`, and on to a size that the FFT is quick at."""
    below, right = (_fast_length(n + 2 * radius) - n - radius for n in size_of(x))
    return F.pad(x, (radius, right, radius, below), mode="replicate")
