"""Keeping one eye of a recording that lists both."""

import pandas as pd

from saliency_torch.data.paths import some_of
from saliency_torch.data.trackers.format import Request
from saliency_torch.data.trackers.sequence import is_fixation, showing_ids

EYES = ("auto", "left", "right")

_NAMES = {"l": "left", "left eye": "left", "os": "left", "r": "right", "right eye": "right", "od": "right"}

_CLEARLY_MORE = 1.1
"""The other eye is chosen only if it has this many times the data."""


def _are_simultaneous(rows: pd.DataFrame, eyes: pd.Series, ids: pd.Series) -> bool:
    """Whether the labels are of two eyes recorded at once. An `eye` column may also say what was looked at."""
    if "order" in rows and pd.DataFrame({"id": ids, "order": rows.order}).duplicated().mean() > 0.2:
        return True
    if "onset" not in rows:
        return "order" not in rows and set(eyes) == {"left", "right"}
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
