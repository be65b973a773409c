"""A leaderboard for each set of runs that scored the same data."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.stats.paired import tabulate
from saliency_torch.studies.compare import labels
from saliency_torch.studies.compare.ranking import Ranking, Scoring, corrected, estimates, rank, to_cells, unit_means
from saliency_torch.studies.compare.runs import Run, group_of
from saliency_torch.studies.compare.same_data import group_by_data

RUN_COLUMNS = ["run", "status", "metric", "value"]
"""The columns of `runs.csv` before the settings."""

_LEADERBOARD_COLUMNS = ["comparison", "entry", "runs", "metric", "value", "ci_low", "ci_high"]
_METRICS_COLUMNS = ["comparison", "entry", "baseline", *HIGHER_IS_BETTER]


@dataclass(frozen=True)
class Board:
    """The runs of one experiment on the same data. Those that differ only in seed are averaged into one entry.

    Attributes:
        title: by the command's settings.
        name: the same in words.
        entries: the runs of each, from the best entry down.
        baselines: the `estimates` of the other models that the best entry's runs scored.
        entry_scores, baseline_scores: the mean of each (rows) by every metric (columns).
        by_setting: for each swept setting but the model and the seed, the mean score at each of its values.
    """

    title: str
    name: str
    scoring: Scoring
    entries: dict[str, list[Run]]
    ranking: Ranking
    baselines: pd.DataFrame
    entry_scores: pd.DataFrame
    baseline_scores: pd.DataFrame
    by_setting: dict[str, pd.Series]

    @property
    def runs(self) -> list[Run]:
        """Of all entries."""
        return [run for runs in self.entries.values() for run in runs]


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


def _score_by_setting(runs: Sequence[Run], key: str) -> pd.Series:
    values = pd.Series([run.settings_of().get(key) for run in runs])
    numbers = pd.to_numeric(values, errors="coerce")
    if numbers.count() == values.count():
        values = numbers
    return pd.Series([run.value for run in runs]).groupby(values).mean()


def _by_metric(runs: Sequence[Run], model: str | None = None) -> dict[str, float]:
    """A model's mean by each metric that it has, averaged over the runs. By default it is each run's own model."""
    means = {}
    for metric in HIGHER_IS_BETTER:
        scored = [(run.rows(metric, model), run.unit) for run in runs]
        by_run = [unit_means(rows, unit).mean() for rows, unit in scored if len(rows)]
        if by_run:
            means[metric] = sum(by_run) / len(by_run)
    return means


def _as_table(scores: Mapping[str, Mapping[str, float]]) -> pd.DataFrame:
    return pd.DataFrame(list(scores.values()), list(scores), list(HIGHER_IS_BETTER), float)


def _cells(runs: Sequence[Run], scoring: Scoring, model: str | None = None) -> pd.DataFrame:
    return to_cells([run.rows(scoring.metric, model) for run in runs], scoring.unit)


def _board(runs: list[Run], title: str, name: str) -> Board:
    metric = runs[0].metric
    assert metric is not None
    copies = {image: original for run in runs for image, original in run.details.copies.items()}
    scoring = Scoring(metric, runs[0].unit, copies)
    entries = labels.group_entries(runs)
    ranking = rank({entry: _cells(own, scoring) for entry, own in entries.items()}, scoring)
    entries = {entry: entries[entry] for entry in ranking.means.index}

    # A ceiling or a study's control depends on the run's model, so they are not averaged over entries.
    best_runs = entries[ranking.means.index[0]]
    baselines = dict.fromkeys(model for run in best_runs for model, _ in run.scores if model != run.model)
    cells = {model: _cells(best_runs, scoring, model) for model in baselines}
    swept = [key for key in labels.swept_settings(runs) if group_of(key) not in ("data", "seed") and key != "model"]
    return Board(
        title=title,
        name=name,
        scoring=scoring,
        entries=entries,
        ranking=ranking,
        baselines=estimates({model: own for model, own in cells.items() if len(own)}, scoring),
        entry_scores=_as_table({entry: _by_metric(own) for entry, own in entries.items()}),
        baseline_scores=_as_table({model: _by_metric(best_runs, model) for model in baselines}),
        by_setting={key: _score_by_setting(runs, key) for key in swept},
    )


def _leaderboard(boards: Sequence[Board]) -> pd.DataFrame:
    rows = []
    for board in boards:
        for entry, estimate in board.ranking.means.iterrows():
            rows.append((board.title, entry, len(board.entries[entry]), board.scoring.metric, *estimate))
    return pd.DataFrame(rows, columns=_LEADERBOARD_COLUMNS)


def _metrics_table(boards: Sequence[Board]) -> pd.DataFrame:
    rows = []
    for board in boards:
        rows += [(board.title, entry, False, *means) for entry, means in board.entry_scores.iterrows()]
        rows += [(board.title, model, True, *means) for model, means in board.baseline_scores.iterrows()]
    return pd.DataFrame(rows, columns=_METRICS_COLUMNS)


def _test_table(boards: Sequence[Board]) -> pd.DataFrame:
    tests = [test for board in boards for test in board.ranking.tests.values()]
    return tabulate(tests).assign(
        p_corrected=[test.p_corrected for test in tests],  # `tabulate` knows nothing of the pairs that were left out.
        leaderboard=[board.title for board in boards for _ in board.ranking.tests],
    )


def _run_table(runs: Sequence[Run]) -> pd.DataFrame:
    rows = []
    for run in runs:
        outcome = (str(run.folder), run.status, run.metric, run.value)
        rows.append(dict(zip(RUN_COLUMNS, outcome, strict=True)) | run.settings)
    return pd.DataFrame(rows)


def _made_distinct(titles: Sequence[str], firsts: Sequence[Run]) -> list[str]:
    return [
        title if titles.count(title) == 1 else f"{title}, as {run.folder} read it"
        for title, run in zip(titles, firsts, strict=True)
    ]


def analyse(runs: list[Run]) -> Comparison:
    """A board for each experiment, metric and data set among the runs."""
    alike: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        if run.metric is not None:
            alike[run.settings["experiment"], run.metric].append(run)
    groups = [group for members in alike.values() for group in group_by_data(members)]

    firsts = [group[0] for group in groups]
    titles = labels.board_titles(firsts)
    names = labels.board_names(firsts)
    boards = list(map(_board, groups, _made_distinct(titles, firsts), _made_distinct(names, firsts)))
    rankings = corrected([board.ranking for board in boards])
    boards = [replace(board, ranking=ranking) for board, ranking in zip(boards, rankings, strict=True)]

    tables = {
        "leaderboard": _leaderboard(boards),
        "metrics": _metrics_table(boards),
        "tests": _test_table(boards),
        "runs": _run_table(runs),
    }
    return Comparison(runs, boards, len(set(titles)) < len(titles), tables)
