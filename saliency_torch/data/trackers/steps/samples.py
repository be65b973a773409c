"""Detecting fixations in raw gaze samples, which are in showings as `split_showings` leaves them."""

import numpy as np
import pandas as pd

from saliency_torch.data.geometry import Frame, with_axes
from saliency_torch.data.log import Log
from saliency_torch.data.trackers.format import Request
from saliency_torch.data.trackers.sequence import row_number
from saliency_torch.data.trackers.steps.events import MIN_FIXATION_MS, Collapsed, sample_period, sum_since_last
from saliency_torch.data.trackers.steps.kinds import IF_FIXATIONS

_SAMPLE_PERIODS_MS = (0.4, 110)
"""From the fastest trackers to webcams."""

_SPEED_WINDOW_MS = 16
"""Speed is taken over about this long, so that a fast tracker's noise does not count as movement."""

_MERGE_MS = 75
_MERGE_DEG = 0.5
"""Two slow runs that are closer than both are one fixation."""


def _speeds(times: np.ndarray, points: np.ndarray, stretch: np.ndarray, period: float) -> np.ndarray:
    """Degrees a second in the step into each sample, measured within its unbroken `stretch`."""
    positions = np.arange(len(times))
    reach = int(_SPEED_WINDOW_MS / period / 2)
    before = np.maximum(positions - 1 - reach, stretch.searchsorted(stretch))
    after = np.minimum(positions + reach, stretch.searchsorted(stretch, "right") - 1)
    distances = np.linalg.norm(points[after] - points[before], axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(distances == 0, 0, 1000 * distances / (times[after] - times[before]))


def _slow_runs(is_slow: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first and last sample of each run. A run also owns the sample from which its first step starts."""
    edges = np.diff(is_slow.astype(int), prepend=0, append=0)
    return np.flatnonzero(edges == 1) - 1, np.flatnonzero(edges == -1) - 1


def _means(points: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    sums = np.vstack([[0, 0], np.nan_to_num(points).cumsum(axis=0)])
    return (sums[last + 1] - sums[first]) / (last + 1 - first)[:, None]


def _by_velocity(rows: pd.DataFrame, degrees_per_unit: np.ndarray, threshold_deg_s: float, log: Log) -> Collapsed:
    """Fixations as runs of samples that are slower than a threshold (I-VT).

    Args:
        rows: with `onset`, `x`, `y`, `gap` and `showing`.
        degrees_per_unit: `(N, 2)`, for each row's x and y.
        threshold_deg_s: the highest speed within a fixation.
        log: takes the settings, and what is left out.
    """
    times = rows.onset.to_numpy()
    positions = rows[["x", "y"]].to_numpy()
    points = positions * degrees_per_unit
    period = sample_period(rows)
    has_no_position = np.isnan(points).any(axis=1) | np.isnan(times)
    starts_showing = (rows.showing.diff() != 0).to_numpy()
    comes_late = ~starts_showing & (np.diff(times, prepend=np.nan) > 2.5 * period + 1)
    is_lost = has_no_position | comes_late | rows.gap.to_numpy()
    is_break = is_lost | np.roll(is_lost, 1) | starts_showing
    stretch = is_break.cumsum()

    first, last = _slow_runs(~is_break & (_speeds(times, points, stretch, period) <= threshold_deg_s))
    if len(first):
        is_near = np.linalg.norm(np.diff(_means(points, first, last), axis=0), axis=1) < _MERGE_DEG
        is_soon = times[first[1:]] - times[last[:-1]] < _MERGE_MS
        joins = is_near & is_soon & (stretch[first[1:]] == stretch[last[:-1]])
        first = first[np.append(True, ~joins)]
        last = last[np.append(~joins, True)]

    durations = times[last] - times[first] + period
    is_brief = durations < MIN_FIXATION_MS
    # A pause of half that length breaks the saccade. A briefer one is the saccade's own wobble.
    is_lost[first[is_brief & (durations >= MIN_FIXATION_MS / 2)]] = True
    log.drop(f"Pauses shorter than {MIN_FIXATION_MS} ms", is_brief.sum())
    log.drop("Gaze samples with no position", has_no_position.sum())
    log.note(f"Gaze samples at {1000 / period:.0f} Hz became fixations by a threshold of {threshold_deg_s:g}°/s.")

    first = first[~is_brief]
    last = last[~is_brief]
    x, y = _means(positions, first, last).T
    gaps = sum_since_last(is_lost, first, last) > 0
    return Collapsed(rows.iloc[first].assign(x=x, y=y, duration=durations[~is_brief], gap=gaps), first, last)


def _degrees_per_unit(rows: pd.DataFrame, frame: Frame, request: Request) -> np.ndarray:
    """For each sample's x and y. A screen of unknown size is taken to be the image."""
    screen = with_axes(request.screen, frame.axes)
    if screen.units == "degrees":
        return np.ones((len(rows), 2))
    if frame.pixels_per_degree is None:
        raise ValueError(f"finding fixations in gaze samples needs `pixels_per_degree`. {IF_FIXATIONS}")
    if screen.units in (None, "pixels"):
        return np.full((len(rows), 2), 1 / frame.pixels_per_degree)

    of = "image" if frame.on_image else "screen"
    sizes = rows.reindex(columns=[f"{of}_width", f"{of}_height"]).to_numpy(float, copy=True)
    if screen.size is not None and not frame.on_image:
        sizes[:] = screen.size
    if np.isnan(sizes).any():
        if "image" not in rows:
            raise ValueError("finding fixations in shares of the screen needs `Screen(size=(WIDTH, HEIGHT))`.")
        codes, names = pd.factorize(rows.image)
        extents = np.array([request.image_size(name) or (1, 1) for name in names], float)[codes]
        sizes = np.where(np.isnan(sizes), extents * screen.zoom(extents), sizes)
    lengths = screen.to_pixels(np.ones_like(sizes), sizes) - screen.to_pixels(np.zeros_like(sizes), sizes)
    return np.abs(lengths) / frame.pixels_per_degree


def detect_fixations(rows: pd.DataFrame, frame: Frame, request: Request) -> Collapsed:
    """The fixations in samples whose positions are measured as `frame` says."""
    if "onset" not in rows:
        raise ValueError(
            "its rows lie as close together as gaze samples, which need their times. Name that column with "
            f"`columns={{'onset': NAME}}`. {IF_FIXATIONS}"
        )
    period = sample_period(rows)
    if not _SAMPLE_PERIODS_MS[0] <= period <= _SAMPLE_PERIODS_MS[1]:
        raise ValueError(
            f"the gaze samples are {period:g} ms apart. Set `time_unit='s'` or `time_unit='us'`. {IF_FIXATIONS}"
        )
    # The fastest trackers give two samples one millisecond.
    is_repeat = rows.onset.groupby(rows.showing).diff() == 0
    if period > 1.5 and is_repeat.mean() > 0.4:
        raise ValueError(
            f"row {row_number(rows, is_repeat)} and many others repeat a sample's time. If they are of two eyes or "
            "several people, name that column with `columns={'eye': NAME}` or `columns={'observer': NAME}`."
        )
    return _by_velocity(rows, _degrees_per_unit(rows, frame, request), request.velocity_deg_s, request.log)
