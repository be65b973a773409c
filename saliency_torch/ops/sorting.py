"""Sorting. On the CPU, NumPy's vectorised sorts are many times faster than torch's."""

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.eager import allows_short_cuts


def sort_rows(values: Tensor) -> Tensor:
    """The last axis in rising order, without a gradient."""
    values = values.detach()
    return torch.from_numpy(np.sort(values.numpy())) if allows_short_cuts(values) else values.sort().values


def argsort(values: Tensor) -> Tensor:
    """The order of the last axis."""
    values = values.detach()
    return torch.from_numpy(np.argsort(values.numpy())) if allows_short_cuts(values) else values.argsort()
