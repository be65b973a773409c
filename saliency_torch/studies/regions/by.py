"""The column of observers, trials or images that the effects may depend on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.studies.conditions import column
from saliency_torch.studies.conditions.design import suits_a_slope, without_unreplicated
from saliency_torch.studies.regions.looking import COLUMNS

_TAKEN_NAMES = (*COLUMNS, "intercept", "log_area")
"""The study's own columns and terms."""


@dataclass(frozen=True)
class By:
    """A condition with levels, or a continuous property.

    Attributes:
        name: of the column.
        values: for each row of `dataset.table("trials")`: a level's name, or a number. An unknown one is NaN.
        levels: in order; none if it is continuous.
    """

    name: str
    values: pd.Series
    levels: list[str]

    def of(self, rows: pd.DataFrame) -> pd.Series:
        """The value for each of some rows with a `trial_index`."""
        return self.values.take(rows.trial_index).set_axis(rows.index)

    def column(self, level: str) -> str:
        """A level's name among the terms."""
        return f"{self.name}[{level}]"

    def columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The standardised values, or a centred flag for each level but the first.

        A flag's coefficient is its level's difference from the first. Centring makes the other terms' coefficients
        their means over the rows, and not their values in the first level.
        """
        values = self.of(rows)
        if not self.levels:
            return ((values - values.mean()) / values.std()).to_frame(self.name)
        flags = pd.DataFrame({self.column(level): values == level for level in self.levels[1:]}, dtype=float)
        return flags - flags.mean()


def read_by(dataset: Dataset, name: str, trials_used: pd.Series) -> tuple[By, list[str]]:
    """A column as the study of conditions reads it, and what the report must say about that.

    Args:
        trials_used: positions in `dataset.table("trials")`. The others' values count as unknown, and so do those of
            a level that has one observer or one image.
    """
    name = column.find_column(dataset.table(), name)
    trials = dataset.table("trials")
    if name not in trials:
        raise ValueError(
            f"`by` is {name!r}, which belongs to fixations, and here a row is a whole trial's. Name a column of the "
            "observers, trials or images; or keep a part of each trial with `select`."
        )

    used = trials.loc[trials_used.unique()]
    pictures = pd.Series(dataset.pictures, dataset.table("stimuli").image)
    units = used[["observer"]].assign(image=used.image.map(pictures))
    values = used[name]
    if column.is_numeric(values):
        values = values.astype(float).replace([np.inf, -np.inf], np.nan)
    if values.nunique() < 2:
        raise ValueError(f"`by` needs a column with two or more values, and {name!r} has {values.nunique()}.")

    term = f"{name}_own" if name in _TAKEN_NAMES else name
    if column.is_numeric(values) and suits_a_slope(units, values):
        return By(term, values.reindex(trials.index), []), []
    levels, notices = column.name_levels(values)
    column.require_few_levels(levels, values)
    if levels.nunique() < 2:
        raise ValueError(f"{name!r} has one level but for letter case and spaces, so there is nothing to compare.")
    units, left_out = without_unreplicated(units.assign(level=levels).dropna(subset="level"), name)
    return By(term, units.level.reindex(trials.index), units.level.cat.categories.tolist()), notices + left_out
