"""Comparing two models' scores of the same test saccades."""

import math
from dataclasses import replace

import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.stats.crossed import CannotTest, Estimate, crossed_mean
from saliency_torch.stats.paired import TestResult, tabulate, wilcoxon
from saliency_torch.studies.results import means_by


def _by_picture(dataset: Dataset, rows: pd.DataFrame) -> pd.DataFrame:
    pictures = pd.Series(dataset.pictures, dataset.table("stimuli").image)
    return rows.assign(image=rows.image.map(pictures))


def _differences(scores: pd.DataFrame, model: str, control: str) -> pd.DataFrame:
    """One model's score less another's in each trial that both scored."""
    ids = ["observer", "image", "trial"]
    first, second = (scores[scores.model == name].set_index(ids) for name in (model, control))
    return first.assign(value=first.value - second.value).dropna(subset="value").reset_index()


def mean_scores(dataset: Dataset, scores: pd.DataFrame, less: str | None = None) -> pd.DataFrame:
    """Each model's (rows) `mean` over observers, with `ci_low` and `ci_high` over observers and images.

    Args:
        scores: the rows of `scores.csv` for one metric.
        less: a model whose score is taken off each other's.
    """
    estimates = {}
    for model in scores.model.unique():
        if model == less:
            continue
        rows = scores[scores.model == model] if less is None else _differences(scores, model, less)
        try:
            estimate = crossed_mean(_by_picture(dataset, rows), over="observer")
        except CannotTest:
            mean = means_by(rows, "observer", rows.metric.iloc[0])[model].mean()
            estimate = Estimate(mean, math.nan, math.nan)
        estimates[model] = (estimate.value, *estimate.interval)
    return pd.DataFrame.from_dict(estimates, orient="index", columns=["mean", "ci_low", "ci_high"])


def compare_models(
    dataset: Dataset, scores: pd.DataFrame, model: str, control: str, alternative: str, family: str
) -> TestResult:
    """Test the observers' mean difference over observers and images, with Wilcoxon's test over observers beside it.

    Args:
        scores: the rows of `scores.csv` for one metric.
        model, control: the difference is the first's score less the second's.
        alternative: `two-sided`, or that the model's score is `greater`.
        family: for the result.

    Returns:
        A row of `tests.csv`. If there can be no p, its note says why.
    """
    metric = scores.metric.iloc[0]
    means = means_by(scores[scores.model.isin([model, control])], "observer", metric)
    paper = wilcoxon(means[model], means[control], alternative)
    beside = {"paper_test": paper.test, "paper_statistic": paper.statistic, "paper_p": paper.p}

    rows = _by_picture(dataset, _differences(scores, model, control))
    try:
        estimate = crossed_mean(rows, over="observer")
    except CannotTest as reason:
        untested = TestResult(test="t over observers and images", comparison=paper.comparison, n=len(rows))
        note = f"Not tested: on the test images, {str(reason).lower()}."
        return replace(untested, family=family, metric=metric, difference=paper.difference, note=note, extra=beside)

    test = estimate.test(paper.comparison, len(rows), rows.value.std(), alternative, family=family, metric=metric)
    return replace(test, note=paper.note, extra={**test.extra, **beside})


def with_paper_correction(tests: pd.DataFrame) -> pd.DataFrame:
    """`tests.csv` with `paper_p_corrected`, by Holm's method within each family."""
    if "paper_p" not in tests:
        return tests
    paper = [TestResult(family=row.family, test="", comparison="", n=0, p=row.paper_p) for row in tests.itertuples()]
    tests = tests.copy()
    tests.insert(tests.columns.get_loc("paper_p") + 1, "paper_p_corrected", tabulate(paper).p_corrected)
    return tests
