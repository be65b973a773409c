"""pymovements' events and samples: saved as Feather or CSV, or as its own objects and polars frames.

A position is one column of lists, or, once unnested, a column for each component. `pixel` is in pixels and
`position` in degrees. An event's `location` may be either, and by default is in degrees.
"""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.data.paths import some_of
from saliency_torch.data.screen import Screen
from saliency_torch.data.tables import to_numbers
from saliency_torch.data.trackers.common import numbers_of, without_columns
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows

_COMPONENTS = {2: ("x", "y"), 4: ("xl", "yl", "xr", "yr"), 6: ("xl", "yl", "xr", "yr", "xa", "ya")}
"""The components of one eye, of both, or of both and their average."""

_DEGREES = Screen(units="degrees", origin="center", y_up=False)

_LARGEST_ANGLE = 60
"""No screen reaches this many degrees from its centre, and no image is so few pixels wide."""

_TRACKER_COLUMNS = r"(offset|location|pixel|position|velocity|acceleration)(_[xy][lra]?)?$"

_SCREEN_COLUMNS = {"screen_width": ("screen_width",), "screen_height": ("screen_height",)}


def _components(source: Source, name: str, request: Request) -> pd.DataFrame:
    """The numbers of a position, in columns named as in `_COMPONENTS`. It has none if the table lacks it."""
    unnested = {part: numbers_of(source, [f"{name}_{part}"], request) for part in (*_COMPONENTS[2], *_COMPONENTS[4])}
    components = pd.DataFrame({part: values for part, values in unnested.items() if values is not None})
    if not components.empty or name not in source.cells:
        return components

    lists = source.cells[name].dropna()
    if pd.api.types.is_string_dtype(lists):  # pandas writes a list into CSV as `[1.5 2.5]` or `[1.5, 2.5]`.
        words = lists[lists != ""].str.strip("[]() ").str.split(r",?\s+|,", regex=True, expand=True)
        components = words.apply(lambda column: to_numbers(column, name, "point"))
    else:
        components = pd.DataFrame(lists.tolist(), lists.index, dtype=float)
    if components.shape[1] not in _COMPONENTS:
        return pd.DataFrame()
    return components.set_axis(_COMPONENTS[components.shape[1]], axis=1).reindex(source.cells.index)


def _with_positions(rows: pd.DataFrame, components: pd.DataFrame) -> pd.DataFrame:
    """Add `x` and `y`. Where there are two eyes' components, each row is its own eye's, or is repeated for both."""
    if "x" in components:
        return rows.assign(x=components.x, y=components.y)
    left = rows.assign(x=components.xl, y=components.yl, eye="left")
    right = rows.assign(x=components.xr, y=components.yr, eye="right")
    if "eye" not in rows:
        return pd.concat([left, right])
    return pd.concat([left[rows.eye != "right"], right[rows.eye != "left"]])


def _location_axes(rows: pd.DataFrame, request: Request) -> Screen:
    """Degrees from the centre, or pixels. The two never share a range."""
    positions = rows[["x", "y"]].dropna()
    if request.screen.units is not None or positions.empty:
        return _DEGREES if request.screen.units == "degrees" else Screen()
    if positions.abs().quantile(0.99).max() > _LARGEST_ANGLE:
        return Screen()
    if not (positions < 0).any(axis=None):
        raise ValueError(
            "its locations could be pixels or degrees. Set `Screen(units='pixels')` or `Screen(units='degrees')`."
        )
    request.log.note("pymovements' locations were read as degrees from the screen's centre, with y downwards.")
    return _DEGREES


def _one_detectors_events(rows: pd.DataFrame) -> pd.DataFrame:
    names = sorted(rows.event.unique())
    fixation_names = [name for name in names if name.startswith("fix")]
    if len(fixation_names) > 1:
        raise ValueError(f"it has the fixations of several detectors: {some_of(fixation_names)}. Keep the rows of one.")
    if not fixation_names:
        raise ValueError(f"none of its events, {some_of(names)}, is a fixation. Name those 'fixation'.")
    # A microsaccade lies within a fixation, and breaks no scanpath.
    return rows[~rows.event.str.startswith("micro")]


