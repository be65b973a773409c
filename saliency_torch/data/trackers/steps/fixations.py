"""From one file's `Recording` to its fixations."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.geometry import Frame
from saliency_torch.data.tables import to_text
from saliency_torch.data.trackers.format import Request
from saliency_torch.data.trackers.recording import FLAG_ROLES, NUMBER_ROLES, TEXT_ROLES, Recording, Rows
from saliency_torch.data.trackers.sequence import changes, link_saccades, split_showings
from saliency_torch.data.trackers.steps import timing
from saliency_torch.data.trackers.steps.events import (
    collapse_samples,
    keep_fixations,
    require_known_events,
    varying_columns,
)
from saliency_torch.data.trackers.steps.eyes import keep_one_eye, with_eyes
from saliency_torch.data.trackers.steps.images import (
    find_image_column,
    split_off_image,
    without_blank_images,
    without_only_image,
)
from saliency_torch.data.trackers.steps.kinds import find_kind
from saliency_torch.data.trackers.steps.labels import with_events, without_zeros
from saliency_torch.data.trackers.steps.observers import one_spelling, require_distinct_ids, require_one_person
from saliency_torch.data.trackers.steps.samples import detect_fixations

_SAMPLE_KINDS = (Rows.FIXATION_SAMPLES, Rows.LABELLED_SAMPLES, Rows.RAW_SAMPLES)


_UNKNOWN_DURATION = -1
"""How many labs' programs write one."""

_FEWEST_DOUBLED_ROWS = 6
"""Fewer could repeat by chance."""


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
    roles = {"row": recording.rows.index.to_numpy(), "gap": False}
    for role, column in recording.rows.items():
        if role in NUMBER_ROLES:
            numbers = column.to_numpy(float)
            if role in ("x", "y") or np.isfinite(numbers).any():
                roles[role] = np.where(np.isfinite(numbers), numbers, np.nan)
        elif role in TEXT_ROLES:
            text = column.astype(str).fillna("")
            if role not in ("trial", "recording", "eye") or (text != "").any():
                roles[role] = text.array
        elif role in FLAG_ROLES:
            roles[role] = column.to_numpy(bool)
    rows = pd.DataFrame(roles)
    if "event" in rows:
        rows["event"] = rows.event.str.lower()
    if "duration" in rows:
        rows["duration"] = rows.duration.mask(rows.duration == _UNKNOWN_DURATION)
    if {"onset", "end"} <= set(rows) and "duration" not in rows:
        rows["duration"] = rows.end - rows.onset
    elif {"duration", "end"} <= set(rows) and "onset" not in rows:
        rows["onset"] = rows.end - rows.duration
    return rows


