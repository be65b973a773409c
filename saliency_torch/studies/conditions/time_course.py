"""Saliency at the fixations as a trial goes on."""

import numpy as np
import pandas as pd

from saliency_torch.stats.crossed import CannotTest, crossed_mean
from saliency_torch.studies.conditions.design import Design

COLUMNS = ["level", "along", "position", "nss", "ci_low", "ci_high", "trials"]

_MOST_FIXATIONS = 20
_MOST_BINS = 15
_BIN_WIDTHS_MS = (250, 500, 1000, 2000, 5000, 10_000, 30_000, 60_000)


def _reached_by_half(design: Design, column: str) -> float:
    """The `order` or `onset` that half of the trials reach. Later points would be of the slow trials alone."""
    return design.fixations.groupby("trial_index")[column].max().median()


def _positions(design: Design) -> dict[str, pd.Series]:
    """Each fixation's place by number and, if it is known, by time: the middle of its bin in ms. NaN is not drawn."""
    orders = design.fixations.order
    last = min(_reached_by_half(design, "order"), orders.min() + _MOST_FIXATIONS - 1)
    positions = {"order": orders.where(orders <= last)}

    onsets = design.fixations.onset.clip(lower=0)
    if onsets.notna().any():
        end = max(_reached_by_half(design, "onset"), 0)
        width = next((width for width in _BIN_WIDTHS_MS if end < width * _MOST_BINS), end / (_MOST_BINS - 1))
        bins = onsets // width
        positions["onset"] = ((bins + 0.5) * width).where(bins <= end // width)
    return positions


def _mean_with_interval(rows: pd.DataFrame) -> tuple[float, float, float]:
    try:
        mean = crossed_mean(rows)
    except CannotTest:
        return rows.value.mean(), np.nan, np.nan
    return mean.value, *mean.interval


def trace_saliency(design: Design, nss: pd.Series) -> pd.DataFrame:
    """The content of `time_course.csv`, from the NSS of each row of `dataset.scored`."""
    points = []
    for along, positions in _positions(design).items():
        fixations = design.fixations.assign(position=positions, nss=nss)
        by_row = fixations.groupby(["row", "position"]).nss.mean().reset_index()
        by_row = by_row.join(design.rows[["observer", "image", "level"]], on="row").rename(columns={"nss": "value"})
        for (level, position), rows in by_row.groupby(["level", "position"], observed=True):
            points.append((level, along, position, *_mean_with_interval(rows), len(rows)))
    return pd.DataFrame(points, columns=COLUMNS)
