"""From a map to one value for each object."""

import torch
from torch import Tensor

from saliency_torch.checks import require_choice
from saliency_torch.objects.regions import ObjectPixels, Regions
from saliency_torch.ops.sorting import argsort

POOLINGS = ("max", "mean", "median", "mode", "sum")
MODE_BINS = 256


def _sum(pixels: Tensor, regions: Regions) -> Tensor:
    """Each object's sum `(B, K)`, in float64."""
    segments = regions.segments
    # Summing the differences from a segment's first pixel is exact on a flat area, so that flat objects tie.
    first = pixels.detach()[segments.start]
    differences = pixels - regions.to_pixels(first).flatten()
    rest = torch.segment_reduce(differences, "sum", lengths=segments.length, unsafe=True)
    by_segment = first.double() * segments.length + rest
    # `index_add` would add in no fixed order on a GPU, and the last digit can decide a rank.
    by_pair = by_segment[segments.covered]
    return torch.segment_reduce(by_pair, "sum", lengths=segments.counts.flatten(), unsafe=True).view(regions.shape)


def _count_labels(labels: Tensor, listed: ObjectPixels, count: int) -> tuple[Tensor, Tensor]:
    """The histograms `(objects, count)` of the listed pixels' labels, and each pixel's flat index in them."""
    cell = labels.flatten().index_select(0, listed.pixel).add(listed.owner, alpha=count)
    objects = listed.objects.stop - listed.objects.start
    return cell.bincount(minlength=objects * count).view(objects, count), cell


def histograms(labels: Tensor, regions: Regions, count: int) -> Tensor:
    """How many pixels of each object have each label from 0 to `count` − 1: `(B, 1, H, W)` to `(B, K, count)`."""
    totals = regions.areas.new_zeros(regions.areas.numel(), count)
    for listed in regions.pixels():
        totals[listed.objects] = _count_labels(labels, listed, count)[0]
    return totals.view(*regions.shape, count)


def _middle_and_highest(pixels: Tensor, listed: ObjectPixels, counts: Tensor, cell: Tensor) -> Tensor:
    """The flat indices `(objects, 3)` of each object's two middle pixels and of its highest.

    The objects' histograms, as `_count_labels` gives them, tell which bins hold those. Only these bins are sorted.
    """
    # A rank is a place among all the listed pixels, in order of object and then of value.
    areas = counts.sum(1)
    last = areas.cumsum(0) - 1
    first = last + 1 - areas
    ranks = torch.stack([(first + last) // 2, (first + last + 1) // 2, last], 1)

    # A cell is one bin of one object.
    counts = counts.flatten()
    cell_of_rank = torch.searchsorted(counts.cumsum(0), ranks, right=True)
    is_needed = torch.zeros_like(counts, dtype=torch.bool).index_fill_(0, cell_of_rank.flatten(), True)
    left_out_before = torch.where(is_needed, 0, counts).cumsum(0)[cell_of_rank]

    # The pixels in those cells, sorted by value and then, stably, by object.
    needed = is_needed.index_select(0, cell).nonzero()[:, 0]
    needed = needed[argsort(pixels[listed.pixel[needed]])]
    needed = needed[listed.owner[needed].argsort(stable=True)]
    return listed.pixel[needed[ranks - left_out_before]]


def _by_order(pixels: Tensor, regions: Regions) -> dict[str, Tensor]:
    """Each object's `max`, `median` and `mode`, which all start from its histogram."""
    by_image = pixels.detach().view(regions.shape[0], -1)
    low = by_image.amin(1, keepdim=True)
    bin_width = (by_image.amax(1, keepdim=True) - low) / MODE_BINS
    places = (by_image - low).div_(bin_width).nan_to_num_(0)  # A flat map has bins of no width.
    bins = places.clamp_(max=MODE_BINS - 1).long()

    fullest_bin = regions.areas.new_zeros(regions.areas.numel())
    chosen = regions.areas.new_zeros(regions.areas.numel(), 3)
    for listed in regions.pixels():
        counts, cell = _count_labels(bins, listed, MODE_BINS)
        fullest_bin[listed.objects] = counts.argmax(1)
        chosen[listed.objects] = _middle_and_highest(pixels.detach(), listed, counts, cell)

    lower_middle, upper_middle, highest = pixels[chosen].view(*regions.shape, 3).unbind(-1)
    return {
        "max": highest,
        "median": torch.stack([lower_middle, upper_middle], -1).mean(-1),
        "mode": low + (fullest_bin.view(regions.shape) + 0.5) * bin_width,
    }


def pool_several(maps: Tensor, regions: Regions, poolings: tuple[str, ...]) -> dict[str, Tensor]:
    """`pool` for each of `poolings`, with the work that they share done once."""
    for how in poolings:
        require_choice("how", how, POOLINGS)
    pixels = regions.flatten(maps)
    values = {}
    if {"sum", "mean"} & set(poolings):
        values["sum"] = _sum(pixels, regions)
        values["mean"] = values["sum"] / regions.areas.clamp(min=1)
    if {"max", "median", "mode"} & set(poolings):
        values |= _by_order(pixels, regions)
    return {how: torch.where(regions.mask, values[how], 0).to(maps.dtype) for how in poolings}


def pool(maps: Tensor, regions: Regions, how: str = "mean") -> Tensor:
    """Turn any map into one value for each object.

    Args:
        maps: `(B, 1, H, W)`.
        regions: the objects of those images.
        how: `max`, `mean`, `median`, `mode` or `sum`. The mode is the middle of the fullest of 256 bins over the
            map's range, and has no gradient; the others are differentiable in the map.

    Returns:
        `(B, K)`, with 0 for padding.

    Example:
        >>> regions = Regions([[[(0, 0), (3, 0), (3, 1), (0, 1)]]], (1, 4))
        >>> pool(torch.tensor([[[[1.0, 2.0, 6.0, 9.0]]]]), regions, "median")
        tensor([[2.]])
    """
    return pool_several(maps, regions, (how,))[how]
