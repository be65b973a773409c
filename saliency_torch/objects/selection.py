"""ROC curves of fixations against the selected share of an image."""

import torch
from torch import Tensor

from saliency_torch.metrics.inputs import locate, pixels_of
from saliency_torch.ops.sorting import sort_rows


def selection_intervals(maps: Tensor, points: Tensor, stop: float) -> Tensor:
    """When each fixation is selected, as pixels are taken from the highest value down.

    Equal pixels, such as those of a painted object, are taken together, and the curve is straight
    across them. So a fixation enters evenly between two shares of the image. The result
    `(B, N, 2, 2)` holds that pair first without a stop, then with one: there, selection ends at
    the boundary nearest to `stop`, and the curve runs straight on to (1, 1).
    """
    pixels = pixels_of(maps).detach()
    ordered, count = sort_rows(pixels), pixels.shape[1]
    at_stop = ordered[:, min(count - 1, int((1 - stop) * count)), None]
    values = torch.cat([at_stop, pixels.gather(1, locate(maps, points, None)[0])], 1)
    ranks = [torch.searchsorted(ordered, values, right=right) for right in (True, False)]
    last, free = (1 - torch.stack(ranks, -1).double() / count).tensor_split([1], 1)
    end = torch.where(last.mean(-1) <= stop, last[..., 1], last[..., 0])[..., None]
    stopped = torch.where(free[..., 1:] <= end, free, torch.cat([end, torch.ones_like(end)], -1))
    return torch.stack([free, stopped], 2)


def area_under_curve(intervals: Tensor) -> Tensor:
    """Each fixation's share of the AUC, from `(..., 2)` intervals. Without a stop it equals `metrics.auc`."""
    return 1 - intervals.mean(-1)


def roc_curve(intervals: Tensor, shares: Tensor) -> Tensor:
    """The share of the fixations `(N, 2)` that is selected at each share of the image."""
    start, end = intervals.unbind(1)
    return torch.stack([((share - start) / (end - start)).clamp(0, 1).mean() for share in shares])
