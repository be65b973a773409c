"""Splitting a data set's saccades by image, into those that train models and those that test them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import nn

from saliency_torch.data.dataset import Dataset
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.scoring.held_out import unseen_layer

_FOLDS = 4
"""One of this many folds of the images is kept for testing."""

_COLUMNS = ["image", "observer_index", "trial_index", "length"]


class SaccadeSplit(NamedTuple):
    """Rows of `Dataset.saccades`, which keep its index. All showings and copies of a picture are on one side.

    Attributes:
        is_test_image: a mask of the stimuli.
    """

    training: pd.DataFrame
    test: pd.DataFrame
    is_test_image: np.ndarray

    def observers_with(self, saccades: int) -> list[int]:
        """The observers who have at least this many training saccades, as positions in `Dataset.observers`."""
        counts = np.bincount(self.training.observer_index)
        return np.flatnonzero(counts >= saccades).tolist()

    def of_observers(self, observers: list[int]) -> "SaccadeSplit":
        """Only these observers' saccades."""
        return self._replace(
            training=self.training[self.training.observer_index.isin(observers)],
            test=self.test[self.test.observer_index.isin(observers)],
        )


def split_saccades(dataset: Dataset, seed: int, more_columns: Sequence[str] = ()) -> SaccadeSplit:
    """Keep a seeded quarter of the images for testing. A single picture is for training.

    The rows are copied, so they keep only their ids, their `length` and `more_columns`.
    """
    saccades = dataset.saccades[[*_COLUMNS, *more_columns]]
    if saccades.empty:
        raise ValueError(
            "This experiment models saccades, and the data has none: no fixation directly follows another in a "
            "trial. Give it fixations in their order, and let `select` keep consecutive ones. "
            "The evaluate experiment needs no saccades."
        )
    folds = dataset.folds(_FOLDS, seed)
    has_several_pictures = folds.max() > 0
    is_test_image = (folds == 0) & has_several_pictures
    is_test = is_test_image[saccades.image]
    return SaccadeSplit(saccades[~is_test], saccades[is_test], is_test_image)


def unseen_layers(
    layers: Sequence[nn.Module], dataset: Dataset, split: SaccadeSplit, workspace: Workspace, seed: int
) -> tuple[list[nn.Module], list[str]]:
    """The layers, with any that has seen a test image refitted, and what the report must say of that."""
    unseen = []
    notices = []
    for given in layers:
        layer, layer_notices = unseen_layer(given, dataset, split.is_test_image, workspace, seed)
        unseen.append(layer)
        notices += layer_notices
    return unseen, notices
