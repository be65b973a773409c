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

    Returns:
        Called on images `(B, 3, H, W)` in 0–1, maps `(B, 1, H, W)` in 0–1.

    Example:
        >>> import torch
        >>> MultiscaleContrast()(torch.rand(1, 3, 60, 80)).shape
        torch.Size([1, 1, 60, 80])
    """

    spreads_nan = True

    def __init__(self, levels: int = 6, window: int = 3) -> None:
        super().__init__()
        self.levels = require_count("levels", levels)
        self.window = require_count("window", window, 3)
        require(window % 2 == 1, "an odd `window`", window)

    def compute(self, images: Tensor) -> Tensor:
        contrast = self._sum_levels(luma(images), self.levels)
        neighbours = self.window**2 - 1
        return unit_range(contrast, flat_below=1e-10 * neighbours)

    def _sum_levels(self, intensity: Tensor, levels: int) -> Tensor:
        radius = self.window // 2
        if levels == 1 or min(size_of(intensity)) < 2:
            return local_contrast(intensity, radius=radius)
        coarser = self._sum_levels(halve(intensity), levels - 1)
        return local_contrast(intensity, coarser, radius=radius)
