"""One of a lab's tables of trials, observers or stimuli: its ids, and its own columns."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from saliency_torch.data.levels import FIXATION_COLUMNS
from saliency_torch.data.paths import some_of
from saliency_torch.data.tables import find_column, no_column, read_table, to_text, to_values
from saliency_torch.storage import PathLike

TableSource: TypeAlias = PathLike | pd.DataFrame

_PREFIXES = {"trials": "trial_", "observers": "observer_", "stimuli": "image_"}
"""For an own column with a name that the fixations use, such as a trial's `duration`."""


class SideTable:
    """A table that is joined to one level of a data set.

    Args:
        level: `trials`, `observers` or `stimuli`.
        source: its file, or a DataFrame.
        id_names: for each id that it may have, the headings of that column, the likeliest first.
        decimal: `point`, `comma` or `auto`.

    Attributes:
        rows: its cells, by their row's number.
        id_headings: the heading of each id that it has.
    """

    def __init__(self, level: str, source: TableSource, id_names: Mapping[str, Sequence[str]], decimal: str) -> None:
        self.level = level
        self._id_names = id_names
        self._decimal = decimal
        if isinstance(source, pd.DataFrame):
            self._name = f"The DataFrame of `{level}`"
        else:
            source = Path(str(source)).expanduser()
            self._name = str(source)
            if not source.is_file():
                raise ValueError(f"{source} is not a file. Check `{level}`.")
        try:
            self.rows = read_table(source, self._find_ids).rows
        except ValueError as error:
            raise self.error(str(error)) from error

        repeated = self.rows.columns[self.rows.columns.duplicated()]
        if len(repeated):
            raise self.error(f"two columns are named {repeated[0]!r}. Rename one.")
        self.id_headings = self._find_ids(list(self.rows.columns))

    def _find_ids(self, header: Sequence[str]) -> dict[str, str]:
        headings: dict[str, str] = {}
        for role, names in self._id_names.items():
            position = find_column(header, names)
            if position is not None and header[position] not in headings.values():
                headings[role] = header[position]
        if not headings:
            wanted = " or ".join(map(repr, self._id_names))
            raise no_column(wanted, header, "Give the column of ids that heading.")
        return headings

    def error(self, problem: str) -> ValueError:
        """An error that names this table."""
        return ValueError(f"{self._name}: {problem}")

    def text(self, heading: str) -> pd.Series:
        """A column of ids, which every row must have."""
        ids = to_text(self.rows[heading])
        if (ids == "").any():
            raise self.error(f"row {(ids == '').idxmax()}, column {heading!r} is empty. Fill it in on every row.")
        return ids

    def own_columns(self, id_headings: Sequence[str]) -> pd.DataFrame:
        """The other columns, typed, under names that the fixations do not use."""
        own = pd.DataFrame(index=self.rows.index)
        for heading in self.rows.columns.drop(list(id_headings)):
            name = _PREFIXES[self.level] + heading if heading in FIXATION_COLUMNS else heading
            if name != heading and name in self.rows:
                raise self.error(f"the fixations have a column {heading!r} too. Rename it here.")
            own[name] = to_values(self.rows[heading], self._decimal)
        return own

    def look_up(self, wanted: pd.DataFrame, ids: pd.DataFrame, values: pd.DataFrame) -> pd.DataFrame:
        """The `values` that belong to each row of `wanted`.

        Args:
            wanted: ids of the data set.
            ids: the same columns, for rows of this table. Letter case makes no difference.
            values: for the same rows.
        """
        keys = _keys(ids)
        is_repeat = pd.concat([keys.to_frame(index=False).set_axis(ids.index), values], axis=1).duplicated()
        keys, values = keys[~is_repeat.to_numpy()], values[~is_repeat]
        if keys.has_duplicates:
            row = values.index[keys.duplicated()][0]
            raise self.error(
                f"row {row} is about {_say(ids.loc[[row]])[0]!r} like an earlier row, but has other values. "
                "Keep one, or add the ids that tell them apart."
            )

        positions = keys.get_indexer(_keys(wanted))
        if (positions < 0).any():
            missing = _say(wanted[positions < 0].drop_duplicates())
            raise self.error(
                f"there is no row for {some_of(missing)}. Add them; their other cells may be empty. "
                "Ids are text, so 007 is not 7."
            )
        return values.iloc[positions].set_axis(wanted.index)


def _keys(ids: pd.DataFrame) -> pd.MultiIndex:
    """Ids in the form in which they are compared. A trial's number may have leading zeros."""
    keys = {name: to_text(column) for name, column in ids.items()}
    if "observer" in keys:
        keys["observer"] = keys["observer"].str.casefold()
    if "trial" in keys:
        keys["trial"] = keys["trial"].str.casefold().str.replace(r"^0+(\d+)$", r"\1", regex=True)
    return pd.MultiIndex.from_frame(pd.DataFrame(keys))


def _say(ids: pd.DataFrame) -> list[str]:
    return [", ".join(f"{name} {value}" for name, value in row.items()) for row in ids.to_dict("records")]
