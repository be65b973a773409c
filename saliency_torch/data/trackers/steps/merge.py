"""Putting the fixations of several files together, and giving their showings trial ids."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from saliency_torch.data.geometry import Geometry
from saliency_torch.data.levels import FIXATION_COLUMNS
from saliency_torch.data.log import Log
from saliency_torch.data.paths import some_of
from saliency_torch.data.tables import to_values
from saliency_torch.data.trackers.recording import GEOMETRY_ROLES
from saliency_torch.data.trackers.sequence import showing_ids
from saliency_torch.data.trackers.steps.eyes import are_twins
from saliency_torch.data.trackers.steps.fixations import FileFixations

_EYE = re.compile(r"(?i)(?<![a-z])(left|right|l|r)(?![a-z])")


def _pairs(rows: pd.DataFrame) -> pd.DataFrame:
    """Each two consecutive positions on an image, which no other recording has by chance."""
    points = rows[["x", "y"]].to_numpy()
    are_pixels = (np.abs(points) > 50).any()
    points = points.round(0 if are_pixels else 3)
    pairs = np.hstack([points[:-1], points[1:]])
    is_pair = (np.diff(rows.showing) == 0) & np.isfinite(pairs).all(axis=1)
    ids = rows.reindex(columns=["observer", "image"], fill_value="").iloc[1:]
    return ids.assign(x=pairs[:, 0], y=pairs[:, 1], next_x=pairs[:, 2], next_y=pairs[:, 3])[is_pair]


def refuse_repeated_files(parts: Mapping[str, FileFixations]) -> None:
    """Raise if most of one file's fixations are in another, as with a copy, or a merged file beside its parts."""
    names = list(parts)
    pairs = [_pairs(part.rows) for part in parts.values()]
    rows = pd.concat(pairs, ignore_index=True).assign(file=np.repeat(range(len(pairs)), list(map(len, pairs))))
    sizes = rows.file.value_counts()
    first = rows.groupby(["image", "x", "y", "next_x", "next_y"], sort=False)[["file", "observer"]].transform("first")

    # Two files that each say whose they are, and name different people, are believed.
    names_observers = np.array([part.names_observers for part in parts.values()])
    are_others = names_observers[rows.file] & names_observers[first.file] & (rows.observer != first.observer)
    shared = rows.assign(other=first.file)[(rows.file != first.file) & ~are_others]
    for (file, other), count in shared.groupby(["file", "other"]).size().items():
        if count > min(sizes[file], sizes[other]) / 2:
            raise ValueError(
                f"{names[file]} and {names[other]} hold the same fixations, which would count twice. Remove one, or "
                "use a narrower glob."
            )


def refuse_files_of_two_eyes(parts: Mapping[str, FileFixations]) -> None:
    """Raise if two files, whose names differ only in left and right, hold nearly the same scanpaths."""
    first_labels: dict[str, str] = {}
    for label, part in parts.items():
        other = first_labels.setdefault(_EYE.sub("", label), label)
        if other == label:
            continue
        both = pd.concat([parts[other].rows.assign(file=0), part.rows.assign(file=1)], ignore_index=True)
        if are_twins(both, both.file, showing_ids(both.filter(["image", "trial"]))):
            raise ValueError(
                f"{other} and {label} hold the two eyes of one recording, which would count twice. Use a glob that "
                "takes one eye's files."
            )


def _own_name(heading: str, taken: pd.Index) -> str:
    name = heading
    while name in FIXATION_COLUMNS or (name != heading and name in taken):
        name = f"own_{name}"
    return name


def own_columns(parts: Sequence[FileFixations], decimal: str, log: Log) -> pd.DataFrame:
    """The files' own columns as one table. They are typed only now, so that every file's values count."""
    varying = list(dict.fromkeys(heading for part in parts for heading in part.varying))
    if varying:
        log.note(f"Columns that change within a fixation were left out: {some_of(varying, 8)}.")
    own = pd.concat([part.own.drop(columns=varying, errors="ignore") for part in parts], ignore_index=True)
    typed = {}
    for heading, column in own.items():
        # Files of text and typed files, or files that lack a column, leave it mixed.
        is_mixed = column.dtype == object and pd.api.types.infer_dtype(column).startswith("mixed-integer")
        typed[_own_name(str(heading), own.columns)] = to_values(column.astype(str) if is_mixed else column, decimal)
    return pd.DataFrame(typed, own.index)


def concatenate(parts: Sequence[FileFixations]) -> tuple[pd.DataFrame, Geometry]:
    """The files' roles as one table, in which `showing` goes on counting, and the geometry that they state."""
    frames = []
    tables = []
    showings = 0
    for part in parts:
        if part.frame not in frames:
            frames.append(part.frame)
        tables.append(part.rows.assign(showing=part.rows.showing + showings, frame=frames.index(part.frame)))
        showings += part.rows.showing.max()
    rows = pd.concat(tables, ignore_index=True)
    if "scored" in rows:
        rows["scored"] = rows.scored.ne(False)
    if "trial" in rows:
        rows["trial"] = rows.trial.fillna("")
    return rows, Geometry(rows.filter([*GEOMETRY_ROLES, "frame"]), frames)


def with_trial_ids(rows: pd.DataFrame, showing: pd.Series, files: pd.Series, log: Log) -> tuple[pd.DataFrame, bool]:
    """Give each showing its `trial`: the lab's id if that tells showings apart, or else the observer's count.

    Args:
        rows: with `observer`, and the lab's `trial` as text if there is one.
        showing: for each row, counting in the order of presentation.
        files: for each row, its image under the one name that it has.
        log: takes the reason if the lab's ids are not used.

    Returns:
        The rows, and whether their `trial` is the lab's. If it is not, the lab's is kept as `own_trial`.
    """
    is_first = ~showing.duplicated()
    showings = rows.filter(["observer", "trial"]).assign(image=files)[is_first].set_axis(showing[is_first]).sort_index()
    if "trial" in rows:
        numbers = to_values(showings.trial.str.replace(r"^0+([0-9])", r"\1", regex=True))
        if pd.api.types.is_integer_dtype(numbers):
            showings["trial"] = numbers
        if not showings.duplicated().any() and (showings.trial != "").all():
            return rows.assign(trial=showing.map(showings.trial)), True
        name = _own_name("trial", rows.columns)
        rows = rows.assign(**{name: to_values(rows.trial)})
        log.note(f"The trials' ids do not tell all showings apart, so those are numbered. The ids are in {name!r}.")
    return rows.assign(trial=showing.map(showings.groupby("observer").cumcount() + 1)), False
