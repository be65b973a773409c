"""The checks that a table of fixations passes to enter a `Dataset`, and the order that it is put in."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from saliency_torch.data.levels import FIXATION_COLUMNS, IDS, own_columns
from saliency_torch.runtime.images import Stimulus, readable

_NEEDED = ["observer", "image", "x", "y"]

_TYPES = {
    "observer": str,
    "image": np.int64,
    "order": np.int64,
    "x": float,
    "y": float,
    "onset": float,
    "duration": float,
    "scored": bool,
    "follows": bool,
}
"""`trial` has no fixed type: a lab's own ids may be numbers or text."""


def no_fixations() -> pd.DataFrame:
    """The table of a data set that has only images."""
    return pd.DataFrame(columns=FIXATION_COLUMNS).astype(_TYPES | {"trial": np.int64})


def _refuse(rows: pd.DataFrame, is_wrong: pd.Series | np.ndarray, expected: str) -> None:
    if is_wrong.any():
        shown = [name for name in FIXATION_COLUMNS if name in rows]
        first = rows.loc[is_wrong, shown].head(1).to_dict("records")[0]
        raise ValueError(f"expected {expected}, got the fixation {first}")


def _image_positions(rows: pd.DataFrame, stimuli: Sequence[Stimulus]) -> np.ndarray:
    if pd.api.types.is_integer_dtype(rows.image):
        positions = rows.image.to_numpy()
    else:
        positions = pd.Index([stimulus.name for stimulus in stimuli]).get_indexer(rows.image)
    _refuse(rows, (positions < 0) | (positions >= len(stimuli)), "each image to be among the stimuli")
    return positions


def _complete(rows: pd.DataFrame, stimuli: Sequence[Stimulus]) -> pd.DataFrame:
    """All of `FIXATION_COLUMNS` with their types, and then the user's own."""
    defaults = {"trial": 1, "onset": np.nan, "duration": np.nan, "scored": True, "follows": True}
    rows = rows.assign(**{name: value for name, value in defaults.items() if name not in rows})
    _refuse(rows, rows[IDS["trials"]].isna().any(axis=1), "an observer, an image and a trial")
    rows["image"] = _image_positions(rows, stimuli)

    if "order" not in rows:
        rows["order"] = rows.groupby(IDS["trials"]).cumcount() + 1
    _refuse(rows, (rows.order % 1 != 0) | (rows.order < 1), "order to be a whole number from 1")
    for flag in ("scored", "follows"):
        _refuse(rows, ~rows[flag].isin([True, False]), f"{flag} to be true or false")
    return rows[[*FIXATION_COLUMNS, *own_columns(rows)]].astype(_TYPES)


def _check_positions(rows: pd.DataFrame, stimuli: Sequence[Stimulus]) -> None:
    seen, image_of_row = np.unique(rows.image, return_inverse=True)
    sizes = np.array([stimulus.size for stimulus in readable(stimuli[image] for image in seen)])
    heights, widths = sizes[image_of_row].T
    is_inside = (rows.x >= 0) & (rows.x < widths) & (rows.y >= 0) & (rows.y < heights)
    _refuse(rows, ~is_inside, "x and y on the image")


def checked_fixations(table: pd.DataFrame, stimuli: Sequence[Stimulus]) -> pd.DataFrame:
    """`table` as `Dataset.fixations` describes it. `Dataset` lists the columns that may be left out."""
    missing = [name for name in _NEEDED if name not in table]
    if missing or table.columns.has_duplicates:
        raise ValueError(f"expected fixations with one each of the columns {_NEEDED}, got {list(table.columns)}")
    if table.empty:
        raise ValueError("expected one or more fixations, got an empty table")
    rows = _complete(table.reset_index(drop=True), stimuli)
    _check_positions(rows, stimuli)

    # Within an image, observers and their trials stay in the order in which they first appear.
    viewing = rows.groupby(["image", "observer"], sort=False).ngroup().to_numpy()
    trial = rows.groupby(IDS["trials"], sort=False).ngroup().to_numpy()
    in_order = np.lexsort((rows.order, trial, viewing, rows.image))
    rows = rows.iloc[in_order].reset_index(drop=True)

    continues_trial = np.diff(trial[in_order], prepend=-1) == 0
    step = rows.order.diff()
    _refuse(rows, continues_trial & (step == 0), "each order once in a trial")
    _refuse(rows, continues_trial & (rows.onset.diff() < 0), "onsets to rise with the order")
    _refuse(rows, rows.duration < 0, "durations from 0")
    _refuse(rows, np.isinf(rows[["onset", "duration"]]).any(axis=1), "finite times, or NaN")

    # Where a fixation is missing, the two around it were not joined by one saccade.
    rows["follows"] &= continues_trial & (step == 1)
    return rows
