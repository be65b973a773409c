"""Filters and index tables that depend only on sizes, built once for each size and device."""

import functools
import threading
from collections.abc import Callable, Hashable
from typing import Any

import cachetools
import numpy as np
import torch
from torch import Tensor, nn

from saliency_torch.ops.kernels.tensors import has_memory

CACHE_BYTES = 512 * 2**20

_LEAST_CPU_BYTES = 1_500_000
"""What an entry in main memory counts as, so that images of ever new sizes keep the filters of only the last few."""


def untraced(function: Callable[..., Any], *args: Hashable) -> Any:
    """`function(*args)`, which `torch.compile` calls once, keeping the result."""
    if not torch.compiler.is_dynamo_compiling():
        return function(*args)
    from saliency_torch.ops.traced import call_once

    return call_once(function, *args)[0]


def _tensors_in(value: Any) -> list[Tensor]:
    if isinstance(value, tuple):
        return [tensor for item in value for tensor in _tensors_in(item)]
    return [value] if isinstance(value, Tensor) else []


def _size(value: Any) -> int:
    tensors = _tensors_in(value)
    least = _LEAST_CPU_BYTES if any(tensor.is_cpu for tensor in tensors) else 64
    return max(least, sum(tensor.nbytes for tensor in tensors))


def _place(value: Any, device: torch.device, dtype: torch.dtype) -> Any:
    if isinstance(value, tuple):
        return tuple(_place(item, device, dtype) for item in value)
    if isinstance(value, np.ndarray):
        value = torch.tensor(np.ascontiguousarray(value))
    if not isinstance(value, Tensor):
        return value
    if value.is_complex():
        return value.to(device, dtype.to_complex())
    return value.to(device, dtype if value.is_floating_point() else value.dtype)


def _build(build: Callable[..., Any], args: tuple[Hashable, ...], device: torch.device, dtype: torch.dtype) -> Any:
    # A tensor made in inference mode could never take part in a later backward pass.
    with torch.inference_mode(False):
        return _place(build(torch.empty(0, device=device, dtype=dtype), *args), device, dtype)


_cache: cachetools.LRUCache[Hashable, Any] = cachetools.LRUCache(CACHE_BYTES, _size)
_cache_lock = threading.Lock()


def _fetch(build: Callable[..., Any], args: tuple[Hashable, ...], device: torch.device, dtype: torch.dtype) -> Any:
    key = (build, args, device, dtype)
    with _cache_lock:
        value = _cache.get(key)
    if value is None:
        value = _build(build, args, device, dtype)
        if device.type == "cuda":  # Another stream may be the next to read it.
            torch.cuda.current_stream(device).synchronize()
        # What is made inside `torch.func.grad` belongs to that call, and no kernel could read it later.
        if _size(value) <= CACHE_BYTES and has_memory(torch.empty(0)):
            with _cache_lock:
                _cache[key] = value
    return value


def constant(build: Callable[..., Any]) -> Callable[..., Any]:
    """Turn `build(*args)` into a cached `lookup(like, *args)`.

    `build` returns arrays, tensors or nested tuples of them. `lookup` returns them on the device
    of the tensor `like`, and floating ones in its precision. Callers must not write to them.
    """
    return constant_like(functools.wraps(build)(lambda _, *args: build(*args)))


def constant_like(build: Callable[..., Any]) -> Callable[..., Any]:
    """`constant` for a large `build(like, *args)`, which works on the device and in the precision of `like`."""

    def fetch(device: torch.device, dtype: torch.dtype, *args: Hashable) -> Any:
        return _fetch(build, args, device, dtype)

    @functools.wraps(build)
    def lookup(like: Tensor, *args: Hashable) -> Any:
        dtype = torch.float64 if like.dtype in (torch.float64, torch.complex128) else torch.float32
        if torch.compiler.is_dynamo_compiling() or type(like) in (Tensor, nn.Parameter):
            return untraced(fetch, like.device, dtype, *args)
        return _build(build, args, like.device, dtype)  # Fake tensors stay out of the cache.

    return lookup
