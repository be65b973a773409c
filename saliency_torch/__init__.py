"""Fast, differentiable saliency models and eye-tracking studies.

Names are loaded on first use, so that the command can answer `--help` without importing torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from saliency_torch import data, metrics, models, objects, ops
    from saliency_torch.layers import (
        GBVS,
        CenterSurroundHistogram,
        ColorClusters,
        ColorSpatialDistribution,
        DeepFeatures,
        DeepSaliency,
        FaceMap,
        GBVSFeatures,
        IttiKoch,
        Layer,
        Liu,
        MultiscaleContrast,
        SteerablePyramid,
        Torralba,
    )

__all__ = [
    "GBVS",
    "CenterSurroundHistogram",
    "ColorClusters",
    "ColorSpatialDistribution",
    "DeepFeatures",
    "DeepSaliency",
    "FaceMap",
    "GBVSFeatures",
    "IttiKoch",
    "Layer",
    "Liu",
    "MultiscaleContrast",
    "SteerablePyramid",
    "Torralba",
    "data",
    "metrics",
    "models",
    "objects",
    "ops",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name.islower():
        return importlib.import_module(f"{__name__}.{name}")
    return getattr(importlib.import_module(f"{__name__}.layers"), name)


def __dir__() -> list[str]:
    return __all__
