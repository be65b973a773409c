"""Tobii Studio's exports: a row a sample, with fixations in pixels on the image as it was shown."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

from saliency_torch.data.tables import no_column
from saliency_torch.data.trackers.common import read_position
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows
from saliency_torch.data.trackers.tobii_pro_lab import recordings_as_observers

_GAZE = (
    ("GazePoint# (MCSpx)", True),
    ("GazePoint# (ADCSpx)", False),
    ("GazePoint#", False),
)
"""The headings of the gaze's own position, and whether each is on the image and not the screen."""

_PARTICIPANT = ("participant:", "participant name:")
"""Studio 1 and 2 name the participant above the header."""


def companions(files: Sequence[Path]) -> set[Path]:
    """Studio 1 and 2 can write a recording's fixations and events again, beside `NAME-All-Data.tsv`."""
    kinds = (
        "Fixation-Data",
        "Event-Data",
    )
    whole = [file for file in files if "-All-Data" in file.name]
    return {file.with_name(file.name.replace("All-Data", kind)) for file in whole for kind in kinds}


def _with_gaze(recording: Recording, source: Source, request: Request) -> Recording:
    for heading, on_image in _GAZE:
        position = read_position(source, [heading], request)
        if position is not None:
            rows = recording.rows.assign(x=position.x, y=position.y)
            is_labelled = "event" in rows and request.samples is not True
            kind = Rows.LABELLED_SAMPLES if is_labelled else Rows.RAW_SAMPLES
            return dataclasses.replace(recording, rows=rows, kind=kind, on_image=on_image)
    raise no_column("for the gaze point", list(source.cells.columns), "Export it again with GazePointX and GazePointY.")


def _finish(recording: Recording, source: Source, request: Request) -> Recording:
    if "x" in request.columns:
        heading = source.headings["x"].casefold()
        recording = dataclasses.replace(recording, on_image="mcs" in heading or "mapped" in heading)
    elif request.samples is True or "x" not in recording.rows or "y" not in recording.rows:
        recording = _with_gaze(recording, source, request)

    rows = recordings_as_observers(recording.rows, request)
    for label, *values in filter(None, source.preamble):
        if label.casefold() in _PARTICIPANT and any(values) and "observer" not in rows:
            rows = rows.assign(observer=next(filter(None, values)))
    if "image" in rows:
        rows = rows.assign(image=rows.image.replace("No media", ""))
    if "event_index" in rows:
        rows = rows.assign(event_index=rows.event_index.replace(["0", "-1"], ""))
    if "notice" in rows:
        rows = rows[(rows.notice == "") | rows.x.notna()]
    is_lost = (rows.x == 0) & (rows.y == 0)
    return dataclasses.replace(recording, rows=rows.assign(x=rows.x.mask(is_lost), y=rows.y.mask(is_lost)))


_SHARED = {
    "recording": ("RecordingName",),
    "event_index": ("FixationIndex",),
    "order": (),
    "image_width": ("MediaWidth",),
    "image_height": ("MediaHeight",),
}

EXPORT = TableFormat(
    name="Tobii Studio 3's export",
    signatures=[["FixationPointX (MCSpx)"], ["GazePointX (MCSpx)"], ["GazePointX (ADCSpx)"]],
    columns={
        **_SHARED,
        "image": ("MediaName",),
        "x": ("FixationPointX (MCSpx)",),
        "y": ("FixationPointY (MCSpx)",),
        "onset": ("RecordingTimestamp",),
        "duration": ("GazeEventDuration",),
        "event": ("GazeEventType",),
        "image_left": ("MediaPosX (ADCSpx)",),
        "image_top": ("MediaPosY (ADCSpx)",),
    },
    kind=Rows.FIXATION_SAMPLES,
    time_units={"onset": "ms", "duration": "ms"},
    on_image=True,
    needs=(),
    finish=_finish,
)

ALL_DATA = TableFormat(
    name="Tobii Studio 1 or 2's export",
    signatures=[["MappedFixationPointX"]],
    columns={
        **_SHARED,
        "image": ("StimuliName",),
        "x": ("MappedFixationPointX",),
        "y": ("MappedFixationPointY",),
        "onset": ("Timestamp",),
        "duration": ("FixationDuration",),
        "notice": ("Event",),
        "image_left": ("MediaPosX",),
        "image_top": ("MediaPosY",),
    },
    kind=Rows.FIXATION_SAMPLES,
    time_units={"onset": "ms", "duration": "ms"},
    on_image=True,
    finish=_finish,
)
