"""Telling fixations from gaze samples by their values."""

import numpy as np
import pandas as pd

from saliency_torch.data.trackers.format import Request
from saliency_torch.data.trackers.recording import Rows
from saliency_torch.data.trackers.sequence import is_fixation, showing_ids

_SAMPLE_MS = 40
"""Samples come sooner after one another than this, and fixations later."""

_SLOW_SAMPLE_MS = 80
"""A webcam's samples may come this far apart, but fixations still do not. It holds for rows with no durations."""

_SMALL_STEP = 0.06
"""Samples usually lie closer together than this share of all positions' spread, and fixations further apart."""

_FEWEST_SAMPLES = 20

_MOST = 0.6
"""The share of steps that must be short. Half of them are in a list of two eyes' fixations."""

_REPEATING = 0.2
"""If more than this share of rows repeat the position above them, that is no chance."""

IF_FIXATIONS = "If the rows are fixations, set `samples=False`."


def _steps(rows: pd.DataFrame) -> pd.DataFrame:
    """How each row that could be a fixation differs from the last such row of its showing."""
    positions = np.flatnonzero(is_fixation(rows) & rows.x.notna())
    ids = showing_ids(rows).to_numpy()[positions]
    in_order = ids.argsort(kind="stable")
    continues = np.diff(ids[in_order]) == 0
    later = positions[in_order][1:][continues]
    earlier = positions[in_order][:-1][continues]
    steps = {}
    for name in ("x", "y", "order", "onset", "duration"):
        if name in rows:
            values = rows[name].to_numpy()
            steps[name] = values[later] - values[earlier]
    return pd.DataFrame(steps, rows.index[later])


def _repeats_fixations(steps: pd.DataFrame) -> bool:
    """Whether rows stay at one position more often than fixations do by chance."""
    repeats = (steps.x == 0) & (steps.y == 0)
    if "onset" in steps:
        repeats &= steps.onset.abs() < _SAMPLE_MS
    elif "order" in steps and (len(steps) < _FEWEST_SAMPLES or repeats.all()):
        repeats &= steps.order == 0
    return bool(repeats.mean() > _REPEATING)


def _is_unfiltered(rows: pd.DataFrame, steps: pd.DataFrame) -> bool:
    """Whether the tracker calls each sample a fixation of its own, as Tobii's filter `Raw` does."""
    if "onset" not in steps or not 0 < steps.onset.median() < _SAMPLE_MS:
        return False
    if "event_index" in rows:
        indices = rows.event_index[steps.index]
        return bool((indices != indices.shift()).mean() > 0.8)
    return "duration" in rows and bool(rows.duration[steps.index].median() < _SAMPLE_MS)


def _are_close(rows: pd.DataFrame, steps: pd.DataFrame) -> bool:
    """Whether rows follow one another as closely as samples do, in time or else in space."""
    if len(steps) < _FEWEST_SAMPLES - 1:
        return False
    is_near = np.hypot(steps.x, steps.y).quantile(_MOST) < _SMALL_STEP * np.hypot(rows.x.std(), rows.y.std())
    if "onset" not in steps:
        return bool(is_near)
    period = steps.onset.abs().quantile(_MOST)
    longest_period = _SAMPLE_MS if "duration" in rows else _SLOW_SAMPLE_MS
    return bool(1.5 < period < longest_period or (is_near and period > 0))


def _have_own_durations(rows: pd.DataFrame, steps: pd.DataFrame) -> bool:
    """Whether durations are those of one fixation a row, and not of a sample or of the fixation that it is in."""
    if "duration" not in rows:
        return False
    if "onset" not in rows:
        return bool(rows.duration.median() >= _SAMPLE_MS and (steps.duration != 0).mean() > 0.5)
    period = steps.onset.abs().quantile(_MOST)
    # Fixations that were timed in seconds seem close, and last about as long as their steps.
    are_in_seconds = period <= 1.5 and rows.duration.median() < period
    return bool(period >= _SAMPLE_MS or are_in_seconds)


def find_kind(rows: pd.DataFrame, stated: Rows, request: Request) -> Rows:
    """What a row is, given what the format and the user say."""
    if stated in (Rows.POINTS, Rows.RAW_SAMPLES):
        return stated
    has_labels = "event" in rows or "event_index" in rows
    steps = _steps(rows)
    if request.samples is True:
        if stated is Rows.FIXATION_SAMPLES and "x" not in request.columns:
            raise ValueError(
                "`samples=True` needs the gaze's own positions, and not the tracker's fixations. Name them with "
                "`columns={'x': NAME}` and `columns={'y': NAME}`."
            )
        return Rows.RAW_SAMPLES
    if stated is Rows.FIXATION_SAMPLES and "x" in request.columns:
        return Rows.LABELLED_SAMPLES if has_labels else _kind_by_values(rows, steps, request)
    if stated is Rows.FIXATION_SAMPLES and request.samples == "auto" and _is_unfiltered(rows, steps):
        request.log.note("The tracker's fixations are single samples, so fixations were detected in them.")
        return Rows.RAW_SAMPLES
    has_row_each = "order" in rows and "event_index" not in rows and not _repeats_fixations(steps)
    if stated is Rows.FIXATION_SAMPLES and has_row_each:
        return Rows.FIXATIONS
    if stated in (Rows.FIXATION_SAMPLES, Rows.LABELLED_SAMPLES):
        return stated
    return _kind_by_values(rows, steps, request)


def _kind_by_values(rows: pd.DataFrame, steps: pd.DataFrame, request: Request) -> Rows:
    may_be_samples = request.samples == "auto" and _are_close(rows, steps)
    is_counted = "order" in steps and (steps.order == 0).mean() > 0.5
    if _repeats_fixations(steps):
        # A slow tracker's gaze in whole pixels repeats too, but less often than a fixation's position does.
        is_steady = ((steps.x == 0) & (steps.y == 0)).mean() > 0.75
        if is_steady or not may_be_samples or "duration" in rows or "onset" not in rows:
            return Rows.FIXATION_SAMPLES
    if not may_be_samples or _have_own_durations(rows, steps):
        return Rows.FIXATIONS
    if "event" in rows or "event_index" in rows or is_counted:
        return Rows.LABELLED_SAMPLES
    return Rows.RAW_SAMPLES
