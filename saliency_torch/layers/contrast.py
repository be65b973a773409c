"""Multiscale contrast (Liu et al., 2011)."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.layers.base import Layer, require, require_count
from saliency_torch.ops.color import luma
from saliency_torch.ops.eager import is_tracked
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.resample import halve, resize, size_of


def _local_contrast(intensity: Tensor, window: int) -> Tensor:
    """The sum of squared differences to the neighbours. Each pair is subtracted once, and serves both pixels."""
    (height, width), radius = size_of(intensity), window // 2
    # With the rows laid end to end, a neighbour is a fixed number of places on.
    line = F.pad(intensity, (radius, radius, radius, radius + 1), mode="replicate").flatten(2)
    stride = width + 2 * radius
    offsets = (y * stride + x for y, x in itertools.product(range(radius + 1), range(-radius, radius + 1)))
    ahead = [places for places in offsets if places > 0]

    def strip(row: int, rows: int) -> Tensor:
        start, length = (row + radius) * stride + radius, rows * stride
        total = torch.zeros_like(line[..., :length])
        for places in ahead:
            difference = line.narrow(2, start - places, length + places) - line.narrow(2, start, length + places)
            before, after = difference[..., :length], difference[..., places:]
            total.addcmul_(before, before).addcmul_(after, after)
        return total.unflatten(2, (rows, stride))[..., :width]

    # Under autograd, every strip would get a gradient as large as the image.
    step = height if is_tracked(line) else piece_length(line, 16 * len(line) * stride)
    return join((strip(row, min(step, height - row)) for row in range(0, height, step)), height, 2)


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
        flat_below = 1e-10 * (self.window**2 - 1)
        return self._run(lambda piece: unit_range(self._sum_levels(luma(piece), self.levels), flat_below), images)

    def _sum_levels(self, intensity: Tensor, levels: int) -> Tensor:
        contrast = _local_contrast(intensity, self.window)
        if levels == 1 or min(size_of(intensity)) < 2:
            return contrast
        return resize(self._sum_levels(halve(intensity), levels - 1), size_of(intensity), "linear").add_(contrast)
