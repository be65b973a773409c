"""What the personal model knows of each image. All of it is fitted on the training images."""

import importlib.util
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.layers import DeepFeatures, DeepSaliency, GBVSFeatures, Torralba
from saliency_torch.layers.base import require
from saliency_torch.models.center import fit_center
from saliency_torch.models.gaze import GazeModel, make_scene
from saliency_torch.models.gaze_fit import Belief
from saliency_torch.models.gaze_terms import Scene, term_names
from saliency_torch.models.grid import cell_of
from saliency_torch.models.rings import ring_edges
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import resize, size_of
from saliency_torch.runtime.workspace import Workspace, model_name
from saliency_torch.studies.held_out import unseen_layer
from saliency_torch.studies.results import column_of, points_of

_LENGTH_BINS = 8

COMPONENTS = 16
"""A layer with more maps than this keeps its first, and this many principal components of the rest."""


class _RawFeatures(NamedTuple):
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


def _raw_features(
    layers: Sequence[nn.Module], dataset: Dataset, test: np.ndarray, cells: int, workspace: Workspace, seed: int
) -> _RawFeatures:
    """Compute the layers' maps. A deep model that has seen a test image is refitted on the others."""
    notices: list[str] = []

    def prepare(layer: nn.Module) -> tuple[nn.Module, Callable[[int], Tensor]]:
        layer, said = unseen_layer(layer, dataset, test, workspace, seed)
        notices.extend(said)
        if not isinstance(layer, DeepFeatures | DeepSaliency):
            return layer, workspace.reader(layer, dataset.stimuli, cells)
        # The backbone's features are cached, and not the readout's, so that every split shares them.
        deep = layer if isinstance(layer, DeepFeatures) else DeepFeatures(layer)
        tokens = workspace.reader(deep.deep.features, dataset.stimuli, cells=None)
        grids = [fit_size(stimulus.size, cells) for stimulus in dataset.stimuli]
        return deep, lambda image: resize(deep.from_tokens(tokens(image)[None])[0], grids[image], "linear")

    used, readers = zip(*map(prepare, layers), strict=True)
    return _RawFeatures(
        list(used), [len(read(0)) for read in readers], lambda i: torch.cat([read(i) for read in readers]), notices
    )


def _fit_projection(raw: _RawFeatures, at_fixations: Tensor) -> tuple[Tensor, list[str]]:
    """The affine map to features of unit variance at the training fixations `(N, F)`, and their names."""
    blocks, names = [], []
    for layer, values in zip(raw.layers, at_fixations.double().split(raw.counts, 1), strict=True):
        name, count = model_name(layer).removesuffix("_features"), values.shape[1]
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


def _length_knots(lengths: Tensor) -> Tensor:
    """Equally many saccades between knots, with one more at each end for the extremes."""
    inner = ring_edges(lengths, _LENGTH_BINS).clamp(min=1)
    knots = torch.cat([inner[:1] / 3, inner, inner[-1:] * 1.5, inner[-1:] * 3]).log()
    least_steps = 0.05 * torch.arange(len(knots))
    return ((knots - least_steps).cummax(0).values + least_steps).exp().float()


class Stage:
    """Every image's `Scene`, the names of the weights, and the parts that all observers' models share."""

    def __init__(
        self,
        layers: Sequence[nn.Module],
        dataset: Dataset,
        training: pd.DataFrame,
        test: np.ndarray,
        cells: int,
        workspace: Workspace,
        seed: int,
    ) -> None:
        raw, device = _raw_features(layers, dataset, test, cells, workspace, seed), workspace.device
        fixated, ends = [], points_of(training, device)
        for image, own in enumerate(dataset.slices(training)):
            if own.stop > own.start:
                planes = raw.of(image)
                fixated.append(planes.flatten(1).T[cell_of(ends[own], size_of(planes), dataset.stimuli[image].size)])
        projection, feature_names = _fit_projection(raw, torch.cat(fixated))
        seen = dataset.scored[~test[dataset.scored.image]]
        center = fit_center(points_of(seen, device, ("u", "v")), column_of(seen, "image", device))
        self.knots = _length_knots(torch.tensor(training.length.to_numpy())).to(device)
        self.scenes: list[Scene] = [
            make_scene(raw.of(i), s.size, s.zoom, center, projection) for i, s in enumerate(dataset.stimuli)
        ]
        self.names, self.notices = term_names(feature_names, self.knots), raw.notices
        self.geometry_terms = len(self.names) - len(feature_names) - 1
        self._shared, self._cells = (raw.layers, projection, center, self.knots), cells

    def model(self, belief: Belief) -> GazeModel:
        """The model with these weights."""
        return GazeModel(*self._shared, *belief, self._cells)
