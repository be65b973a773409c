"""A table of a report, and how its cells are written."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.report.words import capitalised

NO_VALUE = "–"

_NUMBER = r"[−+-]?(\d[\d,]*\.?\d*(e[−+-]\d+)?|inf)%?"
_NUMERIC = re.compile(rf"|{NO_VALUE}|(< )?{_NUMBER}( ?(to|±|\(|\[|,) ?{_NUMBER}[)\]]?)*|(\(\d+\))+")
"""A cell that holds a number, an interval, a number with its interval, or the marks of footnotes."""

_INTERVAL = re.compile(rf"\d to {_NUMBER}\)?$")

_MOST_NARROW_COLUMNS = 6
"""As many as a phone shows."""

_SMALLEST_FIXED = 5e-4
"""A smaller number would show as 0.000."""


class Row(NamedTuple):
    """A row as text. If a `group` of rows starts with it, that has the group's heading."""

    group: str
    cells: list[str]
    is_marked: bool


def _say_floats(values: np.ndarray) -> list[str]:
    are_whole = bool(np.all(np.isnan(values) | (values == values.round())))
    cells = []
    for value in values:
        if np.isnan(value):
            cells.append(NO_VALUE)
        elif are_whole:
            cells.append(f"{value:z,.0f}")
        elif 0 < abs(value) < _SMALLEST_FIXED:
            cells.append(f"{value:.1e}")
        else:
            cells.append(f"{value:z,.3f}")
    return [cell.replace("-", "−") for cell in cells]


def _say_cell(value: Any) -> str:
    if isinstance(value, float):
        return _say_floats(np.array([value]))[0]
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return _say_floats(np.array([value], float))[0]
    return NO_VALUE if value is None or value is pd.NA else str(value)


def _say_column(values: pd.Series) -> list[str]:
    if pd.api.types.is_float_dtype(values):
        return _say_floats(values.to_numpy(float, na_value=np.nan))
    return [_say_cell(value) for value in values]


class Table(NamedTuple):
    """A captioned table.

    Attributes:
        rows: under headings in words. Floats are shown with three decimals.
        latex: for a main table, the name of its file in `tables/`.
        groups: a heading for each row, if the rows fall into groups.
        footnotes: lines to go below.
        stacks: on a narrow screen each row becomes a block. A wide table, or one of tests, does so unasked.
        marked: whether each row stands out, if any do.
    """

    title: str
    caption: str
    rows: pd.DataFrame
    latex: str = ""
    groups: Sequence[str] = ()
    footnotes: Sequence[str] = ()
    stacks: bool = False
    marked: Sequence[bool] = ()

    @property
    def headings(self) -> list[str]:
        """Of the columns."""
        return [str(heading) for heading in self.rows.columns]

    @property
    def numeric(self) -> list[bool]:
        """Whether each column holds numbers, which are aligned to the right. The first holds names."""
        columns = [_say_column(values) for _, values in self.rows.items()]
        return [False, *(all(map(_NUMERIC.fullmatch, cells)) for cells in columns[1:])]

    @property
    def is_stacked(self) -> bool:
        """Whether a narrow screen shows each row as a block, so that none of it is out of sight."""
        has_p = any(heading.split()[-1:] == ["p"] for heading in self.headings)
        has_intervals = any(_INTERVAL.search(cell) for row in self.body for cell in row.cells[1:])
        is_wide = len(self.headings) > _MOST_NARROW_COLUMNS
        return self.stacks or has_p or has_intervals or is_wide

    @property
    def body(self) -> list[Row]:
        """The rows as text."""
        columns = [_say_column(values) for _, values in self.rows.items()]
        rows = []
        previous = ""
        for position, cells in enumerate(zip(*columns, strict=True)):
            group = self.groups[position] if self.groups else ""
            heading = capitalised(group) if group != previous else ""
            rows.append(Row(heading, list(cells), bool(self.marked) and self.marked[position]))
            previous = group
        return rows
