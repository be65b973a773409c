"""What several formats' readers share."""

import json
import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.data.tables import find_column, read_text, to_numbers
from saliency_torch.data.trackers.format import Request, Source
from saliency_torch.data.trackers.sequence import changes


def number_runs(rows: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """A number for each row, which rises wherever one of the `columns` that the rows have changes."""
    return changes(rows.filter(columns)).cumsum()


def one_row_a_fixation(rows: pd.DataFrame, in_fixation: pd.Series, is_lost: pd.Series) -> pd.DataFrame:
    """The last sample of each fixation, with `gap` if gaze was lost between it and the one before.

    Args:
        rows: samples, with `recording` and `event_index`, which together name a fixation.
        in_fixation: which samples belong to the fixation that they name.
        is_lost: which samples have no gaze.
    """
    samples = rows.assign(losses=(is_lost & ~in_fixation).cumsum())[in_fixation]
    losses_at_start = samples.groupby(["recording", "event_index"]).losses.transform("first")
    fixations = samples[~samples.duplicated(["recording", "event_index"], keep="last")]
    gap = losses_at_start[fixations.index] > fixations.losses.shift()
    return fixations.drop(columns=["event_index", "losses"]).assign(gap=gap)


def numbers_of(source: Source, headings: Sequence[str], request: Request, role: str = "") -> pd.Series | None:
    """The numbers in the first of `headings` that a table has, or None. The user's column for `role` comes first."""
    if request.columns.get(role):
        headings = [request.columns[role]]
    position = find_column(list(source.cells.columns), headings)
    if position is None:
        return None
    values = to_numbers(source.cells.iloc[:, position], source.cells.columns[position], request.decimal)
    return pd.Series(values, source.cells.index)


def read_position(source: Source, headings: Sequence[str], request: Request) -> pd.DataFrame | None:
    """The columns `x` and `y`, or None if the table lacks one. `#` stands for the axis in each of `headings`."""
    position = pd.DataFrame(index=source.cells.index)
    for axis in ("x", "y"):
        values = numbers_of(source, [heading.replace("#", axis) for heading in headings], request)
        if values is None:
            return None
        position[axis] = values
    return position


def without_columns(own: pd.DataFrame | None, pattern: str) -> pd.DataFrame | None:
    """The user's own columns, less the tracker's: those whose headings start with `pattern`, in any letter case."""
    if own is None:
        return None
    is_own = [re.match(pattern, heading, re.IGNORECASE) is None for heading in own.columns]
    return own.loc[:, is_own]


def stated(preamble: Sequence[Sequence[str]], label: str) -> list[str]:
    """The values after a label, such as `#Respondent Name` or `Subject:`, in the rows above a header."""
    for cells in preamble:
        if cells and cells[0].strip("#: ").casefold() == label.casefold():
            return [cell for cell in cells[1:] if cell]
    return []


def pixels_in_a_degree(width_px: float, width: float, distance: float) -> float | None:
    """At the middle of a screen whose `width` and `distance` are in one unit. None if they cannot be right.

    >>> round(pixels_in_a_degree(1920, 530, 600), 1)
    37.9
    """
    if not (width_px > 0 and width > 0 and 0.2 < distance / width < 10):
        return None
    return width_px / width * distance * math.tan(math.radians(1))


def has_keys(path: Path, *keys: str) -> bool:
    """Whether a JSON file holds all these keys. It is searched, and not parsed."""
    text = read_text(path)
    return all(f'"{key}"' in text for key in keys)


def read_json(path: Path) -> Any:
    """What a JSON file holds."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise ValueError(f"{path.name} is not whole JSON ({error}). Save or download it again.") from error


def pairs(points: object) -> np.ndarray:
    """A list of pairs, which may be empty, as `(N, 2)` floats."""
    values = np.asarray(points, float)
    if values.size and values.shape[-1:] != (2,):
        raise ValueError(f"its fixations have the shape {values.shape}, where pairs of numbers are expected.")
    return values.reshape(-1, 2)
