"""Arrays on disk, by everything that determines them."""

import contextlib
import hashlib
import os
from pathlib import Path

import numpy as np

from saliency_torch.layers.base import Layer
from saliency_torch.storage import atomic_write, serialise

FORMAT = 1


def layer_key(layer: object) -> str | None:
    """A hash of a layer's class, version, settings and weights.

    None for other modules: nothing tells when their code has changed, so they are not kept between runs.
    """
    if not isinstance(layer, Layer):
        return None
    parts = [
        (type(module).__module__, type(module).__qualname__, module.version, module.extra_repr())
        for module in layer.modules()
        if isinstance(module, Layer)
    ]
    return hashlib.sha256(repr(parts).encode() + serialise(layer.state_dict())).hexdigest()


class Cache:
    """A folder of `.npy` files that any number of processes can share. Any of them may be deleted."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder / f"features-v{FORMAT}"

    def path(self, *key: object) -> Path:
        """The file for a key of plain values."""
        name = hashlib.sha256(repr(key).encode()).hexdigest()
        return self.folder / name[:2] / f"{name[2:]}.npy"

    @staticmethod
    def load(path: Path) -> np.ndarray | None:
        """The array, or None if it is missing or cut short."""
        try:
            array = np.load(path, allow_pickle=False)
        except (OSError, ValueError, EOFError):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return array

    @staticmethod
    def save(path: Path, array: np.ndarray) -> None:
        """Store an array."""
        with atomic_write(path) as file:
            np.save(file, array, allow_pickle=False)

    def trim(self, limit_bytes: float) -> None:
        """Delete the files used longest ago, down to a total size."""
        files = []
        for path in self.folder.glob("??/*"):
            with contextlib.suppress(FileNotFoundError):  # Another job is trimming too.
                files.append((path.stat(), path))
        excess = sum(status.st_size for status, _ in files) - limit_bytes
        for status, path in sorted(files, key=lambda file: file[0].st_mtime):
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= status.st_size
