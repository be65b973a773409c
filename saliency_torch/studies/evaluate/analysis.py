"""From fitted models to scores and tests. Nothing is drawn here."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import resize, size_of
from saliency_torch.stats.paired import TestResult, holm, t_test, tabulate
from saliency_torch.studies.evaluate.fit import FittedModel
from saliency_torch.studies.evaluate.tables import fixation_table, image_means, score_table
from saliency_torch.studies.results import Headline
from saliency_torch.studies.scoring.baseline_scores import score_baselines
from saliency_torch.studies.scoring.baselines import BASELINES, Baselines
from saliency_torch.studies.scoring.held_out import HeldOutMaps
from saliency_torch.studies.scoring.model_scores import score_model
from saliency_torch.studies.scoring.negatives import Negatives

_EXAMPLES = 4
"""How many of a model's best images are kept for the report, and how many of its worst."""

_EXAMPLE_PX = 480
"""The longer side, at most, of the maps that are kept of them."""


class Comparison(NamedTuple):
    """What a test is of: the first model's scores less the second's."""

    first: str
    second: str
    metric: str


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
        means: the mean over images for each model and baseline (rows) and metric (columns).
        tests: paired over images, and corrected.
        examples: by model.
        notices: what a reader must know about the models.
        renamed_columns: the user's own columns that have another name in `fixation_scores`, and that name.
        tables: the files to write, by name.
    """

    dataset: Dataset
    models: list[str]
    metric: str
    by_image: dict[str, pd.DataFrame]
    means: pd.DataFrame
    tests: dict[Comparison, TestResult]
    examples: dict[str, Examples]
    notices: dict[str, list[str]]
    renamed_columns: dict[str, str]
    tables: dict[str, pd.DataFrame]

    @property
    def headline(self) -> Headline:
        """The first model's mean score."""
        first = self.models[0]
        return Headline(first, self.metric, self.means.at[first, self.metric])


def _test(
    by_image: Mapping[str, pd.DataFrame], pairs: Sequence[tuple[str, str]], family: str
) -> dict[Comparison, TestResult]:
    """One family of tests: each pair of models, by every metric that both have."""
    tests = {}
    for metric, table in by_image.items():
        for first, second in pairs:
            if first in table and second in table:
                test = t_test(table[first], table[second], family=family, metric=metric)
                tests[Comparison(first, second, metric)] = test
    return tests


def _test_models(by_image: Mapping[str, pd.DataFrame], models: Sequence[str]) -> dict[Comparison, TestResult]:
    """Each model has a family of its own, so that its corrected p does not depend on which others were scored."""
    tests: dict[Comparison, TestResult] = {}
    for model in models:
        subject = model if len(models) > 1 else "model"
        tests |= _test(by_image, [(model, baseline) for baseline in BASELINES], f"{subject} against baselines")
    tests |= _test(by_image, list(itertools.combinations(models, 2)), "between models")
    return holm(tests)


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
    """Score the models and the baselines, and test them against each other.

    Args:
        fitted: the models by name, fitted on the baselines' folds.
        metric: gives the headline score and picks the best and worst images.
    """
    dataset = baselines.dataset
    negatives = Negatives(baselines)
    scores = {name: score_model(baselines, own.maps, own.calibrations, negatives) for name, own in fitted.items()}
    scores |= score_baselines(baselines, negatives)

    by_image = image_means(dataset, scores)
    means = pd.DataFrame({name: table.mean() for name, table in by_image.items()}).rename_axis("model")
    tests = _test_models(by_image, list(fitted))
    fixation_scores, renamed_columns = fixation_table(dataset, scores)
    examples = {
        name: _pick_examples(own.maps, by_image[metric][name].to_numpy(), metric) for name, own in fitted.items()
    }
    return Evaluation(
        dataset=dataset,
        models=list(fitted),
        metric=metric,
        by_image=by_image,
        means=means,
        tests=tests,
        examples=examples,
        notices={name: own.maps.notices for name, own in fitted.items()},
        renamed_columns=renamed_columns,
        tables={
            "scores": score_table(dataset, scores),
            "tests": tabulate(tests.values()),
            "fixation_scores": fixation_scores,
        },
    )
