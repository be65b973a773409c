"""When a tensor may take a short cut that autograd, `torch.func` or `torch.compile` could not follow."""

import torch
from torch import Tensor

from saliency_torch.ops.kernels.tensors import is_plain, needs_gradient


def is_tracked(x: Tensor) -> bool:
    """Whether a derivative is being taken through `x`, or `torch.func` has wrapped it."""
    return needs_gradient(x) or not (torch.compiler.is_compiling() or is_plain(x))


def allows_short_cuts(x: Tensor) -> bool:
    """Whether `x` is nothing but values in main memory."""
    return x.is_cpu and is_plain(x) and not needs_gradient(x)
