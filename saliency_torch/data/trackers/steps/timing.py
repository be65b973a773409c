"""Counting each showing's fixations from 1, timing them from the image's appearance, and checking those times."""

import numpy as np
import pandas as pd

from saliency_torch.data.log import Log
from saliency_torch.data.trackers.sequence import ROUNDING_MS, changes, is_fixation, row_number

_FEWEST_STEPS = 10
"""Fewer values than this say little about a column's unit."""

_PLAUSIBLE_MS = (10, 20_000)
"""Fixations last, and are followed by the next, within this range."""

_USUAL_MS = (80, 1500)
"""The usual fixation of any study does so within this range, which is narrow enough to tell a column's unit."""

_FACTORS = (1e3, 1e-3, 1e-6)
"""From seconds, microseconds and nanoseconds."""

_LATEST_START_MS = 1000
"""On a clock that starts with the image, the usual showing's first row has come by then."""

_LATEST_FIRST_NUMBER = 10
"""A recording's only showing, whose count starts later than this, was cut from a longer one."""

_MOST = 0.8


def _spans(rows: pd.DataFrame, starts: pd.Series, ends: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """Each showing's lowest start, and for each but a recording's first, whether the one before had ended by then."""
    first_rows = np.flatnonzero(np.diff(rows.showing, prepend=-1))
    lowest = np.fmin.reduceat(starts.to_numpy(), first_rows)
    highest = np.fmax.reduceat(ends.to_numpy(), first_rows)
    ids = [pd.factorize(rows[name].iloc[first_rows])[0] for name in ("observer", "recording") if name in rows]
    in_order = np.lexsort([lowest, *ids])
    is_same_recording = (np.diff(np.array(ids)[:, in_order]) == 0).all(axis=0)
    runs_on = lowest[in_order][1:] > highest[in_order][:-1]
    return lowest, runs_on[is_same_recording]


def count_from_one(rows: pd.DataFrame, log: Log) -> pd.Series:
    """Each fixation's place in its showing. Gaps in the file's own count are kept."""
    by_showing = rows.groupby("showing")
    if "order" not in rows:
        return by_showing.cumcount() + 1
    numbers = rows.order.to_numpy()
    steps = np.diff(numbers)[np.diff(rows.showing) == 0]
    counts_events = "event" in rows and len(steps) > 0 and np.median(steps) > 1
    always_skips = len(steps) >= _FEWEST_STEPS and steps.min() > 1
    if counts_events or always_skips or not (numbers % 1 == 0).all():
        # The numbers put the rows in order, but count something else.
        return by_showing.cumcount() + 1

    lowest, runs_on = _spans(rows, rows.order, rows.order)
    is_running = runs_on.mean() > _MOST if len(runs_on) else np.median(lowest) > _LATEST_FIRST_NUMBER
    if is_running:
        log.note("The count of fixations runs on from trial to trial, so it was started again at 1 in each.")
        return (rows.order - by_showing.order.transform("min") + 1).astype(int)
    return (rows.order - min(lowest.min() - 1, 0)).astype(int)


def has_running_clock(rows: pd.DataFrame) -> bool:
    """Whether `onset` runs on from showing to showing. `began` is the time of each showing's first row."""
    middles = rows.onset + rows.duration.fillna(0) / 2 if "duration" in rows else rows.onset
    _, runs_on = _spans(rows, rows.began, middles)
    if len(runs_on) and runs_on.mean() > _MOST and rows.began.max() > _LATEST_START_MS / 2:
        return True
    return bool(rows.began[rows.order == 1].abs().median() > _LATEST_START_MS)


def time_from_appearance(rows: pd.DataFrame, is_running: bool, log: Log) -> pd.Series:
    """Each fixation's onset from when its image appeared, or failing that from its showing's first row."""
    appeared = rows.get("appeared", pd.Series(np.nan, rows.index))
    if is_running and appeared.isna().any():
        log.note(
            "The clock runs on from trial to trial, and the file does not say when images appeared, so onsets count "
            "from each showing's first row (`columns={'appeared': NAME}`)."
        )
        appeared = appeared.fillna(rows.began)
    return rows.onset - appeared.fillna(0)


def without_earlier_fixations(rows: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Drop the fixations that had ended when their image appeared. The count starts after them."""
    if not {"onset", "duration", "appeared"} <= set(rows):
        return rows
    is_earlier = (rows.onset < rows.appeared) & (rows.onset + rows.duration <= rows.appeared)
    if not is_earlier.any():
        return rows
    log.drop("Fixations while no image was shown", is_earlier.sum())
    if "order" in rows:
        rows = rows.assign(order=rows.order - is_earlier.groupby(rows.showing).transform("sum"))
    return rows[~is_earlier]


def _factor(lengths: np.ndarray) -> float:
    """What turns fixations' lengths into ms. It is 1 unless they cannot be ms, and fit just one other unit."""
    lengths = lengths[lengths > 0]
    if len(lengths) < _FEWEST_STEPS:
        return 1
    usual = np.median(lengths)
    may_count_samples = usual < _PLAUSIBLE_MS[0] and (lengths % 1 == 0).all()
    fitting = [factor for factor in _FACTORS if _USUAL_MS[0] <= usual * factor <= _USUAL_MS[1]]
    return fitting[0] if fitting and not may_count_samples else 1


def in_milliseconds(rows: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Convert fixations' times that are plainly in another unit. Onsets in s often stand beside durations in ms."""
    is_meant = is_fixation(rows).to_numpy()
    factors = {}
    if "duration" in rows:
        factors["duration"] = _factor(rows.duration.to_numpy()[is_meant])
    if "onset" in rows:
        steps = np.diff(rows.onset.to_numpy()[is_meant])
        if _factor(steps) != 1:  # Nearly any table is settled without looking at its showings.
            continues = ~changes(rows.filter(["observer", "image", "trial"])[is_meant]).to_numpy()[1:]
            factors["onset"] = _factor(steps[continues]) if continues.mean() > 0.5 else 1
            factors["appeared"] = factors["onset"]
    for role, factor in factors.items():
        if factor != 1 and role in rows:
            log.note(f"The values for {role!r} cannot be ms, and were multiplied by {factor:g}.")
            rows = rows.assign(**{role: rows[role] * factor})
    return rows


def _require_milliseconds(values: pd.Series, what: str, role: str) -> None:
    values = values[values > 0]
    is_telling = len(values) >= _FEWEST_STEPS or (values % 1 != 0).any() or (values > _PLAUSIBLE_MS[1]).any()
    if is_telling and not values.between(*_PLAUSIBLE_MS).mean() > 0.25:
        raise ValueError(
            f"{what} {values.median():g} ms. Set `time_unit='s'` or `time_unit='us'`, or put the unit in the heading, "
            f"as in '{role} [s]'. If that column holds something else, set `columns={{{role!r}: ''}}`."
        )


def check_times(rows: pd.DataFrame) -> None:
    """Raise unless each showing's fixations follow one another in time, without overlapping."""
    durations = rows.get("duration", pd.Series(np.nan, rows.index))
    if (durations < 0).any():
        raise ValueError(
            f"row {row_number(rows, durations < 0)} has a negative duration. Leave the cell empty if it is unknown."
        )
    _require_milliseconds(durations, "the usual fixation lasts", "duration")
    if "onset" not in rows:
        return

    steps = rows.onset.groupby(rows.showing).diff()
    if (steps < 0).any():
        raise ValueError(
            f"row {row_number(rows, steps < 0)} begins earlier than the fixation before it. If the image was shown "
            "twice, name the trials with `columns={'trial': NAME}`; else check `columns={'onset': NAME}`."
        )
    _require_milliseconds(steps, "the usual fixation follows the last after", "onset")
    previous = durations.shift()
    overlaps = (steps == 0) | (previous - steps > (previous / 2).clip(upper=ROUNDING_MS))
    if overlaps.any():
        raise ValueError(
            f"row {row_number(rows, overlaps)} begins before the fixation before it has ended, so the rows are not "
            "one scanpath. If they are gaze samples, set `samples=True`; if of two eyes or several people, name "
            "that column with `columns={'eye': NAME}` or `columns={'observer': NAME}`; else check "
            "`columns={'onset': NAME}` and `columns={'duration': NAME}`."
        )
