"""Paired tests. Each returns one row of `tests.csv`."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pingouin
import scipy.stats

Row = dict[str, Any]

COLUMNS = (
    "family", "test", "comparison", "metric", "n", "statistic", "p", "p_corrected", "effect_size", "effect_type",
    "difference", "ci_low", "ci_high", "note",
)  # fmt: skip


def mean_interval(values: pd.Series) -> tuple[float, float, float]:
    """The mean and its 95% confidence interval by Student's t."""
    known = values.dropna().to_numpy(float)
    mean = known.mean() if len(known) else np.nan
    if len(known) < 2:
        return mean, np.nan, np.nan
    margin = scipy.stats.t.ppf(0.975, len(known) - 1) * known.std(ddof=1) / np.sqrt(len(known))
    return mean, mean - margin, mean + margin


def _start(test: str, a: pd.Series, b: pd.Series) -> tuple[Row, np.ndarray, np.ndarray, bool]:
    """The row's description, the complete pairs, and whether they can be tested."""
    x, y = pd.concat([a, b], axis=1).dropna().to_numpy(float).T
    row = {"test": test, "comparison": f"{a.name} vs {b.name}", "n": len(x)}
    row |= dict(zip(("difference", "ci_low", "ci_high"), mean_interval(pd.Series(x - y)), strict=True))
    if len(x) < 3:
        row["note"] = "Not tested: fewer than 3 pairs."
    elif np.abs(x - y).max() < 1e-9:
        row |= {"p": 1.0, "effect_size": 0.0, "note": "The two are identical."}
    return row, x, y, "note" not in row


def t_test(a: pd.Series, b: pd.Series) -> Row:
    """A two-sided paired t-test of two named series, matched by their index.

    Cohen's d is the mean difference over the root of the two series' mean variance.
    """
    row, x, y, testable = _start("paired t", a, b)
    if testable:
        with warnings.catch_warnings(action="ignore"):  # Its Bayes factor, which is not used, overflows.
            result = pingouin.ttest(x, y, paired=True).iloc[0]
        row |= {"statistic": result["T"], "p": result["p_val"], "effect_type": "Cohen's d"}
        row["effect_size"] = np.copysign(result["cohen_d"], row["difference"])
    return row


def wilcoxon(a: pd.Series, b: pd.Series, alternative: str = "two-sided") -> Row:
    """Wilcoxon's signed-rank test. Equal pairs are dropped, so that they do not make it approximate."""
    row, x, y, testable = _start(f"Wilcoxon ({'two-sided' if alternative == 'two-sided' else 'one-sided'})", a, b)
    if testable:
        differences = (x - y)[np.abs(x - y) >= 1e-9]
        exact = len(differences) <= 200 and len(np.unique(np.abs(differences))) == len(differences)
        result = pingouin.wilcoxon(differences, alternative=alternative, method="exact" if exact else "auto").iloc[0]
        ranks = scipy.stats.rankdata(np.abs(differences))
        row |= {"statistic": result["W_val"], "p": result["p_val"], "effect_type": "rank-biserial r"}
        row["effect_size"] = np.sign(differences) @ ranks / ranks.sum()
        row["note"] = f"{a.name} is higher in {(differences > 0).sum()} of {len(x)}." + (
            "" if exact else " p is approximate."
        )
    return row


def tabulate(rows: Sequence[Row]) -> pd.DataFrame:
    """The table of tests, with Holm's correction within each `family`."""
    table = pd.DataFrame(list(rows))
    table = table.reindex(columns=[*COLUMNS, *(name for name in table if name not in COLUMNS)]).astype({"p": float})
    for _, family in table.dropna(subset="p").groupby("family"):
        table.loc[family.index, "p_corrected"] = pingouin.multicomp(family.p.to_numpy(), method="holm")[1]
    return table
