"""Fitting the gaze model's weights to a population, and to each of its observers as if they were new."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.metrics.inputs import standardise
from saliency_torch.models.gaze_choices import Choices
from saliency_torch.models.gaze_fit import Gaussian, population_covariance
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.personalize.calibrations import CALIBRATION_IMAGES, Calibrations, ObserverSaccades

FOLDS = 16
"""Observers are left out of the population in this many folds, so one at a time where there are no more."""

MODELS = ("geometry_only", "generic", *CALIBRATION_IMAGES, "personal_all", "swapped_10")
"""In the order of `scores.csv`."""


class ObserverFit(NamedTuple):
    """One observer's models.

    Attributes:
        prior: the population, as learned from the observers outside this one's fold.
        posterior: after all the observer's training saccades.
        weights: `(repeats, P)` for each of `MODELS`, with one repeat where nothing is drawn.
    """

    prior: Gaussian
    posterior: Gaussian
    weights: dict[str, Tensor]


def _observer_folds(observers: list[int], seed: int) -> list[list[int]]:
    shuffled = np.random.default_rng([seed, 1]).permutation(observers)
    return [fold.tolist() for fold in np.array_split(shuffled, min(FOLDS, len(observers)))]


class Population:
    """The training saccades of every observer, and the fits that all adaptations share.

    Args:
        choices: the training saccades.
        saccades: each observer's rows of `choices`.
        seed: deals the observers into folds.

    Attributes:
        prior: for an observer who is not in the data, learned from all who are.
    """

    def __init__(self, choices: Choices, saccades: Mapping[int, ObserverSaccades], seed: int) -> None:
        self._choices = choices
        self._saccades = saccades
        self._folds = _observer_folds(list(saccades), seed)
        self._saccade_folds = np.empty(len(choices.terms), np.int64)
        for number, fold in enumerate(self._folds):
            for observer in fold:
                self._saccade_folds[saccades[observer].rows] = number

        self._vague = Gaussian.vague(torch.zeros(len(choices.proposal)))
        pooled = self._vague.update(choices, start=choices.proposal).mean
        individual = self._vague.update_each(choices, [own.rows for own in saccades.values()], start=pooled)
        self._individual = dict(zip(saccades, individual, strict=True))
        self.prior = Gaussian(pooled, population_covariance(individual))

    def adapt(
        self, calibrations: Mapping[int, Calibrations], geometry_terms: int, workspace: Workspace
    ) -> dict[int, ObserverFit]:
        """For each observer, learn the population from those outside their fold, and adapt it to them."""
        generic = self._vague.modes_without(self._choices, self._saccade_folds, self.prior.mean)
        geometry_only = self._leading_terms_without_folds(geometry_terms)

        fits: dict[int, ObserverFit] = {}
        for number, fold in workspace.track(enumerate(self._folds), len(self._folds), "adapting", "fold"):
            others = [fit for observer, fit in self._individual.items() if observer not in fold]
            prior = Gaussian(generic[number], population_covariance(others))
            of_fold = {observer: calibrations[observer] for observer in fold}
            fits |= self._adapt_fold(of_fold, prior, geometry_only[number])
        return {observer: fits[observer] for observer in self._saccades}

    def _leading_terms_without_folds(self, terms: int) -> Tensor:
        """Without each fold, the weights `(folds, P)` of a model that has only the first `terms`."""
        vague = Gaussian.vague(torch.zeros(terms))
        pooled = vague.update(self._choices, start=self.prior.mean[:terms]).mean
        modes = vague.modes_without(self._choices, self._saccade_folds, pooled)
        return F.pad(modes, (0, len(self.prior.mean) - terms))

    def _adapt_fold(
        self, calibrations: Mapping[int, Calibrations], prior: Gaussian, geometry_only: Tensor
    ) -> dict[int, ObserverFit]:
        # All the fold's calibrations are fitted as one batch, and then handed out in the same order.
        subsets = []
        for by_model in calibrations.values():
            for repeats in by_model.values():
                subsets += repeats
        calibrated = iter(prior.update_each(self._choices, subsets))
        posteriors = prior.update_each(self._choices, [self._saccades[observer].rows for observer in calibrations])

        fits = {}
        for observer, posterior in zip(calibrations, posteriors, strict=True):
            weights = {
                "geometry_only": geometry_only[None],
                "generic": prior.mean[None],
                "personal_all": posterior.mean[None],
            }
            for name, repeats in calibrations[observer].items():
                weights[name] = torch.stack([next(calibrated).mean for _ in repeats])
            fits[observer] = ObserverFit(prior, posterior, {name: weights[name] for name in MODELS})
        return fits

    def reliability(self, rng: np.random.Generator) -> np.ndarray:
        """For each weight, the Spearman–Brown correlation over observers between fits to two halves of the pictures.

        Only observers with saccades in both halves count. It is NaN with fewer than three of them.
        """
        pictures = rng.permutation(np.unique(np.concatenate([own.pictures for own in self._saccades.values()])))
        halves = [(own.on(pictures[::2]), own.on(pictures[1::2])) for own in self._saccades.values()]
        halves = [(first, second) for first, second in halves if len(first) and len(second)]
        if len(halves) < 3:
            return np.full(len(self.prior.mean), np.nan)

        def z_scores(subsets: Sequence[np.ndarray]) -> Tensor:
            fits = Gaussian.vague(self.prior.mean).update_each(self._choices, subsets)
            centred, scale = standardise(torch.stack([fit.mean for fit in fits], 1))
            return centred * scale

        first_halves, second_halves = zip(*halves, strict=True)
        correlation = (z_scores(first_halves) * z_scores(second_halves)).mean(1).numpy()
        return 2 * correlation / (1 + np.abs(correlation))
