"""Arrays on disk, each with a checksum."""

import contextlib
import hashlib
import io
import os
import zlib
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from saliency_torch.storage import atomic_write

FORMAT = 2

_CHECKSUM_BYTES = 4
_LONGEST_HEADER = 1024


def _checksum(path: Path, *parts: bytes | np.ndarray) -> bytes:
    """It covers the file's name too, so that no entry passes for another."""
    value = zlib.crc32(path.name.encode())
    for part in parts:
        value = zlib.crc32(memoryview(part), value)  # type: ignore[arg-type]
    return value.to_bytes(_CHECKSUM_BYTES)


class Cache:
    """A folder of `.npy` files that any number of processes can share. Any of them may be deleted."""

    def __init__(self, root: Path) -> None:
        self.root, self.folder = root, root / f"features-v{FORMAT}"

    def path(self, *key: object) -> Path:
        """The file for a key of plain values."""
        name = hashlib.sha256(repr(key).encode()).hexdigest()
        return self.folder / f"{name[:2]}/{name[2:]}.npy"

    @staticmethod
    def load(path: Path) -> np.ndarray | None:
        """The array, or None if it is missing or damaged."""
        try:
            with path.open("rb", buffering=0) as file:
                stored = np.fromfile(file, np.uint8)
        except OSError:
            return None
        content, checksum = stored[:-_CHECKSUM_BYTES], stored[-_CHECKSUM_BYTES:]
        if checksum.tobytes() != _checksum(path, content):
            return None
        header = io.BytesIO(content[:_LONGEST_HEADER].tobytes())
        npy.read_magic(header)
        shape, _, dtype = npy.read_array_header_1_0(header)
        with contextlib.suppress(OSError):
            os.utime(path)
        return content[header.tell() :].view(dtype).reshape(shape)

    @staticmethod
    def save(path: Path, array: np.ndarray) -> None:
        """Store an array."""
        array = np.asarray(array, order="C")
        header = io.BytesIO()
        npy.write_array_header_1_0(header, npy.header_data_from_array_1_0(array))
        values = array.reshape(-1).view(np.uint8)
        with atomic_write(path) as file:
            file.writelines([header.getvalue(), values.data, _checksum(path, header.getvalue(), values)])

    def trim(self, limit_bytes: float) -> None:
        """Delete the files used longest ago, of any format, down to a total size."""
        files = []
        for path in self.root.glob("features-v[0-9]/??/*"):
            with contextlib.suppress(FileNotFoundError):  # Another job is trimming too.
                files.append((path.stat(), path))
        excess = sum(status.st_size for status, _ in files) - limit_bytes
        for status, path in sorted(files, key=lambda file: file[0].st_mtime):
            if excess <= 0:
                break
            path.unlink(missing_ok=True)
            excess -= status.st_size
