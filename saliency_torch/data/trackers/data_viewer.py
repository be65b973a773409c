"""The fixation reports and sample reports of EyeLink Data Viewer. The image is in one of the experimenter's columns."""

import dataclasses

import numpy as np
import pandas as pd

from saliency_torch.data.tables import no_column
from saliency_torch.data.trackers.common import numbers_of, read_position
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows

_TRIAL = ("trial index", "trial label")

_LONG_FIXATION_MS = 1000


def _without_dots(recording: Recording) -> Recording:
    """A dot is a missing value, in columns of words too."""
    assert recording.own is not None
    return dataclasses.replace(recording, own=recording.own.replace(".", ""))


def _tracker_time(source: Source, name: str, request: Request) -> np.ndarray:
    """A column of times since the tracker was started. They are NaN if it was not exported."""
    times = numbers_of(source, [name], request)
    return np.full(len(source.cells), np.nan) if times is None else times.to_numpy()


def _from_interest_period(recording: Recording, source: Source, request: Request) -> Recording:
    """Fixations are timed from the start of the trial's recording, and the interest period is when the image was on."""
    recording = _without_dots(recording)
    rows = recording.rows
    if "onset" not in rows or "appeared" in rows:
        return recording
    delays = _tracker_time(source, "IP_START_TIME", request) - _tracker_time(source, "TRIAL_START_TIME", request)
    if not (delays > 0).any():
        return recording
    # A reported fixation reaches into its period. If many do not, someone has subtracted the delay already.
    ends_too_soon = rows.onset + rows.get("duration", _LONG_FIXATION_MS) < delays
    if ends_too_soon.sum() > len(np.unique(delays)) / 2:
        return recording
    request.log.note("Onsets count from the start of the interest period.")
    return dataclasses.replace(recording, rows=rows.assign(appeared=delays))


def _with_gaze(recording: Recording, source: Source, request: Request) -> Recording:
    """A sample report has columns for each eye, and for their average where both were recorded."""
    recording = _without_dots(recording)
    if "x" in recording.rows and "y" in recording.rows:
        return recording
    eyes = {}
    for eye in ("average", "left", "right"):
        position = read_position(source, [f"{eye} gaze #"], request)
        if position is not None:
            eyes[eye] = recording.rows.assign(x=position.x, y=position.y, eye=eye)
    if not eyes:
        raise no_column("for the y", list(source.cells.columns), "Name it with `columns={'y': NAME}`.")

    average = eyes.pop("average", None)
    if average is not None and request.eye == "auto" and (average.x.notna().mean() > 0.5 or not eyes):
        request.log.note("The average of the two eyes was used (`eye`).")
        return dataclasses.replace(recording, rows=average)
    return dataclasses.replace(recording, rows=pd.concat(eyes.values()) if eyes else average)


FIXATION_REPORT = TableFormat(
    name="Data Viewer's fixation report",
    signatures=[["current fix x"]],
    columns={
        "x": ("current fix x",),
        "y": ("current fix y",),
        "order": ("current fix index",),
        "onset": ("current fix start",),
        "end": ("current fix end",),
        "duration": ("current fix duration",),
        "trial": _TRIAL,
        "gap": ("previous sac contains blink", "current fix blink around"),
    },
    finish=_from_interest_period,
)

SAMPLE_REPORT = TableFormat(
    name="Data Viewer's sample report",
    signatures=[["left gaze x", "timestamp"], ["right gaze x", "timestamp"]],
    columns={"onset": ("timestamp",), "appeared": ("ip start time",), "trial": _TRIAL, "eye": ()},
    kind=Rows.RAW_SAMPLES,
    needs=(),
    finish=_with_gaze,
)
