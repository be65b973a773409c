"""Which format a table's header is of, and which of its columns holds what."""

from collections.abc import Mapping, Sequence

from saliency_torch.data.tables import find_column, no_column
from saliency_torch.data.trackers import plain
from saliency_torch.data.trackers.format import TableFormat
from saliency_torch.data.trackers.known import TABLE_FORMATS

ID_NAMES = {role: plain.HEADINGS[role] for role in ("observer", "image", "trial")}
"""The headings by which side tables are joined."""


def _has(header: Sequence[str], name: str) -> bool:
    try:
        return find_column(header, [name]) is not None
    except ValueError:  # It has several. That matters only if the column is then read.
        return True


def find_format(header: Sequence[str]) -> TableFormat:
    """The first format whose signature the header has, or else a plain table."""
    for table_format in TABLE_FORMATS:
        for signature in table_format.signatures:
            if all(_has(header, name) for name in signature):
                return table_format
    return plain.FIXATIONS


def find_roles(header: Sequence[str], table_format: TableFormat, given: Mapping[str, str]) -> dict[str, int]:
    """The position of each role's column: the one `given` for it, or one with a heading that the format knows.

    A role that is given as an empty text has no column.
    """
    positions = {}
    for role, name in given.items():
        if name:
            position = find_column(header, [name])
            if position is None:
                raise no_column(repr(name), header, f"Check `columns={{{role!r}: NAME}}`.")
            positions[role] = position

    for role in {**table_format.columns, **plain.HEADINGS}:
        names = table_format.columns.get(role)
        if role in given or names == ():
            continue
        names = (*(names or ()), *plain.HEADINGS.get(role, ()))
        if role == "x" and not _has(header, "y"):  # R calls a column of row names X.
            names = (*(name for name in names if name != "x"), "x")
        position = find_column(header, names)
        if position is not None and position not in positions.values():
            positions[role] = position

    for role in table_format.needs:
        if role not in positions:
            raise no_column(f"for the {role}", header, f"Name it with `columns={{{role!r}: NAME}}`.")
    return positions
