"""iMotions' sensor data: a row for each sample of any sensor, on which the current fixation's values repeat."""

import dataclasses

import numpy as np
import pandas as pd

from saliency_torch.data.tables import to_text
from saliency_torch.data.trackers.common import number_runs, numbers_of, one_row_a_fixation, stated, without_columns
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows

NOT_THE_HEADER = ("#Display name", "#Channel identifier")
"""How the rows start that repeat the headings above the header, from version 8 on."""

_LOST = -1

_TRACKER_COLUMNS = (
    r"Row$|(UTC|Sample)?Time|MediaTime|EventSource|StimType|Duration$|CollectionPhase|ExportDate|Study ?Name"
    r"|ET_|Gaze|Interpolated|Fixation|Saccade|Pupil|Distance|Camera|Validity|Blink"
)

_RESPONDENT_FACTS = ("Age", "Gender", "Group")


def _gaze(source: Source, request: Request) -> pd.DataFrame | None:
    """Each sample's x and y, or the mean of the eyes'. Rows of other sensors have NaN, and lost ones -1."""
    gaze = pd.DataFrame()
    for axis in "xy":
        both = numbers_of(source, [f"Gaze {axis}"], request, axis)
        eyes = [numbers_of(source, [f"ET_Gaze{eye}{axis}", f"Gaze{eye}{axis}"], request) for eye in ("Left", "Right")]
        columns = [column for column in ([both] if both is not None else eyes) if column is not None]
        if not columns:
            return None
        values = pd.concat(columns, axis=1)
        gaze[axis] = values.mask(values == _LOST).mean(axis=1).fillna(values.min(axis=1))
    return gaze


def _while_shown(rows: pd.DataFrame, time: pd.Series | None) -> pd.DataFrame:
    """The rows at which an image was on the screen, with `recording` and `appeared`."""
    if "slide_event" in rows and (rows.slide_event == "StartMedia").any() and time is not None:
        is_start = rows.slide_event == "StartMedia"
        is_shown = rows.slide_event.where(rows.slide_event != "").ffill() == "StartMedia"
        rows = rows.assign(recording=is_start.cumsum(), appeared=time.where(is_start).ffill())
        if "image" in rows:
            rows["image"] = rows.image.where(is_start).ffill()
        return rows[is_shown]

    rows = rows.assign(recording=number_runs(rows, ["observer", "image", "slide_type"]))
    if "slide_type" in rows:
        # The blank before an image bears the image's name.
        rows = rows[~rows.slide_type.str.contains("interslide", case=False)]
    return rows


def _samples(rows: pd.DataFrame, gaze: pd.DataFrame | None, time: pd.Series | None) -> pd.DataFrame:
    if gaze is None or time is None:
        raise ValueError(
            "it has no fixations, nor timed gaze. Run the gaze analysis in iMotions, and export the sensor data again."
        )
    rows = rows.filter(["observer", "image", "trial", "recording", "appeared"])
    rows = rows.assign(x=gaze.x, y=gaze.y, onset=time).dropna(subset=["x", "onset"])
    rows.loc[(rows.x == _LOST) & (rows.y == _LOST), ["x", "y"]] = np.nan
    return rows.drop_duplicates(["recording", "onset"])


def _of_trials(own: pd.DataFrame | None, rows: pd.DataFrame) -> pd.DataFrame | None:
    """The columns that hold something, and never change during a showing. The rest are other sensors'."""
    own = without_columns(own, _TRACKER_COLUMNS)
    if own is None:
        return None
    own = own.loc[rows.index]
    changes = own.ne(own.shift())[rows.recording.eq(rows.recording.shift())].any()
    return own.loc[:, ~changes.to_numpy() & (own != "").any().to_numpy()]


def _finish(recording: Recording, source: Source, request: Request) -> Recording:
    rows = recording.rows
    if "event_index" not in rows and "onset" in rows:
        rows = rows.assign(event_index=to_text(rows.onset))
    is_version_7 = "StimulusName" in source.cells
    time = numbers_of(source, ["MediaTime"], request) if is_version_7 else None
    has_fixations = {"x", "y", "event_index"} <= set(rows) and request.samples is not True
    if time is None and not (is_version_7 and has_fixations):
        time = numbers_of(source, ["Timestamp"], request)

    respondent = stated(source.preamble, "Respondent Name")
    if respondent and "observer" not in source.headings:
        rows = rows.assign(observer=respondent[0])
    rows = _while_shown(rows, time)
    if is_version_7 and (has_fixations or "MediaTime" in source.cells):
        rows = rows.assign(appeared=0.0)

    gaze = _gaze(source, request)
    if has_fixations:
        kind = Rows.FIXATIONS
        is_lost = pd.Series(False, rows.index) if gaze is None else (gaze.loc[rows.index] == _LOST).all(axis=1)
        in_fixation = rows.x.notna() & ~rows.event_index.isin(["", str(_LOST)])
        rows = one_row_a_fixation(rows, in_fixation, is_lost)
    else:
        kind = Rows.RAW_SAMPLES
        rows = _samples(rows, gaze, time)

    own = _of_trials(recording.own, rows)
    own = pd.DataFrame(index=rows.index) if own is None else own
    for fact in _RESPONDENT_FACTS:
        for value in stated(source.preamble, f"Respondent {fact}")[:1]:
            own[f"Respondent {fact}"] = value
    return dataclasses.replace(recording, rows=rows.astype({"recording": str}), kind=kind, own=own)


SENSOR_DATA = TableFormat(
    name="iMotions' sensor data",
    signatures=[
        ["StimulusName", "FixationSeq"],
        ["StimulusName", "SlideType", "EventSource"],
        ["SourceStimuliName"],
        ["Fixation Index by Stimulus"],
    ],
    columns={
        "observer": ("Respondent Name", "Respondent", "Name"),
        "image": ("SourceStimuliName", "StimulusName", "Stimulus Name"),
        "event_index": ("FixationSeq", "Fixation Index", "Fixation Index by Stimulus"),
        "x": ("Fixation X",),
        "y": ("Fixation Y",),
        "onset": ("Fixation Start",),
        "duration": ("Fixation Duration",),
        "slide_event": ("SlideEvent",),
        "slide_type": ("SlideType",),
        "order": (),
        "end": (),
    },
    time_units={"onset": "ms", "duration": "ms"},
    needs=(),
    on_screen=True,
    finish=_finish,
)
