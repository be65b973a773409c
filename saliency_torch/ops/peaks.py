"""Itti and Koch's normalisation, which favours a map with one strong peak over a map with many."""

import torch
from torch import Tensor

from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.resample import size_of

_TOP = 10
"""Planes are scaled from 0 to this."""

_LEAST_PEAK = 1


def _find_peaks(planes: Tensor) -> Tensor:
    """Which inner cells `(..., H − 2, W − 2)` are high enough to count, and no lower than their four neighbours."""
    left = planes[..., 1:-1, :-2]
    right = planes[..., 1:-1, 2:]
    above = planes[..., :-2, 1:-1]
    below = planes[..., 2:, 1:-1]
    highest_neighbour = left.maximum(right).maximum(above).maximum(below)
    return planes[..., 1:-1, 1:-1] >= highest_neighbour.clamp(min=_LEAST_PEAK)


@op(kernel="peaks", example=lambda draw: call(draw(2, 2, 9, 11), draw(2, 1, 1, 1)))
def _weigh_by_peaks(planes: Tensor, *gain: Tensor) -> Tensor:
    """For planes `(N, n, H, W)` in 0–1, and perhaps a `gain` `(N, 1, 1, 1)`."""
    scaled = _TOP * planes
    is_peak = _find_peaks(scaled.detach()).to(scaled.dtype)
    count = is_peak.sum((-2, -1), keepdim=True)
    heights = scaled[..., 1:-1, 1:-1] * is_peak
    mean_height = heights.sum((-2, -1), keepdim=True) / count.clamp(min=1)

    for_many_peaks = (_TOP - mean_height).square()
    for_one_or_none = 1 + (_TOP**2 - 1) * count  # The top's square for one peak, and 1 for none.
    weight = torch.where(count > 1, for_many_peaks, for_one_or_none)
    if gain:
        weight = weight * gain[0].detach()
    return scaled * weight


def promote_lone_peaks(maps: Tensor, flat_below: float, gain: Tensor | None = None) -> Tensor:
    """Scale each `(H, W)` plane to 0–10, then weigh it by how far its peaks' mean lies below the highest.

    `maps` is `(B, C, ..., H, W)`, and `gain` `(B, C, 1, 1)` is a further weight, without a gradient. The gradient
    holds the set of peaks fixed.
    """
    images, channels = maps.shape[:2]
    groups = unit_range(maps, flat_below).reshape(images * channels, -1, *size_of(maps))
    gains = [] if gain is None else [gain.reshape(-1, 1, 1, 1)]
    return _weigh_by_peaks(groups, *gains).view(maps.shape)
