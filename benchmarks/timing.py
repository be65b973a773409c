"""Measuring time, memory and the machine."""

import contextlib
import ctypes
import importlib.metadata
import platform
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

Call = Callable[[int], Any]
"""Does the work once. The argument counts calls, so that inputs can rotate."""


def _kilobytes(field: str) -> float:
    return float(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def _watch_memory(device: torch.device) -> Callable[[], float | None]:
    """Returns a way to read the peak since now, in MB above what is held now."""
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        held = torch.cuda.memory_allocated(device)
        return lambda: (torch.cuda.max_memory_allocated(device) - held) / 1e6
    with contextlib.suppress(OSError):
        ctypes.CDLL("libc.so.6").malloc_trim(0)  # Memory that earlier cases freed would be reused unseen.
        Path("/proc/self/clear_refs").write_text("5")
        resident = _kilobytes("VmRSS")
        return lambda: (_kilobytes("VmHWM") - resident) / 1e3
    return lambda: None


def measure(call: Call, items: int, device: torch.device, seconds: float) -> dict[str, Any]:
    """Milliseconds for each item: the median and quartiles after warming up, and the first call apart."""

    def once(count: int) -> float:
        start = time.perf_counter()
        call(count)
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        return time.perf_counter() - start

    if device.type == "cuda":
        torch.cuda.synchronize(device)
    peak = _watch_memory(device)
    first, times = once(0), []
    if (second := once(1)) > seconds:  # Such a slow call varies little, and repeating it would take minutes.
        times.append(second)
    else:
        while len(times) < 3 or sum(times) < seconds:
            times.append(once(2 + len(times)))
    low, median, high = (1000 * np.quantile(times, [0.25, 0.5, 0.75]) / items).tolist()
    return {
        "ms": median,
        "quartiles_ms": [low, high],
        "calls": len(times),
        "first_call_ms": 1000 * first,
        "peak_mb": peak(),
    }


def ceilings(device: torch.device) -> dict[str, float]:
    """Bytes a second of a large copy (read plus written), and operations a second of matrix products."""
    source = torch.rand(2**26 if device.type == "cpu" else 2**28, device=device)
    target = torch.empty_like(source)
    rates = {"bytes": 2 * source.nbytes / measure(lambda _: target.copy_(source), 1, device, 0.3)["ms"] * 1000}
    for name, dtype in (("float32", torch.float32), ("float64", torch.float64)):
        a = torch.rand((1536 if device.type == "cpu" else 6144,) * 2, device=device, dtype=dtype)
        rates[name] = 2 * len(a) ** 3 / measure(lambda _, a=a: a @ a, 1, device, 0.3)["ms"] * 1000
    return rates


def machine(device: torch.device) -> dict[str, Any]:
    """What the figures were measured on."""
    cpu = platform.processor()
    with contextlib.suppress(OSError, IndexError):
        cpu = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    versions = {"python": platform.python_version()}
    for name in ("torch", "triton", "numpy", "scipy", "scikit-learn", "plenoptic", "pysaliency", "torchgmm", "kornia"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    gpu = torch.cuda.get_device_name(device) if device.type == "cuda" else None
    return {
        "cpu": cpu,
        "threads": torch.get_num_threads(),
        "gpu": gpu,
        "system": platform.system(),
        "versions": versions,
    }
