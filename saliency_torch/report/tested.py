"""`tests.csv` as tables for a reader: the difference, its interval and p first, under headings in words."""

import math
from collections import Counter
from collections.abc import Mapping

import pandas as pd

from saliency_torch.report.references import authors
from saliency_torch.report.table import NO_VALUE, Table
from saliency_torch.report.words import (
    ALPHA,
    METRIC_NAMES,
    MODEL_NAMES,
    capitalised,
    decimals_for,
    p_digits,
    say_number,
)
from saliency_torch.stats.paired import COLUMNS

_PAPER_COLUMNS = ("paper_test", "paper_statistic", "paper_p", "paper_p_corrected")
_TEXT_COLUMNS = ("family", "test", "comparison", "metric", "effect_type", "note", "paper_test")

_Columns = dict[str, list[str]]


def _with_all_columns(tests: pd.DataFrame) -> pd.DataFrame:
    """The tests with each family's together, and with NaN or no text in what they lack."""
    tests = tests.reindex(columns=[*COLUMNS, "df", *_PAPER_COLUMNS])
    for name in _TEXT_COLUMNS:
        tests[name] = tests[name].astype(object).fillna("").astype(str)
    families, _ = pd.factorize(tests.family)
    return tests.iloc[families.argsort(kind="stable")]


def _say_comparison(comparison: str, names: Mapping[str, str]) -> str:
    if comparison in names:
        return names[comparison]
    return " vs ".join(names.get(side, side) for side in comparison.split(" vs "))


def _labels(tests: pd.DataFrame, names: Mapping[str, str]) -> _Columns:
    model_names = {**MODEL_NAMES, **names}
    metric_names = {**METRIC_NAMES, **names}
    return {
        "Comparison": [_say_comparison(comparison, model_names) for comparison in tests.comparison],
        "Measure": [metric_names.get(metric, metric) or NO_VALUE for metric in tests.metric],
    }


def _differences(tests: pd.DataFrame) -> _Columns:
    differences = []
    intervals = []
    for difference, low, high in zip(tests.difference, tests.ci_low, tests.ci_high, strict=True):
        decimals = decimals_for(low, high)
        differences.append(NO_VALUE if math.isnan(difference) else say_number(difference, decimals))
        interval = f"{say_number(low, decimals)} to {say_number(high, decimals)}"
        intervals.append(NO_VALUE if math.isnan(low) else interval)
    return {"Difference": differences, "95% CI": intervals}


def _p_values(values: pd.Series) -> list[str]:
    return [NO_VALUE if pd.isna(p) else p_digits(p) for p in values]


def _numbers(values: pd.Series, decimals: int = 2) -> list[str]:
    return [NO_VALUE if pd.isna(value) else say_number(value, decimals) for value in pd.to_numeric(values, "coerce")]


def _method(test: pd.Series) -> str:
    """The kind of test and of effect size. There is none if the test could not be made."""
    if pd.isna(test.p):
        return ""
    effect = f"; effect size: {test.effect_type}" if test.effect_type else ""
    return f"{test.test}{effect}."


def _footnotes(tests: pd.DataFrame) -> tuple[list[str], list[str]]:
    """The numbers of each row's footnotes, and the footnotes. The usual method has no number."""
    methods = [_method(test) for _, test in tests.iterrows()]
    uses = Counter(filter(None, methods))
    usual = max(uses, key=uses.__getitem__, default="")
    footnotes = []
    if usual:
        footnotes.append(f"Test: {usual}" if len(uses) == 1 else f"Test, unless noted: {usual}")

    numbers: dict[str, int] = {}
    cells = []
    for method, note in zip(methods, tests.note, strict=True):
        remarks = []
        if method and method != usual:
            remarks.append(f"Test: {method}")
        if note:
            remarks.append(note.removesuffix(".") + ".")
        marks = [f"({numbers.setdefault(remark, len(numbers) + 1)})" for remark in remarks]
        cells.append("".join(marks) or NO_VALUE)
    return cells, [*footnotes, *(f"({number}) {remark}" for remark, number in numbers.items())]


def _frame(columns: _Columns) -> pd.DataFrame:
    return pd.DataFrame({heading: cells for heading, cells in columns.items() if set(cells) != {NO_VALUE}})


def _families(tests: pd.DataFrame, names: Mapping[str, str]) -> list[str]:
    """A heading for each row, if there are several families."""
    if tests.family.nunique() == 1:
        return []
    return [capitalised(names.get(family, family) or "other tests") for family in tests.family]


def main_tests(title: str, caption: str, tests: pd.DataFrame, names: Mapping[str, str], latex: str) -> Table:
    """The tests that the findings rest on."""
    tests = _with_all_columns(tests)
    marks, footnotes = _footnotes(tests)
    columns = _labels(tests, names) | _differences(tests)
    columns["Corrected p"] = _p_values(tests.p_corrected)
    columns["Uncorrected p"] = _p_values(tests.p)
    columns["Statistic"] = _numbers(tests.statistic)
    columns["df"] = _numbers(tests.df, 1)
    columns["Effect size"] = _numbers(tests.effect_size)
    columns["Note"] = marks

    groups = _families(tests, names)
    if tests.p_corrected.notna().any():
        footnotes.insert(0, "Corrected p is by Holm's method. Intervals are not corrected.")
    marked = (tests.p_corrected < ALPHA).tolist()
    if any(marked):
        footnotes.insert(1, f"Rows in bold have a corrected p below {ALPHA}.")
    return Table(title, caption, _frame(columns), latex, groups, footnotes, marked=marked)


def replications(paper: str, tests: pd.DataFrame, names: Mapping[str, str], latex: str) -> Table | None:
    """A paper's own tests of the same comparisons, if there are any."""
    tests = _with_all_columns(tests).dropna(subset="paper_p")
    if tests.empty:
        return None
    columns = _labels(tests, names)
    columns["Test"] = [name or NO_VALUE for name in tests.paper_test]
    columns["Statistic"] = _numbers(tests.paper_statistic)
    columns["Uncorrected p"] = _p_values(tests.paper_p)
    columns["Corrected p"] = _p_values(tests.paper_p_corrected)

    title = f"Replication of {authors(paper)}" if paper else "Replication"
    caption = "The paper's own tests of the same comparisons, for comparing with its results. No finding rests on them."
    return Table(title, caption, _frame(columns), latex and f"{latex}-replication", _families(tests, names))
