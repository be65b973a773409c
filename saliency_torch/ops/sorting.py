"""Sorting. On the CPU, NumPy's vectorised sorts are many times faster than torch's."""

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.kernels import op


@op()
def _sorted(values: Tensor) -> Tensor:
    return values.sort().values


@_sorted.short_cut()
def _sorted_in_numpy(values: Tensor) -> Tensor:
    return torch.from_numpy(np.sort(values.numpy()))


@op()
def _order(values: Tensor) -> Tensor:
    return values.argsort()


@_order.short_cut()
def _order_in_numpy(values: Tensor) -> Tensor:
    return torch.from_numpy(np.argsort(values.numpy()))


def sort_rows(values: Tensor) -> Tensor:
    """The last axis in rising order, without a gradient."""
    return _sorted(values.detach())


def argsort(values: Tensor) -> Tensor:
    """The order of the last axis."""
    return _order(values.detach())
