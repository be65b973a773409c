"""The page of a comparison of runs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pandas as pd

from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.report import methods
from saliency_torch.report.page import Report, Table
from saliency_torch.report.references import cite
from saliency_torch.report.words import (
    capitalised,
    counted,
    in_words,
    is_reliable,
    metric_label,
    say_number,
    say_test,
)
from saliency_torch.studies.compare.analysis import RUN_COLUMNS, Board, Comparison
from saliency_torch.studies.compare.figures import board_figures
from saliency_torch.studies.compare.labels import baseline_names, describe_run, entry_names, swept_settings
from saliency_torch.studies.compare.runs import Run

_MOST_NAMED_RUNS = 4

_EDITED_DATA = (
    "Some runs name the same data but found other content in it, as when a table is edited in between. "
    "They are ranked apart. Repeat them to rank them together."
)

_WITH_OWN_QUESTIONS = ("conditions", "regions")
"""These experiments have findings, and no score by which one run is better than another."""


def _say_leader(board: Board, names: Mapping[str, str]) -> str:
    means = board.ranking.means.value
    metric = metric_label(board.scoring.metric)
    best, *others = means.index
    if not others:
        return f"Of the {board.name}, the only entry is {names[best]}, with {metric} {say_number(means[best], 3)}."

    test = board.ranking.tests[best, others[0]]
    runner_up = f"{names[others[0]]}, with {say_number(means[others[0]], 3)}"
    if pd.isna(test.p_corrected):
        verdict = f"The data cannot tell whether it is better than the next, {runner_up}"
    elif not is_reliable(test):
        verdict = f"There is no reliable difference from the next, {runner_up}"
    elif board.scoring.is_ahead(test):
        verdict = f"It is better than the next, {runner_up}"
    else:
        verdict = f"But on the trials that both scored it is worse than the next, {runner_up}"
    finding = (
        f"Of the {board.name}, {names[best]} has the best {metric}, {say_number(means[best], 3)}. "
        f"{verdict} ({say_test(test)})."
    )
    if board.scoring.is_over_images_only:
        finding += f" {metric} pools the observers, so this is tested over images only, and holds for these observers."
    return finding


def _say_other_leaders(board: Board, names: Mapping[str, str]) -> list[str]:
    """A warning where the leader is the leader only by some metrics."""
    metrics_by_leader = defaultdict(list)
    for metric, means in board.entry_scores.dropna(axis=1).items():
        means = means if HIGHER_IS_BETTER[metric] else -means
        if means.max() > means.iloc[0]:
            metrics_by_leader[means.idxmax()].append(metric_label(metric))
    if not metrics_by_leader:
        return []
    leaders = [f"{names[entry]} has the best mean {in_words(own)}" for entry, own in metrics_by_leader.items()]
    return [f"The order depends on the metric: {'; '.join(leaders)}. Those leads are not tested here."]


def _run_notices(runs: Sequence[Run]) -> list[str]:
    """Each of the runs' own notices once, with the runs that gave it."""
    folders = defaultdict(list)
    for run in runs:
        for notice in run.details.notices:
            folders[notice].append(str(run.folder))

    notices = []
    for notice, named in folders.items():
        if len(named) == len(runs) > 1:
            named = ["All runs"]
        elif len(named) > _MOST_NAMED_RUNS:
            named = [*named[:_MOST_NAMED_RUNS], counted(len(named) - _MOST_NAMED_RUNS, "other run")]
        notices.append(f"{in_words(named)}: {notice}")
    return notices


def _notices(comparison: Comparison) -> list[str]:
    notices = _run_notices([run for run in comparison.runs if run.is_done])
    if any(run.settings.get("data") == "simulated" and not run.details.notices for run in comparison.runs):
        notices.append("Runs on simulated data say nothing about people.")
    if comparison.has_edited_data:
        notices.append(_EDITED_DATA)
    return notices


def _score_table(board: Board, names: Mapping[str, str]) -> Table:
    scores = pd.concat([board.entry_scores.rename(names), board.baseline_scores.rename(baseline_names(board.runs[0]))])
    scores = scores.dropna(axis=1, how="all")
    caption = f"Means over {board.scoring.unit}s, in the order of {metric_label(board.scoring.metric)}."
    if "kl" in scores:
        caption += " Lower is better only for KL."
    if "ig" in scores:
        caption += " Information gain is in bits a fixation over the centre bias."
    if len(board.runs) > len(board.entries):
        caption += " Runs that differ only in seed are averaged."

    others = "Baselines" if board.scoring.unit == "image" else "The study's other models"
    groups = ["Entries"] * len(board.entry_scores)
    groups += [f"{others}, from the best entry's runs"] * len(board.baseline_scores)
    rows = scores.rename(columns=lambda metric: capitalised(metric_label(metric))).reset_index(names="Model")
    return Table(f"Scores of the {board.name}", caption, rows, "scores", groups)


