"""Fitting the gaze model to a population, and to each of its observers as if they were new."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.metrics.inputs import standardise
from saliency_torch.models.gaze_choices import ALTERNATIVES, Choices
from saliency_torch.models.gaze_fit import Gaussian, population_covariance
from saliency_torch.models.row_store import RowStore
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.personalize.features import Stage
from saliency_torch.studies.scoring.saccade_batches import SaccadeBatch

CALIBRATIONS = (1, 5, 10, 50)

FOLDS = 16
"""Observers are left out of the population in this many folds, so one at a time where there are no more."""

_MODELS = ("geometry_only", "generic", *(f"personal_{n}" for n in CALIBRATIONS), "personal_all", "swapped_10")
_ROUGH_IMAGES = 24

_Calibrations = dict[str, list[np.ndarray]]
"""The saccades that each of an observer's models is adapted on, in each repeat."""


class _Observer:
    """One observer's training saccades: their rows in the table, and the image of each."""

    def __init__(self, rows: np.ndarray, images: np.ndarray) -> None:
        self.rows = rows
        self._images = images
        self.seen = np.unique(images)

    def on(self, images: np.ndarray) -> np.ndarray:
        return self.rows[np.isin(self._images, images)]

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return self.on(rng.permutation(self.seen)[:count])


def _uniform(saccades: int, seed: int) -> Tensor:
    """The numbers that draw the saccades' alternatives. They do not depend on the device."""
    return torch.rand(saccades, ALTERNATIVES, generator=torch.Generator().manual_seed(seed))


def _collect(rows: pd.DataFrame, stage: Stage, rough: Tensor, uniform: Tensor, workspace: Workspace) -> Choices:
    """The saccades as choices, with alternatives drawn from the model whose weights are `rough`."""
    weights = rough.float().to(workspace.device)
    uniform = uniform.to(workspace.device)

    def terms(batch: SaccadeBatch) -> Tensor:
        return stage.scene(batch.images).choices(batch.saccades, stage.knots, weights, uniform[batch.rows])

    batches = stage.batches(rows)
    pieces = workspace.track(workspace.map(terms, batches), len(batches), "drawing alternatives", "batch")
    return Choices(RowStore.of(pieces, torch.cat([batch.rows for batch in batches])), rough)


def _deal(people: list[int], seed: int) -> list[list[int]]:
    """Seeded folds of observers."""
    order = np.random.default_rng([seed, 1]).permutation(people)
    return [fold.tolist() for fold in np.array_split(order, min(FOLDS, len(people)))]


class Adapted(NamedTuple):
    """For one observer: the others' prior, the posterior after all their images, and each model's `(draws, P)`."""

    prior: Gaussian
    posterior: Gaussian
    weights: dict[str, Tensor]


