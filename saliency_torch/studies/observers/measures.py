"""What is measured in each trial: where the observer looked, and which features they preferred beyond that.

A fitted weight depends on how many and which trials an observer has. The expectation of these measures does not.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch

from saliency_torch.data.dataset import Dataset
from saliency_torch.studies.observers.fit import RingFits
from saliency_torch.studies.observers.plans import ModelKey
from saliency_torch.studies.observers.swaps import Swaps

HABITS = ("horizontal", "vertical", "eccentricity", "amplitude")
"""The measures of where one looks."""

SALIENCE = "salience"
"""All the features together, weighted as in the undivided model of all observers."""

_TAKEN_NAMES = (*HABITS, SALIENCE, "observer", "image", "picture", "group", "all")
"""A user's layer may be called any of these."""


class Landings(NamedTuple):
    """The features where each of `Dataset.saccades` ended.

    Attributes:
        salience: `(S,)`, see `SALIENCE`.
        by_kind: the mean `(S,)` of each kind's features.
    """

    salience: np.ndarray
    by_kind: Mapping[str, np.ndarray]


class Measures(NamedTuple):
    """Each trial's measures.

    Attributes:
        trials: a row for each trial with a saccade, by its position in `Dataset.table("trials")`. It has `observer`
            and `image` as positions, `picture`, and the measures. A measure of features is NaN where no other
            observer's saccade could be paired with one of the trial's.
        names: of the measures that vary: the habits, salience, and the kinds of feature.
    """

    trials: pd.DataFrame
    names: list[str]


def features_at_landings(fits: RingFits) -> Landings:
    """Read the features from the sums that the models were fitted to."""
    rows = torch.arange(len(fits.sums.samples), device=fits.sums.device)
    pieces = [fits.sums.samples[piece][:, 0, :-1].clone() for piece in fits.sums.pieces(rows)]
    features = torch.cat(pieces).cpu().numpy()
    kinds = fits.features.kinds
    by_kind = {}
    for kind in dict.fromkeys(kinds.tolist()):
        name = f"{kind} feature" if kind in _TAKEN_NAMES else kind
        by_kind[name] = features[:, kinds == kind].mean(1)
    return Landings(features @ fits.weights(ModelKey("pooled_undivided"))[0], by_kind)


def _habits(saccades: pd.DataFrame, pixels_per_degree: float | None) -> pd.DataFrame:
    """Places in percent of the image's sides from its centre, and lengths in degrees or else in pixels."""
    across = 100 * (saccades.unit_x - 0.5)
    down = 100 * (saccades.unit_y - 0.5)
    amplitude = saccades.length / (pixels_per_degree or 1)
    habits = pd.DataFrame(dict(zip(HABITS, (across, down, np.hypot(across, down), amplitude), strict=True)))
    habits = habits.loc[:, habits.max() > habits.min()]

    # Early saccades land nearer the centre, which would set apart an observer whose trials are merely shorter.
    habits += habits.mean() - habits.groupby(saccades.order).transform("mean")
    return habits.groupby(saccades.trial_index).mean()


def _z_scores(values: np.ndarray) -> np.ndarray:
    return ((values - values.mean()) / values.std()).astype(np.float32)


def _excess_by_trial(saccades: pd.DataFrame, swaps: Swaps, features: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """In standard deviations of each feature over all landings."""
    sums, weights = swaps.excess(np.stack([_z_scores(values) for values in features.values()]))
    trials = saccades.trial_index[swaps.is_paired].to_numpy()
    observers = saccades.observer_index[swaps.is_paired].groupby(trials).first()
    sums_by_trial = pd.DataFrame(sums.T[swaps.is_paired], columns=list(features)).groupby(trials).sum()

    # A trial's own weight depends on where its saccades landed, so dividing by it would bias the mean.
    weights_by_trial = pd.Series(weights[swaps.is_paired]).groupby(trials).sum()
    return sums_by_trial.div(weights_by_trial.groupby(observers).transform("mean"), axis=0)


def _preferences(saccades: pd.DataFrame, landings: Landings, seed: int) -> list[pd.DataFrame]:
    """Salience beyond an observer's habits, and then each kind of feature beyond those and salience.

    Without the second step, one who follows all the features less, or was tracked less well, would differ in each.
    """
    swaps = Swaps(saccades, seed)
    if not swaps.is_paired.any():
        return []

    tables = []
    salience = landings.salience
    if np.ptp(salience) > 0:
        tables.append(_excess_by_trial(saccades, swaps, {SALIENCE: salience}))
        if len(landings.by_kind) == 1:
            return tables
        swaps.allow_for(np.stack([_z_scores(salience), _z_scores(np.sqrt(salience - salience.min()))]))

    kinds = {kind: values for kind, values in landings.by_kind.items() if np.ptp(values) > 0}
    if kinds:
        tables.append(_excess_by_trial(saccades, swaps, kinds))
    return tables


def measure_trials(dataset: Dataset, landings: Landings, seed: int) -> Measures:
    """Measure every trial that has a saccade, on training and test images alike."""
    saccades = dataset.saccades
    ids = saccades.groupby("trial_index")[["observer_index", "image"]].first()
    ids = ids.rename(columns={"observer_index": "observer"}).assign(picture=dataset.pictures[ids.image])
    habits = _habits(saccades, dataset.pixels_per_degree)
    measures = pd.concat([habits, *_preferences(saccades, landings, seed)], axis=1)
    return Measures(ids.join(measures), list(measures.columns))
