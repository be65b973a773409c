"""The tables and tests on personal models."""

from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.stats.paired import TestResult, holm, tabulate
from saliency_torch.studies.personalize.calibrations import CALIBRATION_IMAGES
from saliency_torch.studies.personalize.fit import GazeFits
from saliency_torch.studies.personalize.recognition import Recognition, recognise
from saliency_torch.studies.personalize.scores import METRICS, score_models
from saliency_torch.studies.scoring.saccade_comparisons import ModelScores, with_paper_correction
from saliency_torch.studies.scoring.saccade_split import SaccadeSplit

PERSONAL_MODELS = (*CALIBRATION_IMAGES, "personal_all")

_PAIRS = (
    *((personal, "generic") for personal in PERSONAL_MODELS),
    ("personal_10", "swapped_10"),
    ("generic", "geometry_only"),
)
"""Each model that is tested, and the control that it should beat."""


class Comparison(NamedTuple):
    """Whether `model` scores higher than `control` in a metric."""

    metric: str
    model: str
    control: str


@dataclass(frozen=True)
class Analysis:
    """All the numbers of the study.

    Attributes:
        scores, profiles, reliability: the content of the files of those names.
        means: for each metric, the mean score of each observer (rows) and model (columns).
        gains: the information gains, for their means' intervals.
        tests: corrected within each metric.
        training_images: how many each observer in the study has saccades on.
        test_images: how many have saccades.
        repeats: the draws of each calibration.
        left_out: the ids of the observers who have too few training saccades.
        unscored: the ids of those who have models, but no test saccade.
        notices: what the report must say of the layers.
    """

    dataset: Dataset
    scores: pd.DataFrame
    means: dict[str, pd.DataFrame]
    gains: ModelScores
    tests: dict[Comparison, TestResult]
    profiles: pd.DataFrame
    reliability: pd.DataFrame
    recognition: Recognition
    training_images: pd.Series
    test_images: int
    repeats: int
    left_out: list[str]
    unscored: list[str]
    notices: list[str]

    def test_table(self) -> pd.DataFrame:
        """The content of `tests.csv`."""
        return with_paper_correction(tabulate(self.tests.values()))

    def tables(self) -> dict[str, pd.DataFrame]:
        """The study's files, by name."""
        return {
            "scores": self.scores,
            "tests": self.test_table(),
            "profiles": self.profiles,
            "reliability": self.reliability,
        }


def _profiles(dataset: Dataset, fits: GazeFits) -> pd.DataFrame:
    """Each observer's weights after all their training images, beside the generic ones."""
    ids = dataset.observers
    profiles = []
    for observer, fit in fits.by_observer.items():
        columns = {
            "observer": ids[observer],
            "term": fits.predictors.names,
            "weight": fit.posterior.mean.numpy(),
            "sd": fit.posterior.covariance.diagonal().sqrt().numpy(),
            "generic": fit.prior.mean.numpy(),
        }
        profiles.append(pd.DataFrame(columns))
    return pd.concat(profiles)


def _compare_models(by_metric: dict[str, ModelScores]) -> dict[Comparison, TestResult]:
    tests = {}
    for metric, scores in by_metric.items():
        for model, control in _PAIRS:
            test = scores.compare(model, control, "greater", family=metric)
            tests[Comparison(metric, model, control)] = test
    return holm(tests)


def analyse(dataset: Dataset, split: SaccadeSplit, fits: GazeFits, workspace: Workspace, seed: int) -> Analysis:
    """Score the models on the test saccades, compare them, and try to recognise each observer."""
    training, test, _ = split
    scores, line_up_gains = score_models(dataset, test, fits, workspace, seed)
    by_metric = {metric: ModelScores(dataset, scores, metric) for metric in METRICS}
    means = {metric: compared.by_observer for metric, compared in by_metric.items()}
    recognition = recognise(line_up_gains, test.observer_index.to_numpy(), dataset.pictures[test.image], seed)

    ids = dataset.observers
    training_pictures = pd.Series(dataset.pictures[training.image], training.observer_index)
    return Analysis(
        dataset=dataset,
        scores=scores,
        means=means,
        gains=by_metric["ig"],
        tests=_compare_models(by_metric),
        profiles=_profiles(dataset, fits),
        reliability=pd.DataFrame({"term": fits.predictors.names, "reliability": fits.reliability}),
        recognition=recognition,
        training_images=training_pictures.groupby(level=0).nunique(),
        test_images=len(set(dataset.pictures[test.image])),
        repeats=max(len(fit.weights["personal_1"]) for fit in fits.by_observer.values()),
        left_out=[name for observer, name in enumerate(ids) if observer not in fits.by_observer],
        unscored=[ids[observer] for observer in fits.by_observer if ids[observer] not in means["ig"].index],
        notices=fits.notices,
    )
