"""Multiscale contrast (Liu et al., 2011)."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.layers.base import Layer, require, require_count
from saliency_torch.ops.color import luma
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.resample import halve, resize, size_of


def _local_contrast(intensity: Tensor, window: int) -> Tensor:
    (height, width), radius = size_of(intensity), window // 2
    padded = F.pad(intensity, (radius,) * 4, mode="replicate")
    total = torch.zeros_like(intensity)
    for y, x in itertools.product(range(window), repeat=2):
        if (y, x) != (radius, radius):
            difference = padded[..., y : y + height, x : x + width] - intensity
            total.addcmul_(difference, difference, value=1 / (window**2 - 1))
    return total


class MultiscaleContrast(Layer):
    """The mean squared difference of intensity to a pixel's neighbours, summed over a pyramid.

    Args:
        levels: levels of the Gaussian pyramid, the image included. Small images have fewer.
        window: the side of the neighbourhood; 3 means the adjacent pixels.

    >>> MultiscaleContrast()(torch.rand(1, 3, 60, 80)).shape
    torch.Size([1, 1, 60, 80])
    """

    def __init__(self, levels: int = 6, window: int = 3) -> None:
        super().__init__()
        self.levels, self.window = require_count("levels", levels), require_count("window", window, 3)
        require(window % 2 == 1, "an odd window", window)

    def forward(self, images: Tensor) -> Tensor:
        """`(B, 3, H, W)` to `(B, 1, H, W)` in 0–1."""
        return self._run(lambda piece: unit_range(self._sum_levels(luma(piece), self.levels), 1e-10), images)

    def _sum_levels(self, intensity: Tensor, levels: int) -> Tensor:
        contrast = _local_contrast(intensity, self.window)
        if levels == 1 or min(size_of(intensity)) < 2:
            return contrast
        return contrast + resize(self._sum_levels(halve(intensity), levels - 1), size_of(intensity), "linear")