def _with_ids(rows: pd.DataFrame, own: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Give rows the image and the observer that no known heading gave. The image may stay unknown."""
    observer = request.name
    may_lack_image = "image" not in rows and "image" not in request.columns
    heading = find_image_column(own, request) if may_lack_image else None
    if heading is not None:
        rows = rows.assign(image=to_text(own[heading]).loc[rows.row].array)

    has_several_trials = "trial" in rows and rows.trial.nunique() > 1
    if "image" in rows:
        observer = without_only_image(observer, rows.image)
    elif may_lack_image and not has_several_trials:
        image, observer = split_off_image(observer, request.is_image)
        if image:
            request.log.note("A file with no image column is taken as the image that it is named after.")
            rows = rows.assign(image=image)
    if "observer" not in rows:
        request.log.note("A file with no observer column is taken as one observer, named after the file.")
        rows = rows.assign(observer=observer or "observer")
    return rows


def _with_kind(
    rows: pd.DataFrame, recording: Recording, own: pd.DataFrame, request: Request
) -> tuple[pd.DataFrame, Rows]:
    """What a row is, and the rows with what only their values say."""
    if recording.is_tidy:
        return rows, Rows.FIXATIONS
    is_plain = recording.kind is Rows.UNKNOWN
    if is_plain:
        rows = without_zeros(rows, request)
    kind = find_kind(rows, recording.kind, request)
    if kind is not Rows.FIXATIONS:
        return rows, kind
    if is_plain:
        rows = with_events(rows, own, request)
    return timing.in_milliseconds(rows, request.log), kind


def _refuse_doubled(rows: pd.DataFrame) -> None:
    """Raise if a table that has no count or clock to show it was appended to itself."""
    if len(rows) < _FEWEST_DOUBLED_ROWS or "order" in rows or "onset" in rows:
        return
    half = len(rows) // 2
    values = rows.drop(columns="row")
    earlier = values[:half].reset_index(drop=True)
    later = values[half:].reset_index(drop=True)
    if earlier.equals(later):
        raise ValueError(
            f"from row {rows.row.iloc[half]} on, it repeats all its earlier rows, which would count twice. Remove "
            "them, or if they are further showings, number those in a column named trial."
        )


def _prepared(rows: pd.DataFrame, kind: Rows, request: Request) -> pd.DataFrame:
    """The rows and roles that count for their kind."""
    if kind is Rows.RAW_SAMPLES:
        return rows.drop(columns=["order", "duration", "event", "event_index"], errors="ignore")
    require_known_events(rows)
    if "event" in rows and "image" in rows:
        rows = rows[(rows.event != "") | (rows.image != "")]
    if kind in _SAMPLE_KINDS:
        if "order" in rows and rows.order.diff().eq(0).mean() > 0.1:
            # It counts fixations and not samples. It is set aside while samples are sorted by their times.
            rows = rows.assign(event_index=rows.get("event_index", to_text(rows.order)), fixation_order=rows.order)
        return rows.drop(columns="order", errors="ignore")
    _refuse_doubled(rows)
    if rows.filter(["order", "onset", "duration"]).columns.empty:
        return rows
    # Without a count or a clock, only a row's neighbour can be known to be the same fixation.
    values = rows.drop(columns="row")
    has_clock = "order" in rows or "onset" in rows
    is_repeat = (values.duplicated() if has_clock else ~changes(values)) & rows.x.notna()
    request.log.drop("Rows that repeat another exactly", is_repeat.sum())
    return rows[~is_repeat]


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
    frame = Frame(recording.axes, recording.on_image, recording.on_screen, pixels_per_degree)
    names_observers = "observer" in rows
    rows = _with_ids(rows, own, request)
    is_nameless = (rows.observer == "") & rows.x.notna()
    if is_nameless.any():
        heading = headings.get("observer", "observer")
        raise ValueError(f"row {rows.row[is_nameless].iloc[0]}, column {heading!r} is empty. Fill it in on every row.")
    rows["observer"] = one_spelling(rows.observer, spellings)

    rows = keep_one_eye(with_eyes(rows, own, request), request)
    rows, kind = _with_kind(rows, recording, own, request)
    are_samples = kind in _SAMPLE_KINDS
    if "image" in rows:
        rows = without_blank_images(rows, headings.get("image", "image"), not are_samples)
    if not names_observers and "observer" not in request.columns and kind is not Rows.POINTS:
        require_one_person(rows, own, are_samples)
    elif not recording.is_tidy:
        require_distinct_ids(rows, own)

    rows = split_showings(_prepared(rows, kind, request), are_samples)
    if "image" in rows:
        request.log.drop("Rows with no image", (rows.image == "").sum())
        rows = rows[rows.image != ""]
    if "onset" in rows:
        rows = rows.assign(began=rows.onset.groupby(rows.showing).transform("min"))
    if rows.empty:
        return FileFixations(rows, own.iloc[:0], frame, names_observers, [])

    if kind is Rows.RAW_SAMPLES:
        collapsed = detect_fixations(rows, frame, request)
    elif are_samples:
        collapsed = collapse_samples(rows, kind, request.log)
    else:
        collapsed = keep_fixations(rows, request.log)
    fixations = collapsed.fixations.rename(columns={"fixation_order": "order"})
    fixations = timing.without_earlier_fixations(fixations, request.log)
    if len(fixations):
        fixations = _numbered_and_timed(fixations, kind, recording.is_tidy, request)
    return FileFixations(
        fixations, own.loc[fixations.row], frame, names_observers, varying_columns(own, rows, collapsed)
    )
