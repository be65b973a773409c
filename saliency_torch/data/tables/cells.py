"""A column of cells as text, as numbers, or as whichever it holds."""

import contextlib
import re

import numpy as np
import pandas as pd

_NOT_RECORDED = ("", ".", "na", "n/a", "#n/a", "nan", "null")
"""How Data Viewer, R, spreadsheets and databases write a missing value, in lower case."""

_NOT_A_MEASUREMENT = (*_NOT_RECORDED, "-", "none", "inf", "-inf")

_DECIMAL_MARKS = {"point": ".", "comma": ","}

_PLAIN_NUMBER = r"-?[0-9]+(\.([0-9]{1,2}|[0-9]{4,}))?"
"""What most columns hold, and needs no closer look. Three digits after a point could be thousands."""

_LARGEST_EXACT = 2**53
"""Whole numbers from here on would lose digits as floats."""


def to_text(column: pd.Series) -> pd.Series:
    """Ids and names as text. Missing ones are empty."""
    text = column.astype(str).fillna("")
    if pd.api.types.is_float_dtype(column):
        text = text.str.removesuffix(".0")
    return text if text.str.isascii().all() else text.str.normalize("NFC")


def _decimal_mark(text: pd.Series, name: str) -> str:
    """Whether a column's decimals follow a point or a comma. Raises if its digits could be read both ways."""
    marked = text[text.str.contains("[.,]")]
    if marked.empty:
        return "."

    # One value that cannot be grouped thousands settles it: its last mark is the decimal one.
    is_grouped = marked.str.fullmatch(r"[-+]?[1-9]\d{0,2}((\.\d{3})+|(,\d{3})+)")
    if not is_grouped.all():
        return re.findall("[.,]", marked[~is_grouped].iloc[0])[-1]

    mark = re.findall("[.,]", marked.iloc[0])[0]
    occurs_twice = marked.str.contains(r"[.,].*[.,]").any()
    if occurs_twice:
        return "," if mark == "." else "."

    # Among whole numbers, 1,234 may be either. So may 1.234, where the others are in the hundreds.
    among_whole_numbers = len(marked) < len(text)
    among_hundreds = marked.str.fullmatch(r"\d[.,]\d{3}").all() and text.str.fullmatch(r"\d{3}").any()
    if among_hundreds or (mark == "," and among_whole_numbers):
        raise ValueError(
            f"row {marked.index[0]}, column {name!r}: {marked.iloc[0]!r} could have decimals or thousands. "
            "Set `decimal='point'` or `decimal='comma'`."
        )
    return mark


def to_numbers(column: pd.Series, name: str, decimal: str = "auto") -> np.ndarray:
    """A column of measurements.

    Args:
        column: numbers, or text as `read_table` gives it. Its index is the row's number.
        name: the column's heading, for messages.
        decimal: `point`, `comma`, or `auto` to tell from the values.

    Returns:
        Floats, with NaN for missing values.

    >>> to_numbers(pd.Series(["1,5", ".", "1.200,25"]), "x").tolist()
    [1.5, nan, 1200.25]
    """
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    column = column.astype(str).fillna("")
    if decimal != "comma" and column.str.fullmatch(_PLAIN_NUMBER).all():
        return column.astype("float64[pyarrow]").to_numpy(float)
    is_present = ~column.str.lower().isin(_NOT_A_MEASUREMENT).to_numpy()
    text = column[is_present].str.replace("\N{MINUS SIGN}", "-").str.removeprefix("'")

    mark = _decimal_mark(text, name) if decimal == "auto" else _DECIMAL_MARKS[decimal]
    other_mark = "," if mark == "." else "."
    thousands = f"[{other_mark} '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({thousands}\d{{3}})+)"
    number = rf"[-+]?({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    wrong = text[~text.str.fullmatch(number)]
    if len(wrong):
        raise ValueError(
            f"row {wrong.index[0]}, column {name!r}: {wrong.iloc[0][:40]!r} is not a number like the others. "
            "Correct it, or leave the cell empty."
        )

    plain = text.str.replace(thousands, "", regex=True).str.replace(",", ".").str.removeprefix("+")
    values = np.full(len(column), np.nan)
    values[is_present] = plain.astype("float64[pyarrow]").to_numpy(float)
    return values


def to_values(column: pd.Series, decimal: str = "auto") -> pd.Series:
    """One of the user's own columns: numbers or flags where all its cells are, and else text.

    >>> [to_values(pd.Series(cells)).tolist() for cells in (["2", "10"], ["2,5", "NA"], ["007", "7"], ["TRUE"])]
    [[2, 10], [2.5, nan], ['007', '7'], [True]]
    """
    if not pd.api.types.is_string_dtype(column):
        return column
    text = to_text(column)
    is_recorded = ~text.str.lower().isin(_NOT_RECORDED)
    distinct = text[is_recorded].drop_duplicates()
    if distinct.empty:
        return pd.Series(np.nan, column.index)

    if distinct.str.lower().isin(["true", "false"]).all():
        flags = text.str.lower() == "true"
        return flags if is_recorded.all() else flags.astype("boolean").where(is_recorded)

    has_leading_zeros = distinct.str.match(r"0\d").any()
    with contextlib.suppress(ValueError):
        numbers = to_numbers(distinct, "", decimal)
        if not has_leading_zeros and (np.abs(numbers) < _LARGEST_EXACT).all():
            values = text.map(pd.Series(numbers, distinct))
            return values.astype(np.int64) if (values % 1 == 0).all() else values
    return text.where(text != "")
