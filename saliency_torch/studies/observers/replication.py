"""The MANOVA of Ye, Sugano and Sato (2013), on weights fitted to subsets of the images.

No finding rests on it. Fitted weights pile up at zero and depend on how much data an observer has, so it finds
differences between identical observers.
"""

from dataclasses import dataclass, field

import numpy as np

from saliency_torch.data.dataset import Dataset
from saliency_torch.stats.multivariate import Manova, TooFewRows, manova
from saliency_torch.studies.observers.fit import RingFits, Settings
from saliency_torch.studies.observers.plans import MIN_SUBSET_SACCADES, ModelKey

ALL = "all"
"""In place of a kind of feature or a measure: all of them together."""


@dataclass(frozen=True)
class Replication:
    """A MANOVA of all the weights together, and one of each kind of feature's.

    Attributes:
        observers: the ids of those who were compared.
        manovas: those that could be made, by kind.
        skipped: what or who was left out, and why.
    """

    observers: list[str] = field(default_factory=list)
    manovas: dict[str, Manova] = field(default_factory=dict)
    skipped: list[str] = field(default_factory=list)


def _vectors_by_kind(weights: np.ndarray, kinds: np.ndarray) -> dict[str, np.ndarray]:
    """Weights `(..., rings, features)` as flat vectors: all of them, and each kind's if there are several kinds."""
    leading_shape = weights.shape[:-2]
    vectors = {ALL: weights.reshape(*leading_shape, -1)}
    distinct_kinds = dict.fromkeys(kinds.tolist())
    if len(distinct_kinds) > 1:
        for kind in distinct_kinds:
            vectors[kind] = weights[..., kinds == kind].reshape(*leading_shape, -1)
    return vectors


def replicate_manova(dataset: Dataset, fits: RingFits, settings: Settings) -> Replication:
    """Do observers' weights differ more than one observer's do between subsets of the images?"""
    observers = fits.observers_with("subset")
    needed = f"{MIN_SUBSET_SACCADES} saccades in each of {settings.subsets} subsets of the images"
    if len(observers) < 2:
        return Replication(skipped=[f"The MANOVA and dendrograms need two observers with {needed}."])

    skipped = []
    ids = dataset.observers
    left_out = [name for observer, name in enumerate(ids) if observer not in observers]
    if left_out:
        skipped.append(f"The MANOVA and dendrograms need {needed}, which these lack: {', '.join(left_out)}.")

    weights = []
    for observer in observers:
        weights.append([fits.weights(ModelKey("subset", observer, subset)) for subset in range(settings.subsets)])

    manovas = {}
    for kind, vectors in _vectors_by_kind(np.array(weights), fits.features.kinds).items():
        if not np.ptp(vectors, axis=(0, 1)).any():
            skipped.append(f"The MANOVA of {kind} weights needs weights that vary, and these are always zero.")
            continue
        try:
            manovas[kind] = manova(vectors, settings.alpha)
        except TooFewRows as error:
            skipped.append(f"The MANOVA of {kind} weights needs more observers or subsets: {error}.")
    return Replication([ids[observer] for observer in observers], manovas, skipped)