class Population:
    """The training saccades of every observer, and the fits that all adaptations share."""

    def __init__(self, training: pd.DataFrame, stage: Stage, workspace: Workspace, seed: int) -> None:
        self._rng = np.random.default_rng(seed)
        self._workspace = workspace
        self._geometry_terms = stage.geometry_terms
        self._vague = vague = Gaussian.vague(torch.zeros(len(stage.names)))
        images = training.image.to_numpy()
        by_observer = training.groupby("observer_index").indices
        self._observers = {int(who): _Observer(rows, images[rows]) for who, rows in sorted(by_observer.items())}
        self._folds = _deal(list(self._observers), seed)

        # Alternatives are most telling when they are drawn from a good model, so a rough one comes first.
        few = training[training.image.isin(self._rng.permutation(training.image.unique())[:_ROUGH_IMAGES])]
        rough = vague.update(_collect(few, stage, vague.mean, _uniform(len(few), seed), workspace)).mean
        uniform = torch.empty(len(training), ALTERNATIVES)
        for who, observer in self._observers.items():
            uniform[observer.rows] = _uniform(len(observer.rows), seed + who + 1)
        self._choices = _collect(training, stage, rough, uniform, workspace)

        pooled = vague.update(self._choices, rough).mean
        alone = vague.update_each(self._choices, [observer.rows for observer in self._observers.values()], pooled)
        self._alone = dict(zip(self._observers, alone, strict=True))
        self.belief = Gaussian(pooled, population_covariance(alone))

    def adapt(self, repeats: int) -> dict[int, Adapted]:
        """For each observer, learn the population from those outside their fold, and adapt it to them."""
        saccade_folds = np.empty(len(self._choices.terms), np.int64)
        for number, fold in enumerate(self._folds):
            for who in fold:
                saccade_folds[self._observers[who].rows] = number
        generic = self._vague.modes_without(self._choices, saccade_folds, self.belief.mean)
        geometry = self._geometry_only(saccade_folds)
        calibrations = {who: self._draw_calibrations(who, repeats) for who in self._observers}

        fits: dict[int, Adapted] = {}
        for number, fold in self._workspace.track(enumerate(self._folds), len(self._folds), "adapting", "fold"):
            spread = population_covariance([belief for who, belief in self._alone.items() if who not in fold])
            prior = Gaussian(generic[number], spread)
            fits |= self._adapt_fold({who: calibrations[who] for who in fold}, prior, geometry[number])
        return {who: fits[who] for who in self._observers}

    def _geometry_only(self, saccade_folds: np.ndarray) -> Tensor:
        """Without each fold, the fit `(folds, P)` of the leading terms, which do not look at the image."""
        terms = self._geometry_terms
        vague = Gaussian.vague(torch.zeros(terms))
        pooled = vague.update(self._choices, self.belief.mean[:terms]).mean
        modes = vague.modes_without(self._choices, saccade_folds, pooled)
        return F.pad(modes, (0, len(self.belief.mean) - terms))

    def _draw_calibrations(self, who: int, repeats: int) -> _Calibrations:
        own, rng = self._observers[who], self._rng
        draws = {f"personal_{n}": [own.draw(n, rng) for _ in range(repeats)] for n in CALIBRATIONS}
        strangers = rng.permutation([other for other in self._observers if other != who])[:repeats]
        return draws | {"swapped_10": [self._observers[stranger].draw(10, rng) for stranger in strangers]}

    def _adapt_fold(self, fold: dict[int, _Calibrations], prior: Gaussian, geometry: Tensor) -> dict[int, Adapted]:
        subsets = [rows for by_model in fold.values() for draws in by_model.values() for rows in draws]
        calibrated = iter(prior.update_each(self._choices, subsets))
        posteriors = prior.update_each(self._choices, [self._observers[who].rows for who in fold])
        fits = {}
        for (who, by_model), posterior in zip(fold.items(), posteriors, strict=True):
            weights = {name: torch.stack([next(calibrated).mean for _ in draws]) for name, draws in by_model.items()}
            weights["geometry_only"] = geometry[None]
            weights["generic"] = prior.mean[None]
            weights["personal_all"] = posterior.mean[None]
            fits[who] = Adapted(prior, posterior, {name: weights[name] for name in _MODELS})
        return fits

    def reliability(self) -> np.ndarray:
        """For each weight, the Spearman–Brown correlation over observers between fits to two halves of the images."""
        observers = self._observers.values()
        if len(observers) < 3:
            return np.full(len(self.belief.mean), np.nan)
        images = self._rng.permutation(np.unique(np.concatenate([observer.seen for observer in observers])))

        def z_scores(half: np.ndarray) -> Tensor:
            fits = Gaussian.vague(self.belief.mean).update_each(self._choices, [each.on(half) for each in observers])
            centred, scale = standardise(torch.stack([fit.mean for fit in fits], 1))
            return centred * scale

        r = (z_scores(images[::2]) * z_scores(images[1::2])).mean(1).numpy()
        return 2 * r / (1 + np.abs(r))
