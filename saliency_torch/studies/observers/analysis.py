"""The tables and tests of the observer study."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.observers.differences import GroupDifferences, compare_groups, compare_observers
from saliency_torch.studies.observers.features import Features
from saliency_torch.studies.observers.fit import RingFits, Settings
from saliency_torch.studies.observers.measures import Measures, features_at_landings, measure_trials
from saliency_torch.studies.observers.plans import MIN_SACCADES
from saliency_torch.studies.observers.replication import Replication, replicate_manova
from saliency_torch.studies.observers.scores import FACE_CONDITIONS, MAIN_MODELS, score_models
from saliency_torch.studies.observers.verdicts import Verdicts
from saliency_torch.studies.scoring.saccade_comparisons import ModelScores
from saliency_torch.studies.scoring.saccade_split import SaccadeSplit


class _Comparison(NamedTuple):
    """A test of the personal models against another `model`."""

    model: str
    family: str
    alternative: str


_COMPARISONS = (
    _Comparison("generic", "personal against generic", "greater"),
    _Comparison("no_face", "face feature", "two-sided"),
    _Comparison("undivided", "controls", "greater"),
    _Comparison("rings_only", "controls", "greater"),
    _Comparison("swapped", "controls", "greater"),
)

_WEIGHT_COLUMNS = ["model", "observer", "ring", "from_px", "to_px", "feature", "weight"]

_NOT_IN_WEIGHT_TABLE = ("subset", "rings_only")
"""The first are only the MANOVA's material, and the second have no weights on features."""


@dataclass(frozen=True)
class Analysis:
    """All the numbers of the observer study.

    Attributes:
        scores: a row for each test trial and model, with the face conditions.
        nss: its means for each observer (rows) and model (columns). A model that scored nothing has no column.
        mean_nss: each model's mean over observers, with its interval.
        features: what they are.
        weights: the content of `weights.csv`.
        measures: of each trial.
        profiles: each observer's (rows) mean distance from the others in each measure (columns).
        groups: their means. Their corrected tests are in `verdicts`.
        verdicts: the tests that the findings rest on.
        replication: the paper's MANOVA.
        training_images, test_images: how many of each have saccades.
        notices: what the report must say of the layers.
        skipped: each analysis that there is too little data for, with what it needs.
    """

    dataset: Dataset
    settings: Settings
    scores: pd.DataFrame
    nss: pd.DataFrame
    mean_nss: pd.DataFrame
    features: Features
    weights: pd.DataFrame
    measures: Measures
    profiles: pd.DataFrame
    groups: GroupDifferences
    verdicts: Verdicts
    replication: Replication
    training_images: int
    test_images: int
    notices: list[str]
    skipped: list[str]

    def test_table(self) -> pd.DataFrame:
        """The content of `tests.csv`."""
        return self.verdicts.table(self.replication.manovas, self.settings.alpha)

    def tables(self) -> dict[str, pd.DataFrame]:
        """The study's files, by name."""
        tables = {
            "scores": self.scores[self.scores.model.isin(MAIN_MODELS)],
            "tests": self.test_table(),
            "weights": self.weights,
            "face_scores": self.scores[self.scores.model.isin(FACE_CONDITIONS)],
            "profiles": self.profiles.reset_index(),
        }
        if len(self.groups.means):
            tables["groups"] = self.groups.means
        return tables


def _weight_table(dataset: Dataset, fits: RingFits) -> pd.DataFrame:
    ids = dataset.observers
    radii = np.concatenate([[0], fits.edges_px.numpy(), [np.inf]])
    rows = []
    for key in fits.flat_weights:
        if key.name in _NOT_IN_WEIGHT_TABLE:
            continue
        observer = "all" if key.observer is None else ids[key.observer]
        for (ring, feature), weight in np.ndenumerate(fits.weights(key)):
            feature_name = fits.features.names[feature]
            rows.append((key.name, observer, ring + 1, radii[ring], radii[ring + 1], feature_name, weight))
    return pd.DataFrame(rows, columns=_WEIGHT_COLUMNS)


def _compare_models(scores: ModelScores) -> dict[str, TestResult]:
    tests = {}
    for model, family, alternative in _COMPARISONS:
        if model in scores.by_observer:
            tests[model] = scores.compare("personal", model, alternative, family)
    return tests


def _skipped_models(dataset: Dataset, fits: RingFits, nss: pd.DataFrame) -> list[str]:
    """What the models that are missing would need."""
    skipped = []
    observers = fits.observers_with("personal")
    ids = dataset.observers
    left_out = [name for observer, name in enumerate(ids) if observer not in observers]
    if left_out:
        skipped.append(
            f"A personal model needs {MIN_SACCADES} training saccades, which these lack: {', '.join(left_out)}."
        )
    unscored = [ids[observer] for observer in observers if ids[observer] not in nss.index]
    if unscored:
        skipped.append(f"A score needs a saccade on a test image, which these lack: {', '.join(unscored)}.")
    if "generic" not in nss or len(nss) < 2:
        skipped.append(
            "Testing personal against generic models needs two observers with saccades on training and test images."
        )
    if not fits.observers_with("no_face_images"):
        skipped.append("The three face conditions need the face feature, and images both with and without faces.")
    return skipped


def analyse(dataset: Dataset, split: SaccadeSplit, fits: RingFits, settings: Settings) -> Analysis:
    """Score the models on the test saccades, and test how observers and groups differ."""
    scores = score_models(dataset, split.test, fits)
    compared = ModelScores(dataset, scores, "nss")
    nss = compared.by_observer
    measures = measure_trials(dataset, features_at_landings(fits), settings.seed)
    observers = compare_observers(dataset, measures, settings.seed)
    groups = compare_groups(dataset, measures)
    replication = replicate_manova(dataset, fits, settings)
    return Analysis(
        dataset=dataset,
        settings=settings,
        scores=scores,
        nss=nss,
        mean_nss=compared.means(),
        features=fits.features,
        weights=_weight_table(dataset, fits),
        measures=measures,
        profiles=observers.profiles,
        groups=groups,
        verdicts=Verdicts.correcting(_compare_models(compared), observers.tests, groups.tests),
        replication=replication,
        training_images=split.training.image.nunique(),
        test_images=split.test.image.nunique(),
        notices=fits.notices,
        skipped=[*observers.skipped, *groups.skipped, *_skipped_models(dataset, fits, nss), *replication.skipped],
    )
