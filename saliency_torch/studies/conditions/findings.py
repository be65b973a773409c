"""The findings in words: what differs, which way, and by how much."""

import math

import numpy as np

from saliency_torch.report.words import ALPHA, capitalised, counted, in_words, is_reliable, say_number, say_p, say_test
from saliency_torch.stats.clusters import Cluster
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.conditions import places
from saliency_torch.studies.conditions.analysis import Analysis
from saliency_torch.studies.conditions.design import Design, Pair
from saliency_torch.studies.conditions.effects import SEPARATION

_MOST_PAIRS = 3
"""How many of a measure's reliable differences are spelt out."""

_THIRDS = (
    ("top left", "top", "top right"),
    ("left", "centre", "right"),
    ("bottom left", "bottom", "bottom right"),
)


def titles(analysis: Analysis) -> dict[str, str]:
    """The name in words of each `metric` in `tests.csv`."""
    of_measures = {metric: measure.title for metric, measure in analysis.tested.measured.measures.items()}
    return of_measures | {SEPARATION: "places looked at in the same image", places.METRIC: "heat map over all images"}


def say_design(design: Design) -> str:
    """What is compared, and how it varies."""
    rows = design.rows
    if design.continuous:
        kind = f"is continuous, from {rows.value.min():g} to {rows.value.max():g}"
    else:
        counts = rows.level.value_counts(sort=False)
        levels = [f"{design.label(level)} ({counted(count, 'trial')})" for level, count in counts.items()]
        kind = f"has the levels {in_words(levels)}"
    ways = [f"{design.varies(unit)} {unit}s" for unit in ("observer", "image")]
    if design.within_trials:
        ways.insert(0, "within trials")
    return f"The column {design.by!r} {kind}. It varies {in_words(ways)}."


def _say_order(design: Design, pair: Pair) -> str:
    """What follows a word such as "longer"."""
    if design.continuous:
        return f"as {design.by} rises"
    return f"for {design.label(pair.first)} than for {design.label(pair.second)}"


def _say_measure(analysis: Analysis, metric: str, pair: Pair, test: TestResult) -> str:
    measure = analysis.tested.measured.measures[metric]
    direction = measure.more if test.difference > 0 else measure.less
    if analysis.design.continuous:
        slope = say_test(test, measure.unit, what=f"slope for each unit of {analysis.design.by}:")
        evidence = f"{slope}; standardised slope {say_number(test.effect_size)}"
    else:
        evidence = f"{say_test(test, measure.unit)}; Cohen's d {say_number(test.effect_size)}"
    return f"{direction} {_say_order(analysis.design, pair)} ({evidence})"


def _whereabouts(cluster: Cluster) -> str:
    """The ninth of the image that holds most of a cluster."""
    down, across = np.argwhere(cluster.cells).T * 3 // places.CELLS
    row, column = divmod(np.bincount(3 * down + across).argmax(), 3)
    return _THIRDS[row][column]


def _say_heat_map(analysis: Analysis, pair: Pair, test: TestResult) -> str:
    largest = analysis.tested.places.differences[pair].clusters[0]
    amount = "more" if largest.mass > 0 else "less"
    levels = _say_order(analysis.design, pair)
    evidence = f"a cluster of {test.effect_size:.0%} of the image; {say_p(test.p_corrected, corrected=True)}"
    return f"{amount} looking around the {_whereabouts(largest)} {levels} ({evidence})"


