"""The fixation reports and sample reports of EyeLink Data Viewer. The image is in one of the experimenter's columns."""

import dataclasses

import pandas as pd

from saliency_torch.data.tables import find_column, no_column, to_numbers
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows

_TRIAL = ("trial index", "trial label")


def _without_dots(recording: Recording, source: Source, request: Request) -> Recording:
    """A dot is a missing value, in columns of words too."""
    assert recording.own is not None
    return dataclasses.replace(recording, own=recording.own.replace(".", ""))


def _with_gaze(recording: Recording, source: Source, request: Request) -> Recording:
    """A sample report has columns for each eye, and for their average where both were recorded."""
    recording = _without_dots(recording, source, request)
    if "x" in recording.rows and "y" in recording.rows:
        return recording
    header = list(source.cells.columns)
    eyes = {}
    for eye in ("average", "left", "right"):
        across, down = (find_column(header, [f"{eye} gaze {axis}"]) for axis in "xy")
        if across is not None and down is not None:
            x, y = (to_numbers(source.cells.iloc[:, at], header[at], request.decimal) for at in (across, down))
            eyes[eye] = recording.rows.assign(x=x, y=y, eye=eye)
    if not eyes:
        raise no_column("for the y", header, "Name it with `columns={'y': NAME}`.")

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
    finish=_without_dots,
)

SAMPLE_REPORT = TableFormat(
    name="Data Viewer's sample report",
    signatures=[["left gaze x", "timestamp"], ["right gaze x", "timestamp"]],
    columns={"onset": ("timestamp",), "trial": _TRIAL, "eye": ()},
    kind=Rows.RAW_SAMPLES,
    needs=(),
    finish=_with_gaze,
)
