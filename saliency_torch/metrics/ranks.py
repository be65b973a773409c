"""Where values rank among negatives: each one's part of the area under the ROC curve."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.metrics.inputs import in_pieces
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.kernels.forms import Call
from saliency_torch.ops.kernels.trial import Draw
from saliency_torch.ops.sorting import sort_rows

_SHORTEST_RUN = 1000
"""The CPU sorts a row's negatives in runs of at least this many."""


def _share(below: Tensor, up_to: Tensor, counts: Tensor, has_nan: Tensor) -> Tensor:
    """The share from the numbers of negatives `below` each value and `up_to` it, so that ties count as half."""
    up_to = up_to.clamp(max=counts)  # An infinite value ties with the padding too.
    share = (below + up_to).double() / (2 * counts)
    return torch.where(has_nan, torch.nan, share)


def _example(draw: Draw) -> Call:
    values = (20 * draw(2, 7)).round()
    negatives = (20 * draw(2, 1500)).round()
    return call(values, negatives, torch.full((2, 1), 1500))


@op(kernel="ranks", example=_example)
def share_below(values: Tensor, negatives: Tensor, counts: Tensor) -> Tensor:
    """The share of its row's negatives `(B, M)` below each of `values` `(B, N)`, with ties as half, in float64.

    A row has `counts` `(B, 1)` negatives, and the rest are infinite. NaN in, NaN out.
    """
    numbers = values.nan_to_num(nan=torch.inf, posinf=torch.inf, neginf=-torch.inf).contiguous()
    ordered = F.pad(numbers, (0, 1), value=torch.inf).sort().values

    # Slot 2i counts the negatives between the sorted values i − 1 and i, and slot 2i + 1 those equal to value i.
    smaller_values = torch.searchsorted(ordered, negatives.contiguous())
    smaller_values = smaller_values.clamp(max=values.shape[1])
    is_tie = ordered.gather(1, smaller_values) == negatives
    slots = 2 * smaller_values + is_tie
    histogram = slots.new_zeros(len(values), 2 * ordered.shape[1])
    histogram = histogram.scatter_add(1, slots, torch.ones_like(slots))

    cumulative = histogram.cumsum(1)
    own_slot = 2 * torch.searchsorted(ordered, numbers)
    below = cumulative.gather(1, own_slot)
    up_to = cumulative.gather(1, own_slot + 1)
    has_nan = negatives.isnan().any(1, keepdim=True) | values.isnan()
    return _share(below, up_to, counts, has_nan)


@share_below.short_cut()
@in_pieces
def _share_below_by_sorting(values: Tensor, negatives: Tensor, counts: Tensor) -> Tensor:
    # Short runs are quicker to sort, and with few values it costs little to search every one.
    total = negatives.shape[1]
    least_length = max(_SHORTEST_RUN, 4 * values.shape[1] ** 2)
    runs = max(1, total // least_length)
    run_length = max(1, math.ceil(total / runs))
    padding = run_length * runs - total
    if padding:
        negatives = F.pad(negatives, (0, padding), value=torch.inf)

    ordered = sort_rows(negatives.unflatten(1, (runs, run_length)))
    sought = values[:, None].repeat(1, runs, 1)
    below = torch.searchsorted(ordered, sought).sum(1)
    up_to = torch.searchsorted(ordered, sought, right=True).sum(1)
    highest = ordered[..., -1]  # NaN is sorted last.
    has_nan = highest.isnan().any(1, keepdim=True) | values.isnan()
    return _share(below, up_to, counts, has_nan)
