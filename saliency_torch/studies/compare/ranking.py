"""Ranking entries by their scores, and testing their differences over observers and images."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.stats.crossed import BETWEEN_FITS, CannotTest, crossed_mean
from saliency_torch.stats.paired import TestResult, holm, mean_interval, t_test
from saliency_torch.studies.scoring.model_scores import MAP_METRICS

FAMILY = "between entries"
"""All tests of a comparison are corrected together."""

_ALL_PAIRS_UP_TO = 12
"""With more entries than this, only the best one's tests are made. They are still corrected for all pairs."""

_OVER_IMAGES_ONLY = "Over images only: the metric pools the observers, so the test holds for these observers alone."

Pair = tuple[str, str]


def _pooled(rows: pd.DataFrame) -> pd.DataFrame:
    sums = rows.assign(value=rows.value * rows.fixations).groupby(["observer", "image"])[["value", "fixations"]].sum()
    return sums.assign(value=sums.value / sums.fixations)


def to_cells(runs: Sequence[pd.DataFrame], unit: str) -> pd.DataFrame:
    """The `value` of each observer and image over several runs, with its weight as `fixations`.

    An observer's showings of one image are pooled, as runs of format 1 have them. Each run counts equally in the mean
    of each `unit`, even where seeds draw different test images.

    Args:
        runs: each one's rows of `scores.csv`, for one model and metric.
        unit: `image` or `observer`.
    """
    by_run = []
    for rows in runs:
        rows = rows.dropna(subset="value")
        by_run.append(rows.assign(fixations=rows.fixations / rows.groupby(unit).fixations.transform("sum")))
    return _pooled(pd.concat(by_run))


def unit_means(rows: pd.DataFrame, unit: str) -> pd.Series:
    """The mean over fixations for each `image` or `observer`, from cells or from rows of `scores.csv`."""
    sums = rows.assign(value=rows.value * rows.fixations).groupby(unit)[["value", "fixations"]].sum()
    return sums.value / sums.fixations


@dataclass(frozen=True)
class Scoring:
    """How a leaderboard's cells become means and tests.

    Attributes:
        unit: a mean is over each `image`'s or each `observer`'s own mean.
        copies: for each image that is a copy of another, that other's name.
    """

    metric: str
    unit: str
    copies: Mapping[str, str]

    @property
    def is_over_images_only(self) -> bool:
        """Whether the metric has no score for single observers."""
        return self.metric in MAP_METRICS

    def is_ahead(self, test: TestResult) -> bool:
        """Whether a test's difference favours its first entry."""
        return (test.difference > 0) == HIGHER_IS_BETTER[self.metric]

    def _by_picture(self, cells: pd.DataFrame) -> pd.DataFrame:
        rows = cells.reset_index()
        return rows.assign(image=rows.image.map(self.copies).fillna(rows.image)) if self.copies else rows

    def mean(self, cells: pd.DataFrame) -> float:
        """As a run gives it."""
        return float(unit_means(cells, self.unit).mean())

    def interval(self, cells: pd.DataFrame) -> tuple[float, float]:
        """The ends of the mean's 95% interval, which are NaN if the data has only one observer or image."""
        rows = self._by_picture(cells)
        if self.is_over_images_only:
            centre, _, high = mean_interval(unit_means(rows, "image"))
            margin = high - centre
            return self.mean(cells) - margin, self.mean(cells) + margin
        try:
            estimate = crossed_mean(rows, self.unit)
        except CannotTest:
            return math.nan, math.nan
        return replace(estimate, value=self.mean(cells)).interval

    def test(self, pair: Pair, first: pd.DataFrame, second: pd.DataFrame) -> TestResult:
        """The first entry's score less the second's, in the cells that both have."""
        comparison = " vs ".join(pair)
        if self.is_over_images_only:
            a, b = (unit_means(self._by_picture(cells), "image") for cells in (first, second))
            test = t_test(a, b, family=FAMILY, metric=self.metric)
            return replace(test, comparison=comparison, note=test.note or _OVER_IMAGES_ONLY)

        differences = first.assign(value=first.value - second.value).dropna(subset="value")
        try:
            estimate = crossed_mean(self._by_picture(differences), self.unit)
        except CannotTest as reason:
            return TestResult(
                family=FAMILY,
                test="t over observers and images",
                comparison=comparison,
                metric=self.metric,
                n=len(differences),
                difference=self.mean(differences),
                note=f"Not tested: where both were scored, {str(reason).lower()}.",
            )
        note = ""
        if self.metric == "ig":  # A gain is that of a density which was fitted to the data.
            estimate = estimate.between_fits()
            note = BETWEEN_FITS
        spread = differences.value.std()
        return estimate.test(comparison, len(differences), spread, family=FAMILY, metric=self.metric, note=note)


@dataclass(frozen=True)
class Ranking:
    """Entries from the best down.

    Attributes:
        means: each entry's `value`, `ci_low` and `ci_high`.
        tests: by their pair of entries, of which the better is first.
    """

    means: pd.DataFrame
    tests: dict[Pair, TestResult]

    @property
    def pairs(self) -> int:
        """How many pairs there are, tested or not."""
        return math.comb(len(self.means), 2)


def estimates(cells: Mapping[str, pd.DataFrame], scoring: Scoring) -> pd.DataFrame:
    """The `value`, `ci_low` and `ci_high` of each entry or baseline."""
    rows = [(scoring.mean(own), *scoring.interval(own)) for own in cells.values()]
    return pd.DataFrame(rows, list(cells), ["value", "ci_low", "ci_high"], float)


def rank(cells: Mapping[str, pd.DataFrame], scoring: Scoring) -> Ranking:
    """Order entries by their `to_cells`, and test them. The tests still need `corrected`."""
    means = estimates(cells, scoring)
    means = means.sort_values("value", ascending=not HIGHER_IS_BETTER[scoring.metric], kind="stable")
    pairs = list(itertools.combinations(means.index, 2))
    if len(means) > _ALL_PAIRS_UP_TO:
        pairs = pairs[: len(means) - 1]
    return Ranking(means, {(a, b): scoring.test((a, b), cells[a], cells[b]) for a, b in pairs})


def corrected(rankings: Sequence[Ranking]) -> list[Ranking]:
    """The rankings with Holm's correction for all of their pairs.

    The leader was chosen by the scores that test it, so any pair might have been the one in the findings. A pair that
    was not tested therefore counts too, with a p of 1.
    """
    tests: dict[object, TestResult] = {}
    for position, ranking in enumerate(rankings):
        tests |= {(position, pair): test for pair, test in ranking.tests.items()}
    untested = sum(ranking.pairs for ranking in rankings) - len(tests)
    tests |= dict.fromkeys(range(untested), TestResult(family=FAMILY, test="", comparison="", n=0, p=1.0))

    tests = holm(tests)
    return [
        replace(ranking, tests={pair: tests[position, pair] for pair in ranking.tests})
        for position, ranking in enumerate(rankings)
    ]
