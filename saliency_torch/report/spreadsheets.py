"""CSV files in which text stays text."""

import csv
import io
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r']")
_ROWS_AT_ONCE = 100_000


def _as_text(text: str) -> str:
    return f"'{text}" if _FORMULA.match(text) else text


def _cells(column: pd.Series) -> list[str]:
    """A column's values as they are written. Each distinct value is formatted once."""
    is_text = not pd.api.types.is_numeric_dtype(column)
    codes, distinct = pd.factorize(column.astype("string") if is_text else column)
    if is_text:
        cells = [_as_text(text) for text in distinct.tolist()]
    elif pd.api.types.is_float_dtype(column):
        cells = [f"{number:.7g}" for number in distinct.tolist()]
    else:
        cells = [str(number) for number in distinct.tolist()]
    cells.append("")  # A missing value has the code -1.
    return np.array(cells, object)[codes].tolist()


def _lines(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def to_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe, which `read_scores` removes."""
    parts = [_lines([table.columns])]
    for start in range(0, len(table), _ROWS_AT_ONCE):
        columns = [_cells(column) for _, column in table.iloc[start : start + _ROWS_AT_ONCE].items()]
        parts.append(_lines(zip(*columns, strict=True)))
    return b"".join(parts)


def read_scores(path: Path | str) -> pd.DataFrame:
    """A `scores.csv`, with names as they were written."""
    text = ["model", "observer", "image", "metric"]
    table = pd.read_csv(path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values={"value": [""]})
    return table.assign(**{name: table[name].str.removeprefix("'") for name in text})
