"""Where values rank among negatives: each one's part of the area under the ROC curve."""

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.metrics.inputs import in_pieces
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.sorting import sort_rows


def _share(below: Tensor, up_to: Tensor, counts: Tensor, has_nan: Tensor) -> Tensor:
    return torch.where(has_nan, torch.nan, (below + up_to.clamp(max=counts)).double() / (2 * counts))


@op(
    kernel="ranks",
    example=lambda draw: call((20 * draw(2, 7)).round(), (20 * draw(2, 1500)).round(), torch.full((2, 1), 1500)),
)
def share_below(values: Tensor, negatives: Tensor, counts: Tensor) -> Tensor:
    """The share of its row's negatives `(B, M)` below each of `values` `(B, N)`, with ties as half, in float64.

    A row has `counts` `(B, 1)` negatives, and the rest are infinite. NaN in, NaN out.
    """
    # Slot 2i counts the negatives between the sorted values i − 1 and i, and slot 2i + 1 those equal to value i.
    numbers = values.nan_to_num(torch.inf, torch.inf, -torch.inf).contiguous()
    ordered = F.pad(numbers, (0, 1), value=torch.inf).sort().values
    less = torch.searchsorted(ordered, negatives.contiguous()).clamp(max=values.shape[1])
    slots = 2 * less + (ordered.gather(1, less) == negatives)
    histogram = slots.new_zeros(len(values), 2 * ordered.shape[1]).scatter_add(1, slots, torch.ones_like(slots))
    cumulative, slot = histogram.cumsum(1), 2 * torch.searchsorted(ordered, numbers)
    has_nan = negatives.isnan().any(1, keepdim=True) | values.isnan()
    return _share(cumulative.gather(1, slot), cumulative.gather(1, slot + 1), counts, has_nan)


@share_below.short_cut()
@in_pieces
def _share_below_by_sorting(values: Tensor, negatives: Tensor, counts: Tensor) -> Tensor:
    # Short runs are quicker to sort, and with few values it costs little to search every one.
    runs = max(1, negatives.shape[1] // max(1000, 4 * values.shape[1] ** 2))
    padding = max(1, -(-negatives.shape[1] // runs)) * runs - negatives.shape[1]
    negatives = F.pad(negatives, (0, padding), value=torch.inf) if padding else negatives
    ordered, sought = sort_rows(negatives.unflatten(1, (runs, -1))), values[:, None].repeat(1, runs, 1)
    below, up_to = (torch.searchsorted(ordered, sought, right=right).sum(1) for right in (False, True))
    return _share(below, up_to, counts, ordered[..., -1].isnan().any(1, keepdim=True) | values.isnan())
