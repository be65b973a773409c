"""The four levels of a `Dataset`, and the tables that hold each level's own columns."""

from collections.abc import Mapping

import pandas as pd

from saliency_torch.data.paths import some_of

IDS = {
    "stimuli": ["image"],
    "observers": ["observer"],
    "trials": ["observer", "image", "trial"],
}
"""The columns that identify a row at each level above the fixations."""

LEVELS = (*IDS, "fixations")

TABLE_COLUMNS = ["observer", "image", "trial", "order", "x", "y", "onset", "duration", "scored"]
"""What `Dataset.table` gives before the user's own columns."""

FIXATION_COLUMNS = [*TABLE_COLUMNS, "follows"]
"""The columns of `Dataset.fixations` that are not the user's own."""


def own_columns(table: pd.DataFrame) -> list[str]:
    """The columns of a level's table that the user brought."""
    return [name for name in table.columns if name not in FIXATION_COLUMNS]


def require_distinct_names(tables: Mapping[str, pd.DataFrame]) -> None:
    """Raise if two of the levels' own columns share a name, since they meet in one table."""
    level_of: dict[str, str] = {}
    for level, table in tables.items():
        for name in own_columns(table):
            if name in level_of:
                raise ValueError(f"The {level_of[name]} and the {level} both have a column {name!r}. Rename one.")
            level_of[name] = level


def with_own_columns(level: str, ids: pd.DataFrame, given: pd.DataFrame | None) -> pd.DataFrame:
    """A level's table: its `ids`, in their order, each with its row of the table that was `given`."""
    if given is None or not own_columns(given):
        return ids

    keys = IDS[level]
    reserved = [name for name in given.columns if name in FIXATION_COLUMNS]
    if set(reserved) != set(keys):
        raise ValueError(f"expected the {level} to be identified by the columns {keys}, got {reserved}")
    given = given.astype(ids.dtypes.to_dict())
    if given.duplicated(keys).any():
        repeated = given[given.duplicated(keys)][keys].iloc[0].to_dict()
        raise ValueError(f"expected one row for each of the {level}, got several for {repeated}")

    lacks_row = ~pd.MultiIndex.from_frame(ids).isin(pd.MultiIndex.from_frame(given[keys]))
    if lacks_row.any():
        missing = [" ".join(map(str, row)) for row in ids[lacks_row].to_numpy()]
        raise ValueError(f"expected one row for each of the {level}, got none for {some_of(missing)}")
    return ids.merge(given, on=keys, how="left")


def join_levels(rows: pd.DataFrame, tables: list[pd.DataFrame]) -> pd.DataFrame:
    """`rows`, with the own columns of the tables of higher levels."""
    for table in tables:
        if own_columns(table):
            keys = [name for name in table.columns if name in FIXATION_COLUMNS]
            rows = rows.merge(table, on=keys, how="left")
    return rows
