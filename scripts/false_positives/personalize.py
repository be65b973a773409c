"""Personal models, with the pixels as features, which cost nothing."""

import numpy as np
import torch

from saliency_torch.data import Dataset
from saliency_torch.studies.personalize import personalize

from . import gaze
from .design import Design, workspace

_IMAGES = 32


def p_values(dataset: Dataset, seed: int) -> dict[str, float]:
    """The tests that say that calibration helps, and that what it learns is personal."""
    tests = personalize(dataset, workspace(), seed, [torch.nn.Identity()], repeats=1, cells=8).tests
    gains = tests[(tests.metric == "ig") & tests.comparison.str.startswith("personal")].set_index("comparison")
    p = gains.p[["personal_10 vs generic", "personal_all vs generic", "personal_10 vs swapped_10"]]
    return p.to_dict() | {"any finding": gains.p_corrected.min()}


def _four_of(dataset: Dataset) -> Dataset:
    """Two observers of each group. With so few, one's own data adds most to that of the generic model."""
    chosen = dataset.table("observers").groupby("group").head(2).observer
    return dataset.replace(fixations=dataset.fixations[dataset.fixations.observer.isin(chosen)])


def _few_identical(seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    return p_values(gaze.half_lose_trials(_four_of(gaze.simulation().draw(rng, _IMAGES)), rng), seed)


def _shuffled_osie(seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    return p_values(gaze.half_lose_trials(gaze.shuffled_osie(rng, _IMAGES), rng), seed)


def _planted(seed: int) -> dict[str, float]:
    rng = np.random.default_rng(seed)
    return p_values(gaze.half_lose_trials(gaze.simulation().draw(rng, _IMAGES, "neglect"), rng), seed)


DESIGNS = [
    Design("4 identical observers, of whom 2 lost 60% of their trials", _few_identical),
    Design("OSIE, ids permuted in each image, 7 of 15 lost 60% of their trials", _shuffled_osie, real=True),
    Design("7 of 15 neglect the left and lost 60% of their trials", _planted, planted=True),
]
