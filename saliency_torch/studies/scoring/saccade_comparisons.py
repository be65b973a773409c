"""Comparing two models' scores of the same test saccades."""

import math
from dataclasses import replace

import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.levels import IDS
from saliency_torch.stats.crossed import CannotTest, Estimate, crossed_mean
from saliency_torch.stats.paired import TestResult, tabulate, wilcoxon
from saliency_torch.studies.results import means_by


class ModelScores:
    """Several models' scores of the same trials in one metric, as means over observers.

    Args:
        scores: the content of `scores.csv`.

    Attributes:
        by_observer: the mean of each observer (rows) and model (columns).
    """

    def __init__(self, dataset: Dataset, scores: pd.DataFrame, metric: str) -> None:
        scores = scores[scores.metric == metric]
        self._metric = metric
        self.by_observer = means_by(scores, "observer", metric)

        trials = scores.groupby(IDS["trials"]).ngroup()
        self._values = scores.assign(row=trials).pivot(index="row", columns="model", values="value")
        ids = scores.groupby(trials).first()
        pictures = pd.Series(dataset.pictures, dataset.table("stimuli").image)
        observers, _ = pd.factorize(ids.observer)
        self._trials = pd.DataFrame(
            {"observer": observers, "image": ids.image.map(pictures), "fixations": ids.fixations}
        )

    def _rows(self, model: str, less: str | None) -> pd.DataFrame:
        values = self._values[model] if less is None else self._values[model] - self._values[less]
        return self._trials.assign(value=values)

    def means(self, less: str | None = None) -> pd.DataFrame:
        """Each model's (rows) `mean`, with `ci_low` and `ci_high` over observers and images.

        Args:
            less: a model whose score is taken off each other's.
        """
        estimates = {}
        for model, by_observer in self.by_observer.items():
            if model == less:
                continue
            try:
                estimate = crossed_mean(self._rows(model, less), over="observer")
            except CannotTest:
                differences = by_observer if less is None else by_observer - self.by_observer[less]
                estimate = Estimate(differences.mean(), math.nan, math.nan)
            estimates[model] = (estimate.value, *estimate.interval)
        return pd.DataFrame.from_dict(estimates, orient="index", columns=["mean", "ci_low", "ci_high"])

    def compare(self, model: str, control: str, alternative: str, family: str) -> TestResult:
        """Test a difference over observers and images, with Wilcoxon's test over observers alone beside it.

        Args:
            model, control: the difference is the first's score less the second's.
            alternative: `two-sided`, or that the model's score is `greater`.
            family: for the result.

        Returns:
            A row of `tests.csv`. If there can be no p, its note says why.
        """
        labels = {"family": family, "metric": self._metric}
        paper = wilcoxon(self.by_observer[model], self.by_observer[control], alternative, **labels)
        beside = {"paper_test": paper.test, "paper_statistic": paper.statistic, "paper_p": paper.p}

        rows = self._rows(model, control)
        trials = rows.value.count()
        try:
            estimate = crossed_mean(rows, over="observer")
        except CannotTest as reason:
            return TestResult(
                family=family,
                test="t over observers and images",
                comparison=paper.comparison,
                metric=self._metric,
                n=trials,
                difference=paper.difference,
                note=f"Not tested: on the test images, {str(reason).lower()}.",
                extra=beside,
            )
        test = estimate.test(paper.comparison, trials, rows.value.std(), alternative, **labels)
        is_higher = self.by_observer[model] > self.by_observer[control]
        note = f"The first is higher for {is_higher.sum()} of {paper.n} observers."
        return replace(test, note=note, extra={**test.extra, **beside})


def with_paper_correction(tests: pd.DataFrame) -> pd.DataFrame:
    """`tests.csv` with `paper_p_corrected`, by Holm's method within each family."""
    if "paper_p" not in tests:
        return tests
    paper = [TestResult(family=row.family, test="", comparison="", n=0, p=row.paper_p) for row in tests.itertuples()]
    tests = tests.copy()
    tests.insert(tests.columns.get_loc("paper_p") + 1, "paper_p_corrected", tabulate(paper).p_corrected)
    return tests
