"""Weighted sums of a few rows of a table."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels import op
from saliency_torch.ops.precision import matmul


@op()
def _weighted_rows(rows: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    return (F.embedding(index, rows) * weight[..., None]).sum(1)


@_weighted_rows.short_cut(any_device=True)
def _as_embedding_bag(rows: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    """It reads each row once, at the speed of memory. A matrix product with so few terms is ten times slower."""
    return F.embedding_bag(index, rows, mode="sum", per_sample_weights=weight)


def row_sums(tables: Tensor, index: Tensor, weight: Tensor) -> Tensor:
    """Σₜ weight[o, t] × tables[b, index[o, t]], as `(B, O, L)`.

    `tables` is `(B, R, L)`. `index` and `weight` are `(O, T)`, or `(B, O, T)` for each table its own.
    """
    count, height, width = tables.shape
    if count > 1:
        first_rows = torch.arange(0, count * height, height, device=index.device)
        index = index + first_rows.view(-1, 1, 1)
    terms = index.shape[-1]
    rows = tables.reshape(-1, width)
    index = index.reshape(-1, terms)
    weight = weight.expand(count, -1, -1).reshape(-1, terms)
    return _weighted_rows(rows, index, weight).view(count, -1, width)


@op()
def mix_rows(tables: Tensor, matrices: Tensor) -> Tensor:
    """The product of small `(B, O, R)` matrices with `(B, R, L)` tables."""
    return matmul(matrices, tables)


@constant
def _every_row(count: int, outputs: int, rows: int) -> np.ndarray:
    return np.arange(count * rows).reshape(count, rows).repeat(outputs, 0)


@mix_rows.short_cut()
def _mix_short_rows(tables: Tensor, matrices: Tensor) -> Tensor:
    """A bag is twice as quick, as long as a table stays in the nearest cache."""
    count, outputs, rows = matrices.shape
    if tables.dtype != torch.float32 or tables.shape[2] > 8192:
        return matmul(matrices, tables)
    index = _every_row(tables, count, outputs, rows)
    mixed = _as_embedding_bag(tables.reshape(count * rows, -1), index, matrices.reshape(-1, rows))
    return mixed.view(count, outputs, -1)
