"""What is compared: the rows of the analysis, their levels, and how those vary over observers and images."""

import itertools
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.checks import require
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.paths import some_of
from saliency_torch.stats.crossed import CannotTest
from saliency_torch.studies.conditions import column

_MOST_VALUES_AS_LEVELS = 6
"""Numbers with more distinct values than this give a slope."""

Varies = Literal["within", "between", "within some"]


class Pair(NamedTuple):
    """Two levels. Their difference is the first less the second."""

    first: str
    second: str


@dataclass(frozen=True)
class Design:
    """The column `by`, as the analysis takes it.

    Attributes:
        rows: one for each trial, or for each trial and level if `by` varies within trials. They have `trial_index`,
            `observer`, `image` (a number that copies of one picture share), `value` (of `by`) and `level`. The levels
            of a continuous column are its lower and upper half, which only the figures use.
        fixations: the rows of `dataset.scored` that have a level, under their index there, each with its `row`.
        continuous: whether a slope is tested, and not pairs of levels.
        within_trials: whether the levels are periods of a trial.
        notices: what was merged or left out.
    """

    by: str
    rows: pd.DataFrame
    fixations: pd.DataFrame
    continuous: bool
    within_trials: bool
    notices: list[str]

    @property
    def levels(self) -> list[str]:
        """The levels' names, in order."""
        return list(self.rows.level.cat.categories)

    @property
    def pairs(self) -> list[Pair]:
        """Every two levels. A continuous column has one pair, upper half less lower, which stands for its slope."""
        if self.continuous:
            lower, upper = self.levels
            return [Pair(upper, lower)]
        return [Pair(*levels) for levels in itertools.combinations(self.levels, 2)]

    def label(self, level: str) -> str:
        """A level in a sentence or a figure, where a bare number or flag would say nothing."""
        is_code = re.fullmatch(r"true|false|[-+\d.,e]*\d", level.casefold())
        return f"{self.by} {level}" if is_code else level

    def comparison(self, pair: Pair) -> str:
        """What `tests.csv` calls a pair."""
        return f"slope of {self.by}" if self.continuous else f"{pair.first} vs {pair.second}"

    def varies(self, unit: str) -> Varies:
        """Whether each `observer`, or each `image`, has several values of `by`. One with a single row cannot."""
        values = self.rows.groupby(unit).value
        has_several = values.nunique()[values.size() > 1] > 1
        if not has_several.any():
            return "between"
        return "within" if has_several.all() else "within some"

    def mean_by_row(self, values: pd.Series) -> pd.Series:
        """The mean for each of `rows`, of values that have the index of `dataset.scored`."""
        own = values.reindex(self.fixations.index).astype(float)
        return own.groupby(self.fixations.row).mean()


def unreplicated(rows: pd.DataFrame) -> dict[str, str]:
    """The levels that cannot be compared, each with the reason, such as `has one observer`."""
    counts = rows.groupby("level", observed=False)[["observer", "image"]].nunique()
    reasons = {}
    for level, (observers, images) in counts.iterrows():
        if observers == 0:
            reasons[level] = "has no values"
        elif min(observers, images) == 1:
            reasons[level] = "has one observer" if observers == 1 else "has one image"
    return reasons


def suits_a_slope(fixations: pd.DataFrame, values: pd.Series) -> bool:
    """Whether numbers are a scale and not levels. Four observers of four ages are a scale too."""
    if values.nunique() > _MOST_VALUES_AS_LEVELS:
        return True
    return values.nunique() > 2 and len(unreplicated(fixations.assign(level=values))) > values.nunique() / 2


def _halves(fixations: pd.DataFrame, values: pd.Series) -> pd.Series:
    """A continuous column in two levels with about as many trials each."""
    by_trial = values.groupby(fixations.trial_index)
    if (by_trial.nunique() > 1).any():
        median = column.say_number(values[values > values.min()].quantile(0.5, "higher"))
        raise ValueError(
            f"{values.name!r} is a number that changes within a trial. Cut it into periods, such as early and late "
            f"with `split={median}`."
        )
    of_trials = by_trial.first().dropna()
    candidates = np.unique(of_trials)[1:]
    below = np.sort(of_trials).searchsorted(candidates) / len(of_trials)
    return column.cut_into_levels(values, candidates[np.abs(below - 0.5).argmin()])