def _finish_events(recording: Recording, source: Source, request: Request) -> Recording:
    rows = recording.rows
    if rows.empty:
        return recording
    if {"x", "y"} <= set(rows):
        if "event" not in rows or rows.event.str.lower().str.startswith("fix").any():
            return dataclasses.replace(recording, kind=Rows.UNKNOWN)
        # It is a lab's own table, whose `name` is something else.
        own = pd.concat([source.cells[[source.headings["event"]]], recording.own], axis=1)
        return dataclasses.replace(recording, rows=rows.drop(columns="event"), own=own, kind=Rows.UNKNOWN)

    components = _components(source, "location", request)
    if components.empty:
        raise ValueError(
            "pymovements' events have no location until it is computed. Call "
            "compute_event_properties(('location', {'position_column': 'pixel'})), and save them again."
        )
    rows = _with_positions(rows, components)
    axes = Screen()
    if "event" in rows:
        rows = _one_detectors_events(rows.assign(event=rows.event.str.lower()))
        axes = _location_axes(rows[rows.event.str.startswith("fix")], request)
    own = without_columns(recording.own, _TRACKER_COLUMNS)
    return dataclasses.replace(recording, rows=rows, own=own, axes=axes)


def _finish_samples(recording: Recording, source: Source, request: Request) -> Recording:
    if {"x", "y"} <= set(recording.rows):
        return dataclasses.replace(recording, kind=Rows.UNKNOWN)
    axes = Screen()
    components = _components(source, "pixel", request)
    if components.empty:
        axes = _DEGREES
        components = _components(source, "position", request)
    if components.empty:
        raise ValueError("neither its 'pixel' nor its 'position' holds pairs of numbers. Save it again.")
    rows = _with_positions(recording.rows, components)
    own = without_columns(recording.own, _TRACKER_COLUMNS)
    return dataclasses.replace(recording, rows=rows, own=own, axes=axes)


EVENTS = TableFormat(
    name="pymovements' events",
    signatures=[["name", "onset", "offset"], ["name", "location"], ["location_x", "location_y"]],
    columns={"event": ("name",), "end": ("offset",), **_SCREEN_COLUMNS},
    needs=(),
    finish=_finish_events,
)

SAMPLES = TableFormat(
    name="pymovements' samples",
    signatures=[["time", heading] for heading in ("pixel", "pixel_xl", "position_xl")],
    columns={"onset": ("time",), **_SCREEN_COLUMNS},
    kind=Rows.RAW_SAMPLES,
    needs=("onset",),
    finish=_finish_samples,
)


def _located_events(gaze: Any) -> pd.DataFrame:
    """A `Gaze`'s events, each at the mean of its samples' pixels, whatever unit its own `location` is in."""
    gaze = gaze.clone()
    locations = [name for name in gaze.events.columns if name.startswith("location")]
    if locations:
        gaze.events.drop(locations)
    gaze.compute_event_properties(("location", {"position_column": "pixel", "n_components": gaze.n_components}))
    return gaze.events.frame.to_pandas()


def _from_gaze(gaze: Any) -> pd.DataFrame:
    names = gaze.events.frame["name"].to_list()
    if not any(name.startswith("fix") for name in names):
        frame = gaze.samples.to_pandas()
    elif "pixel" in gaze.samples.columns and len(gaze.samples):
        frame = _located_events(gaze)
    else:
        frame = gaze.events.frame.to_pandas()

    screen = getattr(gaze.experiment, "screen", None)
    if screen is not None and screen.width_px and screen.height_px:
        frame = frame.assign(screen_width=screen.width_px, screen_height=screen.height_px)
    for name, value in (gaze.metadata or {}).items():
        if name not in frame and np.isscalar(value):
            frame[name] = value
    return frame


def to_frame(source: Any) -> Any:
    """A pandas DataFrame for a polars frame, or for pymovements' `Events` or `Gaze`. Anything else is unchanged.

    Neither library is imported: an object is known by the module of its class.
    """
    library = type(source).__module__.partition(".")[0]
    if library == "polars":
        return source.lazy().collect().to_pandas()
    if library != "pymovements":
        return source
    if hasattr(source, "samples"):
        return _from_gaze(source)
    if hasattr(source, "frame"):
        return source.frame.to_pandas()
    raise ValueError(
        f"`fixations` cannot be pymovements' {type(source).__name__}. Give a Gaze, an Events, or their frames joined "
        "by polars.concat, with columns for the observer and the image."
    )
