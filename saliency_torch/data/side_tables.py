"""Joining a lab's tables of trials, observers and stimuli to a data set."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.tables import find_column, no_column, read_table, to_text, to_values
from saliency_torch.data.trackers.columns import ID_NAMES
from saliency_torch.storage import PathLike

TableSource: TypeAlias = PathLike | pd.DataFrame


def join_and_select(
    dataset: Dataset,
    trials: TableSource | None = None,
    observers: TableSource | None = None,
    stimuli: TableSource | None = None,
    select: str | None = None,
) -> Dataset:
    """The last step of every loader."""
    if observers is not None:

        def check(header: Sequence[str]) -> int:
            position = find_column(header, ID_NAMES["observer"])
            if position is None:
                raise no_column("for the observer", header, "")
            return position

        rows = read_table(observers if isinstance(observers, pd.DataFrame) else Path(observers), check).rows
        ids = to_text(rows.pop(rows.columns[check(list(rows.columns))]))
        dataset = dataset.replace(
            side_tables={"observers": rows.rename(columns=str.lower).apply(to_values).assign(observer=ids)}
        )
    return dataset if select is None else dataset.select(select)
