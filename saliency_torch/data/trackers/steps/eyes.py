"""Keeping one eye of a recording that lists both."""

import numpy as np
import pandas as pd

from saliency_torch.data.paths import some_of
from saliency_torch.data.tables import to_text
from saliency_torch.data.trackers.format import Request
from saliency_torch.data.trackers.sequence import is_fixation, showing_ids

EYES = ("auto", "left", "right")

_NAMES = {"l": "left", "left eye": "left", "os": "left", "r": "right", "right eye": "right", "od": "right"}

_TWIN_DISTANCE = 0.2
"""Two eyes' positions differ by less than this share of all positions' spread."""

_CLEARLY_MORE = 1.1
"""The other eye is chosen only if it has this many times the data."""


def are_twins(rows: pd.DataFrame, labels: pd.Series, ids: pd.Series) -> bool:
    """Whether the rows under two labels trace the same scanpaths, in the showings that `ids` tell apart."""
    # The first fixations may be on a cross, and two eyes' counts drift apart later.
    ranks = rows.groupby([ids, labels]).cumcount()
    is_early = ranks.between(1, 3)
    steps = rows[["x", "y"]][is_early].groupby([ids[is_early], ranks[is_early]]).diff().dropna()
    spread = np.hypot(rows.x.std(), rows.y.std())
    return len(steps) > 0 and np.median(np.hypot(steps.x, steps.y)) < _TWIN_DISTANCE * spread


def with_eyes(rows: pd.DataFrame, own: pd.DataFrame, request: Request) -> pd.DataFrame:
    """Add `eye` from an own column such as `which_eye`, if its left and right go with the same scanpaths."""
    if "eye" in rows or "eye" in request.columns:
        return rows
    for heading in own.columns:
        if "eye" not in str(heading).lower():
            continue
        labels = to_text(own[heading]).str.lower().replace(_NAMES).loc[rows.row].set_axis(rows.index)
        if set(labels.unique()) == {"left", "right"} and are_twins(rows, labels, showing_ids(rows)):
            request.log.note(f"The column {heading!r} tells two eyes apart, and is read as the eye.")
            return rows.assign(eye=labels)
    return rows


def _are_simultaneous(rows: pd.DataFrame, eyes: pd.Series, ids: pd.Series) -> bool:
    """Whether the labels are of two eyes recorded at once. An `eye` column may also say what was looked at."""
    if "order" in rows and pd.DataFrame({"id": ids, "order": rows.order}).duplicated().mean() > 0.2:
        return True
    if "onset" not in rows:
        return "order" not in rows and are_twins(rows, eyes, ids)
    events = pd.DataFrame({"id": ids, "eye": eyes, "onset": rows.onset, "duration": rows.get("duration", 0.0)})
    events = events.sort_values(["id", "onset"])
    switches = (events.id.diff() == 0) & (events.eye != events.eye.shift())
    # Two fixations of one eye begin at least 40 ms apart.
    begins_too_soon = events.onset.diff() < (events.duration.shift().fillna(0) / 2).clip(lower=40)
    return bool((switches & begins_too_soon).sum() > 0.2 * switches.sum())


def _best_eyes(rows: pd.DataFrame, eyes: pd.Series) -> pd.Series:
    """For each row, the eye of which its observer has the most data. The left one wins a near tie."""
    amounts = (rows.x.notna() & is_fixation(rows)).astype(float)
    if "duration" in rows and rows.duration.notna().any():
        amounts *= rows.duration.fillna(0)
    totals = amounts.groupby([rows.observer, eyes]).sum().unstack(fill_value=0.0)
    totals = totals.drop(columns="", errors="ignore")
    totals.iloc[:, 0] *= _CLEARLY_MORE
    return rows.observer.map(totals.idxmax(axis=1))


def keep_one_eye(rows: pd.DataFrame, request: Request) -> pd.DataFrame:
    """The rows of one eye for each observer. A showing that has only the other eye keeps that one, unless told."""
    if "eye" not in rows:
        if request.eye != "auto":
            raise ValueError("`eye` is set, but it has no column for the eye. Name one with `columns={'eye': NAME}`.")
        return rows
    eyes = rows.eye.str.lower().replace(_NAMES)
    labels = sorted(set(eyes.unique()) - {""})

    if request.eye != "auto":
        if request.eye not in labels:
            raise ValueError(f"`eye={request.eye!r}` is set, but its eyes are {some_of(labels)}. Set `eye='auto'`.")
        is_kept = eyes.isin([request.eye, ""])
        request.log.note(f"The {request.eye} eye was used (`eye`).")
    else:
        ids = showing_ids(rows)
        is_measured = (eyes != "") & rows.x.notna() & is_fixation(rows)
        is_binocular = eyes.where(is_measured).groupby(ids).transform("nunique") > 1
        both = is_measured & is_binocular
        if len(labels) < 2 or (both.any() and not _are_simultaneous(rows[both], eyes[both], ids[both])):
            return rows
        chosen = _best_eyes(rows, eyes)
        only_eye = eyes.where(is_measured).groupby(ids).transform("first")
        chosen = chosen.where(is_binocular | only_eye.isna(), only_eye)
        is_kept = (eyes == chosen) | (eyes == "")
        if is_kept.all():
            return rows
        for eye in chosen[is_measured].unique():
            observers = rows.observer[is_measured & (chosen == eye)].unique().tolist()
            request.log.note(f"Of two eyes, the {eye} one was used for {some_of(observers, 50)} (`eye`).")

    request.log.drop("Rows of the other eye", (~is_kept).sum())
    return rows[is_kept]
