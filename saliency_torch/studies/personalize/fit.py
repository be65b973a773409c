"""Fitting all the gaze models of the study to the training saccades."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from torch import nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.gaze_fit import Gaussian
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.personalize.alternatives import draw_alternatives
from saliency_torch.studies.personalize.calibrations import draw_calibrations, saccades_by_observer
from saliency_torch.studies.personalize.features import ImageFeatures
from saliency_torch.studies.personalize.population import ObserverFit, Population
from saliency_torch.studies.personalize.predictors import Predictors, fit_predictors
from saliency_torch.studies.scoring.saccade_split import SaccadeSplit, split_saccades, unseen_layers

MIN_SACCADES = 10
"""Training saccades that an observer needs to be in the study."""


@dataclass(frozen=True)
class GazeFits:
    """Every model of the study, and what they share.

    Attributes:
        population: the prior for an observer who is not in the data.
        by_observer: by the observers' positions in `Dataset.observers`.
        reliability: each weight's split-half reliability.
        notices: what the report must say of the layers.
    """

    predictors: Predictors
    population: Gaussian
    by_observer: dict[int, ObserverFit]
    reliability: np.ndarray
    notices: list[str]


def usable_saccades(dataset: Dataset, seed: int) -> SaccadeSplit:
    """The training and test saccades of the observers who have enough to be fitted."""
    split = split_saccades(dataset, seed, more_columns=["from_x", "from_y", "x", "y"])
    observers = split.observers_with(MIN_SACCADES)
    if len(observers) < 2:
        raise ValueError(
            f"Personal models need two observers with {MIN_SACCADES} saccades each on the training images, "
            f"which are three quarters of all. The data has {len(observers)}."
        )
    split = split.of_observers(observers)
    if split.test.empty:
        raise ValueError(
            "Personal models are scored on a quarter of the images, and those hold no saccade of an observer who "
            "has a model. Give more data, or another `seed`."
        )
    return split


def fit_models(
    dataset: Dataset,
    split: SaccadeSplit,
    layers: Sequence[nn.Module],
    repeats: int,
    cells: int,
    workspace: Workspace,
    seed: int,
) -> GazeFits:
    """Fit what the models share, then the population, and then each observer as if they were new."""
    layers, notices = unseen_layers(layers, dataset, split, workspace, seed)
    features = ImageFeatures(layers, dataset, cells, workspace)
    predictors = fit_predictors(dataset, split, features, workspace)

    rng = np.random.default_rng(seed)
    choices = draw_alternatives(split.training, predictors, workspace, seed, rng)
    saccades = saccades_by_observer(dataset, split.training)
    population = Population(choices, saccades, seed)

    calibrations = {observer: draw_calibrations(observer, saccades, repeats, rng) for observer in saccades}
    by_observer = population.adapt(calibrations, predictors.geometry_terms, workspace)
    return GazeFits(predictors, population.prior, by_observer, population.reliability(rng), notices)
