"""When a tensor may take a short cut that autograd, `torch.func` or `torch.compile` could not follow."""

import torch
from torch import Tensor
from torch.autograd import forward_ad


def is_tracked(x: Tensor) -> bool:
    """Whether a derivative is being taken through `x`, or `torch.func` has wrapped it."""
    if x.requires_grad and torch.is_grad_enabled():
        return True
    if torch.compiler.is_compiling():
        return False
    return torch.func.debug_unwrap(x) is not x or forward_ad.unpack_dual(x).tangent is not None


def allows_short_cuts(x: Tensor) -> bool:
    """Whether `x` is nothing but values in main memory."""
    is_recorded = torch.compiler.is_compiling() or torch.jit.is_tracing()
    return x.is_cpu and type(x) is Tensor and not is_recorded and not is_tracked(x)
