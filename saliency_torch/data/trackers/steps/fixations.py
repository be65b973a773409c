"""From one file's `Recording` to its fixations."""

from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.geometry import Frame, with_axes
from saliency_torch.data.tables import to_text
from saliency_torch.data.trackers.format import Request
from saliency_torch.data.trackers.recording import NUMBER_ROLES, ROLES, TEXT_ROLES, Recording, Rows
from saliency_torch.data.trackers.sequence import link_saccades, split_showings
from saliency_torch.data.trackers.steps import timing
from saliency_torch.data.trackers.steps.events import Collapsed, collapse_samples, keep_fixations, sample_period
from saliency_torch.data.trackers.steps.eyes import keep_one_eye
from saliency_torch.data.trackers.steps.images import find_image_column, without_blank_images
from saliency_torch.data.trackers.steps.kinds import IF_FIXATIONS, find_kind
from saliency_torch.data.trackers.steps.observers import one_spelling, require_one_person
from saliency_torch.data.trackers.steps.samples import detect_fixations

_SAMPLE_KINDS = (Rows.FIXATION_SAMPLES, Rows.LABELLED_SAMPLES, Rows.RAW_SAMPLES)

_SAMPLE_PERIODS_MS = (0.4, 110)
"""From the fastest trackers to webcams."""


class FileFixations(NamedTuple):
    """The fixations of one file.

    Attributes:
        rows: their roles, with `showing`, which counts in the order of presentation.
        own: the user's columns, row for row.
        frame: how the positions are measured.
        names_observers: whether the file says who they were, and not just its name.
        varying: the own columns that change within a fixation.
    """

    rows: pd.DataFrame
    own: pd.DataFrame
    frame: Frame
    names_observers: bool
    varying: list[str]


def _roles(recording: Recording) -> pd.DataFrame:
    """The columns that are roles and say something, under a fresh index. `row` is the number in the file."""
    rows = recording.rows.filter(ROLES).rename_axis("row").reset_index()
    for role in rows.columns.intersection(NUMBER_ROLES):
        rows[role] = rows[role].astype(float).replace([np.inf, -np.inf], np.nan)
        if role not in ("x", "y") and rows[role].isna().all():
            del rows[role]
    for role in rows.columns.intersection(TEXT_ROLES):
        rows[role] = rows[role].astype(str).fillna("")
        if role in ("trial", "recording", "eye") and (rows[role] == "").all():
            del rows[role]
    if "event" in rows:
        rows["event"] = rows.event.str.lower()
    if {"onset", "end"} <= set(rows) and "duration" not in rows:
        rows["duration"] = rows.end - rows.onset
    elif {"duration", "end"} <= set(rows) and "onset" not in rows:
        rows["onset"] = rows.end - rows.duration
    return rows.assign(gap=rows.gap.astype(bool) if "gap" in rows else False)


