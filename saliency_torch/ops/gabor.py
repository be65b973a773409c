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


@constant
def _spectra(size: Size) -> np.ndarray:
    """Each orientation's even filter plus i times its odd one, so that one complex transform gives both responses."""
    y, x = np.mgrid[-RADIUS : RADIUS + 1, -RADIUS : RADIUS + 1]
    angle = np.radians([0, 45, 90, 135])[:, None, None]
    phase = np.array([0, np.pi / 2])[:, None, None, None]
    along, across = y * np.cos(angle) - x * np.sin(angle), y * np.sin(angle) + x * np.cos(angle)
    kernels = np.cos(2 * along + phase) * np.exp(-(along**2) / 8 - across**2 / 32)
    kernels -= kernels.mean((2, 3), keepdims=True)
    kernels /= np.linalg.norm(kernels, axis=(2, 3), keepdims=True)
    even, odd = kernels
    return np.fft.fft2(even + 1j * odd, size, norm="forward")


@op(kernel="gabor", example=lambda draw: call(draw(2, 4, 9, 11), size=(36, 40)))
def _padded_last_plane(planes: Tensor, *, size: Size) -> Tensor:
    """The last plane with its edges replicated to `size`, less its first pixel, as real and imaginary parts.

    The filters ignore a constant. Taking one off keeps the FFT's rounding out of flat images.
    """
    plane = planes[:, -1:]
    below, right = size[0] - plane.shape[2] - RADIUS, size[1] - plane.shape[3] - RADIUS
    padded = F.pad(plane - plane[..., :1, :1].detach(), (RADIUS, right, RADIUS, below), mode="replicate")
    return F.pad(padded[..., None], (0, 1))


def gabor_responses(planes: Tensor) -> Tensor:
    """The even and odd responses `(B, 4, h, w, 2)` to the last plane of `(B, C, H, W)`.

    They are larger than the image, whose first pixel is at row and column `2 * RADIUS`.
    """
    height, width = size_of(planes)
    size = fast_size((height + 2 * RADIUS, width + 2 * RADIUS))
    spectrum = torch.fft.fft2(torch.view_as_complex(_padded_last_plane(planes, size=size)))
    return torch.view_as_real(torch.fft.ifft2(spectrum * _spectra(planes, size), norm="forward"))
