"""From fitted models to scores and tests. Nothing is drawn here."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import resize, size_of
from saliency_torch.stats.paired import TestResult, tabulate
from saliency_torch.studies.evaluate.ceiling import Mix, choose_mixes, score_ceiling
from saliency_torch.studies.evaluate.comparisons import Comparison, compare_models
from saliency_torch.studies.evaluate.fit import FittedModel
from saliency_torch.studies.evaluate.flat_map import flat_map_gains
from saliency_torch.studies.evaluate.tables import fixation_table, image_means, score_table
from saliency_torch.studies.results import Headline
from saliency_torch.studies.scoring.baseline_scores import score_baselines
from saliency_torch.studies.scoring.baselines import CEILING, Baselines
from saliency_torch.studies.scoring.held_out import HeldOutMaps
from saliency_torch.studies.scoring.model_scores import FIXATION_METRICS, score_model
from saliency_torch.studies.scoring.negatives import Negatives
from saliency_torch.studies.scoring.trial_means import TrialMeans

_EXAMPLES = 4
"""How many of a model's best images are kept for the report, and how many of its worst."""

_EXAMPLE_PX = 480
"""The longer side, at most, of the maps that are kept of them."""


class Example(NamedTuple):
    """An image that the report shows.

    Attributes:
        image: its position in `dataset.stimuli`.
        score: by the headline metric.
        map: a small copy of the model's map, on the CPU.
    """

    image: int
    score: float
    map: Tensor


class Examples(NamedTuple):
    """The images that a model predicts best and worst, each from the most extreme."""

    best: list[Example]
    worst: list[Example]


@dataclass(frozen=True)
class Evaluation:
    """All that `evaluate` found. It holds no model, no workspace and no map but those of the `examples`.

    Attributes:
        models: the names of the models, without the baselines.
        metric: the headline metric.
        by_image: for each metric, the score of each image (rows) under each model and baseline (columns).
        by_trial: the scores of the trials, for each metric that they have.
        means: the mean over images for each model and baseline (rows) and metric (columns).
        tests: with their corrected p.
        flat_gain: the mean gain of a flat map, from its calibration alone.
        mixes: each fold's ceiling. There are none without a `human` baseline.
        folds: how many there were.
        methods: by model, what it is and how it was set, in words.
        refitted: the models that were fitted to this data as densities, and so were not calibrated.
        examples: by model.
        notices: what a reader must know about the models.
        renamed_columns: the user's own columns that have another name in `fixation_scores`, and that name.
        tables: the files to write, by name.
    """

    dataset: Dataset
    models: list[str]
    metric: str
    by_image: dict[str, pd.DataFrame]
    by_trial: dict[str, TrialMeans]
    means: pd.DataFrame
    tests: dict[Comparison, TestResult]
    flat_gain: float
    mixes: list[Mix]
    folds: int
    methods: dict[str, str]
    refitted: list[str]
    examples: dict[str, Examples]
    notices: dict[str, list[str]]
    renamed_columns: dict[str, str]
    tables: dict[str, pd.DataFrame]

    @property
    def headline(self) -> Headline:
        """The first model's mean score."""
        first = self.models[0]
        return Headline(first, self.metric, self.means.at[first, self.metric])


def _pick_examples(maps: HeldOutMaps, scores: np.ndarray, metric: str) -> Examples:
    def example(image: int) -> Example:
        map_ = maps.batch([image])
        size = size_of(map_)
        small = resize(map_, fit_size(size, min(_EXAMPLE_PX, max(size))), "linear")
        return Example(image, scores[image], small.cpu())

    best_first = np.argsort(-scores if HIGHER_IS_BETTER[metric] else scores).tolist()
    worst_first = best_first[::-1]
    count = min(_EXAMPLES, len(scores) // 2)
    return Examples(
        best=[example(image) for image in best_first[:count]],
        worst=[example(image) for image in worst_first[:count]],
    )


def analyse(baselines: Baselines, fitted: Mapping[str, FittedModel], metric: str) -> Evaluation:
    """Score the models, the baselines and the ceiling, and test them against each other.

    Args:
        fitted: the models by name, fitted on the baselines' folds.
        metric: gives the headline score and picks the best and worst images.
    """
    dataset = baselines.dataset
    negatives = Negatives(baselines)
    scores = {name: score_model(baselines, own.maps, own.calibrations, negatives) for name, own in fitted.items()}
    scores |= score_baselines(baselines, negatives)
    mixes = []
    if len(baselines.with_human) > 0:
        mixes = choose_mixes(baselines, fitted, scores)
        scores[CEILING] = score_ceiling(baselines, mixes, scores)

    by_trial = {}
    for name in FIXATION_METRICS:
        by_fixation = {model: own.at_fixations(name) for model, own in scores.items()}
        by_trial[name] = TrialMeans.of(dataset, by_fixation, over="image")
    by_image = image_means(dataset, scores)
    means = pd.DataFrame({name: table.mean() for name, table in by_image.items()})
    means = means.reindex([model for model in scores if model in means.index]).rename_axis("model")
    flat_map = TrialMeans.of(dataset, {"flat": flat_map_gains(baselines)}, over="image")
    tests = compare_models(by_trial, by_image, dataset.pictures, fitted, flat_map.scores["flat"])
    fixation_scores, renamed_columns = fixation_table(dataset, scores)
    examples = {
        name: _pick_examples(own.maps, by_image[metric][name].to_numpy(), metric) for name, own in fitted.items()
    }
    return Evaluation(
        dataset=dataset,
        models=list(fitted),
        metric=metric,
        by_image=by_image,
        by_trial=by_trial,
        means=means,
        tests=tests,
        flat_gain=flat_map.mean(flat_map.scores["flat"]),
        mixes=mixes,
        folds=len(baselines.centers),
        methods={name: own.method for name, own in fitted.items()},
        refitted=[name for name, own in fitted.items() if own.maps.refitted],
        examples=examples,
        notices={name: own.maps.notices for name, own in fitted.items()},
        renamed_columns=renamed_columns,
        tables={
            "scores": score_table(dataset, scores),
            "tests": tabulate(tests.values()),
            "fixation_scores": fixation_scores,
        },
    )
