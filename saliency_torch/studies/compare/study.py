"""Finished runs in one table and report."""

import glob
import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from saliency_torch.checks import require
from saliency_torch.data.paths import RUN_RECORD
from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.report import charts
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Report, Table, say_p
from saliency_torch.report.spreadsheets import read_scores
from saliency_torch.stats.paired import Row, mean_interval, t_test, tabulate
from saliency_torch.storage import PathLike
from saliency_torch.studies.record import is_done, read_record
from saliency_torch.studies.results import Results, means_by

_LISTED = ["run", "status", "metric", "value"]
_ALL_PAIRS_UP_TO = 12
"""With more entries than this, only the best is tested against the others."""


def _find_records(runs: PathLike | Sequence[PathLike]) -> list[Path]:
    records: set[Path] = set()
    for place in runs if isinstance(runs, list | tuple) else [runs]:
        path = Path(str(place)).expanduser()
        for folder in [path] if path.exists() else glob.glob(str(path)):  # noqa: PTH207
            records.update(Path(folder).rglob(RUN_RECORD))
    return sorted(records)


def _read_run(path: Path, metric: str | None) -> dict[str, Any]:
    """A run's settings and state and, if it has them, its scores by image or observer."""
    run: dict[str, Any] = {"run": str(path.parent), "settings": {}}
    try:
        record = read_record(path)
        run |= {
            "settings": record["settings"],
            "status": "done" if is_done(record) else "; ".join(record["status"].values()),
        }
        if is_done(record) and record["headline"]:
            name, metric = record["headline"]["model"], metric or record["headline"]["metric"]
            # Evaluations are about images. The studies are about observers, and their test images vary by seed.
            unit = "image" if run["settings"]["experiment"] in ("evaluate", "train") else "observer"
            table = means_by(read_scores(path.with_name("scores.csv")), unit, metric)
            run |= (
                {"values": table[name], "value": table[name].mean(), "metric": metric, "unit": unit}
                if name in table
                else {"status": f"has no {metric} scores"}
            )
    except (OSError, ValueError, AttributeError) as error:
        run["status"] = f"unreadable: {error}"
    return run


def _swept(settings: pd.DataFrame) -> list[str]:
    """Settings that differ between runs, other than those that only follow from the choice of a group."""

    def varies(name: str) -> bool:
        group = name.split(".")[0]
        within = settings.groupby(group)[name] if group != name and group in settings else settings[name]
        return bool(pd.Series(within.nunique()).max() > 1)

    return [name for name in settings if varies(name)]


def _board(runs: list[dict[str, Any]], title: str, report: Report) -> tuple[pd.DataFrame, list[Row]]:
    """Runs of one experiment on the same data. Those that differ only in seed are averaged."""
    settings = pd.DataFrame([{key: str(value) for key, value in run["settings"].items()} for run in runs])
    swept, (metric, unit) = _swept(settings), (runs[0]["metric"], runs[0]["unit"])
    shown = [name for name in swept if name != "seed"] or ["model" if "model" in settings else "experiment"]
    labels = [
        " ".join(f"{name}={value}" for name, value in row.dropna().items()) for _, row in settings[shown].iterrows()
    ]
    table = pd.concat([run["values"] for run in runs], axis=1).T.groupby(pd.Index(labels)).mean().T
    table = table[table.mean().sort_values(ascending=not HIGHER_IS_BETTER[metric]).index]
    board = pd.DataFrame([(title, name, labels.count(name), metric, *mean_interval(table[name])) for name in table])
    pairs = list(itertools.combinations(table, 2))[: None if table.shape[1] <= _ALL_PAIRS_UP_TO else table.shape[1] - 1]
    rows = [t_test(table[a], table[b]) | {"family": title, "metric": metric} for a, b in pairs]
    finding = f"In {title}, {table.columns[0]} leads with {metric.upper()} {table.iloc[:, 0].mean():.3f}"
    if rows:
        finding += (
            f", ahead of {table.columns[1]} with {table.iloc[:, 1].mean():.3f} ({say_p(tabulate(rows).p_corrected[0])})"
        )
    report.findings.append(finding + ".")
    label = charts.METRIC_LABELS[metric]
    caption = f"Means over {unit}s, with 95% intervals."
    report.figures.append(interval_chart(title, caption, {label: table}))
    score, panels = pd.Series([run["value"] for run in runs]), []
    for name in swept:
        numbers = pd.to_numeric(settings[name], errors="coerce")
        keys = numbers if numbers.count() == settings[name].count() else settings[name].map(charts.short, "ignore")
        panels.append(charts.curves({name: score.groupby(keys).mean()}, name, label))
    if panels:
        report.figures.append(
            charts.chart("Score against each swept setting", "Averaged over the others.", panels, (4.4, 2.7), 2)
        )
    return board.set_axis(["comparison", "entry", "runs", "metric", "value", "ci_low", "ci_high"], axis=1), rows


def compare(runs: PathLike | Sequence[PathLike], metric: str | None = None) -> Results:
    """Gather the runs below a folder, a glob or a list of them, and rank each one's headline model.

    `metric` replaces the runs' own headline metric.
    """
    require(metric is None or metric in HIGHER_IS_BETTER, f"a metric among {list(HIGHER_IS_BETTER)}", metric)
    found = [_read_run(path, metric) for path in _find_records(runs)]
    found = [run for run in found if run["settings"].get("experiment") != "compare"]
    if not found:
        raise ValueError(f"There is no run below {runs}. Set experiment.runs to a sweep's folder.")
    report, groups = Report("Comparison of runs"), {}  # type: ignore[var-annotated]
    for run in (run for run in found if "values" in run):
        data = tuple((key, str(value)) for key, value in sorted(run["settings"].items()) if key.split(".")[0] == "data")
        groups.setdefault((run["settings"]["experiment"], run["metric"], data), []).append(run)
    boards, rows = [pd.DataFrame()], []
    for (experiment, own_metric, data), members in groups.items():
        distinct = [
            f"{key}={value}"
            for key, value in data
            if key == "data" or any(dict(other[2]).get(key, value) != value for other in groups)
        ]
        board, tests = _board(members, f"{experiment} by {own_metric} on {' '.join(distinct)}", report)
        boards.append(board)
        rows += tests
    if any(run["settings"].get("data") == "simulated" for run in found):
        report.notices.append("Runs with data=simulated say nothing about people.")
    listed = pd.DataFrame([{key: run.get(key) for key in _LISTED} | run["settings"] for run in found])
    failed = listed[listed.status != "done"]
    report.findings.append(f"{len(listed) - len(failed)} of {len(listed)} runs finished.")
    report.findings += [f"{row.run}: {row.status}" for row in failed.itertuples()]
    leaderboard, tested = pd.concat(boards, ignore_index=True), tabulate(rows)
    report.tables.append(Table("Leaderboard", "Runs that differ only in seed are averaged.", leaderboard))
    report.add_tests(tested, "Paired over the images or observers that both runs scored.")
    swept = _swept(listed.drop(columns=_LISTED).map(str, "ignore"))
    report.data.append(Table("Runs", "runs.csv has every setting.", listed[[*_LISTED, *swept]]))
    return Results(lambda: report, {"leaderboard": leaderboard, "tests": tested, "runs": listed})
