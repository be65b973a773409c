"""AUC's ranks, by counting the negatives that fall between the sorted values. Integer counts are exact in any order."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, item_and_block, kernel, launch

_BLOCK, _VALUES = 512, 256

_MOST_COPIES, _MOST_COUNTERS = 32, 2**22
"""A row's histogram is kept in several copies, so that few additions wait for the same counter."""


@triton.jit
def _count_less(ordered, length, steps, x):
    """How many of the `length` sorted values are less than each `x`, by a binary search of `steps` halvings."""
    found = tl.zeros(x.shape, tl.int32)
    for step in range(steps):
        further = tl.minimum(found + (1 << (steps - 1 - step)), length)
        found = tl.where(tl.load(ordered + further - 1) < x, further, found)
    return found


@kernel()
def _histogram(negatives, ordered, counters, rows, count, length, steps, copies, BLOCK: tl.constexpr):
    row, block = (tl.program_id(0) % rows).to(tl.int64), tl.program_id(0) // rows
    position = block * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(negatives + row * count + position, position < count, 0.0)
    values = ordered + row * length
    less = _count_less(values, length, steps, x)
    is_tie = tl.load(values + tl.minimum(less, length - 1)) == x
    slot = tl.where(x == x, 2 * less + is_tie.to(tl.int32), 2 * length + 1)
    histogram = counters + (row * copies + block % copies) * (2 * length + 2)
    tl.atomic_add(histogram + slot, 1, position < count, sem="relaxed")


@kernel()
def _shares(values, ordered, cumulative, counts, out, length, steps, BLOCK: tl.constexpr):
    row, position, inside = item_and_block(length, BLOCK)
    value = tl.load(values + row * length + position, inside, 0.0)
    less = _count_less(ordered + row * length, length, steps, value)
    totals, count = cumulative + row * (2 * length + 2), tl.load(counts + row)
    below, up_to = tl.load(totals + 2 * less), tl.minimum(tl.load(totals + 2 * less + 1), count)
    share = (below + up_to).to(tl.float64) / (2 * count).to(tl.float64)
    has_nan = (value != value) | (tl.load(totals + 2 * length + 1) > tl.load(totals + 2 * length))
    tl.store(out + row * length + position, tl.where(has_nan, float("nan"), share), inside)


def _forward(values: Tensor, negatives: Tensor, counts: Tensor) -> Tensor:
    values, negatives, counts = values.contiguous(), negatives.contiguous(), counts.contiguous()
    (rows, length), count = values.shape, negatives.shape[1]
    ordered = values.nan_to_num(torch.inf, torch.inf, -torch.inf).sort().values
    steps, slots = length.bit_length(), 2 * length + 2
    copies = min(_MOST_COPIES, blocks(count, _BLOCK), blocks(_MOST_COUNTERS, rows * slots))
    counters = values.new_zeros(rows, copies, slots, dtype=torch.int32)
    arguments = (negatives, ordered, counters, rows, count, length, steps, copies)
    launch(_histogram, rows * blocks(count, _BLOCK), *arguments, BLOCK=_BLOCK)

    cumulative = counters.sum(1).cumsum(1)
    out = torch.empty_like(values, dtype=torch.float64)
    arguments_of_shares = (values, ordered, cumulative, counts, out, length, steps)
    launch(_shares, rows * blocks(length, _VALUES), *arguments_of_shares, BLOCK=_VALUES)
    return out


share_below = Form(_forward)
