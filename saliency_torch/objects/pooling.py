"""From a map to one value for each object."""

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.layers.base import require
from saliency_torch.objects.regions import Regions
from saliency_torch.ops.sorting import argsort, sort_rows

POOLINGS = ("max", "mean", "median", "mode", "sum")
MODE_BINS = 256


def _sum(pixels: Tensor, regions: Regions) -> Tensor:
    running = F.pad(pixels.view(-1, regions.size[1]).cumsum(1, dtype=torch.float64), (1, 0)).flatten()
    start = regions.start + regions.start // regions.size[1]
    return regions.total(running[start + regions.length] - running[start])


def _median(pixels: Tensor, regions: Regions) -> Tensor:
    # Sorting one integer, object above rank, sorts all objects at once.
    order = argsort(pixels)
    rank = torch.empty_like(order).scatter_(0, order, torch.arange(len(order), device=order.device))
    areas = regions.areas.flatten()
    chosen = areas.new_zeros(len(areas), 2)
    for index, owner in regions.pixels():
        keys = sort_rows(rank.index_select(0, index).add_(owner, alpha=len(order)))
        some = slice(int(owner[0]), int(owner[-1]) + 1)
        first, last = areas[some].cumsum(0) - areas[some], areas[some].cumsum(0) - 1
        middle = torch.stack([first + last, first + last + 1], 1) // 2
        chosen[some] = order[keys[middle] % len(order)]
    return pixels[chosen].mean(1).view(regions.shape)


def _max(pixels: Tensor, regions: Regions) -> Tensor:
    chosen = torch.zeros_like(regions.areas).flatten()
    for index, owner in regions.pixels():
        values = pixels.detach().index_select(0, index)
        highest = values.new_full(chosen.shape, -torch.inf).scatter_reduce_(0, owner, values, "amax")
        at_top = (~(values < highest.index_select(0, owner))).nonzero()[:, 0]
        chosen.scatter_reduce_(0, owner[at_top], index[at_top], "amax")
    return pixels[chosen].view(regions.shape)


def histograms(labels: Tensor, regions: Regions, count: int) -> Tensor:
    """How many pixels of each object have each label from 0 to `count` − 1: `(B, 1, H, W)` to `(B, K, count)`."""
    totals = regions.areas.new_zeros(regions.areas.numel() * count)
    for index, owner in regions.pixels():
        totals += labels.flatten().index_select(0, index).add_(owner, alpha=count).bincount(minlength=len(totals))
    return totals.view(*regions.shape, count)


def _mode(pixels: Tensor, regions: Regions) -> Tensor:
    by_image = pixels.detach().view(regions.shape[0], -1)
    low, high = by_image.aminmax(dim=1, keepdim=True)
    width = (high - low) / MODE_BINS
    bins = ((by_image - low) / torch.where(width > 0, width, 1)).long().clamp(0, MODE_BINS - 1)
    return low + (histograms(bins, regions, MODE_BINS).argmax(-1) + 0.5) * width


def pool(maps: Tensor, regions: Regions, how: str = "mean") -> Tensor:
    """The `max`, `mean`, `median`, `mode` or `sum` of maps `(B, 1, H, W)` over each object: `(B, K)`.

    Padding gets 0. The mode is the middle of the fullest of 256 bins over the map's range, and has
    no gradient; the others are differentiable in the map.

    >>> regions = Regions([[[(0, 0), (3, 0), (3, 1), (0, 1)]]], (1, 4))
    >>> pool(torch.tensor([[[[1.0, 2.0, 6.0, 9.0]]]]), regions, "median")
    tensor([[2.]])
    """
    require(how in POOLINGS, f"one of {POOLINGS}", how)
    pixels = regions.flatten(maps)
    if how in ("sum", "mean"):
        values = _sum(pixels, regions) / (regions.areas.clamp(min=1) if how == "mean" else 1)
    else:
        values = {"max": _max, "median": _median, "mode": _mode}[how](pixels, regions)
    return torch.where(regions.mask, values, 0).to(maps.dtype)
