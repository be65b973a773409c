"""Putting rows in the order in which they happened, and finding which fixations a saccade joins."""

import numpy as np
import pandas as pd

MAX_SACCADE_MS = 120
"""A longer pause between two fixations holds a blink or a lost fixation."""


def split_showings(rows: pd.DataFrame) -> pd.DataFrame:
    """Sort by showing and time, and number the showings in a column `showing`.

    A showing ends where `trial` changes, where `order` or `onset` starts again, and, without
    `order`, where the observer's rows move to another image.
    """
    keys = [key for key in ("observer", "image", "trial") if key in rows]
    rows = rows.assign(showing=rows.groupby(keys, sort=False).ngroup())
    clock = next((name for name in ("order", "onset") if name in rows), None)
    visit = rows.showing.ne(rows.groupby("observer", sort=False).showing.shift()).groupby(rows.observer).cumsum()
    if clock is None:
        rows = rows.assign(visit=visit).sort_values("showing", kind="stable")
        return rows.assign(showing=_changes(rows, ["showing", "visit"]).cumsum())

    if rows[clock].isna().any():
        # A row with no place in time stays after the row above it.
        rows = rows.assign(
            **{clock: rows.groupby("showing")[clock].ffill().fillna(-np.inf)}, untimed=rows[clock].isna()
        )
    timed = rows[~rows.untimed] if "untimed" in rows else rows
    steps = timed.groupby("showing")[clock].diff().dropna()
    repeats = timed.duplicated(["showing", clock])
    shuffled = (steps < 0).sum() > max(len(steps) / 3, 1)
    one_row_each = "event_index" not in rows
    tied = steps.index[(steps == 0) & (timed[clock][steps.index] > timed[clock].min())]
    if one_row_each and ((shuffled and repeats.any()) or (clock == "order" and len(tied))):
        raise ValueError(
            f"row {tied[0] if len(tied) else repeats.idxmax()} repeats an earlier row's observer, image and {clock}. "
            "If the image was shown twice, name the column that tells the showings apart with data.columns.trial."
        )
    if shuffled or (clock == "order" and not repeats.any()):
        rows = rows.sort_values(["showing", clock], kind="stable")
        return rows.assign(showing=_changes(rows, ["showing"]).cumsum())
    rows = rows.assign(visit=visit).sort_values("showing", kind="stable")
    return rows.assign(showing=(_changes(rows, ["showing", "visit"]) | (rows[clock].diff() < 0)).cumsum())


def _changes(rows: pd.DataFrame, columns: list[str]) -> pd.Series:
    return rows[columns].ne(rows[columns].shift()).any(axis=1)


def link_saccades(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `first` (of its showing) and `follows` (a saccade led here from the row above)."""
    first = _changes(rows, ["showing"])
    follows = ~first & ~rows.gap
    if "order" in rows:
        steps = rows.order.diff()
        follows &= (steps > 0) & (steps <= steps[~first & (steps > 0)].min())
        first &= rows.order <= max(rows.order.min(), rows.order[first].median())
    if "onset" in rows and "duration" in rows:
        pause = rows.onset - (rows.onset + rows.duration).shift()
        usual = pause[~first].median()
        if 0 <= usual <= 2 * MAX_SACCADE_MS:  # Otherwise the two columns are not on one clock.
            follows &= ~(pause > max(MAX_SACCADE_MS, 2 * usual))
    return rows.assign(first=first, follows=follows)
