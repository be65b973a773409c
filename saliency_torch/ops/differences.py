"""Squared differences between a pixel and its surroundings."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.kernels.tensors import needs_gradient
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.resample import resize, size_of


@op(kernel="differences", example=lambda draw: call(draw(2, 2, 13, 21), draw(2, 2, 4, 6)))
def squared_difference(centre: Tensor, surround: Tensor) -> Tensor:
    """(centre − surround)² for `(B, C, H, W)`, where the coarser surround is first enlarged."""
    return (centre - resize(surround, size_of(centre))).square()


@op(kernel="differences", example=lambda draw: call(draw(2, 1, 13, 21), draw(2, 1, 6, 10), radius=1))
def local_contrast(intensity: Tensor, *coarser: Tensor, radius: int) -> Tensor:
    """The sum of squared differences of `(B, 1, H, W)` to the neighbours within `radius`. Edges are replicated.

    A `coarser` map, if there is one, is enlarged and added.
    """
    height, width = size_of(intensity)
    padded = F.pad(intensity, (radius,) * 4, mode="replicate")
    total = resize(coarser[0], (height, width), "linear") if coarser else torch.zeros_like(intensity)
    for y, x in itertools.product(range(2 * radius + 1), repeat=2):
        total = total + (padded[..., y : y + height, x : x + width] - intensity).square()
    return total


def _contrast_by_windows(intensity: Tensor, radius: int) -> Tensor:
    """All neighbours at once, which takes the fewest operations."""
    padded = F.pad(intensity, (radius,) * 4, mode="replicate")
    neighbours = padded.unfold(2, intensity.shape[2], 1).unfold(3, intensity.shape[3], 1).contiguous()
    return (neighbours - intensity[:, :, None, None]).square().sum((2, 3))


def _contrast_by_pairs(intensity: Tensor, radius: int) -> Tensor:
    """Each pair is subtracted once, and serves both pixels."""
    height, width = size_of(intensity)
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
    step = height if needs_gradient(line) else piece_length(line, 16 * len(line) * stride)
    return join((strip(row, min(step, height - row)) for row in range(0, height, step)), height, 2)


@local_contrast.short_cut(autograd_follows=True)
def _quicker_contrast(intensity: Tensor, *coarser: Tensor, radius: int) -> Tensor:
    is_small = intensity.numel() * (2 * radius + 1) ** 2 < 2**17
    contrast = _contrast_by_windows(intensity, radius) if is_small else _contrast_by_pairs(intensity, radius)
    return resize(coarser[0], size_of(intensity), "linear").add_(contrast) if coarser else contrast
