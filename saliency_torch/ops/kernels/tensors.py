"""What kind of tensor an op was given."""

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad


def needs_gradient(*tensors: Tensor) -> bool:
    """Whether autograd is recording what happens to any of them."""
    return torch.is_grad_enabled() and any(x.requires_grad for x in tensors)


def is_plain(x: Tensor) -> bool:
    """Whether `x` is ordinary memory, which code other than torch's own operations may read.

    It is not while a compiler, a tracer, `torch.func` or forward-mode autograd follows the operations.
    """
    if torch.compiler.is_compiling() or torch.jit.is_tracing():
        return False
    return type(x) in (Tensor, nn.Parameter) and has_memory(x) and forward_ad.unpack_dual(x).tangent is None


def has_memory(x: Tensor) -> bool:
    """False where `torch.func` has wrapped `x`, or would wrap what is computed from it."""
    try:
        x.detach().data_ptr()
    except RuntimeError:
        return False
    return True


def has_values(x: Tensor) -> bool:
    """Whether Python may read the values of `x`, as a check does. A meta, fake or traced tensor has none."""
    if torch.compiler.is_compiling() or x.is_meta:
        return False
    return is_plain(x.detach()[...])  # Indexing unwraps the likes of torchvision's `Image`.
