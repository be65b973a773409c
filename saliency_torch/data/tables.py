"""Reading a table however it was saved: text with any separator, Excel or Parquet."""

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import python_calamine

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods", ".parquet", ".pq")
HEADER_ROWS = 100
"""The header must be within this many rows of the top."""

Picker = Callable[[Sequence[str]], dict[str, int]]
"""Given a header, the position of the column for each role. It raises `NotAHeader` for other rows."""

_MISSING = ("", "inf", "-inf", ".", "-", "na", "n/a", "#n/a", "nan", "null", "none")


class NotAHeader(ValueError):
    """A row lacks the columns that are needed."""


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252."""
    from bs4 import UnicodeDammit

    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _find_header(candidates: Iterable[tuple[int, str, list[str]]], pick: Picker) -> tuple[int, str, list[str]]:
    """The first (row, separator, cells) that `pick` accepts, or its complaint about the likeliest."""
    complaint, most = NotAHeader("it is empty."), 0
    for row, separator, cells in candidates:
        try:
            pick(cells)
            return row, separator, cells
        except NotAHeader as error:
            if (words := sum(any(map(str.isalpha, cell)) for cell in cells) + 1) > most and separator != r"\s+":
                complaint, most = error, words
    raise complaint


def _select(frame: pd.DataFrame, roles: dict[str, int]) -> pd.DataFrame:
    return frame.iloc[:, list(roles.values())].set_axis(list(roles), axis=1)


def _from_text(text: str, pick: Picker) -> tuple[pd.DataFrame, list[str]]:
    stream = io.StringIO(text.replace("\0", ""), newline=None)
    lines = list(itertools.islice(stream, HEADER_ROWS))
    candidates = (
        (row, mark, line.split() if mark == r"\s+" else next(csv.reader([line], delimiter=mark, skipinitialspace=True)))
        for row, line in enumerate(lines)
        for mark in ("\t", ";", ",", "|", r"\s+")
        if line.strip() and len(line) < 100_000
    )
    row, separator, header = _find_header(candidates, pick)
    stream.seek(sum(map(len, lines[:row])))
    parts = []
    chunks = pd.read_csv(
        stream, sep=separator, header=None, names=range(len(header) + 8), dtype=object, na_filter=False,
        skip_blank_lines=False, skipinitialspace=True, chunksize=200_000,
    )  # fmt: skip
    for chunk in chunks:
        chunk.index += row + 1
        overfull = chunk.index[(chunk.iloc[:, len(header) :].to_numpy() != "").any(1)]
        if len(overfull):
            raise ValueError(
                f"row {overfull[0]} has more cells than the header. Quote values that hold a {separator!r}."
            )
        parts.append(_select(chunk, pick(header)).astype(str))
    return pd.concat(parts), header


def _from_workbook(path: Path, pick: Picker) -> tuple[pd.DataFrame, list[str]]:
    found, complaints = {}, []
    with path.open("rb") as file:
        sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine")
    for name, sheet in sheets.items():
        try:
            top = enumerate(sheet.head(HEADER_ROWS).to_numpy().tolist())
            row, _, header = _find_header(((row, "", cells) for row, cells in top), pick)
            found[name] = _select(sheet.set_axis(sheet.index + 1).iloc[row:], pick(header)), header
        except NotAHeader as error:
            complaints.append(error)
    if len(found) > 1:
        raise ValueError(f"the sheets {list(found)} all hold data. Put it on one sheet, or save each as a file.")
    if not found:
        raise complaints[0]
    return next(iter(found.values()))


def _from_frame(frame: pd.DataFrame, pick: Picker) -> tuple[pd.DataFrame, list[str]]:
    frame = frame.reset_index(drop=not any(frame.index.names))
    if "location" in frame and "location_x" not in frame:  # pymovements keeps x and y in one column.
        pairs = [(np.nan, np.nan) if np.ndim(pair) == 0 else pair[:2] for pair in frame["location"]]
        frame[["location_x", "location_y"]] = np.array(pairs, float).reshape(-1, 2)
    header = [str(name) for name in frame.columns]
    return _select(frame.set_axis(frame.index + 1), pick(header)), header


def read_table(source: Path | pd.DataFrame, pick: Picker) -> tuple[pd.DataFrame, dict[str, str]]:
    """The picked columns under their roles' names, indexed by row number, and their names in the file.

    Titles above the header, empty rows and repeats of the header are left out.
    """
    try:
        if isinstance(source, pd.DataFrame):
            table, header = _from_frame(source, pick)
        else:
            with source.open("rb") as file:
                signature = file.read(4)
            if signature == b"PAR1":
                table, header = _from_frame(pd.read_parquet(source), pick)
            elif signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
                table, header = _from_workbook(source, pick)
            else:
                table, header = _from_text(read_text(source), pick)
    except (python_calamine.CalamineError, pyarrow.ArrowException, zipfile.BadZipFile, csv.Error) as error:
        raise ValueError(f"it is damaged, or not a table ({error}). Export it again.") from error
    except pd.errors.ParserError as error:
        raise ValueError(f"{str(error).split('C error: ')[-1].strip()}. Check its quotes and separators.") from error
    names = {role: header[position].strip() for role, position in pick(header).items()}
    text = [role for role in table if not pd.api.types.is_numeric_dtype(table[role])]
    table = table.assign(**{role: table[role].astype("string").fillna("").str.strip() for role in text})
    if len(text) == len(names):
        table = table[~((table == "").all(axis=1) | (table == pd.Series(names)).all(axis=1)).astype(bool)]
    return table, names


def to_text(column: pd.Series) -> pd.Series:
    """Ids and names as text; missing ones are empty."""
    if pd.api.types.is_float_dtype(column):
        column = column.astype("string").str.removesuffix(".0")
    return column.astype("string").fillna("").str.normalize("NFC").astype(str)


def _decimal_mark(text: pd.Series, name: str) -> str:
    """Whether a column's decimals follow a point or a comma. Raises if its digits could be read both ways."""
    marked = text[text.str.contains("[.,]")]
    if marked.empty:
        return "."
    could_be_thousands = marked.str.fullmatch(r"[-+]?[1-9]\d{0,2}([.,]\d{3})+")
    could_be_thousands &= ~marked.str.contains(r"\..*,|,.*\.")
    if not could_be_thousands.all():
        return re.findall("[.,]", marked[~could_be_thousands].iloc[0])[-1]
    mark = re.findall("[.,]", marked.iloc[0])[0]
    if marked.str.contains(r"[.,].*[.,]").any():
        return "," if mark == "." else "."
    # Small values with three decimals among whole numbers look just like grouped thousands.
    if (mark == "," and len(marked) < len(text)) or (
        marked.str.fullmatch(r"\d[.,]\d{3}").all() and text.str.fullmatch(r"\d{3}").any()
    ):
        raise ValueError(
            f"row {marked.index[0]}, column {name!r}: {marked.iloc[0]!r} could have decimals or thousands. "
            "Set data.decimal=point or data.decimal=comma."
        )
    return mark


