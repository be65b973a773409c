"""Fitting the gaze model to a population, and to each of its observers as if they were new."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.metrics.inputs import standardise
from saliency_torch.models.gaze_fit import Belief, Choices, population_spread
from saliency_torch.studies.gaze_features import Stage
from saliency_torch.studies.results import points_of

CALIBRATIONS = (1, 5, 10, 50)
_ROUGH_IMAGES = 24


class _Observer:
    """One observer's training saccades."""

    def __init__(self, choices: Choices, images: np.ndarray) -> None:
        self.choices, self._images, self.seen = choices, images, np.unique(images)

    def on(self, images: np.ndarray) -> list[Choices]:
        return [self.choices.take(torch.from_numpy(np.isin(self._images, images)))]

    def draw(self, count: int, rng: np.random.Generator) -> list[Choices]:
        return self.on(rng.permutation(self.seen)[:count])


def _collect(dataset: Dataset, rows: pd.DataFrame, stage: Stage, rough: Tensor, seed: int) -> Choices:
    starts, ends = points_of(rows, rough.device, ("from_x", "from_y")), points_of(rows, rough.device)
    generator = torch.Generator().manual_seed(seed)
    some = ((scene, own) for scene, own in zip(stage.scenes, dataset.slices(rows), strict=True) if own.stop > own.start)
    return Choices.concatenate(
        [scene.choices(starts[own], ends[own], stage.knots, rough, generator) for scene, own in some]
    )


def _geometry_only(parts: list[Choices], terms: int, start: Tensor) -> Tensor:
    """The fit of the leading `terms`, which do not look at the image."""
    reduced = [Choices(part.features[..., :terms], part.offsets) for part in parts]
    return nn.functional.pad(
        Belief.vague(torch.zeros_like(start[:terms])).update(reduced, start[:terms]).mean, (0, len(start) - terms)
    )


class Adapted(NamedTuple):
    """For one observer: the others' prior, the posterior after all their images, and each model's draws."""

    prior: Belief
    posterior: Belief
    weights: dict[str, list[Tensor]]


class Population:
    """The training saccades of every observer, and the fits that all adaptations share."""

    def __init__(self, dataset: Dataset, training: pd.DataFrame, stage: Stage, seed: int) -> None:
        self._rng, self._geometry_terms = np.random.default_rng(seed), stage.geometry_terms
        self._vague = vague = Belief.vague(stage.knots.new_zeros(len(stage.names)))
        # Alternatives are most telling when they are drawn from a good model, so a rough one comes first.
        few = training[training.image.isin(self._rng.permutation(training.image.unique())[:_ROUGH_IMAGES])]
        rough = vague.update([_collect(dataset, few, stage, vague.mean, seed)]).mean
        self._observers = {
            who: _Observer(_collect(dataset, rows, stage, rough, seed + who + 1), rows.image.to_numpy())
            for who, rows in training.groupby("who")
        }
        everyone = [observer.choices for observer in self._observers.values()]
        pooled = vague.update(everyone, rough).mean
        self._geometry = _geometry_only(everyone, self._geometry_terms, pooled)
        self._alone = {who: vague.update([observer.choices], pooled) for who, observer in self._observers.items()}
        self.belief = Belief(pooled, population_spread(list(self._alone.values())))

    def adapt(self, who: int, repeats: int) -> Adapted:
        """Learn the population from the other observers, and adapt it to this one."""
        own, others, rng = self._observers[who], [other for other in self._observers if other != who], self._rng
        parts = [self._observers[other].choices for other in others]
        spread = population_spread([self._alone[other] for other in others])
        prior = Belief(self._vague.update(parts, self.belief.mean).mean, spread)
        posterior = prior.update([own.choices])
        weights = {
            "geometry_only": [_geometry_only(parts, self._geometry_terms, self._geometry)],
            "generic": [prior.mean],
            **{f"personal_{n}": [prior.update(own.draw(n, rng)).mean for _ in range(repeats)] for n in CALIBRATIONS},
            "personal_all": [posterior.mean],
        }
        strangers = (self._observers[other] for other in rng.permutation(others)[:repeats])
        weights["swapped_10"] = [prior.update(stranger.draw(10, rng)).mean for stranger in strangers]
        return Adapted(prior, posterior, weights)

    def reliability(self) -> np.ndarray:
        """For each weight, the Spearman–Brown correlation over observers between fits to two halves of the images."""
        observers, prior = self._observers.values(), Belief.vague(self.belief.mean)
        images = self._rng.permutation(np.unique(np.concatenate([observer.seen for observer in observers])))
        fits = [[prior.update(observer.on(images[half::2])).mean for observer in observers] for half in (0, 1)]
        (a, scale_a), (b, scale_b) = (standardise(torch.stack(half).T) for half in fits)
        r = ((a * b).mean(1) * (scale_a * scale_b)[:, 0]).cpu().numpy()
        return 2 * r / (1 + np.abs(r)) if len(observers) > 2 else r * np.nan
