"""The page of a comparison of runs."""

import pandas as pd

from saliency_torch.report import charts
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Figure, Report, Table, say_p
from saliency_torch.studies.compare.analysis import RUN_COLUMNS, Board, Comparison, swept_settings


def _say_leader(board: Board) -> str:
    scores = board.means.mean()
    best, *others = scores.index
    finding = f"In {board.title}, {best} leads with {board.metric.upper()} {scores[best]:.3f}"
    if not others:
        return f"{finding}."
    second = others[0]
    return f"{finding}, ahead of {second} with {scores[second]:.3f} ({say_p(board.tests[best, second].p_corrected)})."


def _figures(board: Board) -> list[Figure]:
    label = charts.METRIC_LABELS[board.metric]
    figures = [interval_chart(board.title, f"Means over {board.unit}s, with 95% intervals.", {label: board.means})]

    panels = []
    for key, scores in board.by_setting.items():
        is_named = not pd.api.types.is_numeric_dtype(scores.index)
        panels.append(charts.curves({key: scores.rename(charts.short) if is_named else scores}, key, label))
    if panels:
        title = "Score against each swept setting"
        figures.append(charts.chart(title, "Averaged over the others.", panels, size=(4.4, 2.7), columns=2))
    return figures


def write_report(comparison: Comparison) -> Report:
    """Each board's leader and charts, the runs that did not finish, and the tables."""
    runs = comparison.runs
    report = Report("Comparison of runs")
    if any(run.settings.get("data") == "simulated" for run in runs):
        report.notices.append("Runs on simulated data say nothing about people.")
    if comparison.has_edited_data:
        report.notices.append(
            "Some runs name the same data but found other content in it, as when a table is edited in between. "
            "They are ranked apart. Repeat them to rank them together."
        )

    for board in comparison.boards:
        report.findings.append(_say_leader(board))
        report.figures += _figures(board)
    unfinished = [run for run in runs if run.status != "done"]
    report.findings.append(f"{len(runs) - len(unfinished)} of {len(runs)} runs finished.")
    report.findings += [f"{run.folder}: {run.status}" for run in unfinished]

    tables = comparison.tables
    report.tables.append(Table("Leaderboard", "Runs that differ only in seed are averaged.", tables["leaderboard"]))
    report.add_tests(tables["tests"], "Paired over the images or observers that both runs scored.")
    report.data.append(Table("Runs", "runs.csv has every setting.", tables["runs"][RUN_COLUMNS + swept_settings(runs)]))
    return report
