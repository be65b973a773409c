"""Moving columns that a table of fixations only repeats up to the level that they describe."""

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.levels import IDS, own_columns
from saliency_torch.data.tables import to_text


def as_groups(column: pd.Series) -> pd.Series:
    """The observers' groups, where `Old` and `old` are one."""
    return column.groupby(to_text(column).str.casefold()).transform("first")


def _is_constant_within(column: pd.Series, members: np.ndarray) -> bool:
    if column.dtype == object:  # Its cells may be lists, which cannot be compared.
        return False
    codes, _ = pd.factorize(column)
    _, first_rows = np.unique(members, return_index=True)
    return bool((codes == codes[first_rows][members]).all())


def lift_columns(dataset: Dataset) -> Dataset:
    """Give the trials each own column that never changes within one, and the observers their `group`."""
    fixations = dataset.fixations
    if not own_columns(fixations):
        return dataset
    trial_of_row = fixations.groupby(IDS["trials"], sort=False).ngroup().to_numpy()
    lifted = [name for name in own_columns(fixations) if _is_constant_within(fixations[name], trial_of_row)]
    if not lifted:
        return dataset

    by_trial = dataset.table()[[*IDS["trials"], *lifted]].drop_duplicates(IDS["trials"])
    side_tables = dataset.side_tables
    if "group" in lifted:
        groups = by_trial[["observer"]].assign(group=as_groups(by_trial.group)).drop_duplicates()
        if groups.observer.is_unique:
            side_tables["observers"] = side_tables["observers"].merge(groups, on="observer")
            by_trial = by_trial.drop(columns="group")

    side_tables["trials"] = side_tables["trials"].merge(by_trial, on=IDS["trials"])
    return dataset.replace(fixations=fixations.drop(columns=lifted), side_tables=side_tables)
