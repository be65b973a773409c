"""Writing files so that a reader sees all of one or nothing, and the file format of fitted models."""

import contextlib
import filecmp
import itertools
import json
import os
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

import safetensors.torch
from torch import Tensor

MODEL_FORMAT = 1

PathLike = str | os.PathLike[str]

_BUFFER_BYTES = 8192

_HEADER_KEY = "saliency_torch"
"""A model's kind and settings are under this key in its file's header."""

# With the process's id, these keep unfinished files apart on any number of machines.
_RUN = uuid.uuid4().hex
_PARTIALS = itertools.count()


def _create(path: str) -> BinaryIO:
    try:
        return open(path, "wb", _BUFFER_BYTES)
    except FileNotFoundError:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        return open(path, "wb", _BUFFER_BYTES)


@contextlib.contextmanager
def atomic_write(path: PathLike, install: Callable[[str, PathLike], object] = os.replace) -> Iterator[BinaryIO]:
    """Write to a hidden file beside `path`, and `install` it as `path` when it is complete."""
    partial = os.path.join(os.path.dirname(path), f".{_RUN}-{os.getpid()}-{next(_PARTIALS)}.partial")
    try:
        with _create(partial) as file:
            yield file
        install(partial, path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            os.unlink(partial)
        if not isinstance(error, OSError):
            raise
        reason = os.strerror(error.errno) if error.errno else str(error)
        raise OSError(f"{path} could not be written: {reason}. Mend that and run again to resume.") from error


def write_bytes(path: Path, content: bytes) -> None:
    """Write `content` atomically."""
    with atomic_write(path) as file:
        file.write(content)


def keep_copy(path: PathLike) -> None:
    """Copy a file to `NAME.old1`, or to the first such name that is free."""
    names = (f"{os.fspath(path)}.old{number}" for number in itertools.count(1))
    free = next(name for name in names if not os.path.lexists(name))
    write_bytes(Path(free), Path(path).read_bytes())


def replace_and_keep(new: str, path: PathLike) -> None:
    """Rename `new` to `path`. An earlier result that is there, and differs, is kept as a copy."""
    if os.path.isfile(path):
        if filecmp.cmp(new, path, shallow=False):
            os.unlink(new)
            return
        keep_copy(path)
    os.replace(new, path)


def serialise(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """Tensors as safetensors, whatever their device and layout and whether they share memory."""
    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    return safetensors.torch.save(copies, metadata)


def _is_saved_model(path: PathLike) -> bool:
    try:
        with safetensors.safe_open(path, "pt") as file:
            return _HEADER_KEY in (file.metadata() or {})
    except (safetensors.SafetensorError, OSError):
        return False


def save_tensors(path: PathLike, kind: str, settings: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """Store a fitted model as safetensors, with its settings as JSON in the header.

    A model that was saved there before is kept as `NAME.old1`. Any other file stays, and is a `FileExistsError`.
    """
    if os.path.lexists(path) and not _is_saved_model(path):
        raise FileExistsError(f"{path} exists, and is not a model saved by saliency_torch. Choose another name.")
    record = json.dumps({"format": MODEL_FORMAT, "kind": kind, "settings": settings}, default=os.fspath)
    with atomic_write(path, replace_and_keep) as file:
        file.write(serialise(tensors, {_HEADER_KEY: record}))


def load_tensors(path: PathLike, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The settings and tensors that `save_tensors` stored."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})[_HEADER_KEY])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise ValueError(f"{path} is not a model saved by saliency_torch, or is damaged.") from error
    if record["format"] > MODEL_FORMAT:
        raise ValueError(f"{path} has format {record['format']}, which needs a newer saliency_torch.")
    if record["kind"] != kind:
        raise ValueError(f"expected a {kind} in {path}, got a {record['kind']}")
    return record["settings"], tensors
