"""Repeated-measures ANOVAs of every pair of conditions."""

import itertools
import warnings

import numpy as np
import pandas as pd
import scipy.stats

from saliency_torch.stats.paired import Row


def pairwise_anovas(table: pd.DataFrame) -> list[Row]:
    """A row of `tests.csv` for each pair of columns, over the table's rows that have both.

    With two conditions, the ANOVA's F is the square of the paired t, and has the same p. SciPy
    takes those t-tests of all pairs together, in less time than pingouin's `rm_anova` takes for one.
    """
    pairs = list(itertools.combinations(table.columns, 2))
    firsts, seconds = zip(*pairs, strict=True)
    differences = table[list(firsts)].to_numpy(float) - table[list(seconds)].to_numpy(float)
    counts = np.isfinite(differences).sum(0)
    with warnings.catch_warnings(action="ignore"):  # About the pairs that cannot be tested, which get a note below.
        t_tests = scipy.stats.ttest_1samp(differences, 0, nan_policy="omit")
        statistics = t_tests.statistic**2
        effect_sizes = 1 / (1 + t_tests.df / statistics)
        means = np.nanmean(differences, 0)
        margins = scipy.stats.t.ppf(0.975, t_tests.df) * scipy.stats.sem(differences, nan_policy="omit")
    are_identical = np.nan_to_num(np.abs(differences)).max(0) < 1e-9

    rows = []
    for i, (first, second) in enumerate(pairs):
        row: Row = {"test": "repeated-measures ANOVA", "comparison": f"{first} vs {second}", "n": counts[i]}
        row |= {"difference": means[i], "ci_low": means[i] - margins[i], "ci_high": means[i] + margins[i]}
        if counts[i] < 3:
            row["note"] = "Not tested: fewer than 3 pairs."
        elif are_identical[i]:
            row |= {"p": 1.0, "effect_size": 0.0, "note": "The two are identical."}
        else:
            row |= {"statistic": statistics[i], "p": t_tests.pvalue[i], "note": f"F(1, {counts[i] - 1})"}
            row |= {"effect_size": effect_sizes[i], "effect_type": "partial eta²"}
        rows.append(row)
    return rows
