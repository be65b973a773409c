"""The pyramid of feature maps that GBVS and Itti–Koch share, and the master map that both end with."""

from collections.abc import Iterable

import torch
from torch import Tensor

from saliency_torch.checks import require
from saliency_torch.ops.early_vision import MAPS_PER_CHANNEL, counted_maps, features_of, planes_of
from saliency_torch.ops.maps import carry_nan, resample_to_unit_range
from saliency_torch.ops.resample import HALVE, Size, Steps, blurring, fading, resample, resizing, size_of


def check_channels(channels: str) -> str:
    """Return `channels` if it names each of some of D, C, I and O once."""
    expected = "`channels` to be distinct letters from 'DCIO'"
    require(isinstance(channels, str) and channels != "", expected, channels)
    known_letters = set(channels) & set(MAPS_PER_CHANNEL)
    require(len(known_letters) == len(channels), expected, channels)
    return channels


def _halvings(size: Size, wanted: int) -> Steps:
    """The toolbox stops halving at a side of 10."""
    sides = [min(size) // 2**done for done in range(wanted)]
    return HALVE * sum(side > 10 for side in sides)


def early_features(images: Tensor, channels: str, levels: Iterable[int]) -> tuple[list[Tensor], Tensor]:
    """The features `(B, maps, h, w)` at each of the rising pyramid `levels`, and which maps count.

    The second result is `(B, maps, 1, 1)`: 0 for the colour maps of a grey image, and otherwise 1. It is NaN
    for an image with a pixel that is not finite.
    """
    previous, *coarser = levels
    planes = planes_of(images, steps=_halvings(size_of(images), previous))
    counts = counted_maps(planes.detach(), channels=channels)
    counts = carry_nan(counts, planes)
    features = [features_of(planes, channels)]
    for level in coarser:
        steps = _halvings(size_of(planes), level - previous)
        planes = resample(planes, steps, steps)
        features.append(features_of(planes, channels))
        previous = level
    return features, counts


def split_by_channel(maps: Tensor, channels: str) -> tuple[Tensor, ...]:
    """`(B, maps, ...)` cut into each channel's maps."""
    return torch.split(maps, [MAPS_PER_CHANNEL[channel] for channel in channels], 1)


def enlarge_map(master: Tensor, size: Size) -> Tensor:
    """A master map `(B, 1, h, w)` at the images' `size`, in 0–1."""
    return resample_to_unit_range(master, *resizing(size_of(master), size))


def finish_map(total: Tensor, blur: float, size: Size | None) -> Tensor:
    """Fade the border of `(B, 1, h, w)`, blur it by a share of its longer side, and scale it to 0–1 at `size`."""
    own_size = size_of(total)
    smoothing = fading(own_size, 4) + blurring(blur * max(own_size), cut=2)
    master = resample_to_unit_range(total, smoothing, smoothing, 1e-12)
    return master if size is None else enlarge_map(master, size)
