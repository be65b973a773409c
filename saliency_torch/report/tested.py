"""`tests.csv` as tables for a reader: the difference, its interval and p first, under headings in words."""

import math
from collections.abc import Mapping

import pandas as pd

from saliency_torch.report.words import METRIC_NAMES, MODEL_NAMES, decimals_for, p_digits, say_number

_NO_VALUE = "–"


def _say_comparison(comparison: str, names: Mapping[str, str]) -> str:
    if comparison in names:
        return names[comparison]
    return " vs ".join(names.get(side, side) for side in comparison.split(" vs "))


def _say_p(p: float) -> str:
    return _NO_VALUE if math.isnan(p) else p_digits(p)


def _say_statistic(value: float) -> str:
    return _NO_VALUE if math.isnan(value) else say_number(value)


def _differences(tests: pd.DataFrame) -> dict[str, list[str]]:
    differences = []
    intervals = []
    for difference, low, high in zip(tests.difference, tests.ci_low, tests.ci_high, strict=True):
        decimals = decimals_for(low, high)
        differences.append(_NO_VALUE if math.isnan(difference) else say_number(difference, decimals))
        interval = f"{say_number(low, decimals)} to {say_number(high, decimals)}"
        intervals.append(_NO_VALUE if math.isnan(low) else interval)
    return {"Difference": differences, "95% CI": intervals}


def _labels(tests: pd.DataFrame, names: Mapping[str, str]) -> dict[str, list[str]]:
    model_names = {**MODEL_NAMES, **names}
    metric_names = {**METRIC_NAMES, **names}
    return {
        "Comparison": [_say_comparison(comparison, model_names) for comparison in tests.comparison],
        "Measure": [metric_names.get(metric, metric) or _NO_VALUE for metric in tests.metric.fillna("")],
    }


def _without_empty_columns(columns: Mapping[str, list[str]]) -> pd.DataFrame:
    return pd.DataFrame({heading: cells for heading, cells in columns.items() if set(cells) != {_NO_VALUE}})


def main_tests(tests: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """The tests that the findings rest on, as text."""
    columns = _labels(tests, names) | _differences(tests)
    columns["Corrected p"] = [_say_p(p) for p in tests.p_corrected]
    columns["Uncorrected p"] = [_say_p(p) for p in tests.p]
    columns["Statistic"] = [_say_statistic(value) for value in tests.statistic]
    columns["Effect size"] = [_say_statistic(value) for value in tests.effect_size]
    return _without_empty_columns(columns)


def replications(tests: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """A paper's own tests of the same comparisons, as text. It has no rows if there are none."""
    tests = tests.reindex(
        columns=["comparison", "metric", "paper_test", "paper_statistic", "paper_p", "paper_p_corrected"]
    )
    tests = tests.dropna(subset="paper_p")
    columns = _labels(tests, names)
    columns["Test"] = tests.paper_test.fillna(_NO_VALUE).tolist()
    columns["Statistic"] = [_say_statistic(value) for value in tests.paper_statistic]
    columns["Uncorrected p"] = [_say_p(p) for p in tests.paper_p]
    columns["Corrected p"] = [_say_p(p) for p in tests.paper_p_corrected]
    return _without_empty_columns(columns)
