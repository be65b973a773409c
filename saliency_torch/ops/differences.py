"""Squared differences between a pixel and its surroundings."""

import itertools

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.kernels.tensors import needs_gradient
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.resample import resize, size_of

_MOST_WINDOW_VALUES = 2**17
"""Up to this many pairs of neighbours, the number of operations costs more than their arithmetic."""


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
        neighbour = padded[..., y : y + height, x : x + width]
        total = total + (neighbour - intensity).square()
    return total


def _contrast_by_windows(intensity: Tensor, radius: int) -> Tensor:
    """All neighbours at once, which takes the fewest operations."""
    padded = F.pad(intensity, (radius,) * 4, mode="replicate")
    height, width = intensity.shape[2:]
    neighbours = padded.unfold(2, height, 1).unfold(3, width, 1).contiguous()
    differences = neighbours - intensity[:, :, None, None]
    return differences.square().sum((2, 3))


def _places_ahead(radius: int, stride: int) -> list[int]:
    """How far on each later neighbour lies, when rows of `stride` pixels are laid end to end."""
    places = []
    for down in range(radius + 1):
        for across in range(-radius, radius + 1):
            places.append(down * stride + across)
    return [place for place in places if place > 0]


def _contrast_by_pairs(intensity: Tensor, radius: int) -> Tensor:
    """Each pair is subtracted once, and serves both pixels."""
    height, width = size_of(intensity)
    padding = (radius, radius, radius, radius + 1)
    line = F.pad(intensity, padding, mode="replicate").flatten(2)
    stride = width + 2 * radius
    ahead = _places_ahead(radius, stride)
    # Under autograd, every strip would get a gradient as large as the image.
    step = height if needs_gradient(line) else piece_length(line, 16 * len(line) * stride)

    def strip(first_row: int) -> Tensor:
        rows = min(step, height - first_row)
        start = (first_row + radius) * stride + radius
        length = rows * stride
        total = torch.zeros_like(line[..., :length])
        for places in ahead:
            earlier = line.narrow(2, start - places, length + places)
            later = line.narrow(2, start, length + places)
            difference = earlier - later
            to_earlier = difference[..., :length]
            to_later = difference[..., places:]
            total.addcmul_(to_earlier, to_earlier)
            total.addcmul_(to_later, to_later)
        return total.unflatten(2, (rows, stride))[..., :width]

    strips = (strip(first_row) for first_row in range(0, height, step))
    return join(strips, height, dim=2)


@local_contrast.short_cut(autograd_follows=True)
def _quicker_contrast(intensity: Tensor, *coarser: Tensor, radius: int) -> Tensor:
    window = 2 * radius + 1
    if intensity.numel() * window**2 < _MOST_WINDOW_VALUES:
        contrast = _contrast_by_windows(intensity, radius)
    else:
        contrast = _contrast_by_pairs(intensity, radius)
    if not coarser:
        return contrast
    enlarged = resize(coarser[0], size_of(intensity), "linear")
    return enlarged.add_(contrast)
