"""Each measure's mean in each level, and the differences or the slope, over observers and images."""

from dataclasses import replace
from typing import NamedTuple

import pandas as pd

from saliency_torch.stats.crossed import CannotTest, Estimate, crossed_mean
from saliency_torch.stats.crossed_model import CrossedModel
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.conditions.column import say_number
from saliency_torch.studies.conditions.design import Design, Pair, unreplicated
from saliency_torch.studies.conditions.measures import Measured

FAMILY = "conditions"
"""All of a run's tests are corrected together."""

SEPARATION = "separation"

_WHY_EMPTY = {
    "duration": "the data has no durations",
    "amplitude": "the data has no saccades",
    "spread": "no trial has two fixations",
    "agreement": "no image has three observers in one level",
}


class Effects(NamedTuple):
    """One measure's results.

    Attributes:
        means: by level. For a continuous column, the fitted line at its lowest and its highest value.
        tests: by pair of levels. One that could not be made has no p, and a note with the reason.
    """

    means: dict[str, Estimate]
    tests: dict[Pair, TestResult]


def not_tested(design: Design, pair: Pair, metric: str, reason: object) -> TestResult:
    """A row of `tests.csv` that gives a reason in place of a p."""
    comparison = design.comparison(pair)
    return TestResult(family=FAMILY, test="", comparison=comparison, metric=metric, n=0, note=f"Not tested: {reason}.")


def _trial_deviation(model: CrossedModel, design: Design, measured: Measured, metric: str) -> float:
    """The unit of effect sizes. Pseudo-values vary more than the trials that they stand for."""
    if measured.values[metric].equals(measured.tested[metric]):
        return model.spread
    by_level = [measured.values[metric], measured.tested[metric]]
    of_values, of_tested = ((own - own.groupby(design.rows.level).transform("mean")).std() for own in by_level)
    return model.spread * of_values / of_tested if of_tested > 0 else model.spread


def _slope(design: Design, measured: Measured, metric: str) -> Effects:
    values = design.rows.value
    terms = pd.DataFrame({"constant": 1.0, "slope": values - values.mean()})
    model = CrossedModel(design.rows.assign(value=measured.tested[metric]), terms)
    means = {
        say_number(end): model.contrast({"constant": 1, "slope": end - values.mean()})
        for end in (values.min(), values.max())
    }

    [pair] = design.pairs
    deviation = _trial_deviation(model, design, measured, metric) / values.std()
    test = model.contrast({"slope": 1}).test(
        design.comparison(pair), model.trials, deviation, family=FAMILY, metric=metric
    )
    return Effects(means, {pair: replace(test, effect_type=f"SDs of trials for one SD of {design.by}")})


def _differences(design: Design, measured: Measured, metric: str) -> Effects:
    rows = design.rows.assign(value=measured.tested[metric]).dropna(subset="value")
    reasons = unreplicated(rows)
    rows = rows[~rows.level.isin(reasons)]
    levels = [level for level in design.levels if level not in reasons]
    tests = {}
    for pair in design.pairs:
        for level in pair:
            if level in reasons:
                tests[pair] = not_tested(design, pair, metric, f"{level!r} {reasons[level]} for this measure")
    if not levels:
        return Effects({}, tests)

    model = CrossedModel(rows, pd.get_dummies(rows.level)[levels])
    deviation = _trial_deviation(model, design, measured, metric)
    for pair in design.pairs:
        if pair not in tests:
            difference = model.contrast({pair.first: 1, pair.second: -1})
            trials = int(rows.level.isin(pair).sum())
            tests[pair] = difference.test(design.comparison(pair), trials, deviation, family=FAMILY, metric=metric)
    return Effects({level: model.contrast({level: 1}) for level in levels}, tests)


def estimate_effects(design: Design, measured: Measured, metric: str) -> Effects:
    """One measure's means and tests."""
    means: dict[str, Estimate] = {}
    try:
        if measured.values[metric].isna().all():
            raise CannotTest(_WHY_EMPTY.get(metric, "it was not measured"))
        means, tests = (_slope if design.continuous else _differences)(design, measured, metric)
        if metric == "fixations" and design.within_trials:
            raise CannotTest("the number of fixations in a period is set by the period's length")
    except CannotTest as reason:
        tests = {pair: not_tested(design, pair, metric, reason) for pair in design.pairs}
    return Effects(means, {pair: tests[pair] for pair in design.pairs})


def compare_agreement(design: Design, measured: Measured, pair: Pair) -> TestResult:
    """Whether observers agree more within two levels than across them.

    If so, the levels look at different places, which need not be the same places from one image to the next.
    """
    try:
        if pair not in measured.separation:
            raise CannotTest("no image has three observers in each of the levels")
        rows = measured.separation[pair]
        deviation = measured.values.agreement[rows.index].std()
        comparison = design.comparison(pair)
        return crossed_mean(rows).test(comparison, len(rows), deviation, "greater", family=FAMILY, metric=SEPARATION)
    except CannotTest as reason:
        return not_tested(design, pair, SEPARATION, reason)