def _require_slope(rows: pd.DataFrame, by: str) -> None:
    """Raise if the column would be constant without one observer or image."""
    for unit in ("observer", "image"):
        own_values = rows[[unit, "value"]].drop_duplicates()
        is_only_theirs = ~own_values.value.duplicated(keep=False)
        most_lost = max(own_values[unit][is_only_theirs].value_counts(), default=0)
        if rows.value.nunique() - most_lost < 2:
            raise CannotTest(f"The slope of {by!r} would rest on one {unit}, and so says nothing about other {unit}s.")


def without_unreplicated(fixations: pd.DataFrame, by: str) -> tuple[pd.DataFrame, list[str]]:
    """Leave out the levels that cannot be compared, and say so."""
    reasons = unreplicated(fixations)
    listed = ", ".join(f"{level!r} {reason}" for level, reason in reasons.items())
    why = f"{listed}. A level needs two observers and two images to say anything about others."
    if fixations.level.nunique() - len(reasons) < 2:
        raise CannotTest(f"The levels of {by!r} cannot be compared: {why}")
    if not reasons:
        return fixations, []
    kept = fixations[~fixations.level.isin(reasons)]
    return kept.assign(level=kept.level.cat.remove_unused_categories()), [f"Left out: {why}"]


def _say_if_empty(fixations: pd.DataFrame, levels: pd.Series, by: str) -> list[str]:
    empty = fixations[levels.isna()]
    if empty.empty:
        return []
    whole = list(pd.Index(empty.observer.unique()).difference(fixations.observer[levels.notna()].unique()))
    who = f", among them all those of {some_of(whole)}" if whole else ""
    return [f"{by!r} is empty for {len(empty):,} fixations in {empty.trial_index.nunique():,} trials{who}: left out."]


def _read_levels(
    fixations: pd.DataFrame, values: pd.Series, split: column.Split, continuous: bool | None
) -> tuple[pd.Series, bool, list[str]]:
    """Each fixation's level, whether the column is continuous, and what the report must say."""
    by = values.name
    require(continuous is None or isinstance(continuous, bool), "`continuous` to be true or false", continuous)
    if split is not None and continuous:
        raise ValueError("`split` makes levels, and `continuous=True` asks for a slope. Leave one out.")
    if values.nunique() < 2:
        held = f"is {str(values.dropna().iloc[0])!r} throughout" if values.notna().any() else "is empty"
        raise CannotTest(f"{by!r} {held}, so there is nothing to compare.")
    if (split is not None or continuous) and not column.is_numeric(values):
        texts = values.dropna().astype(str).drop_duplicates()
        texts = texts.sort_values(key=lambda own: pd.to_numeric(own, errors="coerce").notna(), kind="stable")
        raise ValueError(f"`split` and `continuous=True` need numbers, and {by!r} holds {some_of(list(texts))}.")

    if continuous is None:
        continuous = split is None and column.is_numeric(values) and suits_a_slope(fixations, values)
    if continuous:
        return _halves(fixations, values), True, []
    levels, notices = column.name_levels(values) if split is None else (column.cut_into_levels(values, split), [])
    column.require_few_levels(levels, values)
    if levels.nunique() < 2:
        raise CannotTest(f"{by!r} has one level but for letter case and spaces, so there is nothing to compare.")
    return levels, False, notices


def find_design(dataset: Dataset, by: str, split: column.Split = None, continuous: bool | None = None) -> Design:
    """Read a column as `study_conditions` describes, or raise if it cannot answer the question."""
    table = dataset.table()
    by = column.find_column(table, by)
    values = table.loc[table.scored, by].reset_index(drop=True)
    if column.is_numeric(values):
        values = values.astype(float).replace([np.inf, -np.inf], np.nan)

    fixations = dataset.scored
    units = fixations[["trial_index", "observer"]].assign(image=dataset.pictures[fixations.image])
    levels, continuous, notices = _read_levels(units, values, split, continuous)
    notices += _say_if_empty(units, levels, by)
    keeps_numbers = column.is_numeric(values) and split is None
    units = units.assign(level=levels, value=values if keeps_numbers else levels)[levels.notna()]
    if not continuous:
        units, left_out = without_unreplicated(units, by)
        notices += left_out

    grouped = units.groupby(["trial_index", "level"], observed=True)
    rows = grouped.first().reset_index()
    if continuous:
        _require_slope(rows, by)
    fixations = fixations.loc[units.index].assign(row=grouped.ngroup())
    return Design(by, rows, fixations, continuous, bool(rows.trial_index.duplicated().any()), notices)
