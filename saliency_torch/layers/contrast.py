"""Multiscale contrast (Liu et al., 2011)."""

from torch import Tensor

from saliency_torch.checks import require, require_count
from saliency_torch.layers.base import Layer
from saliency_torch.ops.color import luma
from saliency_torch.ops.differences import local_contrast
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.resample import halve, size_of


class MultiscaleContrast(Layer):
    """The mean squared difference of intensity to a pixel's neighbours, summed over a pyramid.

    Args:
        levels: levels of the Gaussian pyramid, the image included. Small images have fewer.
        window: the side of the neighbourhood; 3 means the adjacent pixels.

    >>> import torch
    >>> MultiscaleContrast()(torch.rand(1, 3, 60, 80)).shape
    torch.Size([1, 1, 60, 80])
    """

    def __init__(self, levels: int = 6, window: int = 3) -> None:
        super().__init__()
        self.levels, self.window = require_count("levels", levels), require_count("window", window, 3)
        require(window % 2 == 1, "an odd window", window)

    def forward(self, images: Tensor) -> Tensor:
        """`(B, 3, H, W)` to `(B, 1, H, W)` in 0–1."""
        flat_below = 1e-10 * (self.window**2 - 1)
        return self._run(lambda piece: unit_range(self._sum_levels(luma(piece), self.levels), flat_below), images)

    def _sum_levels(self, intensity: Tensor, levels: int) -> Tensor:
        if levels == 1 or min(size_of(intensity)) < 2:
            return local_contrast(intensity, radius=self.window // 2)
        return local_contrast(intensity, self._sum_levels(halve(intensity), levels - 1), radius=self.window // 2)
