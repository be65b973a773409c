"""SMI's tables: BeGaze's raw data and event statistics, and the samples of an IDF file.

`smi_events` reads the older event file.
"""

import dataclasses
import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from saliency_torch.data.tables import find_column, to_numbers, to_text
from saliency_torch.data.trackers.common import number_runs, numbers_of, pixels_in_a_degree, stated, without_columns
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows
from saliency_torch.data.trackers.timeline import place_in_showings

_EVENTS = {"visual intake": "fixation", "fixation": "fixation", "saccade": "saccade", "blink": "blink"}
"""SMI's words. Any other, such as `-`, is a sample that it could not classify."""

_BEGAZE_EYES = {"": "Binocular", "left": "Left", "right": "Right"}
_IDF_EYES = {"": "B", "left": "L", "right": "R"}

_STIMULUS_FILE = r"(?i).*\.(jpe?g|png|bmp|tiff?|gif|webp|rtf|pdf|avi|wmv|mp4|mkv)$"
"""A message that names such a file replaces what was on the screen."""

_TRACKER_COLUMNS = (
    r".*\[(px|mm|ms|s|°|°/s|°/s²|%|px²|h:m:s:ms)\]|[LRB] |(Category|Index|Gaze Vector|AOI|Annotation|Mouse|Scroll)\b"
    r"|(Type|Timing|Latency|Trigger|Frame|Aux\d|Pupil Confidence|Color|Content|Port Status|Eye L/R)$"
)


def with_setup(recording: Recording, preamble: Sequence[Sequence[str]], has_observer: bool) -> Recording:
    """Add what the lines above an IDF export's tables say of the observer and the screen."""
    rows = recording.rows
    subject = stated(preamble, "Subject")
    if subject and not has_observer:
        rows = rows.assign(observer=subject[0])

    labels = ("Calibration Area", "Stimulus Dimension [mm]", "Head Distance [mm]")
    pixels, size, distance = (to_numbers(pd.Series(stated(preamble, label), dtype=str), label) for label in labels)
    pixels_per_degree = None
    if len(pixels) == 2:
        rows = rows.assign(screen_width=pixels[0], screen_height=pixels[1])
        if len(size) and len(distance):
            pixels_per_degree = pixels_in_a_degree(pixels[0], size[0], distance[0])
    return dataclasses.replace(recording, rows=rows, pixels_per_degree=pixels_per_degree)


def place_by_messages(messages: pd.DataFrame, trial_ends: pd.Series, request: Request) -> pd.DataFrame:
    """A showing for each message that names a stimulus. It lasts until the next, or its trial's last row.

    Args:
        messages: with `time`, `trial` and `text`.
        trial_ends: each trial's last time.
        request: tells which names are images'.
    """
    names = messages.text.str.replace(r"^#\s*Message:\s*", "", regex=True)
    is_named_image = names.map(request.is_image).astype(bool) & ~names.str.isdecimal()
    messages = messages.assign(image=names)[names.str.match(_STIMULUS_FILE) | is_named_image].sort_values("time")
    next_message = messages.time.shift(-1, fill_value=np.inf)
    trial_end = messages.trial.map(trial_ends).astype(float)
    # A message may be filed under the trial before its own, after that trial's last row.
    trial_end = np.nextafter(trial_end.where(trial_end > messages.time, np.inf), np.inf)
    return pd.DataFrame(
        {"image": messages.image, "appeared": messages.time, "removed": np.minimum(next_message, trial_end)}
    )


def _events(categories: pd.Series) -> pd.Series:
    return categories.str.normalize("NFKC").str.lower().map(_EVENTS)


def _text(source: Source, headings: Sequence[str]) -> pd.Series | None:
    position = find_column(list(source.cells.columns), headings)
    return None if position is None else to_text(source.cells.iloc[:, position])


def _samples(
    rows: pd.DataFrame, source: Source, request: Request, eyes: Mapping[str, str], headings: Mapping[str, list[str]]
) -> tuple[pd.DataFrame, Rows]:
    """A row for each sample and eye, or for each binocular sample. `{}` in the headings stands for the eye."""
    parts = {}
    for eye, word in eyes.items():
        named = {role: [heading.format(word) for heading in options] for role, options in headings.items()}
        x, y = (numbers_of(source, named[axis], request, axis) for axis in "xy")
        if x is None or y is None:
            continue
        is_lost = (x == 0) & (y == 0)
        part = rows.assign(x=x.mask(is_lost), y=y.mask(is_lost), eye=eye)
        category = _text(source, named["event"])
        if category is not None and request.samples is not True:
            part["event"] = _events(category).fillna("unclassified")
            index = _text(source, named["index"])
            runs = number_runs(part.assign(index=index if index is not None else ""), ["recording", "event", "index"])
            part["event_index"] = runs.astype(str)
        parts[eye] = part

    if not parts:
        raise ValueError("it has no point of regard. Export it again with the gaze's position.")
    if "" in parts and (request.eye not in parts or len(parts) == 1):
        parts = {"": parts[""].drop(columns="eye")}
    elif "" in parts:
        del parts[""]
    labelled = [part for part in parts.values() if "event" in part and (part.event == "fixation").any()]
    if labelled:
        return pd.concat(labelled), Rows.LABELLED_SAMPLES
    return pd.concat(parts.values()).drop(columns=["event", "event_index"], errors="ignore"), Rows.RAW_SAMPLES


