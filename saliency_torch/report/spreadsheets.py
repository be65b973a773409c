"""CSV files in which text stays text and numbers keep every digit, for spreadsheets, R and pandas alike."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow

MISSING_TEXT = "missing_text"
"""The key in a table's `attrs` that says how missing text is written. Without it, the cell is empty."""

_NEEDS_APOSTROPHE = re.compile(r"\s*[=+\-@]|[\t\r']")
"""The start of text that a spreadsheet would run as a formula, or whose own apostrophe would be taken for the guard."""

_ROWS_AT_ONCE = 50_000

_SCORE_NAMES = ("model", "observer", "image", "metric")
"""The columns of `scores.csv` that are text, even where they look like numbers."""


def _guarded(text: str) -> str:
    return f"'{text}" if _NEEDS_APOSTROPHE.match(text) else text


def _typed(column: pd.Series) -> pd.Series:
    """A column as flags, numbers or text, by what it holds."""
    if column.dtype == object or isinstance(column.dtype, pd.CategoricalDtype):
        column = column.astype(object).convert_dtypes()
    if pd.api.types.is_numeric_dtype(column):
        return column
    return column.astype("str")


def _written(values: pd.Index) -> list[str]:
    """Values of one type, none of them missing, as text."""
    if pd.api.types.is_bool_dtype(values):
        return ["TRUE" if flag else "FALSE" for flag in values]  # R reads Python's True as text.
    if values.dtype == np.float32:
        # Scores come by the million. Arrow writes the same digits several times faster, but a timestamp as 1.7e+12.
        return pyarrow.array(values.to_numpy()).cast(pyarrow.string()).to_pylist()
    if pd.api.types.is_numeric_dtype(values):
        # NumPy gives the fewest digits that read back as the same number at its own precision.
        return [str(number).removesuffix(".0") for number in values.to_numpy()]
    return [_guarded(text) for text in values.tolist()]


def _cells(column: pd.Series, missing_text: str) -> list[str]:
    """A typed column's values as they are written. Each distinct value is formatted once."""
    codes, distinct = pd.factorize(column)
    missing = "" if pd.api.types.is_numeric_dtype(column) else missing_text
    cells = np.array([*_written(distinct), missing], object)
    return cells[codes].tolist()  # A missing value has the code -1.


def _lines(rows: Iterable[Iterable[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def to_csv(table: pd.DataFrame) -> bytes:
    """A table as the content of a CSV file, without its index.

    Text or a heading that a spreadsheet would run as a formula gets a leading apostrophe.

    >>> to_csv(pd.DataFrame({"=a": ["-b", "c"], "time": [1700000000123.5, None], "seen": [True, False]}))
    b"'=a,time,seen\\n'-b,1700000000123.5,TRUE\\nc,,FALSE\\n"
    """
    missing_text = table.attrs.get(MISSING_TEXT, "")
    columns = [_typed(column) for _, column in table.items()]
    headings = [_guarded(str(name)) for name in table.columns]

    content = io.BytesIO()
    content.write(_lines([headings]))
    for start in range(0, len(table), _ROWS_AT_ONCE):
        cells = [_cells(column.iloc[start : start + _ROWS_AT_ONCE], missing_text) for column in columns]
        content.write(_lines(zip(*cells, strict=True)))
    return content.getvalue()


def _trial_ids(text: pd.Series) -> pd.Series:
    """Numbers if all of the ids were written as numbers are, which `007` is not, and otherwise text."""
    ids = text.mask(text == "")
    distinct = ids.dropna().unique()
    numbers = pd.Index(pd.to_numeric(distinct, errors="coerce"))
    if numbers.hasnans or _written(numbers) != list(distinct):
        return ids.str.removeprefix("'")
    typed = ids.astype("Int64" if pd.api.types.is_integer_dtype(numbers) else "Float64")
    return typed if ids.hasnans else typed.astype(numbers.dtype)


def read_scores(path: Path | str) -> pd.DataFrame:
    """Read a `scores.csv`, with every name and number as it was written.

    Args:
        path: the file.

    Returns:
        The table. A row without a trial has a missing `trial`, and a file without that column gives none.
    """
    as_text = dict.fromkeys([*_SCORE_NAMES, "trial", "value"], str)
    table = pd.read_csv(path, dtype=as_text, keep_default_na=False, na_values={"value": [""]})
    table["value"] = table.value.astype(float)  # In some versions, read_csv's own parser rounds the last digit.
    for name in _SCORE_NAMES:
        table[name] = table[name].str.removeprefix("'")
    if "trial" in table:
        table["trial"] = _trial_ids(table.trial)
    return table
