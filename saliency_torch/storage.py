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
_RUN, _PARTIALS = uuid.uuid4().hex, itertools.count()
"""With the process's id, these keep unfinished files apart on any number of machines."""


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


def serialise(tensors: dict[str, Tensor], metadata: dict[str, str] | None = None) -> bytes:
    """Tensors as safetensors, whatever their device and layout and whether they share memory."""
    return safetensors.torch.save(
        {name: x.detach().cpu().contiguous().clone() for name, x in tensors.items()}, metadata
    )


def save_tensors(path: PathLike, kind: str, settings: dict[str, Any], tensors: dict[str, Tensor]) -> None:
    """Store a fitted model as safetensors, with its settings as JSON in the header."""
    record = json.dumps({"format": MODEL_FORMAT, "kind": kind, "settings": settings}, default=os.fspath)
    write_result(Path(path), serialise(tensors, {"saliency_torch": record}))


def load_tensors(path: PathLike, kind: str) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The settings and tensors that `save_tensors` stored."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            record = json.loads((file.metadata() or {})["saliency_torch"])
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
    except (safetensors.SafetensorError, KeyError, ValueError) as error:
        raise ValueError(f"{path} is not a model saved by saliency_torch, or is damaged.") from error
    if record["format"] > MODEL_FORMAT:
        raise ValueError(f"{path} has format {record['format']}, which needs a newer saliency_torch.")
    if record["kind"] != kind:
        raise ValueError(f"expected a {kind} in {path}, got a {record['kind']}")
    return record["settings"], tensors


def _replace_and_keep(new: str, path: PathLike) -> None:
    if os.path.isfile(path):
        if filecmp.cmp(new, path, shallow=False):
            os.unlink(new)
            return
        names = (Path(f"{os.fspath(path)}.old{number}") for number in itertools.count(1))
        write_bytes(next(name for name in names if not name.exists()), Path(path).read_bytes())
    os.replace(new, path)


def result_file(path: PathLike) -> contextlib.AbstractContextManager[BinaryIO]:
    """`atomic_write`, but a different file that is already there is kept beside it as `NAME.old1` and so on."""
    return atomic_write(path, _replace_and_keep)


def write_result(path: Path, content: bytes) -> None:
    """Write `content` as a `result_file`."""
    with result_file(path) as file:
        file.write(content)
