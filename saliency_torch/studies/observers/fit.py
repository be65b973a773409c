"""Fitting all the ring models of the observer study."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.ring_fits import Fit, Problem
from saliency_torch.models.ring_sums import RingSums
from saliency_torch.models.rings import RingModel, ring_edges
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.observers.features import Features, sum_saccades
from saliency_torch.studies.observers.plans import (
    MIN_SACCADES,
    ModelKey,
    ModelName,
    Plan,
    basis_matrices,
    plan_observer,
    plan_pooled,
    plan_subsets,
)
from saliency_torch.studies.scoring.saccade_split import SaccadeSplit, unseen_layers

_PLANS_AT_ONCE = 64


@dataclass(frozen=True)
class Settings:
    """The arguments of `study_observers` that say how to fit and test."""

    fit: Fit
    rings: int
    subsets: int
    generic_share: float
    alpha: float
    cells: int
    seed: int


@dataclass(frozen=True)
class RingFits:
    """Every model of the study, and what they share.

    Attributes:
        layers: give the features. A deep one has not seen the test images.
        edges_px: the rings' radii on the screen.
        sums: for each row of `Dataset.saccades`.
        flat_weights: as `RingSums` takes them, on the CPU.
        notices: what the report must say of the layers.
    """

    layers: list[nn.Module]
    features: Features
    edges_px: Tensor
    cells: int
    sums: RingSums
    flat_weights: dict[ModelKey, Tensor]
    notices: list[str]

    def observers_with(self, name: ModelName) -> list[int]:
        """The observers who have a model of this name, as positions in `Dataset.observers`."""
        observers = {key.observer for key in self.flat_weights if key.name == name}
        return sorted(observer for observer in observers if observer is not None)

    def weights(self, key: ModelKey) -> np.ndarray:
        """A model's weights `(rings, features)`, without those of the constant."""
        return self.flat_weights[key].view(self.sums.shape)[:, :-1].numpy()

    def model(self, key: ModelKey) -> RingModel:
        """A model as a module that stands alone."""
        return RingModel(self.layers, self.edges_px, torch.from_numpy(self.weights(key)), self.cells)


def _plans(dataset: Dataset, split: SaccadeSplit, features: Features, settings: Settings) -> Iterator[Plan]:
    yield plan_pooled(split.training)
    for observer in split.observers_with(MIN_SACCADES):
        yield from plan_observer(split.training, observer, features, settings.generic_share, settings.seed)
    yield from plan_subsets(dataset, settings.subsets, settings.seed)


def _solve(plans: Iterator[Plan], sums: RingSums, features: Features, fit: Fit) -> dict[ModelKey, Tensor]:
    """Each model's flat weights. Only one batch of plans is held at a time."""
    rings, _ = sums.shape
    matrices = {basis: matrix.to(sums.device) for basis, matrix in basis_matrices(rings, features.kinds).items()}
    weights: dict[ModelKey, Tensor] = {}
    while batch := list(itertools.islice(plans, _PLANS_AT_ONCE)):
        keys: list[ModelKey] = []
        problems = []
        for plan in batch:
            keys += plan.models
            bases = [matrices[basis] for basis in plan.models.values()]
            problems.append(Problem(torch.tensor(plan.rows, device=sums.device), bases))
        weights.update(zip(keys, fit.solve(sums, problems).cpu(), strict=True))
    return weights


def fit_models(
    dataset: Dataset, split: SaccadeSplit, layers: Sequence[nn.Module], settings: Settings, workspace: Workspace
) -> RingFits:
    """Fit the ring edges, and then every model that there are enough saccades for."""
    if len(split.training) < MIN_SACCADES:
        raise ValueError(
            f"The observer study needs {MIN_SACCADES} saccades on its training images, and has {len(split.training)}."
        )
    layers, notices = unseen_layers(layers, dataset, split, workspace, settings.seed)
    lengths = torch.tensor(split.training.length.to_numpy())
    edges_px = ring_edges(lengths, settings.rings).float()

    negatives = settings.fit.negatives
    sums, features = sum_saccades(dataset, layers, edges_px, negatives, settings.cells, workspace, settings.seed)
    plans = _plans(dataset, split, features, settings)
    weights = _solve(plans, sums, features, settings.fit)
    return RingFits(layers, features, edges_px, settings.cells, sums, weights, notices)
