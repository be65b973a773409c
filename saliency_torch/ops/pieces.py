"""Cutting work into pieces that fit the CPU's cache or a share of the GPU's memory."""

import itertools
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.constants import untraced
from saliency_torch.ops.eager import allows_short_cuts, is_tracked

CPU_PIECE_BYTES = 12 * 2**20
GPU_MEMORY_SHARE = 1 / 8

# glibc hands freed memory back to the kernel, and each call then spends half its time on page faults,
# until it has seen one large block freed. From then on it keeps up to 64 MB. This block is never touched.
np.empty(31 * 2**20, np.uint8)


@untraced
def _piece_bytes(device: torch.device) -> int:
    if device.type == "cuda" and torch.cuda.is_available():
        return int(torch.cuda.get_device_properties(device).total_memory * GPU_MEMORY_SHARE)
    return CPU_PIECE_BYTES


def piece_length(like: Tensor, bytes_each: int) -> int:
    """How many items to work on at once, when each needs `bytes_each` of scratch memory."""
    return max(1, _piece_bytes(like.device) // max(1, bytes_each))


def _empty(like: Tensor, shape: list[int]) -> Tensor:
    if allows_short_cuts(like) and like.dtype != torch.bfloat16:
        # NumPy asks the kernel for huge pages, which makes the first write several times faster.
        return torch.from_numpy(np.empty(shape, like.new_empty(0).numpy().dtype))
    return like.new_empty(shape)


def join(pieces: Iterable[Tensor], length: int, dim: int = 0) -> Tensor:
    """Concatenate to `length` along `dim`, holding one piece at a time where autograd allows."""
    pieces = iter(pieces)
    first = next(pieces)
    if first.shape[dim] == length:
        return first
    if is_tracked(first) or torch.compiler.is_compiling():
        return torch.cat([first, *pieces], dim)
    shape = list(first.shape)
    shape[dim] = length
    whole, start = _empty(first, shape), 0
    for piece in itertools.chain([first], pieces):
        whole.narrow(dim, start, piece.shape[dim]).copy_(piece)
        start += piece.shape[dim]
    return whole
