"""From the design and the images' content to measures, tests and tables. Nothing is drawn here."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd

from saliency_torch.checks import require, require_choice
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.levels import IDS, own_columns
from saliency_torch.report.spreadsheets import MISSING_TEXT
from saliency_torch.stats.crossed import CannotTest, Estimate
from saliency_torch.stats.paired import TestResult, holm, tabulate
from saliency_torch.studies.conditions import places
from saliency_torch.studies.conditions.design import Design, Pair
from saliency_torch.studies.conditions.effects import SEPARATION, compare_agreement, estimate_effects
from saliency_torch.studies.conditions.fit import Content
from saliency_torch.studies.conditions.measures import Measured, describe_measures, measure_trials
from saliency_torch.studies.conditions.time_course import trace_saliency
from saliency_torch.studies.evaluate.names import unused_name


class Comparison(NamedTuple):
    """What a test is of: a measure or the heat map, in two levels."""

    metric: str
    pair: Pair


class Tested(NamedTuple):
    """All that the findings rest on.

    Attributes:
        means: for each measure, by level.
        tests: corrected together.
    """

    measured: Measured
    means: dict[str, dict[str, Estimate]]
    places: places.Places
    tests: dict[Comparison, TestResult]


def choose_metrics(
    dataset: Dataset, design: Design, labels: Iterable[str], wanted: Sequence[str] | str | None
) -> list[str]:
    """What to test: everything, or those of the measures that the user names."""
    known = [*describe_measures(dataset, labels), SEPARATION, places.METRIC]
    if design.continuous or design.varies("image") == "between":
        known.remove(SEPARATION)
    if wanted is None:
        return known
    names = list(wanted) if isinstance(wanted, list | tuple) else [wanted]
    require(len(names) > 0, "`measures` to name one or more", wanted)
    for name in names:
        require_choice("measures", name, tuple(known))
    if set(names) == {"duration"} and design.fixations.duration.isna().all():
        raise CannotTest("`measures` names only the duration, and the data has no durations.")
    return [name for name in known if name in names]


def run_tests(dataset: Dataset, design: Design, content: Content, metrics: Sequence[str], seed: int) -> Tested:
    """Measure the trials, and compare the levels in each of the `metrics`."""
    measured = measure_trials(dataset, design, content)
    means = {}
    tests: dict[Comparison, TestResult] = {}
    for metric in measured.measures:
        means[metric], by_pair = estimate_effects(design, measured, metric)
        tests |= {Comparison(metric, pair): test for pair, test in by_pair.items() if metric in metrics}
    if SEPARATION in metrics:
        tests |= {Comparison(SEPARATION, pair): compare_agreement(design, measured, pair) for pair in design.pairs}

    compared = places.compare_places(design, len(tests), seed)
    if places.METRIC in metrics:
        tests |= {Comparison(places.METRIC, pair): test for pair, test in compared.tests.items()}
    return Tested(measured, means, compared, holm(tests))


@dataclass(frozen=True)
class Analysis:
    """All that `study_conditions` found.

    Attributes:
        folds: of images, for the information gain.
        time_course: the content of `time_course.csv`.
    """

    dataset: Dataset
    design: Design
    content: Content
    folds: int
    tested: Tested
    time_course: pd.DataFrame

    @property
    def renamed_columns(self) -> dict[str, str]:
        """The user's own columns that have the name of a measure, and their names in `measures.csv`."""
        own = [self.design.by, *own_columns(self.dataset.table("trials"))]
        return {name: unused_name(f"{name}_own", own) for name in own if name in self.tested.measured.measures}

    def measure_table(self) -> pd.DataFrame:
        """The content of `measures.csv`: the ids, `by`, the measures, and the trials' other columns."""
        rows = self.design.rows
        trials = self.dataset.table("trials").take(rows.trial_index).reset_index(drop=True)
        trials[self.design.by] = rows.value.to_numpy()
        first = [*IDS["trials"], self.design.by]
        before = trials[first].rename(columns=self.renamed_columns)
        after = trials.drop(columns=first).rename(columns=self.renamed_columns)
        table = pd.concat([before, self.tested.measured.values, after], axis=1)
        table.attrs[MISSING_TEXT] = "NA"  # R would take an empty cell of text for a level of its factor.
        return table

    def level_table(self) -> pd.DataFrame:
        """The content of `levels.csv`."""
        rows = [
            (metric, level, mean.value, *mean.interval, self.tested.measured.measures[metric].unit)
            for metric, by_level in self.tested.means.items()
            for level, mean in by_level.items()
        ]
        return pd.DataFrame(rows, columns=["metric", "level", "mean", "ci_low", "ci_high", "unit"])

    def tables(self) -> dict[str, pd.DataFrame]:
        """The files to write, by name."""
        return {
            "measures": self.measure_table(),
            "levels": self.level_table(),
            "tests": tabulate(self.tested.tests.values()),
            "time_course": self.time_course,
            "scores": self.content.scores,
        }


def analyse(
    dataset: Dataset, design: Design, content: Content, metrics: Sequence[str], folds: int, seed: int
) -> Analysis:
    """Run the tests, and trace saliency through the trials."""
    tested = run_tests(dataset, design, content, metrics, seed)
    return Analysis(dataset, design, content, folds, tested, trace_saliency(design, content.saliency.nss))
