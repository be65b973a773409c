"""Reading a table from text, a workbook, Parquet, Feather or a DataFrame.

pandas does the parsing. What trackers add is a header that may stand below any number of other lines.
"""

import csv
import io
import itertools
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pyarrow
import python_calamine

from saliency_torch.data.tables.headers import NotAHeader
from saliency_torch.runtime.output_folder import protect_input

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".ods", ".parquet", ".pq", ".feather")

HEADER_ROWS = 100
"""The header must be within this many rows of the top."""

HeaderCheck = Callable[[Sequence[str]], object]
"""Raises `NotAHeader` unless a row's cells are the header of the table that is wanted."""

_SPACES = r"\s+"
_SEPARATORS = ("\t", ";", ",", "|", _SPACES)

_SPARE_CELLS = 8
"""Rows may end in this many empty cells that have no heading."""

_LONGEST_HEADER = 100_000
_ROWS_AT_ONCE = 100_000

_NOT_TEXT = re.compile("[\x01-\x08\x0e-\x1f\x7f-\x9f\N{REPLACEMENT CHARACTER}]")


class Table(NamedTuple):
    """What `read_table` found.

    Attributes:
        rows: every column that has a heading, indexed by the row's number in the file. Cells of text files and
            workbooks are text, with missing ones empty. Two columns may share a heading.
        preamble: the cells of each row above the header.
    """

    rows: pd.DataFrame
    preamble: list[list[str]]


