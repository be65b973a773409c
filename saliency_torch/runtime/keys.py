"""Hashes of everything that a result depends on. What cannot be proved the same has no key."""

import functools
import hashlib
import importlib.metadata
import sys
import types
from collections.abc import Iterator
from pathlib import Path, PurePath

import numpy as np
import torch
from torch import Tensor, nn

from saliency_torch.layers.base import Layer
from saliency_torch.layers.faces import FaceMap, detector_weights

_PACKAGE = "saliency_torch"
_VERSIONED = (_PACKAGE, "torch", "transformers")
"""The packages whose classes and functions are known by their names."""

_LIBRARIES = ("torch", "numpy", "scipy", "pandas", "pillow", "kornia", "transformers", "triton")
_MODULE_STATE = frozenset(vars(nn.Module()))
_PLAIN = (type(None), bool, int, float, str, bytes, range, torch.dtype, torch.device)


def hash_sources(folder: Path) -> str:
    """A hash of the Python files below `folder`."""
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*.py")):
        digest.update(path.relative_to(folder).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()


SOURCE = hash_sources(Path(__file__).parents[1])
"""Taken on import, so that it describes the code that runs even if the files are edited later."""


class _Unknown(Exception):
    """A value whose behaviour could change without any sign."""


def _package_of(thing: object) -> str:
    return str(getattr(thing, "__module__", "")).partition(".")[0]


def _name_of(thing: type | types.FunctionType | types.BuiltinFunctionType) -> str:
    """The name of a class or function that a known package defines."""
    defined = getattr(sys.modules.get(thing.__module__), thing.__name__, None)
    if _package_of(thing) not in _VERSIONED or defined is not thing:
        raise _Unknown
    return f"{thing.__module__}.{thing.__name__}"


def _describe_module(module: nn.Module) -> Iterator[object]:
    yield _name_of(type(module))
    state = {name: value for name, value in vars(module).items() if name != "training"}
    if _package_of(type(module)) == "transformers":
        # Its own private attributes record how the weights were loaded.
        state = {name: value for name, value in state.items() if name in _MODULE_STATE or not name.startswith("_")}
    # transformers adds hooks during the first call, which only collect the hidden states.
    state["_forward_hooks"] = [hook for hook in state["_forward_hooks"].values() if _package_of(hook) != "transformers"]
    yield from _describe(state)
    if isinstance(module, FaceMap) and detector_weights().exists():
        yield hashlib.sha256(detector_weights().read_bytes()).digest()


def _describe(value: object) -> Iterator[object]:
    """Plain values that determine `value`."""
    if type(value) in _PLAIN or isinstance(value, np.generic | PurePath):
        yield value
    elif type(value) in (Tensor, nn.Parameter):
        assert isinstance(value, Tensor)
        yield value.dtype, tuple(value.shape)
        yield hashlib.sha256(value.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data).digest()
    elif isinstance(value, np.ndarray) and not value.dtype.hasobject:
        yield value.dtype, value.shape, hashlib.sha256(value.tobytes()).digest()
    elif isinstance(value, list | tuple):
        yield len(value)
        for item in value:
            yield from _describe(item)
    elif isinstance(value, dict):
        yield from _describe(list(value.items()))
    elif isinstance(value, set | frozenset):
        yield from _describe(sorted(value, key=repr))
    elif isinstance(value, nn.Module):
        yield from _describe_module(value)
    elif isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
        yield _name_of(value)
    elif _package_of(type(value)) in _VERSIONED and hasattr(value, "__dict__") and not callable(value):
        yield _name_of(type(value))
        yield from _describe(vars(value))
    else:
        raise _Unknown


def key_of(*values: object) -> str | None:
    """A hash of the values and of this package's code. None if a value holds code from elsewhere."""
    try:
        return hashlib.sha256(repr([SOURCE, *_describe(values)]).encode()).hexdigest()
    except (_Unknown, RecursionError):
        return None


def layer_key(layer: object) -> str | None:
    """A hash of one of this package's layers: its code, and every attribute and weight of it and its parts.

    None for any other module, and for a layer that has been given a foreign part, method or hook:
    nothing tells what such code reads, or when it has changed.
    """
    return key_of(layer) if isinstance(layer, Layer) else None


@functools.cache
def _versions() -> dict[str, str | None]:
    def version(library: str) -> str | None:
        try:
            return importlib.metadata.version(library)
        except importlib.metadata.PackageNotFoundError:
            return None

    return {library: version(library) for library in _LIBRARIES}


def environment(device: torch.device) -> tuple[object, ...]:
    """What decides the arithmetic: the libraries, the kind of processor, and torch's precision settings."""
    if device.type == "cuda":
        processor, products = torch.cuda.get_device_name(device), torch.backends.cuda.matmul
    else:
        processor, products = torch.backends.cpu.get_cpu_capability(), torch.backends.mkldnn.matmul  # type: ignore
    return _versions(), processor, products.fp32_precision, torch.get_default_dtype()
