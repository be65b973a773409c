"""From rows that are gaze samples or events of any kind to rows that are fixations.

Both functions take and return tables in which `showing` numbers each unbroken viewing of an image,
whose rows are together and in order, and `gap` says that data is missing before a row.
"""

import numpy as np
import pandas as pd

from saliency_torch.data.log import Log

MIN_FIXATION_MS = 60
_SPEED_WINDOW_MS = 16
_MERGE_MS, _MERGE_DEG = 75, 0.5


def _gap_since_last(lost: np.ndarray, first_rows: np.ndarray, last_rows: np.ndarray) -> np.ndarray:
    """Whether any row between each fixation and the one before it is `lost`."""
    count = lost.cumsum()
    return count[first_rows] > np.r_[0, count[last_rows[:-1]]][: len(first_rows)]


def keep_fixation_events(rows: pd.DataFrame, log: Log) -> pd.DataFrame:
    """One row for each fixation of a table with an `event` column, which may repeat it for every sample."""
    rows = rows[rows.event != ""]
    kind = rows.event.str.lower()
    is_fixation = kind.str.startswith("fix").to_numpy(bool)
    lost = ~is_fixation & ~kind.str.contains("sacc").to_numpy(bool)
    positions = np.flatnonzero(is_fixation)
    if "event_index" in rows:
        identity = rows[["showing", "event_index"]].iloc[positions]
        starts = identity.ne(identity.shift()).any(axis=1).to_numpy()
        first_rows, last_rows = positions[starts], positions[np.roll(starts, -1)]
        log.note("The table has a row for each sample; each fixation was counted once.")
        # Such rows tell what lay between fixations, and their times may be in another unit than durations.
        rows = rows.drop(columns="duration", errors="ignore")
    else:
        first_rows = last_rows = positions
        log.drop("Events that are not fixations", len(rows) - len(positions))
    fixations = rows.iloc[first_rows]
    return fixations.assign(gap=fixations.gap | _gap_since_last(lost, first_rows, last_rows))


def detect_fixations(rows: pd.DataFrame, pixels_per_degree: float, threshold_deg_s: float, log: Log) -> pd.DataFrame:
    """Fixations as runs of samples slower than a threshold (I-VT).

    Speed is taken over about 16 ms, so that a fast tracker's noise does not count as movement.
    Runs less than 0.5° and 75 ms apart are one fixation, and those under 60 ms are dropped.
    """
    time, points = rows.onset.to_numpy(), rows[["x", "y"]].to_numpy() / pixels_per_degree
    period = float(rows.groupby("showing").onset.diff().median())
    lost = ~np.isfinite(points).all(1) | (np.diff(time, prepend=np.nan) > 2.5 * period + 1) | rows.gap.to_numpy()
    broken = lost | np.roll(lost, 1) | (np.diff(rows.showing, prepend=-1) != 0)
    stretch, index = broken.cumsum(), np.arange(len(rows))
    reach = int(_SPEED_WINDOW_MS / period / 2)
    before = np.maximum(index - 1 - reach, stretch.searchsorted(stretch))
    after = np.minimum(index + reach, stretch.searchsorted(stretch, "right") - 1)
    slow = ~broken & (
        np.hypot(*(points[after] - points[before]).T) * 1000 <= threshold_deg_s * (time[after] - time[before])
    )
    # `slow` describes the step into each sample, so a run also owns the sample before its first step.
    edges = np.diff(np.r_[False, slow, False].astype(int))
    first, last = np.flatnonzero(edges == 1) - 1, np.flatnonzero(edges == -1) - 1
    sums = np.r_[np.zeros((1, 2)), np.nan_to_num(points, posinf=0, neginf=0).cumsum(0)]

    def centres() -> np.ndarray:
        return (sums[last + 1] - sums[first]) / (last + 1 - first)[:, None]

    if len(first):
        near = np.hypot(*np.diff(centres(), axis=0).T) < _MERGE_DEG
        same = near & (time[first[1:]] - time[last[:-1]] < _MERGE_MS) & (stretch[first[1:]] == stretch[last[:-1]])
        first, last = first[np.r_[True, ~same]], last[np.r_[~same, True]]
    duration = time[last] - time[first] + period
    brief = duration < MIN_FIXATION_MS
    log.drop(f"Pauses shorter than {MIN_FIXATION_MS} ms", brief.sum())
    log.drop("Gaze samples with no position", (~np.isfinite(points).all(1)).sum())
    log.note(f"Gaze samples at {1000 / period:.0f} Hz became fixations by a threshold of {threshold_deg_s:g}°/s.")
    lost[first[brief & (duration >= MIN_FIXATION_MS / 2)]] = True  # Briefer ones are a saccade's own wobble.
    first, last, duration = first[~brief], last[~brief], duration[~brief]
    x, y = centres().T * pixels_per_degree
    fixations = rows.iloc[first].drop(columns="order", errors="ignore")
    return fixations.assign(x=x, y=y, duration=duration, gap=_gap_since_last(lost, first, last))