class _Header(NamedTuple):
    row: int
    cells: list[str]
    separator: str = ""


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 or Windows-1252. One that is named `.gz` is unpacked."""
    from bs4 import UnicodeDammit

    content = pyarrow.input_stream(path).read()
    return UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup or ""


def _find_header(candidates: Iterable[_Header], check: HeaderCheck) -> _Header:
    """The first candidate that passes. Failing that, the complaint about the one with the most words is raised."""
    complaint = NotAHeader(f"none of its first {HEADER_ROWS} rows is a table's header.")
    most_words = 0
    for candidate in candidates:
        if sum(map(bool, candidate.cells)) < 2:  # A title, or a row that was split at the wrong separator.
            continue
        try:
            check(candidate.cells)
        except NotAHeader as error:
            words = sum(any(map(str.isalpha, cell)) for cell in candidate.cells)
            if words > most_words and candidate.separator != _SPACES:
                complaint, most_words = error, words
        else:
            return candidate
    raise complaint


def _split(line: str, separator: str) -> list[str]:
    if separator == _SPACES:
        line, separator = " ".join(line.split()), " "
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _candidates(lines: list[str]) -> Iterator[_Header]:
    for row, line in enumerate(lines):
        is_text = "".join(line.split()).isprintable()
        if is_text and len(line) < _LONGEST_HEADER:
            yield from (_Header(row, _split(line, separator), separator) for separator in _SEPARATORS)


def _without_spare_cells(rows: pd.DataFrame, header: _Header) -> pd.DataFrame:
    """One column for each heading. R writes a first column of row names, and gives it no heading."""
    width = len(header.cells)
    is_filled = rows != ""
    first_cells = rows.loc[is_filled.any(axis=1), 0]
    if is_filled[width].any() and first_cells.is_unique and first_cells.str.isdecimal().all():
        rows, is_filled = rows.iloc[:, 1:], is_filled.iloc[:, 1:]

    overfull = rows.index[is_filled.iloc[:, width:].any(axis=1)]
    if len(overfull):
        raise ValueError(
            f"row {overfull[0]} has more cells than the header. Quote values that hold a {header.separator!r}."
        )
    return rows.iloc[:, :width]


def _from_text(text: str, check: HeaderCheck) -> Table:
    if not text.strip():
        raise NotAHeader("it is empty.")
    start = text[:_LONGEST_HEADER]
    if len(_NOT_TEXT.findall(start)) > len(start) / 10:
        raise NotAHeader("it is a binary file, and not a table. Export it as text or as a workbook.")
    stream = io.StringIO(text.replace("\0", ""), newline=None)
    lines = list(itertools.islice(stream, HEADER_ROWS))
    header = _find_header(_candidates(lines), check)
    above = lines[: header.row]

    stream.seek(sum(map(len, above)))
    chunks = pd.read_csv(
        stream,
        sep=header.separator,
        header=None,
        names=range(len(header.cells) + _SPARE_CELLS),
        dtype=str,
        na_filter=False,
        skip_blank_lines=False,
        skipinitialspace=True,
        chunksize=_ROWS_AT_ONCE,
    )
    rows = pd.concat(chunks).iloc[1:].fillna("")
    rows.index += header.row + 1
    rows = _without_spare_cells(rows, header).set_axis(header.cells, axis=1)
    return Table(rows, [_split(line[:_LONGEST_HEADER], header.separator) for line in above])


def _from_sheet(sheet: pd.DataFrame, check: HeaderCheck) -> Table:
    top = [[cell.strip() for cell in cells] for cells in sheet.head(HEADER_ROWS).to_numpy().tolist()]
    header = _find_header((_Header(row, cells) for row, cells in enumerate(top)), check)
    rows = sheet.set_axis(sheet.index + 1).set_axis(header.cells, axis=1)
    return Table(rows.iloc[header.row + 1 :], top[: header.row])


def _from_workbook(path: Path, check: HeaderCheck) -> Table:
    with path.open("rb") as file:
        sheets = pd.read_excel(file, sheet_name=None, header=None, dtype=str, na_filter=False, engine="calamine")
    tables, complaints = {}, []
    for name, sheet in sheets.items():
        try:
            tables[name] = _from_sheet(sheet, check)
        except NotAHeader as error:
            complaints.append(error)
    if len(tables) > 1:
        raise ValueError(f"the sheets {list(tables)} all hold data. Put it on one sheet, or save each as a file.")
    if not tables:
        raise complaints[0]
    return tables.popitem()[1]


def _from_frame(frame: pd.DataFrame, check: HeaderCheck) -> Table:
    named_levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    rows = frame.reset_index(named_levels) if named_levels else frame
    header = [str(name).strip() for name in rows.columns]
    check(header)
    return Table(rows.set_axis(header, axis=1).set_axis(pd.RangeIndex(1, len(rows) + 1)), [])


def _from_file(path: Path, check: HeaderCheck) -> Table:
    # A file is known by its first bytes, since Data Viewer names its text reports `.xls`.
    with path.open("rb") as file:
        start = file.read(8)
    if start.startswith(b"PAR1"):
        return _from_frame(pd.read_parquet(path), check)
    if start.startswith(b"ARROW1"):
        return _from_frame(pd.read_feather(path), check)
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _from_workbook(path, check)
    return _from_text(read_text(path), check)


def _tidy(rows: pd.DataFrame) -> pd.DataFrame:
    """Without spaces around text, columns with no heading, empty rows and repeats of the header."""
    rows = rows.loc[:, rows.columns != ""]
    is_empty = pd.Series(True, rows.index)
    is_header = pd.Series(True, rows.index)
    for position, (heading, column) in enumerate(rows.items()):
        if pd.api.types.infer_dtype(column) == "string":
            text = column.astype(str).fillna("").str.strip()
            rows.isetitem(position, text)
            is_empty &= text == ""
            is_header &= text == heading
        else:
            is_empty &= column.isna()
            is_header &= False
    return rows[~(is_empty | is_header)]


def read_table(source: Path | pd.DataFrame, check: HeaderCheck) -> Table:
    """Read the table whose header passes `check`.

    Args:
        source: a file or a DataFrame.
        check: tells the header from the rows above it.

    Returns:
        Its rows, and what stood above them. A `ValueError` says what is wrong with "it", for the caller to name.
    """
    if not isinstance(source, pd.DataFrame):
        protect_input(source)
    try:
        table = _from_frame(source, check) if isinstance(source, pd.DataFrame) else _from_file(source, check)
    except (python_calamine.CalamineError, pyarrow.ArrowException, zipfile.BadZipFile, csv.Error) as error:
        raise ValueError(f"it is damaged, or not a table ({error}). Export it again.") from error
    except pd.errors.ParserError as error:
        problem = str(error).split("C error: ")[-1].strip()
        raise ValueError(f"{problem}. Check its quotes and separators.") from error
    return table._replace(rows=_tidy(table.rows))