def to_numbers(column: pd.Series, name: str, decimal: str = "auto") -> np.ndarray:
    """Floats, with NaN for missing values. `decimal` is `auto`, `point` or `comma`.

    >>> to_numbers(pd.Series(["1,5", ".", "1.200,25"]), "x").tolist()
    [1.5, nan, 1200.25]
    """
    if pd.api.types.is_numeric_dtype(column):
        return column.to_numpy(float, na_value=np.nan)
    present = ~column.str.lower().isin(_MISSING).to_numpy()
    text = column[present].str.replace("\u2212", "-").str.removeprefix("'")
    mark = _decimal_mark(text, name) if decimal == "auto" else {"point": ".", "comma": ","}[decimal]
    group = f"[{',' if mark == '.' else '.'} '\u2019\u00a0\u202f]"
    number = rf"[-+]?((\d+|[1-9]\d{{0,2}}({group}\d{{3}})+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    wrong = text[~text.str.fullmatch(number)]
    if len(wrong):
        raise ValueError(
            f"row {wrong.index[0]}, column {name!r}: {wrong.iloc[0][:40]!r} is not a number like the others. "
            "Correct it, or leave the cell empty."
        )
    values = np.full(len(column), np.nan)
    plain = text.str.replace(group, "", regex=True).str.replace(",", ".").str.removeprefix("+")
    values[present] = plain.astype("float64[pyarrow]").to_numpy(float)
    return values
