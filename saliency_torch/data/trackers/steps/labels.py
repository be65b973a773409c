"""What a lab's own table says of its rows under no known heading: which are saccades, and which have no gaze."""

import re

import numpy as np
import pandas as pd

from saliency_torch.data.tables import to_text
from saliency_torch.data.trackers.format import Request
from saliency_torch.data.trackers.sequence import showing_ids

_FIXATION = re.compile(r"(?i)e?fix(a|ations?)?")
_OTHER_EVENT = re.compile(r"(?i)e?(sac+(ades?)?|blinks?)")

_OF_A_CONDITION = re.compile(r"(?i)task|cond|block|phase|trial|instr")
"""A task may be called `fixation` or `saccade` too."""

_MOST_LABELS = 12

_FEWEST_ZEROS = 3


def _names_fixations(column: pd.Series) -> bool:
    """Whether a column has few values, of which one is a word or the letter for a fixation."""
    if not pd.api.types.is_string_dtype(column):
        return False
    distinct = column.unique()
    if len(distinct) > _MOST_LABELS:
        return False
    return any(_FIXATION.fullmatch(label) or label in ("f", "F") for label in map(str, distinct))


def _as_events(labels: pd.Series) -> pd.Series | None:
    """The labels with `fixation` for a fixation's, or None if they are not of both fixations and other events."""
    distinct = labels.unique()
    takes_turns = set(map(str.lower, distinct)) == {"f", "s"} and (labels != labels.shift()).mean() > 0.7
    if takes_turns:
        return labels.str.lower().map({"f": "fixation", "s": "saccade"})
    fixations = list(filter(_FIXATION.fullmatch, distinct))
    if not fixations or not any(map(_OTHER_EVENT.fullmatch, distinct)):
        return None
    return labels.mask(labels.isin(fixations), "fixation").str.lower()


def with_events(rows: pd.DataFrame, own: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Add `event` from the own column that tells a showing's fixations from its saccades, if there is one."""
    if "event" in rows or "event" in request.columns:
        return rows
    for heading, column in own.items():
        if _OF_A_CONDITION.search(str(heading)) or not _names_fixations(column):
            continue
        events = _as_events(to_text(column).loc[rows.row].set_axis(rows.index))
        if events is not None and events.groupby(showing_ids(rows)).nunique().max() > 1:
            request.log.note(f"The column {heading!r} tells fixations from other events, and is read as the event.")
            return rows.assign(event=events)
    return rows


def without_zeros(rows: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Take (0, 0) as no position if it recurs. Trackers write it for lost gaze, and arrays are padded with it."""
    is_zero = (rows.x == 0) & (rows.y == 0)
    if request.screen.is_centered or not _FEWEST_ZEROS <= is_zero.sum() < len(rows) / 2:
        return rows
    request.log.note("Positions of exactly (0, 0) are taken as missing.")
    return rows.assign(x=np.where(is_zero, np.nan, rows.x), y=np.where(is_zero, np.nan, rows.y))
