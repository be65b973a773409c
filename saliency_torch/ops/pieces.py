"""Cutting work into pieces that fit the CPU's cache or a share of the GPU's memory."""

import functools
import itertools
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.constants import untraced
from saliency_torch.ops.kernels.tensors import is_plain, needs_gradient

CPU_PIECE_BYTES = 12 * 2**20
GPU_MEMORY_SHARE = 1 / 8
_META_MEMORY = 80e9
"""Meta tensors stand for those of a GPU with this many bytes."""


@functools.cache
def _keep_freed_memory() -> None:
    """Have glibc keep the memory of one piece for the next.

    It hands freed memory back to the kernel, and a layer then spends half its time on page faults, until
    it has seen one large block freed. From then on it keeps up to 64 MB. This block is never touched.
    """
    np.empty(31 * 2**20, np.uint8)


@functools.cache
def _gpu_memory(device: torch.device) -> float:
    if device.type == "cuda" and torch.cuda.is_available():
        return torch.cuda.get_device_properties(device).total_memory
    return _META_MEMORY


def _piece_bytes(device: torch.device) -> int:
    if device.type in ("cuda", "meta"):
        return int(_gpu_memory(device) * GPU_MEMORY_SHARE)
    _keep_freed_memory()
    return CPU_PIECE_BYTES


def piece_length(like: Tensor, bytes_each: int) -> int:
    """How many items to work on at once, when each needs `bytes_each` of scratch memory."""
    return max(1, untraced(_piece_bytes, like.device) // max(1, bytes_each))


def _empty(like: Tensor, shape: list[int]) -> Tensor:
    if like.is_cpu and like.dtype != torch.bfloat16:
        # NumPy asks the kernel for huge pages, which makes the first write several times faster.
        return torch.from_numpy(np.empty(shape, like.new_empty(0).numpy().dtype))
    return like.new_empty(shape)


def join(pieces: Iterable[Tensor], length: int, dim: int = 0) -> Tensor:
    """Concatenate to `length` along `dim`, holding one piece at a time where autograd allows."""
    pieces = iter(pieces)
    first = next(pieces)
    if first.shape[dim] == length:
        return first
    if needs_gradient(first) or not is_plain(first):
        return torch.cat([first, *pieces], dim)
    shape = list(first.shape)
    shape[dim] = length
    whole = _empty(first, shape)
    start = 0
    for piece in itertools.chain([first], pieces):
        whole.narrow(dim, start, piece.shape[dim]).copy_(piece)
        start += piece.shape[dim]
    return whole
