"""Fast, differentiable saliency models and eye-tracking studies.

Names are loaded on first use, so that the command can answer `--help` without importing torch.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from saliency_torch import data, metrics, models, objects, ops, studies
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
    from saliency_torch.report.pictures import overlay
    from saliency_torch.runtime.one_image import predict

__version__ = "0.1.0"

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
    "overlay",
    "predict",
    "studies",
]

_MODULE_OF_FUNCTION = {"overlay": "report.pictures", "predict": "runtime.one_image"}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    is_package = name.islower() and name not in _MODULE_OF_FUNCTION
    if is_package:
        return importlib.import_module(f"{__name__}.{name}")
    module = _MODULE_OF_FUNCTION.get(name, "layers")
    return getattr(importlib.import_module(f"{__name__}.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
