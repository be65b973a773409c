"""Outputs that a study returns to: on the device up to a budget, and in a temporary file beyond it."""

import contextlib
import os
import tempfile
import threading
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from saliency_torch.runtime.devices import Download

CPU_BUDGET_BYTES = 64 * 2**20
GPU_BUDGET_SHARE = 1 / 4


class Budget:
    """The bytes that a workspace's readers may still hold on its device."""

    def __init__(self, device: torch.device) -> None:
        self.device = device
        self._readers: weakref.WeakSet[Reader] = weakref.WeakSet()
        self._total = CPU_BUDGET_BYTES
        if device.type == "cuda":
            free, _ = torch.cuda.mem_get_info(device)
            self._total = int(free * GPU_BUDGET_SHARE)

    def new_reader(self) -> "Reader":
        """An empty reader. Its share returns when it is deleted."""
        reader = Reader(self)
        self._readers.add(reader)
        return reader

    def left(self) -> int:
        """What no reader holds."""
        return self._total - sum(reader.bytes_held for reader in self._readers)


class _OnDisk(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    dtype: torch.dtype


class Reader:
    """One request's outputs, by the image's position, as float32. Any thread may read them."""

    def __init__(self, budget: Budget) -> None:
        self.bytes_held, self._budget = 0, budget
        self._outputs: dict[int, Tensor | _OnDisk] = {}
        self._unwritten: Download | None = None
        self._bytes_spilled = 0
        self._file = tempfile.TemporaryFile(prefix="saliency-torch-")  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return len(self._outputs)

    def extend(self, outputs: Tensor) -> None:
        """`put`, at the next positions."""
        self.put(range(len(self), len(self) + len(outputs)), outputs)

    def put(self, positions: Sequence[int], outputs: Tensor) -> None:
        """Keep `(B, ...)`, which must not be changed afterwards."""
        if outputs.nbytes > self._budget.left():
            self._spill(positions, outputs)
            return
        if outputs.untyped_storage().nbytes() > outputs.nbytes:
            outputs = outputs.clone()  # A view would keep the whole of a larger tensor alive.
        self._outputs.update(zip(map(int, positions), outputs, strict=True))
        self.bytes_held += outputs.nbytes

    def _spill(self, positions: Sequence[int], outputs: Tensor) -> None:
        """Outputs from a GPU are written one call late, when their copy has long arrived."""
        with self._lock:
            self._write()
            self._unwritten = Download(outputs)
            for position in positions:
                self._outputs[int(position)] = _OnDisk(self._bytes_spilled, tuple(outputs.shape[1:]), outputs.dtype)
                self._bytes_spilled += outputs.nbytes // len(outputs)

    def _write(self) -> None:
        if self._unwritten is None:
            return
        try:
            self._file.seek(0, os.SEEK_END)
            self._file.write(self._unwritten.array().data)
            self._file.flush()
        except OSError as error:
            with contextlib.suppress(OSError):
                self._file.close()
            raise OSError(
                f"A temporary file in {tempfile.gettempdir()} could not be written: {error.strerror}. "
                "Make room there, or set TMPDIR to another folder."
            ) from error
        self._unwritten = None

    def __call__(self, position: int) -> Tensor:
        """One image's output, `(C, h, w)`. It must not be changed in place."""
        output = self._outputs[int(position)]
        return (self._read([output])[0] if isinstance(output, _OnDisk) else output).float()

    def batch(self, positions: Sequence[int]) -> Tensor:
        """The outputs `(B, C, h, w)` of images of one size."""
        outputs = [self._outputs[int(position)] for position in positions]
        places = [output for output in outputs if isinstance(output, _OnDisk)]
        if len(places) == len(outputs):
            return self._read(places).float()
        read = iter(self._read(places) if places else ())
        return torch.stack([output if isinstance(output, Tensor) else next(read) for output in outputs]).float()

    def _read(self, places: list[_OnDisk]) -> Tensor:
        if len({place.shape for place in places}) != 1:
            raise ValueError(f"expected images of one size, got outputs of {sorted({p.shape for p in places})}")
        _, shape, dtype = places[0]
        device = self._budget.device
        outputs = torch.empty((len(places), *shape), dtype=dtype, pin_memory=device.type == "cuda")
        with self._lock:
            self._write()
            for place, row in zip(places, outputs.view(len(places), -1).numpy(), strict=True):
                self._file.seek(place.offset)
                self._file.readinto(row.data)  # type: ignore[attr-defined]
        return outputs.to(device, non_blocking=True)
