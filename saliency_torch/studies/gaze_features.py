"""The image features of the personal model."""

import importlib.util
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.workspace import Workspace, model_name
from saliency_torch.layers import DeepFeatures, DeepSaliency, GBVSFeatures, Torralba
from saliency_torch.layers.base import require
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import resize
from saliency_torch.studies.held_out import HeldOutDeep

COMPONENTS = 16
"""A layer with more maps than this keeps its first, and this many principal components of the rest."""


class RawFeatures(NamedTuple):
    """The layers as they were used, how many maps each gives, and a way to get an image's `(F, h, w)`."""

    layers: list[nn.Module]
    counts: list[int]
    of: Callable[[int], Tensor]
    notices: list[str]


def choose_layers(features: str | Sequence[nn.Module]) -> list[nn.Module]:
    """`deep`, `classical`, `auto` (deep if its extra is installed), or the layers themselves."""
    if not isinstance(features, str):
        return list(features)
    require(
        features in ("auto", "deep", "classical"), "features to be auto, deep, classical or a list of layers", features
    )
    if features == "deep" or (features == "auto" and importlib.util.find_spec("transformers")):
        return [DeepFeatures()]
    return [GBVSFeatures(), Torralba()]


def raw_features(
    layers: Sequence[nn.Module], dataset: Dataset, test: np.ndarray, cells: int, workspace: Workspace, seed: int
) -> RawFeatures:
    """Compute the layers' maps. A deep model that has seen a test image is refitted on the others."""
    notices: list[str] = []

    def prepare(layer: nn.Module) -> tuple[nn.Module, Callable[[int], Tensor]]:
        if not isinstance(layer, DeepFeatures | DeepSaliency):
            return layer, workspace.reader(layer, dataset.stimuli, cells)
        held_out = HeldOutDeep(layer.deep if isinstance(layer, DeepFeatures) else layer, dataset, workspace, seed)
        deep = DeepFeatures(held_out.without(test))
        notices.extend(held_out.notice())
        grids = [fit_size(stimulus.size, cells) for stimulus in dataset.stimuli]
        return deep, lambda image: resize(deep.from_tokens(held_out.tokens(image)[None])[0], grids[image], "linear")

    used, readers = zip(*map(prepare, layers), strict=True)
    return RawFeatures(
        list(used), [len(read(0)) for read in readers], lambda i: torch.cat([read(i) for read in readers]), notices
    )


def fit_projection(raw: RawFeatures, at_fixations: Tensor) -> tuple[Tensor, list[str]]:
    """The affine map to features of unit variance at the training fixations `(N, F)`, and their names."""
    blocks, names = [], []
    for layer, values in zip(raw.layers, at_fixations.double().split(raw.counts, 1), strict=True):
        name, count = model_name(layer), values.shape[1]
        block = torch.eye(count).to(values)
        own = list(getattr(layer, "channel_names", None) or [name, *(f"{name} {i + 1}" for i in range(1, count))])
        if count > COMPONENTS + 1:
            axes = torch.linalg.eigh(values[:, 1:].T.cov()).eigenvectors.flip(1)[:, :COMPONENTS].T
            block = torch.block_diag(block[:1, :1], axes * axes.sum(1, keepdim=True).sign())
            own = [name, *(f"{name} component {i + 1}" for i in range(COMPONENTS))]
        spread = (values @ block.T).std(0)[:, None]
        blocks.append(block / torch.where(spread > 1e-6, spread, torch.inf))
        names += own
    linear = torch.block_diag(*blocks)
    return torch.cat([linear, -linear @ at_fixations.double().mean(0)[:, None]], 1).float(), names
