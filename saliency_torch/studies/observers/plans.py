"""The models of the observer study: which saccades each is fitted to, and which of its weights are free."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.studies.observers.features import FACE, Features

MIN_SACCADES = 20
"""Training saccades that a model needs."""

MIN_SUBSET_SACCADES = 5
"""Saccades that an observer needs on every subset of the images, to be in the MANOVA."""

ModelName = Literal[
    "pooled",  # All observers (the paper's Fig. 4).
    "pooled_undivided",  # The same, without rings.
    "generic",  # A sample of the other observers (section 3.2).
    "personal",  # One observer (Fig. 6).
    "undivided",  # The same, without rings.
    "rings_only",  # The same, without image features.
    "no_face",  # The same, without the face feature (section 3.1).
    "no_face_images",  # Nor the images that have faces.
    "subset",  # One observer, on one subset of all the images (section 3.3).
]

Basis = Literal["divided", "undivided", "rings_only", "no_face"]
"""Which weights are free: see `basis_matrices`."""


class ModelKey(NamedTuple):
    """One fitted model. `observer` is a position in `Dataset.observers`, and None for a pooled model."""

    name: ModelName
    observer: int | None = None
    subset: int | None = None


class Plan(NamedTuple):
    """Rows of `Dataset.saccades`, and the models that are fitted to them."""

    rows: np.ndarray
    models: dict[ModelKey, Basis]


def basis_matrices(rings: int, kinds: np.ndarray) -> dict[Basis, Tensor]:
    """The matrices from each basis's free weights to the weights of every ring and feature and the constant."""
    each_ring = torch.eye(rings, dtype=torch.float64)
    tied_rings = torch.ones(rings, 1, dtype=torch.float64)
    identity = torch.eye(len(kinds) + 1, dtype=torch.float64)
    each_feature = identity[:, :-1].contiguous()
    constant = identity[:, -1:].contiguous()
    return {
        "divided": torch.kron(each_ring, each_feature),
        "undivided": torch.kron(tied_rings, each_feature),
        "rings_only": torch.kron(each_ring, constant),
        "no_face": torch.kron(each_ring, each_feature[:, kinds != FACE].contiguous()),
    }


def personal_and_generic_rows(
    is_own: np.ndarray, trials: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the training saccades for an observer's two models, so that the generic one never has fewer.

    Args:
        is_own: a mask of the observer's saccades.
        trials: each saccade's trial.
        share: of the other observers' trials that the generic model gets, if that gives it enough saccades.
            If even all are too few, the personal model gets a subsample of its own.
        rng: draws the trials.

    Returns:
        The positions of the personal model's saccades, and of the generic model's.
    """
    personal = np.flatnonzero(is_own)
    others_saccades = np.bincount(trials, weights=~is_own)
    others_trials = rng.permutation(np.flatnonzero(others_saccades))
    trials_by_share = round(share * len(others_trials))
    trials_to_match = others_saccades[others_trials].cumsum().searchsorted(len(personal)) + 1
    chosen = others_trials[: max(trials_by_share, trials_to_match)]

    generic = np.flatnonzero(np.isin(trials, chosen))
    if len(personal) > len(generic):
        personal = np.sort(rng.choice(personal, len(generic), replace=False))
    return personal, generic


def plan_pooled(training: pd.DataFrame) -> Plan:
    """The models of all observers together. `training` keeps the index of `Dataset.saccades`."""
    return Plan(training.index.to_numpy(), {ModelKey("pooled"): "divided", ModelKey("pooled_undivided"): "undivided"})


def plan_observer(
    training: pd.DataFrame, observer: int, features: Features, generic_share: float, seed: int
) -> Iterator[Plan]:
    """An observer's generic and personal models, the controls, and the face conditions."""
    rows = training.index.to_numpy()
    is_own = training.observer_index.to_numpy() == observer
    personal = np.flatnonzero(is_own)
    if len(training) - len(personal) >= MIN_SACCADES:
        rng = np.random.default_rng([seed, observer])
        personal, generic = personal_and_generic_rows(is_own, training.trial_index.to_numpy(), generic_share, rng)
        yield Plan(rows[generic], {ModelKey("generic", observer): "divided"})

    models: dict[ModelKey, Basis] = {
        ModelKey("personal", observer): "divided",
        ModelKey("undivided", observer): "undivided",
        ModelKey("rings_only", observer): "rings_only",
    }
    can_leave_out_faces = features.has_face.any() and (features.kinds != FACE).any()
    if can_leave_out_faces:
        models[ModelKey("no_face", observer)] = "no_face"
    yield Plan(rows[personal], models)

    on_face_image = features.has_face[training.image.to_numpy()[personal]]
    faceless = personal[~on_face_image]
    if can_leave_out_faces and len(faceless) >= MIN_SACCADES:
        yield Plan(rows[faceless], {ModelKey("no_face_images", observer): "no_face"})


def plan_subsets(dataset: Dataset, subsets: int, seed: int) -> Iterator[Plan]:
    """A model on each subset of the images, for the observers who have enough saccades on every one.

    These models are compared with each other and never scored, so the test images are in the subsets too.
    All showings of an image are in one subset.
    """
    saccades = dataset.saccades
    subset_of_saccade = dataset.folds(subsets, seed)[saccades.image]
    rows_of = saccades.groupby([saccades.observer_index, subset_of_saccade]).indices
    for observer in range(len(dataset.observers)):
        by_subset = [rows_of.get((observer, subset), ()) for subset in range(subsets)]
        if min(map(len, by_subset)) < MIN_SUBSET_SACCADES:
            continue
        for subset, rows in enumerate(by_subset):
            yield Plan(np.asarray(rows), {ModelKey("subset", observer, subset): "divided"})
