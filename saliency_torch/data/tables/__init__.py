"""Any table to typed columns."""

from saliency_torch.data.tables.cells import to_numbers, to_text, to_values
from saliency_torch.data.tables.files import TABLE_SUFFIXES, Table, read_table, read_text
from saliency_torch.data.tables.headers import NotAHeader, find_column, no_column

__all__ = [
    "TABLE_SUFFIXES",
    "NotAHeader",
    "Table",
    "find_column",
    "no_column",
    "read_table",
    "read_text",
    "to_numbers",
    "to_text",
    "to_values",
]
