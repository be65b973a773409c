"""Keeping float32 accuracy whatever precision the surrounding program has chosen."""

import contextlib

import torch
from torch import Tensor

from saliency_torch.ops.constants import untraced


def _products_are_rounded(device_type: str) -> bool:
    backend = torch.backends.cuda if device_type == "cuda" else torch.backends.mkldnn
    return backend.matmul.fp32_precision in ("tf32", "bf16")


def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`, taken in float64 where TF32 or bfloat16 would stand in for float32."""
    if a.dtype == torch.float32 and untraced(_products_are_rounded, a.device.type):
        return (a.double() @ b.double()).float()
    return a @ b


def at_least_float32(x: Tensor) -> Tensor:
    """Leave float64 alone, and cast anything else to float32."""
    return x if x.dtype == torch.float64 else x.float()


def no_autocast(like: Tensor) -> contextlib.AbstractContextManager[object]:
    """Switch autocast off on the device of `like`."""
    if like.device.type == "meta" or not torch.is_autocast_enabled(like.device.type):
        return contextlib.nullcontext()
    return torch.autocast(like.device.type, enabled=False)
