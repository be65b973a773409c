"""Paired tests, the result that every test gives, and the table of `tests.csv`.

pingouin takes seconds to load, so it is imported by the functions that call it.
"""

import dataclasses
import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import scipy  # It loads `scipy.stats`, half a second, only once that is used.

_Key = TypeVar("_Key")

_LEAST_PAIRS = 3
_MOST_EXACT_PAIRS = 200

_EQUAL_WITHIN = 1e-9
"""A smaller difference is taken for rounding."""


@dataclass(frozen=True, kw_only=True)
class TestResult:
    """One statistical test: a row of `tests.csv`. A number that the test does not give is NaN.

    Attributes:
        family: the tests that are corrected together.
        test: the method's name.
        comparison: what was compared, such as `A vs B`.
        n: how many pairs, or other units, were tested.
        p_corrected: set by `holm`.
        difference: the mean of A less B. `ci_low` and `ci_high` are its 95% interval.
        extra: further columns that only this kind of test has.
    """

    __test__ = False  # pytest would take it for a class of tests.

    family: str = ""
    test: str
    comparison: str
    metric: str = ""
    n: int
    statistic: float = math.nan
    p: float = math.nan
    p_corrected: float = math.nan
    effect_size: float = math.nan
    effect_type: str = ""
    difference: float = math.nan
    ci_low: float = math.nan
    ci_high: float = math.nan
    note: str = ""
    extra: Mapping[str, object] = field(default_factory=dict)

    def reversed(self) -> "TestResult":
        """The same two-sided t-test, of B less A."""
        first, _, second = self.comparison.partition(" vs ")
        return replace(
            self,
            comparison=f"{second} vs {first}",
            statistic=-self.statistic,
            effect_size=-self.effect_size,
            difference=-self.difference,
            ci_low=-self.ci_high,
            ci_high=-self.ci_low,
        )

    def row(self) -> dict[str, Any]:
        """The test's cells by their columns, without the empty ones."""
        cells = {name: getattr(self, name) for name in COLUMNS} | dict(self.extra)
        return {name: value for name, value in cells.items() if value != "" and not pd.isna(value)}


COLUMNS = tuple(column.name for column in dataclasses.fields(TestResult) if column.name != "extra")
"""The columns that every `tests.csv` starts with."""


def mean_interval(values: pd.Series) -> tuple[float, float, float]:
    """The mean and the ends of its 95% confidence interval by Student's t. Missing values are left out."""
    known = values.dropna().to_numpy(float)
    if len(known) == 0:
        return math.nan, math.nan, math.nan
    mean = known.mean()
    if len(known) == 1:
        return mean, math.nan, math.nan
    margin = scipy.stats.t.ppf(0.975, len(known) - 1) * known.std(ddof=1) / np.sqrt(len(known))
    return mean, mean - margin, mean + margin


def _complete_pairs(a: pd.Series, b: pd.Series) -> np.ndarray:
    """The values `(2, N)` of the labels that both series have one for."""
    return pd.concat([a, b], axis=1).dropna().to_numpy(float).T


def _describe(test: str, comparison: str, differences: np.ndarray, family: str, metric: str) -> TestResult:
    """A result without its statistic. It has a `note` if there is nothing to test."""
    difference, ci_low, ci_high = mean_interval(pd.Series(differences))
    result = TestResult(
        family=family,
        test=test,
        comparison=comparison,
        metric=metric,
        n=len(differences),
        difference=difference,
        ci_low=ci_low,
        ci_high=ci_high,
    )
    if len(differences) < _LEAST_PAIRS:
        return replace(result, note=f"Not tested: fewer than {_LEAST_PAIRS} pairs.")
    if np.abs(differences).max() < _EQUAL_WITHIN:
        return replace(result, p=1.0, effect_size=0.0, note="The two are identical.")
    return result


def t_test(a: pd.Series, b: pd.Series, *, family: str = "", metric: str = "") -> TestResult:
    """A two-sided paired t-test.

    Args:
        a, b: named series, which are matched by their index.
        family, metric: for the result.

    Returns:
        The test of `a` less `b`. Its Cohen's d is the mean difference over the root of the series' mean variance.

    Example:
        >>> result = t_test(pd.Series([3, 4, 6], name="new"), pd.Series([1, 3, 3], name="old"))
        >>> print(f"{result.comparison}: {result.difference}, p = {result.p:.2f}")
        new vs old: 2.0, p = 0.07
    """
    first, second = _complete_pairs(a, b)
    result = _describe("paired t", f"{a.name} vs {b.name}", first - second, family, metric)
    if result.note:
        return result

    import pingouin

    with warnings.catch_warnings(action="ignore"):  # Its Bayes factor, which is not used, overflows.
        tested = pingouin.ttest(first, second, paired=True).iloc[0]
    effect_size = math.copysign(tested["cohen_d"], result.difference)
    return replace(result, statistic=tested["T"], p=tested["p_val"], effect_size=effect_size, effect_type="Cohen's d")


def wilcoxon(
    a: pd.Series, b: pd.Series, alternative: str = "two-sided", *, family: str = "", metric: str = ""
) -> TestResult:
    """Wilcoxon's signed-rank test. Equal pairs are dropped, so that they do not make it approximate.

    Args:
        a, b: named series, which are matched by their index.
        alternative: `two-sided`, or that `a` is `greater` or `less`.
        family, metric: for the result.

    Returns:
        The test of `a` less `b`, with the rank-biserial correlation as its effect size.
    """
    first, second = _complete_pairs(a, b)
    differences = first - second
    sides = "two-sided" if alternative == "two-sided" else "one-sided"
    result = _describe(f"Wilcoxon ({sides})", f"{a.name} vs {b.name}", differences, family, metric)
    if result.note:
        return result

    import pingouin

    differences = differences[np.abs(differences) >= _EQUAL_WITHIN]
    has_ties = len(np.unique(np.abs(differences))) < len(differences)
    is_exact = len(differences) <= _MOST_EXACT_PAIRS and not has_ties
    tested = pingouin.wilcoxon(differences, alternative=alternative, method="exact" if is_exact else "auto").iloc[0]

    ranks = scipy.stats.rankdata(np.abs(differences))
    note = f"{a.name} is higher in {(differences > 0).sum()} of {result.n}."
    if not is_exact:
        note += " p is approximate."
    return replace(
        result,
        statistic=tested["W_val"],
        p=tested["p_val"],
        effect_size=np.sign(differences) @ ranks / ranks.sum(),
        effect_type="rank-biserial r",
        note=note,
    )


def holm(tests: Mapping[_Key, TestResult]) -> dict[_Key, TestResult]:
    """The same tests under the same keys, with `p_corrected` by Holm's method within each family."""
    corrected = tabulate(tests.values()).p_corrected
    return {key: replace(test, p_corrected=p) for (key, test), p in zip(tests.items(), corrected, strict=True)}


def tabulate(tests: Iterable[TestResult]) -> pd.DataFrame:
    """The content of `tests.csv`, with Holm's correction within each family."""
    table = pd.DataFrame([test.row() for test in tests])
    extra = [name for name in table if name not in COLUMNS]
    table = table.reindex(columns=[*COLUMNS, *extra]).astype({"p": float})
    for _, family in table.dropna(subset="p").groupby("family", dropna=False):
        import pingouin

        _, corrected = pingouin.multicomp(family.p.to_numpy(), method="holm")
        table.loc[family.index, "p_corrected"] = corrected
    return table