def _with_ids(rows: pd.DataFrame, own: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Give rows the image and the observer that no known heading gave. The image may stay unknown."""
    path = PurePosixPath(request.name)
    observer = request.name or "observer"
    if "image" not in rows and "image" not in request.columns:
        heading = find_image_column(own, request)
        if heading is not None:
            rows = rows.assign(image=to_text(own[heading]).loc[rows.row].array)
        elif path.name and not path.name.isdecimal() and request.is_image(path.name):
            request.log.note("A file with no image column is taken as the image that it is named after.")
            rows = rows.assign(image=path.name)
            observer = str(path.parent) if path.parent.name else "observer"
    if "observer" not in rows:
        request.log.note("A file with no observer column is taken as one observer, named after the file.")
        rows = rows.assign(observer=observer)
    return rows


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


def _detect(rows: pd.DataFrame, frame: Frame, request: Request) -> Collapsed:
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
    return detect_fixations(rows, _degrees_per_unit(rows, frame, request), request.velocity_deg_s, request.log)


def _prepared(rows: pd.DataFrame, kind: Rows, request: Request) -> pd.DataFrame:
    """The rows and roles that count for their kind."""
    if kind is Rows.RAW_SAMPLES:
        return rows.drop(columns=["order", "duration", "event", "event_index"], errors="ignore")
    if "event" in rows and "image" in rows:
        rows = rows[(rows.event != "") | (rows.image != "")]
    if kind in _SAMPLE_KINDS:
        if "order" in rows and "event_index" not in rows and rows.order.diff().eq(0).any():
            rows = rows.assign(event_index=to_text(rows.order))
        return rows.drop(columns="order", errors="ignore")
    if rows.filter(["order", "onset", "duration"]).columns.empty:
        return rows
    # Without a count or a clock, only a row's neighbour can be known to be the same fixation.
    values = rows.drop(columns="row")
    has_clock = "order" in rows or "onset" in rows
    is_repeat = (values.duplicated() if has_clock else values.eq(values.shift()).all(axis=1)) & rows.x.notna()
    request.log.drop("Rows that repeat another exactly", is_repeat.sum())
    return rows[~is_repeat]


def _varying(own: pd.DataFrame, rows: pd.DataFrame, collapsed: Collapsed) -> list[str]:
    """The own columns whose value changes from sample to sample within a fixation."""
    in_fixation = np.zeros(len(rows) + 1, int)
    np.add.at(in_fixation, collapsed.first + 1, 1)
    np.add.at(in_fixation, collapsed.last + 1, -1)
    later = np.flatnonzero(in_fixation.cumsum()[:-1])
    if not len(later):
        return []
    positions = own.index.get_indexer(rows.row)
    varying = []
    for heading, column in own.items():
        codes = pd.factorize(column if column.dtype != object else column.astype(str))[0][positions]
        if (codes[later] != codes[later - 1]).any():
            varying.append(str(heading))
    return varying


def _numbered_and_timed(rows: pd.DataFrame, kind: Rows, is_tidy: bool, request: Request) -> pd.DataFrame:
    """Fixations with their final `order`, `onset` and `follows`, and `showing` in the order of presentation."""
    timing.check_times(rows)
    if "follows" not in rows:
        rows = link_saccades(rows)
        is_broken = (rows.showing.diff() == 0) & ~rows.follows
        request.log.drop("Saccades across a blink or lost gaze", is_broken.sum())
    if kind is Rows.POINTS:
        rows = rows.assign(follows=False, scored=True)

    presented = rows.row.groupby(rows.showing).min()
    if not is_tidy:
        rows = rows.assign(order=timing.count_from_one(rows, request.log))
    if not is_tidy and "onset" in rows:
        is_running = timing.has_running_clock(rows)
        if is_running and "recording" not in rows:
            presented = rows.began.groupby(rows.showing).min().fillna(np.inf)
        rows = rows.assign(onset=timing.time_from_appearance(rows, is_running, request.log))
    return rows.assign(showing=rows.showing.map(presented.rank(method="first").astype(int)))


def to_fixations(
    recording: Recording, request: Request, headings: dict[str, str], spellings: dict[str, str]
) -> FileFixations:
    """Take a recording through every step that concerns one file.

    Args:
        recording: with one row or more.
        request: the user's settings.
        headings: of the roles' columns, for messages.
        spellings: of the observers' ids so far, as `one_spelling` keeps them.
    """
    rows = _roles(recording)
    own = pd.DataFrame(index=rows.row.unique()) if recording.own is None else recording.own
    pixels_per_degree = request.pixels_per_degree or recording.pixels_per_degree
    frame = Frame(recording.axes, recording.on_image, recording.may_be_scaled, pixels_per_degree)
    names_observers = "observer" in rows
    rows = _with_ids(rows, own, request)
    is_nameless = (rows.observer == "") & rows.x.notna()
    if is_nameless.any():
        heading = headings.get("observer", "observer")
        raise ValueError(f"row {rows.row[is_nameless].iloc[0]}, column {heading!r} is empty. Fill it in on every row.")
    rows["observer"] = one_spelling(rows.observer, spellings)

    rows = keep_one_eye(rows, request)
    kind = Rows.FIXATIONS if recording.is_tidy else find_kind(rows, recording.kind, request)
    are_samples = kind in _SAMPLE_KINDS
    if "image" in rows:
        rows = without_blank_images(rows, headings.get("image", "image"), not are_samples)
    if not names_observers and "observer" not in request.columns and kind is not Rows.POINTS:
        require_one_person(rows, own, are_samples)

    rows = split_showings(_prepared(rows, kind, request), are_samples)
    if "image" in rows:
        request.log.drop("Rows with no image", (rows.image == "").sum())
        rows = rows[rows.image != ""]
    if "onset" in rows:
        rows = rows.assign(began=rows.onset.groupby(rows.showing).transform("min"))
    if rows.empty:
        return FileFixations(rows, own.iloc[:0], frame, names_observers, [])

    if kind is Rows.RAW_SAMPLES:
        collapsed = _detect(rows, frame, request)
    elif are_samples:
        collapsed = collapse_samples(rows, kind, request.log)
    else:
        collapsed = keep_fixations(rows, request.log)
    fixations = collapsed.fixations
    if len(fixations):
        fixations = _numbered_and_timed(fixations, kind, recording.is_tidy, request)
    return FileFixations(fixations, own.loc[fixations.row], frame, names_observers, _varying(own, rows, collapsed))
