"""Tobii Pro Lab's data export: a row a sample, with whichever columns were ticked.

Positions are the screen's pixels (DACS), or shares of the image (MCS). Durations are in ms, and timestamps in ms or μs.
"""

import dataclasses

import pandas as pd

from saliency_torch.data.screen import Screen
from saliency_torch.data.tables import no_column
from saliency_torch.data.trackers.common import read_position
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows
from saliency_torch.data.trackers.sequence import changes

_ON_SCREEN = ("{}", "{} DACSpx", "{} RCSpx")
_ON_IMAGE = ("{} MCSnorm",)
"""How the versions name a position. A unit in brackets, such as `[DACS px]`, needs no entry."""

_LONGEST_PERIOD_MS = 200


def _spellings(name: str, patterns: tuple[str, ...] = _ON_SCREEN) -> tuple[str, ...]:
    return tuple(pattern.format(name) for pattern in patterns)


def _refuse_glasses(source: Source) -> None:
    """A wearable tracker's positions are in its scene camera's video, which moves with the head."""
    headings = [heading.casefold().replace(" ", "") for heading in source.cells.columns]
    if any(
        heading.startswith(("mappedfixation", "mappedgaze", "gyrox")) or "[mcspx]" in heading for heading in headings
    ):
        raise ValueError(
            "its positions are in the video of a scene camera, and not on an image. Map them onto a snapshot in Pro "
            "Lab, and name the mapped columns with `columns={'x': NAME}` and `columns={'y': NAME}`."
        )


def _with_positions(recording: Recording, source: Source, request: Request) -> Recording:
    """Take the tracker's fixations if there are any, on the screen if the image's place there is known."""
    rows = recording.rows
    if "x" in rows and "y" in rows:
        return recording
    _refuse_glasses(source)
    is_placed = "image_left" in rows and "image_width" in rows
    frames = (_ON_SCREEN, _ON_IMAGE) if is_placed or request.screen != Screen() else (_ON_IMAGE, _ON_SCREEN)
    names = ("gaze point",) if request.samples is True else ("fixation point", "gaze point")
    for name in names:
        for patterns in frames:
            position = read_position(source, _spellings(f"{name} #", patterns), request)
            if position is None or position.x.isna().all():
                continue
            kind = Rows.FIXATION_SAMPLES
            if name == "gaze point":
                is_labelled = "event" in rows and rows.event.str.startswith("Fix").any() and request.samples is not True
                kind = Rows.LABELLED_SAMPLES if is_labelled else Rows.RAW_SAMPLES
            recording = dataclasses.replace(recording, rows=rows.assign(x=position.x, y=position.y), kind=kind)
            if patterns is _ON_IMAGE:
                request.log.note(f"Positions are the {name}s on the image (MCSnorm).")
                return dataclasses.replace(recording, axes=Screen(units="fractions", y_up=False), on_image=True)
            request.log.note(f"Positions are the {name}s on the screen.")
            return recording
    raise no_column(f"with a {names[0]}", list(source.cells.columns), "Export it again with its X and Y ticked.")


def _in_milliseconds(rows: pd.DataFrame) -> pd.DataFrame:
    """Whether timestamps are in μs is an option of the export, which a heading need not show."""
    if "duration" in rows:
        events = rows[changes(rows.filter(["event", "event_index", "duration"]))]
        are_microseconds = (events.onset.diff() / events.duration.shift()).median() > 100
    else:
        are_microseconds = rows.onset.diff().median() > _LONGEST_PERIOD_MS
    if not are_microseconds:
        return rows
    return rows.assign(**rows.filter(["onset", "appeared"]) / 1000)


def _eye_tracker_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """Without the rows of the mouse, other sensors and events. An image's start event says when it appeared."""
    if "notice" in rows and "onset" in rows:
        started = rows.onset.where(rows.notice.str.endswith("StimulusStart"))
        recordings = changes(rows.reindex(columns=["observer", "recording"])).cumsum()
        rows = rows.assign(appeared=started.groupby(recordings).ffill())
    if "sensor" in rows and (rows.sensor.str.lower() == "eye tracker").any():
        return rows[rows.sensor.str.lower() == "eye tracker"]
    is_sample = rows.notice == "" if "notice" in rows else pd.Series(True, rows.index)
    if "mouse_x" in rows:
        is_sample &= rows.mouse_x == ""
    return rows[is_sample]


def recordings_as_observers(rows: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Keep the recordings of an export that does not name its participants from being pooled as one person."""
    if "observer" in rows or "observer" in request.columns or "recording" not in rows or rows.recording.nunique() < 2:
        return rows
    request.log.note("The export does not name its participants, so each recording is taken as one.")
    return rows.assign(observer=rows.recording)


def _finish(recording: Recording, source: Source, request: Request) -> Recording:
    recording = _with_positions(recording, source, request)
    rows = _eye_tracker_rows(recording.rows)
    assert recording.own is not None
    own = recording.own
    if "stimulus" in rows:
        own = own.assign(**{source.headings["stimulus"]: recording.rows.stimulus})
    if "stimulus" in rows and "image" not in request.columns:
        has_media = "image" in rows and any(map(request.is_image, rows.image.unique()))
        if "image" not in rows or (not has_media and any(map(request.is_image, rows.stimulus.unique()))):
            rows = rows.assign(image=rows.stimulus)
    rows = recordings_as_observers(rows, request)
    if "event_index" in rows and "event" not in rows:
        # Saccades have their own count, and no fixation point.
        rows = rows.assign(event_index=rows.event_index.where(rows.x.notna(), ""))
    if "onset" in rows:
        rows = _in_milliseconds(rows)
    return dataclasses.replace(recording, rows=rows, own=own)


EXPORT = TableFormat(
    name="Tobii Pro Lab's export",
    signatures=[
        *([heading] for heading in _spellings("fixation point x", _ON_SCREEN + _ON_IMAGE)),
        *([heading, "recording timestamp"] for heading in _spellings("gaze point x", _ON_SCREEN + _ON_IMAGE)),
    ],
    columns={
        "x": (),
        "y": (),
        "stimulus": ("presented stimulus name",),
        "image": ("presented media name",),
        "recording": ("recording name",),
        # Windows-1252 has no μ, so a spreadsheet may have saved `[μs]` as `[?s]`.
        "onset": ("recording timestamp", "recording timestamp ?s", "computer timestamp", "eyetracker timestamp"),
        "duration": ("gaze event duration", "eye movement event duration"),
        "event": ("eye movement type",),
        "event_index": ("eye movement type index",),
        "screen_width": ("recording resolution width",),
        "screen_height": ("recording resolution height",),
        "image_left": _spellings("presented media position x"),
        "image_top": _spellings("presented media position y"),
        "image_width": ("presented media width",),
        "image_height": ("presented media height",),
        "sensor": ("sensor",),
        "notice": ("event",),
        "mouse_x": _spellings("mouse position x"),
    },
    kind=Rows.FIXATION_SAMPLES,
    time_units={"onset": "ms", "duration": "ms"},
    needs=(),
    finish=_finish,
)