def _finish_raw_data(recording: Recording, source: Source, request: Request) -> Recording:
    rows = recording.rows
    rows = rows.assign(recording=number_runs(rows, ["observer", "image", "trial"]).astype(str))
    rows["appeared"] = rows.groupby("recording").onset.transform("min")
    if "group" in rows:  # Clicks, annotations and the line that starts a trial have rows too.
        rows = rows[rows.group.str.lower().isin(["eye", ""])]

    headings = {axis: [f"Point of Regard {{}} {axis}"] for axis in "xy"}
    headings |= {"event": ["Category {}", "Category"], "index": ["Index {}", "Index"]}
    rows, kind = _samples(rows, source, request, _BEGAZE_EYES, headings)
    return dataclasses.replace(recording, rows=rows, kind=kind, own=without_columns(recording.own, _TRACKER_COLUMNS))


def _finish_idf_samples(recording: Recording, source: Source, request: Request) -> Recording:
    rows = recording.rows
    is_sample = rows.type == "SMP"
    # A message's text stands in the first column of measurements.
    text = to_text(source.cells.iloc[:, 3])
    messages = pd.DataFrame({"time": rows.onset, "trial": rows.trial, "text": text})[rows.type == "MSG"]
    source = dataclasses.replace(source, cells=source.cells[is_sample])
    rows = rows[is_sample]

    rows = rows.assign(recording=number_runs(rows, ["image", "trial"]).astype(str))
    rows["appeared"] = rows.groupby("recording").onset.transform("min")
    headings = {axis: [f"{{}} POR {axis}"] for axis in "xy"} | {"event": ["{} Event Info"], "index": []}
    rows, kind = _samples(rows, source, request, _IDF_EYES, headings)

    own = without_columns(recording.own, _TRACKER_COLUMNS)
    if "image" not in rows or not any(map(request.is_image, rows.image.unique())):
        showings = place_by_messages(messages, rows.onset.groupby(rows.trial.to_numpy()).max(), request)
        if len(showings):
            rows = place_in_showings(rows, showings, request)
    recording = dataclasses.replace(recording, rows=rows, kind=kind, own=own)
    return with_setup(recording, source.preamble, "observer" in source.headings)


def _finish_event_statistics(recording: Recording, source: Source, request: Request) -> Recording:
    rows = recording.rows
    if re.search("trial", source.headings.get("onset") or source.headings.get("end", ""), re.IGNORECASE):
        rows = rows.assign(appeared=0.0)
    if "Raw" in source.headings.get("onset", ""):
        rows = rows.drop(columns="end", errors="ignore")
    if "event" in rows:
        rows = rows.assign(event=_events(rows.event).fillna(""))
    else:
        is_fixation = rows.x.notna()  # Saccades and blinks have rows too.
        rows = rows[is_fixation]
    if "eye" in rows:
        rows = rows.assign(eye=rows.eye.where(rows.eye.str.lower().isin(["left", "right"]), ""))
    # An event has a row for each area of interest that it falls in.
    rows = rows[~rows.filter(["observer", "image", "trial", "eye", "event", "onset", "x", "y"]).duplicated()]
    return dataclasses.replace(recording, rows=rows, own=without_columns(recording.own, _TRACKER_COLUMNS))


RAW_DATA = TableFormat(
    name="BeGaze's raw data",
    signatures=[["RecordingTime", f"Point of Regard {eye} X"] for eye in _BEGAZE_EYES.values()],
    columns={"onset": ("RecordingTime",), "group": ("Category Group",)},
    time_units={"onset": "ms"},
    needs=("onset",),
    on_screen=True,
    finish=_finish_raw_data,
)

IDF_SAMPLES = TableFormat(
    name="SMI's samples",
    signatures=[["Time", "Type", "Trial", f"{eye} POR X"] for eye in _IDF_EYES.values()],
    columns={"onset": ("Time",), "type": ("Type",)},
    time_units={"onset": "us"},
    needs=("onset",),
    on_screen=True,
    finish=_finish_idf_samples,
)

EVENT_STATISTICS = TableFormat(
    name="BeGaze's event statistics",
    signatures=[
        [f"Event {time}", f"{fixation} Position X"]
        for time in ("Start Trial Time", "Start Raw Time", "Duration")
        for fixation in ("Fixation", "Visual Intake")
    ],
    columns={
        "x": ("Fixation Position X", "Visual Intake Position X"),
        "y": ("Fixation Position Y", "Visual Intake Position Y"),
        "onset": ("Event Start Trial Time", "Event Start Raw Time"),
        "end": ("Event End Trial Time",),
        "duration": ("Event Duration",),
        "event": ("Category",),
        "eye": ("Eye L/R",),
    },
    time_units={"onset": "ms", "end": "ms", "duration": "ms"},
    on_screen=True,
    finish=_finish_event_statistics,
)
