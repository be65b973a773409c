"""One package an experiment, such as `studies.evaluate`. Each is loaded on first use, so a run loads only its own."""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from saliency_torch.studies import (
        compare,
        conditions,
        evaluate,
        inspect,
        maps,
        objects,
        observers,
        personalize,
        regions,
        results,
        train,
    )

__all__ = [
    "compare",
    "conditions",
    "evaluate",
    "inspect",
    "maps",
    "objects",
    "observers",
    "personalize",
    "regions",
    "results",
    "train",
]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return importlib.import_module(f"{__name__}.{name}")


def __dir__() -> list[str]:
    return __all__
