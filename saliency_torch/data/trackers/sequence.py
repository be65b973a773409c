"""Putting rows in the order in which they happened, and finding which fixations a saccade joins."""

import numpy as np
import pandas as pd

MAX_SACCADE_MS = 120
"""A longer pause between two fixations holds a blink or a lost fixation."""

ROUNDING_MS = 34
"""Trackers differ on whether an event includes its last sample, and the slowest take 30 a second."""

_SHOWING_IDS = ["observer", "image", "trial", "recording", "appeared"]


def changes(table: pd.DataFrame) -> pd.Series:
    """Whether each row differs from the one above. The first does, and two missing values do not."""
    differs = np.arange(len(table)) == 0
    for _, column in table.items():
        differs[1:] |= np.diff(pd.factorize(column)[0]) != 0
    return pd.Series(differs, table.index)


def value_codes(column: pd.Series) -> np.ndarray:
    """A number for each of a column's values, whatever they are."""
    return pd.factorize(column.astype(str) if column.dtype == object else column)[0]


def row_number(rows: pd.DataFrame, is_meant: pd.Series | np.ndarray) -> int:
    """The number in the file of the first row that is meant."""
    numbers = rows.row if "row" in rows else rows.index
    return int(np.asarray(numbers)[np.asarray(is_meant)][0])


def is_fixation(rows: pd.DataFrame) -> pd.Series:
    """Whether each row is a fixation, or a sample of one, as far as its `event` says."""
    if "event" not in rows:
        return pd.Series(True, rows.index)
    return rows.event.str.startswith("fix")


def showing_ids(rows: pd.DataFrame) -> pd.Series:
    """A number that rows share if no column of ids tells their showings apart."""
    ids = np.zeros(len(rows), np.int64)
    for name in _SHOWING_IDS:
        if name in rows:
            codes, values = pd.factorize(rows[name], use_na_sentinel=False)
            if name == "image":
                codes = pd.factorize(np.array([str(image).casefold() for image in values]))[0][codes]
            ids = pd.factorize(ids * len(values) + codes)[0]
    return pd.Series(ids, rows.index)


def _visits(rows: pd.DataFrame, ids: pd.Series) -> pd.Series:
    """A count that rises whenever an observer's rows move on to other ids."""
    in_order = pd.factorize(rows.observer)[0].argsort(kind="stable")
    visits = np.empty(len(rows), np.int64)
    visits[in_order] = (np.diff(ids.to_numpy()[in_order], prepend=-1) != 0).cumsum()
    return pd.Series(visits, rows.index)


def _refuse_ties(rows: pd.DataFrame, is_tied: pd.Series, clock: str) -> None:
    if is_tied.any():
        raise ValueError(
            f"row {row_number(rows, is_tied)} repeats an earlier row's observer, image and {clock}. Name the column "
            "that tells them apart: `columns={'trial': NAME}` if the image was shown twice, `columns={'eye': NAME}` "
            "or `columns={'observer': NAME}`."
        )


def split_showings(rows: pd.DataFrame, are_samples: bool = False) -> pd.DataFrame:
    """Sort rows by showing and time, and number the showings in a column `showing`.

    A showing ends where an id changes, where the observer's rows move to another image, and where `order`, or else
    `onset`, starts again. Rows in no particular order are sorted, if no two of them could belong to two showings.

    Args:
        rows: with `observer`, and a unique index.
        are_samples: whether rows may share a time, or step back by a little.
    """
    ids = showing_ids(rows)
    visits = _visits(rows, ids)
    clock = next((name for name in ("order", "onset") if name in rows), None)
    if clock is None:
        in_order = np.lexsort((visits, ids))
        starts = changes(pd.DataFrame({"id": ids, "visit": visits}).iloc[in_order])
        return rows.iloc[in_order].assign(showing=starts.cumsum())

    # Other events may be counted or listed apart from fixations. They stay after the row above, like untimed rows.
    times = rows[clock] if are_samples else rows[clock].where(is_fixation(rows))
    is_timed = times.notna()
    times = times.groupby(ids).ffill()
    steps = times.groupby(ids).diff().where(is_timed)
    times = times.fillna(-np.inf)
    steps_back = steps < (-MAX_SACCADE_MS if are_samples else 0)
    is_repeat = steps == 0
    if steps_back.any():
        is_repeat = is_timed & pd.DataFrame({"id": ids, "time": times.where(is_timed)}).duplicated()
    is_shuffled = steps_back.sum() > max(steps.count() / 3, 1)
    if is_shuffled and not are_samples:
        _refuse_ties(rows, is_repeat, clock)
    if clock == "order":
        # A showing may have had one fixation, so the lowest number can come twice in a row.
        _refuse_ties(rows, (steps == 0) & (times > times[is_timed].min()), clock)

    comes_back = visits.groupby(ids).diff() > 0
    takes_turns = comes_back.sum() > len(rows) / 2
    if is_shuffled or (clock == "order" and steps_back.any() and not is_repeat.any()):
        starts = pd.Series(False, rows.index)
    elif clock == "order":
        goes_on = (steps == 1) | (takes_turns & (steps > 0))
        starts = (steps <= 0) | (comes_back & ~goes_on)
    elif takes_turns:
        starts = steps_back
        rows = rows.assign(gap=comes_back | rows.get("gap", False))
    else:
        starts = steps_back | comes_back

    repetitions = starts.groupby(ids).cumsum()
    if clock == "onset":
        times = rows.onset.fillna(times)
    in_order = np.lexsort((times, repetitions, ids))
    starts = changes(pd.DataFrame({"id": ids, "repetition": repetitions}).iloc[in_order])
    return rows.iloc[in_order].assign(showing=starts.cumsum())


def link_saccades(rows: pd.DataFrame) -> pd.DataFrame:
    """Add `follows` to fixations that are in showings: whether a saccade led here from the row above."""
    continues = rows.showing.diff() == 0
    follows = continues & ~rows.gap if "gap" in rows else continues
    if "onset" in rows and "duration" in rows:
        pause = rows.onset - (rows.onset + rows.duration).shift()
        usual = pause[continues].median()
        if -ROUNDING_MS <= usual <= 2 * MAX_SACCADE_MS:  # Otherwise the pauses are not saccades' lengths.
            follows = follows & ~(pause > max(MAX_SACCADE_MS, 2 * usual))
    return rows.assign(follows=follows)
