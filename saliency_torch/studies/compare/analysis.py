"""Ranking the runs that scored the same data, and testing their differences."""

import itertools
from collections import Counter, defaultdict
from dataclasses import dataclass

import pandas as pd

from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.stats.paired import TestResult, holm, mean_interval, t_test, tabulate
from saliency_torch.studies.compare.runs import Run, group_of
from saliency_torch.studies.compare.same_data import group_by_data

_ALL_PAIRS_UP_TO = 12
"""With more entries than this, only the best is tested against the others."""

RUN_COLUMNS = ["run", "status", "metric", "value"]
"""The columns of `runs.csv` before the settings."""

_LEADERBOARD_COLUMNS = ["comparison", "entry", "runs", "metric", "value", "ci_low", "ci_high"]


@dataclass(frozen=True)
class Board:
    """The runs of one experiment on the same data. Those that differ only in seed are averaged into one entry.

    Attributes:
        means: for each image or observer, which `unit` says (rows), and each entry from the best down (columns).
        run_counts: of each entry.
        tests: by their pair of entries.
        by_setting: for each swept setting, the mean score at each of its values.
    """

    title: str
    metric: str
    unit: str
    means: pd.DataFrame
    run_counts: Counter[str]
    tests: dict[tuple[str, str], TestResult]
    by_setting: dict[str, pd.Series]


@dataclass(frozen=True)
class Comparison:
    """What `compare` found.

    Attributes:
        has_edited_data: whether some runs name the same data and found other content in it.
        tables: the files to write, by name.
    """

    runs: list[Run]
    boards: list[Board]
    has_edited_data: bool
    tables: dict[str, pd.DataFrame]


def swept_settings(runs: list[Run]) -> list[str]:
    """The settings that differ between runs, other than those that only follow from the choice of a group."""
    values: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for run in runs:
        for key, value in run.settings_of().items():
            choice = run.settings.get(group_of(key)) if "." in key else None
            values[key, choice].add(value)
    return sorted({key for (key, _), distinct in values.items() if len(distinct) > 1})


def _label(settings: dict[str, str], keys: list[str]) -> str:
    return " ".join(f"{key}={settings[key]}" for key in keys if key in settings)


def _score_by_setting(runs: list[Run], key: str) -> pd.Series:
    values = pd.Series([run.settings_of().get(key) for run in runs])
    numbers = pd.to_numeric(values, errors="coerce")
    if numbers.count() == values.count():
        values = numbers
    return pd.Series([run.means.mean() for run in runs]).groupby(values).mean()


def _board(runs: list[Run], title: str) -> Board:
    first = runs[0]
    assert first.metric is not None
    swept = [key for key in swept_settings(runs) if group_of(key) != "data"]  # The data is the same by any name.
    naming = [key for key in swept if key != "seed"]
    if not naming:
        naming = ["model" if "model" in first.settings else "experiment"]
    labels = [_label(run.settings_of(), naming) or _label(run.settings_of(), ["model"]) for run in runs]

    by_run = pd.concat([run.means for run in runs], axis=1)
    means = by_run.T.groupby(pd.Index(labels)).mean().T
    ranking = means.mean().sort_values(ascending=not HIGHER_IS_BETTER[first.metric]).index
    pairs = list(itertools.combinations(ranking, 2))
    if len(ranking) > _ALL_PAIRS_UP_TO:
        pairs = [pair for pair in pairs if pair[0] == ranking[0]]
    tests = {(a, b): t_test(means[a], means[b], family=title, metric=first.metric) for a, b in pairs}

    by_setting = {key: _score_by_setting(runs, key) for key in swept}
    return Board(title, first.metric, first.unit, means[ranking], Counter(labels), holm(tests), by_setting)


def _titles(groups: list[list[Run]]) -> list[str]:
    """Each group's experiment and metric, with the settings that tell its data from the others'."""
    firsts = [runs[0] for runs in groups]
    keys = sorted({"data", *swept_settings(firsts)})
    titles = []
    for run in firsts:
        data = _label(run.settings_of("data"), keys)
        titles.append(f"{run.settings['experiment']} by {run.metric} on {data}")
    return titles


def _leaderboard(boards: list[Board]) -> pd.DataFrame:
    rows = []
    for board in boards:
        for entry, values in board.means.items():
            rows.append((board.title, entry, board.run_counts[entry], board.metric, *mean_interval(values)))
    return pd.DataFrame(rows, columns=_LEADERBOARD_COLUMNS)


def _run_table(runs: list[Run]) -> pd.DataFrame:
    rows = []
    for run in runs:
        outcome = (str(run.folder), run.status, run.metric, run.means.mean())
        rows.append(dict(zip(RUN_COLUMNS, outcome, strict=True)) | run.settings)
    return pd.DataFrame(rows)


def analyse(runs: list[Run]) -> Comparison:
    """A board for each experiment, metric and data set among the runs."""
    alike: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        if run.metric is not None:
            alike[run.settings["experiment"], run.metric].append(run)
    groups = [group for members in alike.values() for group in group_by_data(members)]

    titles = _titles(groups)
    boards = []
    for members, title in zip(groups, titles, strict=True):
        is_ambiguous = titles.count(title) > 1
        boards.append(_board(members, f"{title}, as {members[0].folder} read it" if is_ambiguous else title))

    tables = {
        "leaderboard": _leaderboard(boards),
        "tests": tabulate(test for board in boards for test in board.tests.values()),
        "runs": _run_table(runs),
    }
    return Comparison(runs, boards, len(set(titles)) < len(titles), tables)
