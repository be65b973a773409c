"""Saving and loading a fitted model together with its feature layers."""

from collections.abc import Sequence
from typing import Any, Self

from torch import nn

from saliency_torch import layers
from saliency_torch.storage import PathLike, load_tensors, save_tensors

_BACKBONE = ".features.network."
"""Pretrained weights are stored by name only."""


def _describe(value: Any) -> Any:
    if not isinstance(value, nn.Module):
        return value
    name = type(value).__name__
    if not isinstance(value, layers.Layer) or getattr(layers, name, None) is not type(value):
        return {"layer": name, "settings": None}
    description = {"layer": name, "settings": {key: _describe(item) for key, item in value.settings().items()}}
    return description | ({"trained_on": value.trained_on} if isinstance(value, layers.DeepSaliency) else {})


def _rebuild(value: Any) -> Any:
    """Only this package's layers are ever built, so a file cannot name code to run."""
    if not isinstance(value, dict):
        return value
    if value["settings"] is None or value["layer"] not in layers.__all__:
        raise ValueError(f"The model uses your own layer {value['layer']}. Pass its layers as features=[...].")
    layer = getattr(layers, value["layer"])(**{key: _rebuild(item) for key, item in value["settings"].items()})
    if "trained_on" in value:
        layer.trained_on = value["trained_on"]
    return layer


class FittedModel(nn.Module):
    """A model whose constructor takes `features`, then `tensor_names` from its state, then `cells`."""

    tensor_names: tuple[str, ...]

    def __init__(self, features: Sequence[nn.Module], cells: int) -> None:
        super().__init__()
        self.layers, self.cells = nn.ModuleList(features), cells

    def save(self, path: PathLike) -> None:
        """Store the model and its layers' settings as safetensors."""
        settings = {"features": [_describe(layer) for layer in self.layers], "cells": self.cells}
        state = {name: tensor for name, tensor in self.state_dict().items() if _BACKBONE not in name}
        save_tensors(path, type(self).__name__, settings, state)

    @classmethod
    def load(cls, path: PathLike, features: Sequence[nn.Module] | None = None) -> Self:
        """Read what `save` stored. `features` is needed only where a layer is not from this package."""
        settings, state = load_tensors(path, cls.__name__)
        features = features or [_rebuild(description) for description in settings["features"]]
        model = cls(features, **{name: state[name] for name in cls.tensor_names}, cells=settings["cells"])
        missing, unexpected = model.load_state_dict(state, strict=False)
        if wrong := [name for name in (*missing, *unexpected) if _BACKBONE not in name]:
            raise ValueError(f"expected the layers that {path} was saved with, but {wrong[0]} does not match")
        return model
