"""Weighted sums of a few rows of a table.

torch calls this an embedding bag. Its CPU kernel reads each row once and runs at the speed of
memory, where a matrix product with so few terms is up to ten times slower.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.eager import allows_short_cuts, is_tracked

_LEAST_VALUES = 2**14
"""Below this, one matrix product is quicker than setting up the rows."""


def suits_row_sums(x: Tensor, growth: float = 1) -> bool:
    """Whether `row_sums` would beat a matrix product on `x`, or on `growth` times as many values."""
    return allows_short_cuts(x) and x.dtype == torch.float32 and growth * x.numel() >= _LEAST_VALUES


def row_sums(tables: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    """Σₜ weight[o, t] × tables[b, index[o, t]], as `(B, O, L)`.

    `tables` is `(B, R, L)`. `index` and `weight` are `(O, T)`, or `(B, O, T)` for each table its own.
    """
    count, height, width = tables.shape
    if count > 1:
        index = index + torch.arange(0, count * height, height, device=index.device).view(-1, 1, 1)
    rows, terms = tables.reshape(-1, width), index.shape[-1]
    index, weight = index.reshape(-1, terms), weight.expand(count, -1, -1).reshape(-1, terms)
    if is_tracked(tables) or is_tracked(weight):  # Embedding bags have no second or forward derivative.
        sums = (F.embedding(index, rows) * weight[..., None]).sum(1)
    else:
        sums = F.embedding_bag(index, rows, mode="sum", per_sample_weights=weight)
    return sums.view(count, -1, width)
