"""Itti and Koch's normalisation, which favours a map with one strong peak over a map with many."""

import torch
from torch import Tensor

from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.resample import size_of


@op(kernel="peaks", example=lambda draw: call(draw(2, 2, 9, 11), draw(2, 1, 1, 1)))
def _weigh_by_peaks(planes: Tensor, *gain: Tensor) -> Tensor:
    """For planes `(N, n, H, W)` in 0–1, and perhaps a `gain` `(N, 1, 1, 1)`."""
    scaled = 10 * planes
    y = scaled.detach()
    beside = torch.maximum(y[..., 1:-1, :-2], y[..., 1:-1, 2:])
    neighbours = beside.maximum(y[..., :-2, 1:-1]).maximum(y[..., 2:, 1:-1])
    peaks = (y[..., 1:-1, 1:-1] >= neighbours.clamp(min=1)).to(y.dtype)
    count = peaks.sum((-2, -1), keepdim=True)
    mean = (scaled[..., 1:-1, 1:-1] * peaks).sum((-2, -1), keepdim=True) / count.clamp(min=1)
    weight = torch.where(count > 1, (10 - mean).square(), 1 + 99 * count)
    return scaled * (weight * gain[0].detach() if gain else weight)


def promote_lone_peaks(maps: Tensor, flat_below: float, gain: Tensor | None = None) -> Tensor:
    """Scale each `(H, W)` plane to 0–10, then weigh it by how far its peaks' mean lies below the highest.

    `maps` is `(B, C, ..., H, W)`, and `gain` `(B, C, 1, 1)` is a further weight, without a gradient. The gradient
    holds the set of peaks fixed.
    """
    groups = unit_range(maps, flat_below).reshape(maps.shape[0] * maps.shape[1], -1, *size_of(maps))
    gains = [] if gain is None else [gain.reshape(-1, 1, 1, 1)]
    return _weigh_by_peaks(groups, *gains).view(maps.shape)
