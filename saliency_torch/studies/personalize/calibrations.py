"""Drawing the few images that a personal model is adapted on."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Dataset

CALIBRATION_IMAGES = {"personal_1": 1, "personal_5": 5, "personal_10": 10, "personal_50": 50}
"""The models that are adapted on a random draw of the observer's images, with how many they get."""

SWAPPED_IMAGES = 10
"""The control `swapped_10` is adapted on this many of another observer's images."""

Calibrations = dict[str, list[np.ndarray]]
"""For each of an observer's models, the training saccades that it is adapted on in each repeat."""


class ObserverSaccades(NamedTuple):
    """One observer's training saccades.

    Attributes:
        rows: their positions among all the training saccades.
        pictures: each one's entry in `Dataset.pictures`, which all showings and copies of an image share.
    """

    rows: np.ndarray
    pictures: np.ndarray

    def on(self, pictures: np.ndarray) -> np.ndarray:
        """The rows from every showing of these pictures."""
        return self.rows[np.isin(self.pictures, pictures)]

    def draw(self, count: int, repeats: int, rng: np.random.Generator) -> list[np.ndarray]:
        """In each repeat, the rows on `count` random pictures, or on all if there are no more."""
        seen = np.unique(self.pictures)
        return [self.on(rng.permutation(seen)[:count]) for _ in range(repeats)]


def saccades_by_observer(dataset: Dataset, training: pd.DataFrame) -> dict[int, ObserverSaccades]:
    """By the observers' positions in `Dataset.observers`, in that order."""
    pictures = dataset.pictures[training.image]
    rows_of = training.groupby("observer_index").indices
    return {int(observer): ObserverSaccades(rows, pictures[rows]) for observer, rows in sorted(rows_of.items())}


def draw_calibrations(
    observer: int, saccades: Mapping[int, ObserverSaccades], repeats: int, rng: np.random.Generator
) -> Calibrations:
    """An observer's calibrations. Each repeat of `swapped_10` is on a different one of the other observers."""
    calibrations = {name: saccades[observer].draw(count, repeats, rng) for name, count in CALIBRATION_IMAGES.items()}

    others = [other for other in saccades if other != observer]
    calibrations["swapped_10"] = []
    for other in rng.permutation(others)[:repeats]:
        calibrations["swapped_10"] += saccades[other].draw(SWAPPED_IMAGES, 1, rng)
    return calibrations
