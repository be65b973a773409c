"""ROC curves of fixations against the selected share of an image.

Pixels are taken from the highest value down. Equal pixels, such as those of one object, are taken
together, and the curve is straight across them. So a fixation enters evenly between two shares of
the image: its interval.

Intervals are `(..., N, 2, 2)`. They hold that pair first without a stop, then with one: there,
selection ends at the boundary nearest to `stop`, and the curve runs straight on to (1, 1).
"""

import torch
from torch import Tensor

from saliency_torch.metrics.inputs import locate, pixels_of
from saliency_torch.objects.regions import Regions
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.sorting import sort_rows

_NARROWEST = 1e-9
"""The width that is given to an interval of none, as a share of the image."""


def _rank_at_stop(count: int, stop: float) -> int:
    """The place, among `count` pixels in rising order, of the one that is selected at `stop`."""
    return min(count - 1, int((1 - stop) * count))


def _intervals(below: Tensor, up_to: Tensor, count: int, stop: float) -> Tensor:
    """Intervals from how many of `count` pixels are below, and up to, some values `(..., 1 + N)`.

    The first value is that of the pixel at the stop, and the others are the fixations'.
    """
    shares = 1 - torch.stack([up_to, below], -1).double() / count
    at_stop = shares[..., :1, :]
    without_stop = shares[..., 1:, :]

    # Selection ends before or after the pixels that tie with the one at the stop, whichever is nearer.
    before_stop, after_stop = at_stop.split(1, -1)
    end = torch.where((before_stop + after_stop) / 2 <= stop, after_stop, before_stop)
    unselected = torch.cat([end, torch.ones_like(end)], -1)
    with_stop = torch.where(without_stop[..., 1:] <= end, without_stop, unselected)
    return torch.stack([without_stop, with_stop], -2)


def sampled_intervals(samples: Tensor, values: Tensor, stop: float) -> Tensor:
    """The intervals of fixations with `values` `(..., N)`, on maps known by evenly spread `samples` `(..., S)`."""
    ordered = sort_rows(samples)
    count = ordered.shape[-1]
    at_stop = ordered[..., _rank_at_stop(count, stop), None]
    sought = torch.cat([at_stop, values.detach()], -1)
    below = torch.searchsorted(ordered, sought)
    up_to = torch.searchsorted(ordered, sought, right=True)
    return _intervals(below, up_to, count, stop)


def selection_intervals(maps: Tensor, points: Tensor, stop: float) -> Tensor:
    """The intervals `(B, N, 2, 2)` of points `(B, N, 2)` on maps `(B, 1, H, W)`."""
    pixels = pixels_of(maps)
    index, _ = locate(maps, points, None)
    return sampled_intervals(pixels, pixels.gather(1, index), stop)


def object_intervals(scores: Tensor, regions: Regions, points: Tensor, stop: float) -> Tensor:
    """The intervals `(M, B, N, 2, 2)` of points `(B, N, 2)` under several models' scores `(M, B, K)` for objects.

    They are those of the maps that `regions.paint` would make, and follow from the segments' areas alone.
    """
    models, images, objects = scores.shape
    # Level 0 is the background. Objects with equal scores share a level.
    levels = 1 + torch.searchsorted(sort_rows(scores), scores.contiguous())
    level_of_segment = regions.highest_by_segment(levels, background=0)

    # The area of each level in each image, and how much lies below it.
    segments = regions.segments
    image_of_segment = segments.start // regions.image_area
    cell = image_of_segment * (objects + 1) + level_of_segment
    areas = levels.new_zeros(models, images * (objects + 1))
    areas.scatter_add_(1, cell, segments.length.expand_as(cell))
    areas = areas.view(models, images, objects + 1)
    up_to = areas.cumsum(-1)
    below = up_to - areas

    level_at_stop = (up_to <= _rank_at_stop(regions.image_area, stop)).sum(-1, keepdim=True)
    segment_of_point, _ = regions.segment_at(points)
    sought = torch.cat([level_at_stop, level_of_segment[:, segment_of_point]], -1)
    return _intervals(below.gather(-1, sought), up_to.gather(-1, sought), regions.image_area, stop)


def area_under_curve(intervals: Tensor) -> Tensor:
    """Each fixation's share of the AUC, from `(..., 2)` intervals. Without a stop it equals `metrics.auc`."""
    return 1 - intervals.mean(-1)


def selected_fixations(intervals: Tensor, shares: Tensor) -> Tensor:
    """How many of the fixations with `intervals` `(N, 2)` are selected at each share of the image. NaN is left out."""
    total = torch.zeros_like(shares)
    for piece in intervals.split(piece_length(intervals, 2 * shares.nbytes)):
        # A value that equals none of a map's samples has an interval of no width.
        start = piece[:, :1].clamp(max=1 - 2 * _NARROWEST)
        width = (piece[:, 1:] - start).clamp(min=_NARROWEST)
        total += (shares - start).div_(width).clamp_(0, 1).nansum(0)
    return total
