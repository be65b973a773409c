"""PsychoPy's ioHub tables: `FixationEndEvent`, `MonocularEyeSampleEvent` and `BinocularEyeSampleEvent`.

Positions are from the centre of the screen with y upwards, in the window's units, which the table does not name.
Times are in seconds.
"""

import dataclasses

import pandas as pd

from saliency_torch.data.screen import Screen
from saliency_torch.data.trackers.common import numbers_of, without_columns
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows

_AXES = Screen(origin="center", y_up=True)

_EYES = {"21": "left", "22": "right", "left": "left", "right": "right"}
"""ioHub's codes. Its others mean one eye of either side, or the mean of both."""

_LOST_STATUS = {"left": (20, 22), "right": (2, 22)}

_LARGEST_ANGLE = 60
"""Positions beyond this cannot be degrees, centimetres or fractions of a screen."""

_TRACKER_COLUMNS = (
    r"(average|peak|start|end|left|right)_(gaze|eye|angle|raw|pupil|ppd|velocity)|(gaze|eye_cam|angle|raw|ppd)_[xyz]$"
    r"|(experiment|session|device|event|filter)_id$|(device|logged)_time$|(type|delay|status|confidence_interval)$"
    r"|pupil_measure|velocity_"
)


def _require_known_axes(rows: pd.DataFrame, request: Request) -> None:
    """Stop unless the user has said, or the values show, that they are pixels from the centre."""
    positions = rows[["x", "y"]].dropna()
    if positions.empty:
        return
    if request.screen.units is None and positions.abs().quantile(0.9).max() < _LARGEST_ANGLE:
        raise ValueError(
            "its positions are too small to be pixels, and PsychoPy does not save its units. Name the window's with "
            "`Screen(units='heights')`, `Screen(units='norm')` or `Screen(units='degrees')`."
        )
    if request.screen.origin is None and (positions < 0).any(axis=1).mean() < 0.1:
        raise ValueError(
            "PsychoPy measures from the screen's centre, but hardly any of its positions are negative. Set "
            "`Screen(origin='center', y_up=True)`, or, if they were converted, `Screen(origin=0, y_up=False)`."
        )
    if request.screen.origin is None:
        request.log.note("PsychoPy's positions were read from the screen's centre, with y upwards (`screen`).")


def _finish(recording: Recording, rows: pd.DataFrame, request: Request) -> Recording:
    if "eye" in rows:
        rows = rows.assign(eye=rows.eye.str.lower().map(_EYES).fillna(""))
    _require_known_axes(rows, request)
    return dataclasses.replace(recording, rows=rows, own=without_columns(recording.own, _TRACKER_COLUMNS))


def _finish_fixations(recording: Recording, source: Source, request: Request) -> Recording:
    return _finish(recording, recording.rows, request)


def _finish_one_eye(recording: Recording, source: Source, request: Request) -> Recording:
    rows = recording.rows
    status = numbers_of(source, ["status"], request)
    if status is not None:
        rows = rows.assign(x=rows.x.mask(status > 0), y=rows.y.mask(status > 0))
    return _finish(recording, rows, request)


def _finish_two_eyes(recording: Recording, source: Source, request: Request) -> Recording:
    status = numbers_of(source, ["status"], request)
    parts = []
    for eye, codes in _LOST_STATUS.items():
        part = recording.rows.assign(eye=eye)
        for axis in "xy":
            part[axis] = numbers_of(source, [f"{eye}_gaze_{axis}"], request)
            if status is not None:
                part[axis] = part[axis].mask(status.isin(codes))
        parts.append(part)
    return _finish(recording, pd.concat(parts), request)


FIXATIONS = TableFormat(
    name="PsychoPy's fixations",
    signatures=[["average_gaze_x", "average_gaze_y", "time", "duration"]],
    # An event's `time` is when it was reported, which for these is the fixation's end.
    columns={"x": ("average_gaze_x",), "y": ("average_gaze_y",), "onset": (), "end": ("time",)},
    time_units={"end": "s", "duration": "s"},
    axes=_AXES,
    finish=_finish_fixations,
)

ONE_EYE = TableFormat(
    name="PsychoPy's samples",
    signatures=[["logged_time", "time", "gaze_x", "gaze_y"]],
    columns={"x": ("gaze_x",), "y": ("gaze_y",), "onset": ("time",)},
    kind=Rows.RAW_SAMPLES,
    time_units={"onset": "s"},
    axes=_AXES,
    finish=_finish_one_eye,
)

TWO_EYES = TableFormat(
    name="PsychoPy's samples",
    signatures=[["logged_time", "time", "left_gaze_x", "left_gaze_y", "right_gaze_x", "right_gaze_y"]],
    columns={"onset": ("time",)},
    kind=Rows.RAW_SAMPLES,
    time_units={"onset": "s"},
    axes=_AXES,
    needs=("onset",),
    finish=_finish_two_eyes,
)
