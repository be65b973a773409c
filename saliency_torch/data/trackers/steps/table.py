"""From a table of any known format to a `Recording`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from saliency_torch.data.tables import NotAHeader, find_column, read_table, to_numbers, to_text
from saliency_torch.data.trackers import imotions, plain
from saliency_torch.data.trackers.columns import find_format, find_roles
from saliency_torch.data.trackers.format import Request, Source, TableFormat
from saliency_torch.data.trackers.recording import FLAG_ROLES, NUMBER_ROLES, TIME_ROLES, Recording
from saliency_torch.data.trackers.sequence import changes, showing_ids

MILLISECONDS = {"s": 1000.0, "ms": 1.0, "us": 0.001}

_TIME_UNIT = re.compile(r"[\[(]\s*([mμu]?s)(?:ec)?\s*[\])]$|[_ ](m?s)(?:ec)?$")
"""As in `Recording timestamp [μs]` or `duration_ms`, after case folding."""

_TRUE = ("true", "1", "yes", "wahr", "vrai", "before", "both")
"""How flags are set: by programs, by spreadsheets in German and French, and in Data Viewer's columns of blinks."""

_NUMBER = re.compile("[-+\N{MINUS SIGN}']?[0-9., ]*[0-9]([eE][-+]?[0-9]+)?")

_EVERYDAY_WORDS = ("order", "onset", "end")
"""Roles whose plain headings, such as `Order` or `Time`, may as well name a condition."""

_FEWEST_FALLS = 5
"""Fewer steps back than this say little about a column of times."""

_ALSO_OWN = ("recording", "eye", "end", "appeared")
"""Roles that a `Dataset` has no column for, and that a user may want to select by."""


def _time_unit(role: str, heading: str, table_format: TableFormat, request: Request) -> str:
    match = _TIME_UNIT.search(heading.casefold())
    if match:
        return (match[1] or match[2]).replace("μ", "u")
    return table_format.time_units.get(role, request.time_unit)


def _typed(role: str, column: pd.Series, table_format: TableFormat, request: Request) -> pd.Series | np.ndarray:
    heading = str(column.name)
    if role in FLAG_ROLES:
        return to_text(column).str.lower().isin(_TRUE)
    if role not in NUMBER_ROLES:
        return to_text(column)
    numbers = to_numbers(column, heading, request.decimal)
    if role in TIME_ROLES:
        return numbers * MILLISECONDS[_time_unit(role, heading, table_format, request)]
    return numbers


def _is_condition(column: pd.Series, rows: pd.DataFrame) -> bool:
    """Whether a column holds no numbers, or one value for all the fixations of each showing."""
    # Nearly any table is settled by its first two rows.
    ids = rows.filter(["observer", "image", "trial"])
    first_ids = ids.head(2).to_numpy().tolist()
    first_values = {str(value) for value in column.head(2)}
    if len(first_values) == 2 and first_ids[0] == first_ids[1] and all(map(_NUMBER.fullmatch, first_values)):
        return False

    values = to_text(column)
    if not values.str.fullmatch(_NUMBER.pattern).any():
        return True
    showings = showing_ids(ids)
    is_constant = values.groupby(showings).nunique().max() == 1
    return bool(is_constant and (showings.value_counts() > 1).mean() > 0.5)


def _are_durations(times: np.ndarray, rows: pd.DataFrame) -> bool:
    """Whether a column such as `time` or `T` goes up and down within showings, by as much as fixations last."""
    goes_down = np.diff(times) < 0
    if goes_down.sum() < max(len(times) / 3, _FEWEST_FALLS):
        return False
    continues = ~changes(rows.filter(["observer", "image", "trial"])).to_numpy()[1:]
    usual, long = np.nanquantile(times, [0.5, 0.9])
    return bool(continues.mean() > 0.5 and goes_down[continues].mean() > 1 / 3 and 80 < usual < 600 and long < 1000)


def _read_roles(
    cells: pd.DataFrame, positions: Mapping[str, int], table_format: TableFormat, request: Request
) -> pd.DataFrame:
    guessed = set(_EVERYDAY_WORDS) - set(request.columns) - set(table_format.columns)
    columns = {role: cells.iloc[:, position] for role, position in positions.items()}
    typed = {role: _typed(role, columns[role], table_format, request) for role in columns if role not in guessed}
    rows = pd.DataFrame(typed, cells.index)
    for role in _EVERYDAY_WORDS:
        is_needless = role == "end" and ("onset" in rows) == ("duration" in rows)
        if role in guessed and role in columns and not is_needless and not _is_condition(columns[role], rows):
            values = _typed(role, columns[role], table_format, request)
            if role != "onset" or not _are_durations(np.asarray(values), rows):
                rows[role] = values
    return rows


def _past_a_target(cells: pd.DataFrame, positions: dict[str, int], request: Request) -> dict[str, int]:
    """The roles' columns, where `x` and `y` may be a target's place, beside a `fix_x` and a `fix_y`."""
    header = list(cells.columns)
    others = ["" if position in (positions["x"], positions["y"]) else name for position, name in enumerate(header)]
    found = {axis: find_column(others, plain.HEADINGS[axis]) for axis in "xy" if axis not in request.columns}
    if found.get("x") is None or found.get("y") is None:
        return positions

    id_roles = [role for role in ("observer", "image", "trial") if role in positions]
    ids = pd.DataFrame({role: to_text(cells.iloc[:, positions[role]]) for role in id_roles}, cells.index)
    if all(_is_condition(cells.iloc[:, positions[axis]], ids) for axis in "xy"):
        return positions | {axis: position for axis, position in found.items() if position is not None}
    return positions


def _distinct(headings: Sequence[str]) -> list[str]:
    """The headings, with a number after each repeat."""
    repeats = pd.Series(headings).groupby(list(headings)).cumcount()
    return [f"{heading}_{count + 1}" if count else heading for heading, count in zip(headings, repeats, strict=True)]


def _check_header(header: Sequence[str], request: Request) -> None:
    if header and header[0] in imotions.NOT_THE_HEADER:
        raise NotAHeader("it has iMotions' description of the columns, but no table below it. Export it again.")
    find_roles(header, find_format(header), request.columns)


def read_recording(source: Path | pd.DataFrame, request: Request) -> tuple[Recording, Source]:
    """The recording in a table, and where it came from."""
    table = read_table(source, lambda header: _check_header(header, request))
    header = list(table.rows.columns)
    table_format = find_format(header)
    positions = find_roles(header, table_format, request.columns)
    if table_format is plain.FIXATIONS:
        positions = _past_a_target(table.rows, positions, request)
    rows = _read_roles(table.rows, positions, table_format, request)

    headings = {role: header[positions[role]] for role in positions if role in rows}
    used = {positions[role] for role in rows if role not in _ALSO_OWN}
    own = table.rows.iloc[:, [position for position in range(len(header)) if position not in used]]
    own = own.set_axis(_distinct(list(own.columns)), axis=1)
    read = ", ".join(f"{role} from {heading!r}" for role, heading in headings.items())
    request.log.note(f"Columns read, as {table_format.name}: {read}.")

    recording = Recording(
        rows, table_format.kind, own, table_format.axes, table_format.on_image, table_format.on_screen
    )
    origin = Source(source if isinstance(source, Path) else None, table.rows, table.preamble, headings)
    if table_format.finish is not None:
        recording = table_format.finish(recording, origin, request)
    return recording, origin
