"""From the column that the user names to levels, or to numbers for a slope."""

import difflib
import itertools
from collections.abc import Sequence

import numpy as np
import pandas as pd

from saliency_torch.checks import require
from saliency_torch.data.levels import IDS, own_columns
from saliency_torch.data.paths import some_of

MOST_LEVELS = 10
"""Every pair of levels is tested, and this many have 45 pairs."""

Split = float | Sequence[float] | None

_OUTCOMES = ("x", "y", "duration", "scored")

_INSTEAD_OF_ID = {
    "observer": "Name a column that describes the observers, such as their group or age.",
    "image": "Name a column that describes the images, such as their category.",
    "trial": "For time on task, give the trials a column with their position in the session.",
}


def find_column(table: pd.DataFrame, by: str) -> str:
    """The heading in `dataset.table()` that `by` names, in any letter case."""
    require(isinstance(by, str), "`by` to be the name of a column", by)
    alike = [name for name in table.columns if str(name).casefold() == by.strip().casefold()]
    name = alike[0] if len(alike) == 1 else by
    if name in IDS["trials"]:
        raise ValueError(f"`by` is {name!r}, which is an id and not a condition. {_INSTEAD_OF_ID[name]}")
    if name in _OUTCOMES:
        raise ValueError(f"`by` is {name!r}, which is part of the looking that is measured. Name a condition.")
    if name in table:
        return name

    own = [str(column) for column in own_columns(table)]
    closest = difflib.get_close_matches(by, own, n=len(own) + 1, cutoff=0)
    available = f"Its own columns are {some_of(closest, 12)}." if own else "It has no columns of its own."
    raise ValueError(
        f"`by` is {by!r}, and the data has no such column. {available} More come from the tables "
        "`trials`, `observers` and `stimuli`; 'onset' and 'order' give periods."
    )


def is_numeric(values: pd.Series) -> bool:
    """Whether a column holds numbers. Flags are not numbers."""
    return pd.api.types.is_numeric_dtype(values) and not pd.api.types.is_bool_dtype(values)


def say_number(value: float) -> str:
    """A number as the name of a level has it."""
    return f"{value:.12g}"


def _checked_cuts(split: Split) -> list[float]:
    """The cuts in order. The command gives them as text."""
    cuts = pd.to_numeric(pd.Series(np.ravel(np.array(split, object))), errors="coerce").astype(float)
    require(len(cuts) > 0 and np.isfinite(cuts).all(), "`split` to be a number or a list of numbers", split)
    return sorted(set(cuts))


def cut_into_levels(values: pd.Series, split: Split) -> pd.Series:
    """Numbers as levels. A number that is on a cut goes above it.

    >>> cut_into_levels(pd.Series([20, 30, 70], name="age"), [30, 60]).tolist()
    ['age below 30', 'age 30 to 60', 'age from 60']
    """
    cuts = _checked_cuts(split)
    texts = [say_number(cut) for cut in cuts]
    between = [f"{low} to {high}" for low, high in itertools.pairwise(texts)]
    names = [f"{values.name} {span}" for span in (f"below {texts[0]}", *between, f"from {texts[-1]}")]
    levels = pd.cut(values, [-np.inf, *cuts, np.inf], right=False, labels=names)

    empty = [name for name, count in levels.value_counts().items() if count == 0]
    if empty:
        extent = f"{say_number(values.min())} to {say_number(values.max())}"
        raise ValueError(f"`split` leaves no fixation with {empty[0]}: {values.name!r} runs from {extent}.")
    return levels


def merge_spellings(texts: pd.Series) -> dict[str, str]:
    """For each distinct text, the commonest of those that differ from it only in letter case or spaces.

    >>> merge_spellings(pd.Series(["free view", "Free view ", "free view", "search"]))
    {'free view': 'free view', 'Free view ': 'free view', 'search': 'search'}
    """
    commonest: dict[str, str] = {}
    merged = {}
    for text in texts.value_counts().index:
        key = "".join(text.split()).casefold()
        merged[text] = commonest.setdefault(key, " ".join(text.split()))
    return merged


def name_levels(values: pd.Series) -> tuple[pd.Series, list[str]]:
    """A column as levels, and what the report must say about their spelling. An empty cell has no level."""
    if is_numeric(values):
        names = {value: say_number(value) for value in sorted(values.dropna().unique())}
        return values.map(names).astype(pd.CategoricalDtype(list(dict.fromkeys(names.values())))), []

    texts = values.dropna().astype(str)
    texts = texts[texts.str.strip() != ""]
    merged = merge_spellings(texts)
    if isinstance(values.dtype, pd.CategoricalDtype):
        order = [merged[str(level)] for level in values.cat.categories if str(level) in merged]
    else:
        order = sorted(merged.values(), key=str.casefold)
    levels = texts.map(merged).reindex(values.index).astype(pd.CategoricalDtype(list(dict.fromkeys(order))))

    respelled = [f"{text!r} as {level!r}" for text, level in merged.items() if text.strip() != level]
    if not respelled:
        return levels, []
    return levels, [f"Levels that differ only in letter case or spaces were taken as one: {', '.join(respelled[:8])}."]


def require_few_levels(levels: pd.Series, values: pd.Series) -> None:
    """Raise if the `levels` that a column's `values` gave are too many to compare in pairs."""
    names = levels.cat.categories
    if len(names) <= MOST_LEVELS:
        return
    problem = f"{values.name!r} has {len(names)} levels, and at most {MOST_LEVELS} are compared."
    if is_numeric(values):
        raise ValueError(f"{problem} Give `continuous=True` for a slope, or fewer levels with `split`.")

    is_text = pd.to_numeric(names.str.replace(",", "."), errors="coerce").isna()
    if 0 < is_text.mean() < 0.5:
        raise ValueError(f"{problem} It would be numbers but for {some_of(list(names[is_text]))}: empty those cells.")
    raise ValueError(f"{problem} If it is an id, name a condition instead. Otherwise keep some levels with `select`.")
