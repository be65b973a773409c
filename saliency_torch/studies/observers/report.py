"""The observer study's findings and figures."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import scipy.cluster.hierarchy

from saliency_torch.report import charts, svg
from saliency_torch.report.heatmaps import ColourScale, heatmap
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Report, Table, say_p
from saliency_torch.report.pictures import PALETTE
from saliency_torch.stats.multivariate import Manova

_CONDITIONS = {"personal": "1: all features", "no_face": "2: no face feature", "no_face_images": "3: nor face images"}
_TREE_WIDTH = 220


def _findings(nss: pd.DataFrame, tests: pd.DataFrame, alpha: float) -> list[str]:
    by_name, mean, findings = tests.set_index("comparison"), nss.mean(), []
    for who, subject in (("observers", "The observers"), ("groups", "The groups")):
        if (name := f"{who}' weights: all") in by_name.index:
            row = by_name.loc[name]
            verdict = "differ" if row.p <= alpha else "show no reliable difference"
            detail = f"MANOVA with permutation {say_p(row.p)}; d = {row.d:.0f}" if who == "observers" else say_p(row.p)
            kinds = tests[tests.comparison.str.startswith(who) & (tests.comparison != name)]
            found = kinds.comparison[kinds.p_corrected <= alpha].str.split(": ").str[-1]
            where = f" They differ in the weights of: {', '.join(found)}." if len(found) and row.p <= alpha else ""
            findings.append(f"{subject} {verdict} in their feature weights ({detail}).{where}")
    if "generic" in nss:
        row = by_name.loc["personal vs generic"]
        verdict = "predict better than" if row.p <= alpha else "do not predict reliably better than"
        findings.append(
            f"Personal models {verdict} generic ones: NSS {mean.personal:.3f} against {mean.generic:.3f}, higher for "
            f"{(nss.personal > nss.generic).sum()} of {row.n} observers (one-sided Wilcoxon, {say_p(row.p)})."
            + (f" Other observers' personal models reach {mean.swapped:.3f}." if "swapped" in nss else "")
        )
    if "personal" in nss:
        share = (
            f", which is {mean.rings_only / mean.personal:.0%} of the personal models' score"
            if mean.personal > 0
            else ""
        )
        findings.append(
            f"Saccade length alone, with no image features, gives NSS {mean.rings_only:.3f}{share}. "
            f"The features alone, with no rings, give {mean.undivided:.3f}."
        )
    if "no_face" in nss:
        row = by_name.loc["personal vs no_face"]
        verdict = "makes no reliable difference" if not row.p <= alpha else "helps" if row.difference > 0 else "hurts"
        findings.append(
            f"The face feature {verdict}: NSS {mean.personal:.3f} with it and {mean.no_face:.3f} without "
            f"(two-sided Wilcoxon, {say_p(row.p)})."
        )
    return findings


def _weight_figures(report: Report, weights: pd.DataFrame) -> None:
    features = weights.feature.unique()
    signed = weights.weight.min() < 0

    def by_ring(model: str) -> pd.DataFrame:
        return weights[weights.model == model].pivot_table("weight", "ring", "feature")[features]

    def panels(models: Mapping[str, str]) -> list[svg.Panel]:
        tables = {title: by_ring(model) for model, title in models.items() if (weights.model == model).any()}
        scale = ColourScale("Weight", max(table.abs().max().max() for table in tables.values()), signed)
        return [heatmap(table, title, scale, "Feature", "Ring") for title, table in tables.items()]

    radii = ", ".join(f"{radius:.0f}" for radius in weights.from_px.unique()[1:]) or "no"
    caption = (
        f"Fitted to all observers (the paper's Fig. 4). Ring 1 is innermost, and the edges are at {radii} pixels. "
        "C is colour, I intensity, O orientation and F faces; 1 is the finest scale."
    )
    both = panels({"pooled": "Divided into rings", "pooled_undivided": "Undivided"})
    report.figures.append(svg.figure("Divided and undivided weights", caption, both, columns=2))
    personal = weights[weights.model.isin(_CONDITIONS)]
    if personal.empty:
        return

    def by_observer(model: str, title: str) -> svg.Panel:
        rows = personal[personal.model == model]
        rows = rows.assign(column=rows.feature + " · " + rows.ring.astype(str))
        table = rows.pivot_table("weight", "observer", "column", sort=False)
        scale = ColourScale("Weight", personal.weight.abs().quantile(0.995), signed)
        return heatmap(table, title, scale, "Feature · ring", "Observer")

    each = [
        by_observer(model, f"Condition {title}")
        for model, title in _CONDITIONS.items()
        if (personal.model == model).any()
    ]
    caption = "The personal models (Fig. 6), and the same without faces (Fig. 7). weights.csv has the numbers."
    report.figures.append(svg.figure("Each observer's weights", caption, each, columns=1))
    if len(each) > 1:
        caption = "The mean of the observers' weights in each condition (Fig. 7)."
        report.figures.append(svg.figure("The face feature", caption, panels(_CONDITIONS), columns=3))


def dendrogram(linkage: np.ndarray, names: Sequence[str], title: str) -> svg.Panel:
    """A tree of observers, from SciPy's linkage matrix."""
    leaves = scipy.cluster.hierarchy.leaves_list(linkage).tolist()
    panel = svg.Panel(_TREE_WIDTH, svg.LINE_HEIGHT * len(leaves), title)
    axis = svg.Axis(0, 1.05 * linkage[:, 2].max() or 1, _TREE_WIDTH)
    panel.draw_axis(axis, "Squared Mahalanobis distance")
    panel.name_rows([names[leaf] for leaf in leaves], "Observer")
    nodes = {leaf: (0.0, svg.LINE_HEIGHT * (row + 0.5)) for row, leaf in enumerate(leaves)}
    for first, second, distance, _ in linkage:
        (x1, y1), (x2, y2) = nodes[int(first)], nodes[int(second)]
        x = axis.position(distance)
        panel.add("path", d=f"M{x1:.1f},{y1:.1f} H{x:.1f} V{y2:.1f} H{x2:.1f}", fill="none", stroke=PALETTE[0])
        nodes[len(nodes)] = x, (y1 + y2) / 2
    return panel


