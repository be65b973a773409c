"""From rows that are events of any kind, or samples with the tracker's labels, to rows that are fixations.

The rows are in showings, as `split_showings` leaves them.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.log import Log
from saliency_torch.data.paths import some_of
from saliency_torch.data.trackers.recording import Rows
from saliency_torch.data.trackers.sequence import ROUNDING_MS, changes, is_fixation, value_codes

MIN_FIXATION_MS = 60


class Collapsed(NamedTuple):
    """Fixations, with the positions of each one's first and last row among the rows that they were made from."""

    fixations: pd.DataFrame
    first: np.ndarray
    last: np.ndarray


def sum_since_last(values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The sum of `values` over the rows after each fixation's predecessor, up to its own first row."""
    totals = np.cumsum(values)
    before = np.concatenate([[0], totals[last[:-1]]])
    return totals[first] - before[: len(first)]


def sample_period(rows: pd.DataFrame) -> float:
    """The usual time from one sample to the next, or NaN."""
    if "onset" not in rows:
        return np.nan
    steps = rows.onset.diff()[rows.showing.diff() == 0]
    return float(steps[steps > 0].median())


def _gaps(rows: pd.DataFrame, first: np.ndarray, last: np.ndarray, row_lengths: pd.Series | float) -> np.ndarray:
    """Whether gaze was lost before each fixation. An unclassified moment is too brief to hide a fixation."""
    is_lost = rows.gap.to_numpy()
    if "event" not in rows:
        return sum_since_last(is_lost, first, last) > 0
    is_unclassified = rows.event.str.startswith("unclass")
    is_seen = is_fixation(rows) | is_unclassified | rows.event.str.contains("sacc") | (rows.event == "")
    unclassified_ms = (is_unclassified * row_lengths).fillna(0).to_numpy()
    has_loss = sum_since_last(is_lost | ~is_seen.to_numpy(), first, last) > 0
    return has_loss | (sum_since_last(unclassified_ms, first, last) >= MIN_FIXATION_MS)


def require_known_events(rows: pd.DataFrame) -> None:
    """Raise if rows with positions are labelled, but in words that say nothing of fixations."""
    if "event" not in rows or is_fixation(rows).any():
        return
    labels = rows.event[rows.x.notna()]
    unknown = labels[~labels.str.contains("sacc|blink|unclass|notfound")].unique().tolist()
    if unknown:
        raise ValueError(
            f"none of its events, such as {some_of(unknown)}, is a fixation, whose name must start with 'fix'. "
            "Rename them, or set `columns={'event': ''}` to read the rows without that column."
        )


def keep_fixations(rows: pd.DataFrame, log: Log) -> Collapsed:
    """The fixations among rows that are one event each."""
    positions = np.flatnonzero(is_fixation(rows))
    log.drop("Events that are not fixations", len(rows) - len(positions))
    gaps = _gaps(rows, positions, positions, rows.get("duration", 0.0))
    return Collapsed(rows.iloc[positions].assign(gap=gaps), positions, positions)


def _fixation_starts(rows: pd.DataFrame, kind: Rows) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the samples that are in fixations, and whether each begins one."""
    is_in = is_fixation(rows)
    if "event" not in rows:
        is_in = rows.event_index != "" if "event_index" in rows else rows.x.notna()
    if "event_index" in rows:
        identity = rows[["showing", "event_index"]]
    elif kind is Rows.FIXATION_SAMPLES:
        identity = rows[["showing", "x", "y"]]
    else:
        identity = rows[["showing"]].assign(run=(~is_in).cumsum())
    return np.flatnonzero(is_in), changes(identity[is_in]).to_numpy()


def _true_onsets(rows: pd.DataFrame, collapsed: Collapsed, period: float) -> np.ndarray:
    """A fixation that was under way when its image appeared has its full duration, so it began before its rows."""
    fixations, first, last = collapsed
    onsets = fixations.onset.to_numpy()
    starts_showing = (rows.showing.diff() != 0).to_numpy()
    ends = rows.onset.shift(-1).where(rows.showing.diff(-1) == 0).to_numpy()[last]
    earlier = ends - fixations.duration.to_numpy()
    rounding = ROUNDING_MS if np.isnan(period) else 1.5 * period
    return np.where(starts_showing[first] & (earlier < onsets - rounding), earlier, onsets)


def collapse_samples(rows: pd.DataFrame, kind: Rows, log: Log) -> Collapsed:
    """One row for each fixation that the tracker marked in its samples."""
    positions, starts = _fixation_starts(rows, kind)
    first = positions[starts]
    last = positions[np.roll(starts, -1)]
    by_fixation = rows.filter(["x", "y", "duration"]).iloc[positions].groupby(starts.cumsum())
    values = by_fixation.last()
    if kind is Rows.LABELLED_SAMPLES:
        values[["x", "y"]] = by_fixation[["x", "y"]].mean()
    if len(first) < len(positions):
        log.note("The table has a row for each sample; each fixation was counted once.")

    # Rows that repeat their fixation's onset say nothing of the samples' times.
    period = sample_period(rows.iloc[positions].assign(showing=starts.cumsum()))
    is_of_samples = "duration" in rows and rows.duration.median() < 1.5 * period
    if "onset" in rows and ("duration" not in rows or is_of_samples):
        times = rows.onset.to_numpy()
        values["duration"] = times[last] - times[first] + period
    fixations = rows.iloc[first].assign(**{name: column.to_numpy() for name, column in values.items()})
    collapsed = Collapsed(fixations.assign(gap=_gaps(rows, first, last, period)), first, last)
    if "onset" not in rows:
        return collapsed
    return collapsed._replace(fixations=collapsed.fixations.assign(onset=_true_onsets(rows, collapsed, period)))


def varying_columns(own: pd.DataFrame, rows: pd.DataFrame, collapsed: Collapsed) -> list[str]:
    """The own columns whose value changes from sample to sample within a fixation."""
    in_fixation = np.zeros(len(rows) + 1, int)
    np.add.at(in_fixation, collapsed.first + 1, 1)
    np.add.at(in_fixation, collapsed.last + 1, -1)
    later = np.flatnonzero(in_fixation.cumsum()[:-1])
    if not len(later):
        return []
    positions = own.index.get_indexer(rows.row)
    varying = []
    for heading, column in own.items():
        codes = value_codes(column)[positions]
        if (codes[later] != codes[later - 1]).any():
            varying.append(str(heading))
    return varying
