"""The column of observers, trials or images that the effects may depend on."""

from dataclasses import dataclass

import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.levels import own_columns
from saliency_torch.data.paths import some_of
from saliency_torch.stats.crossed import require_both

_MOST_LEVELS = 12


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

    def require_replication(self, rows: pd.DataFrame) -> None:
        """Raise `CannotTest` unless two levels each have two or more observers and images among the rows."""
        if not self.levels:
            return
        counts = rows.groupby(self.of(rows))[["observer", "image"]].nunique()
        if (counts.min(axis=1) > 1).sum() < 2:
            level = counts.min(axis=1).idxmin()
            require_both(rows[self.of(rows) == level], f"`by` cannot be tested: its level {level!r}")


def read_by(dataset: Dataset, name: str, trials_used: pd.Series) -> By:
    """Numbers with more than two values are continuous. Anything else has levels.

    Args:
        trials_used: positions in `dataset.table("trials")`. The others count as unknown.
    """
    trials = dataset.table("trials")
    choices = [*own_columns(trials), "trial"]
    if name not in choices:
        raise ValueError(
            f"expected `by` to be a column of the observers, trials or images ({some_of(choices, 12)}), got {name!r}. "
            "Such columns come from the tables `observers`, `trials` and `stimuli`."
        )

    values = trials[name].where(trials.index.isin(trials_used))
    distinct = values.dropna().drop_duplicates().sort_values()
    if len(distinct) < 2:
        raise ValueError(f"`by` needs a column with two or more values, and {name!r} has {len(distinct)}.")
    if pd.api.types.is_numeric_dtype(values) and len(distinct) > 2:
        return By(name, values.astype(float), [])
    if len(distinct) > _MOST_LEVELS:
        raise ValueError(
            f"`by` takes numbers or up to {_MOST_LEVELS} levels, and {name!r} has {len(distinct)} levels: "
            f"{some_of(distinct.tolist())}. Merge some, or keep a few with `select`."
        )
    levels = distinct.convert_dtypes().astype(str).tolist()
    return By(name, values.map(dict(zip(distinct, levels, strict=True))), levels)