def describe_observers(
    report: Report,
    nss: pd.DataFrame,
    tests: pd.DataFrame,
    weights: pd.DataFrame,
    manovas: Mapping[str, Manova],
    clustered: Sequence[str],
    alpha: float,
    skipped: Sequence[str],
) -> None:
    """Fill `report`. `nss` is by observer and model, and `clustered` names the MANOVAs' observers."""
    report.findings = _findings(nss, tests, alpha) + [f"Skipped: {reason}" for reason in skipped]
    if not nss.empty:
        caption = "On the test images. Dots are observers, with their mean and its 95% interval."
        label = charts.METRIC_LABELS["nss"]
        report.figures.append(interval_chart("Models and controls", caption, {label: nss}, dots=True))
        report.tables.append(
            Table("NSS of each observer", "On the test images.", nss.rename_axis("observer").reset_index())
        )
    _weight_figures(report, weights)
    if manovas:
        trees = [dendrogram(result.linkage(), clustered, kind) for kind, result in manovas.items()]
        caption = "UPGMA of their weights (Fig. 9)."
        report.figures.append(svg.figure("Which observers are alike", caption, trees, columns=3))
        rows = [
            (kind, len(clustered), m.variables, m.dimension, m.p_permutation, m.lambdas[0], m.dimension_chi2, m.p[0])
            for kind, m in manovas.items()
        ]
        columns = ["features", "observers", "weights used", "d", "p (permutation)", "Wilks' Λ", "d (χ²)", "p (χ²)"]
        caption = (
            "The paper's Table 1. d is the dimension that the observers' means span. The paper's χ² test alone finds "
            "too many differences in weights that pile up at zero, so d is 0 unless the permutation test agrees. "
            "Weights that are always zero are dropped."
        )
        report.tables.append(Table("MANOVA", caption, pd.DataFrame(rows, columns=columns)))
    report.add_tests(tests, "Paired over observers.")
