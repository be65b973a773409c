"""Choosing a device, and moving data to and from it without waiting."""

import logging
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor


def _without_gpu(name: str, reason: object) -> torch.device:
    first_line = str(reason).partition("\n")[0]
    problem = f"A GPU is listed, but CUDA cannot start ({first_line})."
    if name != "auto":
        raise ValueError(f"{problem} Mend that, or use `device='cpu'`.")
    logging.getLogger(__name__).warning("%s The CPU is used instead.", problem)
    return torch.device("cpu")


def choose_device(name: str | torch.device, job: int = 0) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. The jobs of a sweep take the visible GPUs in turn."""
    name = str(name)
    kind, _, number = name.partition(":")
    if name not in ("auto", "cpu", "cuda") and not (kind == "cuda" and number.isdecimal()):
        raise ValueError(f"expected `device` to be auto, cpu, cuda or cuda:N, got {name!r}")
    count = 0 if name == "cpu" else torch.cuda.device_count()
    if kind == "cuda" and int(number or 0) >= count:
        raise ValueError(f"`device={name!r}` was asked for, but torch finds {count or 'no'} GPUs. Use `device='auto'`.")
    if count == 0:
        return torch.device("cpu")
    if not torch.cuda.is_available():
        return _without_gpu(name, "the driver may be too old for this torch")
    return torch.device("cuda", int(number or job % count))


def start_device(name: str | torch.device, job: int = 0) -> torch.device:
    """`choose_device`, with CUDA started. If that fails, `auto` says so and gives the CPU."""
    device = choose_device(name, job)
    try:
        torch.zeros(1, device=device)
    except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
        return _without_gpu(str(name), error)
    return device


def is_out_of_memory(error: BaseException) -> bool:
    """Whether an allocation failed, on the GPU or the CPU."""
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    signs = ("DefaultCPUAllocator", "out of memory", "ALLOC_FAILED", "bad_alloc")
    return isinstance(error, RuntimeError) and any(sign in str(error) for sign in signs)


def staging(shape: Sequence[int], dtype: np.dtype, device: torch.device) -> Tensor:
    """An empty tensor on the CPU, from which a copy to `device` does not wait."""
    kind = torch.from_numpy(np.empty(0, dtype)).dtype
    return torch.empty(shape, dtype=kind, pin_memory=device.type == "cuda")


def upload(arrays: Sequence[np.ndarray], device: torch.device) -> Tensor:
    """Stack arrays of one shape on `device`, with one copy that does not wait."""
    stacked = staging((len(arrays), *arrays[0].shape), arrays[0].dtype, device)
    np.stack(arrays, out=stacked.numpy())
    return stacked.to(device, non_blocking=True)


class Download:
    """A tensor on its way to the CPU. Any thread may ask for it."""

    def __init__(self, tensor: Tensor) -> None:
        self._copy = tensor.contiguous().to("cpu", non_blocking=True)
        self._arrived = None
        if tensor.is_cuda:
            self._arrived = torch.cuda.Event(blocking=True)
            self._arrived.record(torch.cuda.current_stream(tensor.device))

    def array(self) -> np.ndarray:
        """The values. This waits for their copy, and for nothing that the GPU was given later."""
        if self._arrived is not None:
            self._arrived.synchronize()
        return self._copy.numpy()