def _say_reliable(analysis: Analysis, metric: str, tests: dict[Pair, TestResult]) -> str:
    """One metric's reliable differences, from the surest."""
    surest = sorted(tests.items(), key=lambda item: item[1].p)[:_MOST_PAIRS]
    if metric == SEPARATION:
        opening = "The levels look at different places in the same image: observers agree more within than between"
        clauses = [f"{in_words(map(analysis.design.label, pair))} ({say_test(test)})" for pair, test in surest]
    elif metric == places.METRIC:
        opening = "Over all images, the heat maps show"
        clauses = [_say_heat_map(analysis, pair, test) for pair, test in surest]
    else:
        opening = f"The {titles(analysis)[metric]} is"
        clauses = [_say_measure(analysis, metric, pair, test) for pair, test in surest]

    finding = f"{opening} {'; '.join(clauses)}."
    if len(tests) > _MOST_PAIRS:
        finding += f" The table of tests has {counted(len(tests) - _MOST_PAIRS, 'more such pair')}."
    return finding


def _say_nearest(analysis: Analysis, metrics: list[str]) -> str:
    """The intervals of the measures that came nearest to a finding, as a further sentence."""
    design = analysis.design
    measures = analysis.tested.measured.measures
    tests = [
        (metric, pair, test)
        for (metric, pair), test in analysis.tested.tests.items()
        if metric in metrics and metric in measures and not math.isnan(test.p)
    ]
    clauses = []
    for metric, pair, test in sorted(tests, key=lambda item: item[2].p)[:_MOST_PAIRS]:
        what = "slope" if design.continuous else f"{' less '.join(map(design.label, pair))}:"
        clauses.append(f"the {measures[metric].title} ({say_test(test, measures[metric].unit, what=what)})")
    return f" Nearest to a finding came {in_words(clauses)}." if clauses else ""


def _say_unreliable(analysis: Analysis, metrics: list[str]) -> str:
    names = titles(analysis)
    regions = [metric for metric in metrics if metric.startswith("region_")]
    listed = [names[metric] for metric in metrics if metric not in regions]
    if regions:
        listed.append(f"the shares of fixations on {counted(len(regions), 'kind')} of region")
    what = "slope" if analysis.design.continuous else "difference"
    return (
        f"No reliable {what} was found in: {'; '.join(listed)}. That does not show that there is none: "
        f"the intervals under Tests say how large each could be.{_say_nearest(analysis, metrics)}"
    )


def _say_correction(tests: list[TestResult]) -> list[str]:
    """Why many small p-values may give few findings."""
    lost = sum(test.p < ALPHA and not is_reliable(test) for test in tests)
    if lost <= max(1, ALPHA * len(tests)):
        return []
    return [
        f"Another {lost} of the {len(tests)} tests have p < {ALPHA} only before correction, and no finding rests on "
        "them. To test fewer measures with more power, name them in `measures` before seeing the data."
    ]


def state_findings(analysis: Analysis) -> list[str]:
    """The design, each reliable difference, and what was not found."""
    made = {comparison: test for comparison, test in analysis.tested.tests.items() if not math.isnan(test.p)}
    reliable: dict[str, dict[Pair, TestResult]] = {comparison.metric: {} for comparison in made}
    for comparison, test in made.items():
        if is_reliable(test):
            reliable[comparison.metric][comparison.pair] = test

    findings = [say_design(analysis.design)]
    findings += [_say_reliable(analysis, metric, tests) for metric, tests in reliable.items() if tests]
    without = [metric for metric, tests in reliable.items() if not tests]
    if without:
        findings.append(_say_unreliable(analysis, without))
    return findings + _say_correction(list(made.values()))


def say_untested(analysis: Analysis) -> list[str]:
    """A notice for each reason for which a measure has no test at all."""
    tests = analysis.tested.tests
    tested = {metric for (metric, _), test in tests.items() if not math.isnan(test.p)}
    names = titles(analysis)
    by_reason: dict[str, list[str]] = {}
    for (metric, pair), test in tests.items():
        is_said_elsewhere = metric == "faces" and analysis.content.on_face.isna().all()
        if metric not in tested and pair == analysis.design.pairs[0] and not is_said_elsewhere:
            by_reason.setdefault(test.note.removeprefix("Not tested: "), []).append(names[metric])
    return [f"{capitalised(in_words(own))}: not tested, since {reason}" for reason, own in by_reason.items()]
