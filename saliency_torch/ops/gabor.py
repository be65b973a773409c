"""The GBVS toolbox's Gabor filters, at four orientations."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.resample import Size, size_of
from saliency_torch.ops.spectra import fast_size

RADIUS = 13

_ANGLES_DEG = (0, 45, 90, 135)
_RADIANS_PER_PX = 2
_SIGMA_ALONG_PX = 2
_SIGMA_ACROSS_PX = 4
"""The wave's frequency, and the envelope's width along the wave and across it."""


def _filters(phase: float) -> np.ndarray:
    """One filter for each orientation, with a mean of 0 and a norm of 1."""
    offsets = np.arange(-RADIUS, RADIUS + 1)
    y, x = np.meshgrid(offsets, offsets, indexing="ij")
    angle = np.radians(_ANGLES_DEG)[:, None, None]
    along = y * np.cos(angle) - x * np.sin(angle)
    across = y * np.sin(angle) + x * np.cos(angle)

    wave = np.cos(_RADIANS_PER_PX * along + phase)
    squared_sigmas = (along / _SIGMA_ALONG_PX) ** 2 + (across / _SIGMA_ACROSS_PX) ** 2
    filters = wave * np.exp(-squared_sigmas / 2)
    filters -= filters.mean((1, 2), keepdims=True)
    return filters / np.linalg.norm(filters, axis=(1, 2), keepdims=True)


@constant
def _spectra(size: Size) -> np.ndarray:
    """Each orientation's even filter plus i times its odd one, so that one complex transform gives both responses."""
    even = _filters(phase=0)
    odd = _filters(phase=np.pi / 2)
    return np.fft.fft2(even + 1j * odd, size, norm="forward")


@op(kernel="gabor", example=lambda draw: call(draw(2, 4, 9, 11), size=(36, 40)))
def _padded_last_plane(planes: Tensor, *, size: Size) -> Tensor:
    """The last plane with its edges replicated to `size`, less its first pixel, as real and imaginary parts.

    The filters ignore a constant. Taking one off keeps the FFT's rounding out of flat images.
    """
    plane = planes[:, -1:]
    below = size[0] - plane.shape[2] - RADIUS
    right = size[1] - plane.shape[3] - RADIUS
    first_pixel = plane[..., :1, :1].detach()
    padded = F.pad(plane - first_pixel, (RADIUS, right, RADIUS, below), mode="replicate")
    return F.pad(padded[..., None], (0, 1))


def gabor_responses(planes: Tensor) -> Tensor:
    """The even and odd responses `(B, 4, h, w, 2)` to the last plane of `(B, C, H, W)`.

    They are larger than the image, whose first pixel is at row and column `2 * RADIUS`.
    """
    height, width = size_of(planes)
    size = fast_size((height + 2 * RADIUS, width + 2 * RADIUS))
    padded = torch.view_as_complex(_padded_last_plane(planes, size=size))
    filtered = torch.fft.fft2(padded) * _spectra(planes, size)
    return torch.view_as_real(torch.fft.ifft2(filtered, norm="forward"))
