"""The observer study's page."""

import pandas as pd

from saliency_torch.report import charts, svg
from saliency_torch.report.heatmaps import ColourScale, heatmap
from saliency_torch.report.intervals import estimate_chart
from saliency_torch.report.page import Figure, Report, Table
from saliency_torch.report.references import authors
from saliency_torch.report.words import capitalised, decimals_for, model_label, p_digits, say_number
from saliency_torch.studies.observers.analysis import Analysis
from saliency_torch.studies.observers.figures import dendrogram, weight_figures
from saliency_torch.studies.observers.findings import wording, write_findings
from saliency_torch.studies.observers.methods import describe_methods
from saliency_torch.studies.observers.replication import Replication
from saliency_torch.studies.observers.verdicts import as_table

_PAPER = authors("ye2013")

_CORRECTED_TOGETHER = "The tests of observers, groups and models are all corrected together."


def _label(measure: str, analysis: Analysis) -> str:
    words = wording(measure, analysis)
    return f"{capitalised(words.name)} ({words.unit})"


def _with_interval(mean: float, low: float, high: float) -> str:
    decimals = decimals_for(low, high)
    return "{} ({} to {})".format(*(say_number(value, decimals) for value in (mean, low, high)))


def _add_observers(report: Report, analysis: Analysis) -> None:
    tests = analysis.verdicts.observers
    if not tests:
        return
    names = {measure: wording(measure, analysis).name for measure in tests}
    in_trial_deviations = analysis.profiles / analysis.measures.trials[list(tests)].std()
    scale = ColourScale("SDs of trials", in_trial_deviations.abs().max(axis=None), signed=True)
    panel = heatmap(in_trial_deviations.rename(columns=names).T, "", scale, x="Observer")
    caption = (
        "Each observer's mean, less that of all who saw the same images. Red is more: further right, further down, "
        "longer, or a stronger preference. profiles.csv has the numbers in their own units."
    )
    report.figures.append(svg.figure("How each observer looks", caption, [panel], columns=1))

    rows = {
        "Measure": list(names.values()),
        "Corrected p": [p_digits(test.p_corrected) for test in tests.values()],
        "Uncorrected p": [p_digits(test.p) for test in tests.values()],
        "Observers' share of the variance": [f"{max(test.effect_size, 0):.1%}" for test in tests.values()],
    }
    caption = (
        "Whether the same observers are high or low from image to image. The share is of the variance between trials "
        "on one image. A preference is relative to the other features, with place and saccade length allowed for."
    )
    table = Table("Differences between observers", caption, pd.DataFrame(rows), "observers", stacks=True)
    report.tables.append(table._replace(footnotes=[f"Corrected p is by Holm's method. {_CORRECTED_TOGETHER}"]))


def _add_groups(report: Report, analysis: Analysis) -> None:
    if not analysis.verdicts.groups:
        return
    estimates = {}
    dots = {}
    cells = {}
    for measure, means in analysis.groups.means.groupby("measure", sort=False):
        label = _label(measure, analysis)
        estimates[label] = means.set_index("group")[["mean", "ci_low", "ci_high"]]
        dots[label] = analysis.groups.observer_means[measure].unstack("group")
        cells[label] = {group: _with_interval(*row) for group, row in estimates[label].iterrows()}

    meaning = (
        "Positions are from the centre, rightwards and downwards. Salience and preferences are relative to all "
        "observers, in standard deviations of the feature."
    )
    intervals = (
        "Means have 95% intervals over observers and images. The groups share images, so two groups can differ "
        "reliably though their intervals overlap."
    )
    caption = f"Dots are observers. {intervals} {meaning}"
    report.figures.append(estimate_chart("The groups", caption, estimates, dots))
    by_measure = pd.DataFrame(cells).T.reset_index(names="Measure")
    report.tables.append(Table("The groups' means", f"{intervals} {meaning}", by_measure, latex="groups", stacks=True))

    names = {measure: _label(measure, analysis) for measure in analysis.measures.names}
    tests = as_table(analysis.verdicts.groups.values())
    caption = f"The first group less the second. {_CORRECTED_TOGETHER}"
    report.add_tests(tests, caption, names, title="The groups' tests", latex="group-tests")


def _add_models(report: Report, analysis: Analysis) -> None:
    if analysis.nss.empty:
        return
    label = charts.METRIC_LABELS["nss"]
    by_observer = analysis.nss.rename(columns=model_label)
    means = analysis.mean_nss.rename(model_label)
    caption = "On the test images. Dots are observers. Means have 95% intervals over observers and images."
    report.figures.append(estimate_chart("Models and controls", caption, {label: means}, {label: by_observer}))

    tests = as_table(analysis.verdicts.models.values()).assign(family="models")
    report.add_tests(tests, f"On the test images. {_CORRECTED_TOGETHER}", paper="ye2013", title="The models' tests")
    rows = by_observer.rename(columns=capitalised).reset_index(names="Observer")
    report.tables.append(Table("NSS of each observer", "On the test images.", rows))


def _dendrograms(replication: Replication) -> Figure:
    trees = [dendrogram(manova.linkage(), replication.observers, kind) for kind, manova in replication.manovas.items()]
    caption = (
        f"Average-linkage trees of the observers' weights, replicating Fig. 9 of {_PAPER}. "
        "Observers with less data than the others may stand apart for that reason alone."
    )
    return svg.figure("Which observers are alike", caption, trees, columns=3)


def _manova_table(replication: Replication) -> Table:
    rows = [
        {
            "Features": kind,
            "Dimensions": manova.dimension,
            "Uncorrected p": p_digits(manova.p[0]),
            "Wilks' Λ": manova.lambdas[0],
            "Weights used": manova.variables,
        }
        for kind, manova in replication.manovas.items()
    ]
    caption = (
        f"Table 1 of {_PAPER}, on {len(replication.observers)} observers: how many dimensions their mean weights span, "
        "by χ² tests. No finding rests on it, since it often finds differences between identical observers. "
        "Weights that are always zero are dropped."
    )
    return Table("Replication of the MANOVA", caption, pd.DataFrame(rows), stacks=True)


def write_report(analysis: Analysis) -> Report:
    """The findings in words, their figures and tables, and the paper's."""
    report = Report.about("How observers differ", analysis.dataset)
    report.notices += analysis.notices
    report.findings = write_findings(analysis)
    report.methods += describe_methods(analysis)

    _add_groups(report, analysis)
    _add_observers(report, analysis)
    _add_models(report, analysis)
    report.figures += weight_figures(analysis.weights)
    if analysis.replication.manovas:
        report.figures.append(_dendrograms(analysis.replication))
        report.tables.append(_manova_table(analysis.replication))
    return report
