"""Repeated-measures ANOVAs of every pair of conditions."""

import itertools

import pandas as pd

from saliency_torch.stats.paired import Row, t_test


def _as_anova(paired_t: Row) -> Row:
    """With two conditions, F is the square of the paired t, and has the same p."""
    row: Row = paired_t | {"test": "repeated-measures ANOVA"}
    if "statistic" in row:
        freedom = row["n"] - 1
        row["statistic"] = row["statistic"] ** 2
        row["effect_size"] = 1 - freedom / (row["statistic"] + freedom)
        row |= {"effect_type": "partial eta²", "note": f"F(1, {freedom})"}
    return row


def pairwise_anovas(table: pd.DataFrame) -> list[Row]:
    """A row of `tests.csv` for each pair of columns, over the table's rows that have both."""
    columns = [table[name] for name in table]
    return [_as_anova(t_test(first, second)) for first, second in itertools.combinations(columns, 2)]
