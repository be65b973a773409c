"""The observer study's page."""

import pandas as pd

from saliency_torch.report import charts, svg
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Figure, Report, Table, say_p
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.observers.analysis import Analysis
from saliency_torch.studies.observers.figures import dendrogram, weight_figures
from saliency_torch.studies.observers.weight_tests import ALL_KINDS, WeightTests


def _weights_finding(subject: str, tests: WeightTests, evidence: str, alpha: float) -> str:
    if tests.by_kind[ALL_KINDS].p > alpha:
        return f"{subject} show no reliable difference in their feature weights ({evidence})."

    finding = f"{subject} differ in their feature weights ({evidence})."
    kinds = [kind for kind, test in tests.by_kind.items() if kind != ALL_KINDS and test.p_corrected <= alpha]
    if kinds:
        finding += f" They differ in the weights of: {', '.join(kinds)}."
    return finding


def _generic_finding(nss: pd.DataFrame, test: TestResult, alpha: float) -> str:
    mean = nss.mean()
    verdict = "predict better than" if test.p <= alpha else "do not predict reliably better than"
    wins = (nss.personal > nss.generic).sum()
    finding = (
        f"Personal models {verdict} generic ones: NSS {mean.personal:.3f} against {mean.generic:.3f}, higher for "
        f"{wins} of {test.n} observers (one-sided Wilcoxon, {say_p(test.p)})."
    )
    if "swapped" in nss:
        finding += f" Other observers' personal models reach {mean.swapped:.3f}."
    return finding


def _controls_finding(nss: pd.DataFrame) -> str:
    mean = nss.mean()
    finding = f"Saccade length alone, with no image features, gives NSS {mean.rings_only:.3f}"
    if mean.personal > 0:
        finding += f", which is {mean.rings_only / mean.personal:.0%} of the personal models' score"
    return f"{finding}. The features alone, with no rings, give {mean.undivided:.3f}."


def _face_finding(nss: pd.DataFrame, test: TestResult, alpha: float) -> str:
    mean = nss.mean()
    verdict = "makes no reliable difference"
    if test.p <= alpha:
        verdict = "helps" if test.difference > 0 else "hurts"
    return (
        f"The face feature {verdict}: NSS {mean.personal:.3f} with it and {mean.no_face:.3f} without "
        f"(two-sided Wilcoxon, {say_p(test.p)})."
    )


def _findings(analysis: Analysis) -> list[str]:
    alpha = analysis.alpha
    findings = []

    observers = analysis.between_observers
    if ALL_KINDS in observers.manovas:
        manova = observers.manovas[ALL_KINDS]
        evidence = f"MANOVA with permutation {say_p(manova.p_permutation)}; d = {manova.dimension}"
        findings.append(_weights_finding("The observers", observers, evidence, alpha))

    groups = analysis.between_groups
    if ALL_KINDS in groups.by_kind:
        findings.append(_weights_finding("The groups", groups, say_p(groups.by_kind[ALL_KINDS].p), alpha))

    tests = analysis.personal_against
    if "generic" in tests:
        findings.append(_generic_finding(analysis.nss, tests["generic"], alpha))
    if "personal" in analysis.nss:
        findings.append(_controls_finding(analysis.nss))
    if "no_face" in tests:
        findings.append(_face_finding(analysis.nss, tests["no_face"], alpha))
    return findings + [f"Skipped: {reason}" for reason in analysis.skipped]


def _dendrograms(tests: WeightTests) -> Figure:
    trees = [dendrogram(manova.linkage(), tests.observers, kind) for kind, manova in tests.manovas.items()]
    return svg.figure("Which observers are alike", "UPGMA of their weights (Fig. 9).", trees, columns=3)


def _manova_table(tests: WeightTests) -> Table:
    rows = [
        {
            "features": kind,
            "observers": len(tests.observers),
            "weights used": manova.variables,
            "d": manova.dimension,
            "p (permutation)": manova.p_permutation,
            "Wilks' Λ": manova.lambdas[0],
            "d (χ²)": manova.dimension_chi2,
            "p (χ²)": manova.p[0],
        }
        for kind, manova in tests.manovas.items()
    ]
    caption = (
        "The paper's Table 1. d is the dimension that the observers' means span. The paper's χ² test alone finds "
        "too many differences in weights that pile up at zero, so d is 0 unless the permutation test agrees. "
        "Weights that are always zero are dropped."
    )
    return Table("MANOVA", caption, pd.DataFrame(rows))


def write_report(analysis: Analysis) -> Report:
    """The findings in words, and the paper's figures and tables."""
    report = Report.about("How observers differ", analysis.dataset)
    report.notices += analysis.notices
    report.findings = _findings(analysis)
    report.notes.append(
        f"{analysis.training_images} images trained the models, and {analysis.test_images} others tested them."
    )

    if not analysis.nss.empty:
        caption = "On the test images. Dots are observers, with their mean and its 95% interval."
        by_axis_label = {charts.METRIC_LABELS["nss"]: analysis.nss}
        report.figures.append(interval_chart("Models and controls", caption, by_axis_label, dots=True))
        by_observer = analysis.nss.reset_index(names="observer")
        report.tables.append(Table("NSS of each observer", "On the test images.", by_observer))
    report.figures += weight_figures(analysis.weights)
    if analysis.between_observers.manovas:
        report.figures.append(_dendrograms(analysis.between_observers))
        report.tables.append(_manova_table(analysis.between_observers))
    report.add_tests(analysis.test_table(), "Paired over observers.")
    return report