def _add_board(report: Report, board: Board, comparison: Comparison) -> None:
    names = entry_names(board.entries)
    report.findings += [_say_leader(board, names), *_say_other_leaders(board, names)]
    report.figures += board_figures(board, names)
    report.tables.append(_score_table(board, names))

    tests = comparison.tables["tests"]
    pairs = counted(sum(own.ranking.pairs for own in comparison.boards), "pair")
    caption = f"The first entry's score less the second's. The correction is for this report's {pairs} of entries."
    report.add_tests(tests[tests.leaderboard == board.title], caption, names, title=f"Tests of the {board.name}")


def _describe_board(board: Board) -> list[str]:
    entries = "1 entry" if len(board.entries) == 1 else f"{len(board.entries)} entries"
    sentences = [
        f"The comparison of {board.name} had {counted(len(board.runs), 'run')} in {entries}, ranked by the mean "
        f"{metric_label(board.scoring.metric)} over {board.scoring.unit}s."
    ]
    sentences += next((run.details.data for run in board.runs if run.details.data), [])
    models = dict.fromkeys(run.details.model for run in board.runs if run.details.model)
    if models:
        verb = "were" if all(run.details.model for run in board.runs) else "included"
        sentences.append(f"The models {verb} {'; '.join(models)}.")
    return sentences


def _methods(comparison: Comparison) -> list[str]:
    boards = comparison.boards
    sentences = [sentence for board in boards for sentence in _describe_board(board)]
    if any(len(board.runs) > len(board.entries) for board in boards):
        sentences.append("Scores of runs that differ only in seed were averaged for each observer and image.")
    if any(not board.scoring.is_over_images_only for board in boards):
        sentences.append(methods.CROSSED_MEANS)
    if any(board.scoring.is_over_images_only for board in boards):
        sentences.append("CC, SIM and KL pool the observers, and were tested with paired t-tests over images only.")
    if any(board.ranking.tests for board in boards):
        sentences.append(
            "Since the leaders were chosen by the same scores, the p-values were corrected for all pairs of entries "
            f"by Holm's method {cite('holm1979')}. Confidence intervals are 95%, and are not corrected."
        )
    made_by = {run.record.versions.get("saliency_torch") for run in comparison.runs if run.record} - {None}
    if made_by:
        sentences.append(
            f"The runs that record a version were made by saliency_torch {in_words(sorted(map(str, made_by)))}."
        )
    return sentences


def _add_unranked(report: Report, runs: Sequence[Run]) -> None:
    """Quote the findings of the runs that ask their own questions."""
    unranked = [run for run in runs if run.details.findings and run.settings["experiment"] in _WITH_OWN_QUESTIONS]
    if not unranked:
        return
    experiments = in_words(dict.fromkeys(run.settings["experiment"] for run in unranked))
    report.findings.append(f"Runs of {experiments} have no score to rank by. Their own findings are under Tables.")

    groups = []
    findings = []
    for run in unranked:
        alike = [other for other in unranked if other.settings["experiment"] == run.settings["experiment"]]
        groups += [describe_run(run, alike)] * len(run.details.findings)
        findings += run.details.findings
    caption = "As each run gave them. A p is corrected within its own run, and not for the number of runs."
    report.tables.append(Table("Findings of single runs", caption, pd.DataFrame({"Finding": findings}), groups=groups))


def _run_table(comparison: Comparison) -> Table:
    swept = swept_settings(comparison.runs)
    rows = comparison.tables["runs"][RUN_COLUMNS].set_axis(["Run", "Status", "Metric", "Score"], axis=1)
    rows["Metric"] = rows.Metric.map(metric_label, na_action="ignore")
    settings = [run.settings_of() for run in comparison.runs]
    rows["Settings that differ"] = [" ".join(f"{key}={own[key]}" for key in swept if key in own) for own in settings]
    return Table("Runs", "runs.csv has every setting.", rows.dropna(axis=1, how="all"), stacks=True)


def write_report(comparison: Comparison) -> Report:
    """Each board's leader, figures and tables; the other runs' findings; and the runs that did not finish."""
    runs = comparison.runs
    report = Report("Comparison of runs", notices=_notices(comparison), methods=_methods(comparison))
    for board in comparison.boards:
        _add_board(report, board, comparison)
    _add_unranked(report, runs)

    report.findings.append(f"{sum(run.is_done for run in runs)} of {len(runs)} runs finished.")
    report.findings += [f"{run.folder}: {run.status}" for run in runs if run.status != "done"]
    report.data.append(_run_table(comparison))
    return report
