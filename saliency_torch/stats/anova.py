"""Repeated-measures ANOVAs of every pair of conditions."""

import itertools
import math
from dataclasses import replace

import pandas as pd

from saliency_torch.stats.paired import TestResult, t_test


def _as_anova(paired_t: TestResult) -> TestResult:
    """With two conditions, F is the square of the paired t, and has the same p."""
    anova = replace(paired_t, test="repeated-measures ANOVA")
    if math.isnan(paired_t.statistic):
        return anova
    f_ratio = paired_t.statistic**2
    degrees_of_freedom = paired_t.n - 1
    return replace(
        anova,
        statistic=f_ratio,
        effect_size=1 - degrees_of_freedom / (f_ratio + degrees_of_freedom),
        effect_type="partial eta²",
        note=f"F(1, {degrees_of_freedom})",
    )


def pairwise_anovas(table: pd.DataFrame, *, family: str = "", metric: str = "") -> dict[tuple[str, str], TestResult]:
    """Test each pair of conditions, over the subjects that have both.

    Args:
        table: a row a subject, and a column a condition.
        family, metric: for the results.

    Returns:
        The tests by the names of their two columns, in the table's order.
    """
    tests = {}
    for first, second in itertools.combinations(table.columns, 2):
        tests[first, second] = _as_anova(t_test(table[first], table[second], family=family, metric=metric))
    return tests
