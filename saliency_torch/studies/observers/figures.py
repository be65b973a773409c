"""The observer study's pictures of weights, and its trees of observers."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import scipy.cluster.hierarchy

from saliency_torch.report import svg
from saliency_torch.report.heatmaps import ColourScale, heatmap
from saliency_torch.report.page import Figure
from saliency_torch.report.pictures import PALETTE
from saliency_torch.report.references import authors

_POOLED_TITLES = {"pooled": "Divided into rings", "pooled_undivided": "Undivided"}
_CONDITION_TITLES = {
    "personal": "1: all features",
    "no_face": "2: no face feature",
    "no_face_images": "3: nor face images",
}

_PAPER = authors("ye2013")

_COLOUR_QUANTILE = 0.995
"""The colours of observers' weights end here, so that a few extreme ones do not leave the rest pale."""

_TREE_WIDTH = 220


def _rows_by_title(weights: pd.DataFrame, titles: Mapping[str, str]) -> dict[str, pd.DataFrame]:
    """The weights of those models in `titles` that were fitted."""
    by_title = {title: weights[weights.model == model] for model, title in titles.items()}
    return {title: rows for title, rows in by_title.items() if len(rows)}


def _mean_panels(by_title: Mapping[str, pd.DataFrame], signed: bool) -> list[svg.Panel]:
    """Each model's weights by ring and feature, as the mean over its observers. The panels share one scale."""
    tables = {}
    for title, rows in by_title.items():
        tables[title] = rows.pivot_table(values="weight", index="ring", columns="feature", sort=False)
    largest = max(table.abs().max(axis=None) for table in tables.values())
    scale = ColourScale("Weight", largest, signed)
    return [heatmap(table, title, scale, "Feature", "Ring") for title, table in tables.items()]


def _observer_panels(by_title: Mapping[str, pd.DataFrame], signed: bool) -> list[svg.Panel]:
    """Each condition's weights, with a row for each observer. The panels share one scale."""
    sizes = pd.concat(by_title.values()).weight.abs()
    scale = ColourScale("Weight", sizes.quantile(_COLOUR_QUANTILE), signed)
    panels = []
    for title, rows in by_title.items():
        labelled = rows.assign(label=rows.feature + " · " + rows.ring.astype(str))
        table = labelled.pivot_table(values="weight", index="observer", columns="label", sort=False)
        panels.append(heatmap(table, f"Condition {title}", scale, "Feature · ring", "Observer"))
    return panels


def weight_figures(weights: pd.DataFrame) -> list[Figure]:
    """The paper's Figs. 4, 6 and 7, from `weights.csv`, as far as their models were fitted."""
    signed = weights.weight.min() < 0
    edges = ", ".join(f"{radius:.0f}" for radius in weights.from_px.unique()[1:])
    caption = f"Fitted to all observers, as in Fig. 4 of {_PAPER}. "
    if edges:
        caption += f"Ring 1 is innermost, and the edges are at {edges} pixels. "
    caption += "C is colour, I intensity, O orientation and F faces; 1 is the finest scale."
    pooled = _rows_by_title(weights, _POOLED_TITLES)
    figures = [svg.figure("Divided and undivided weights", caption, _mean_panels(pooled, signed), columns=2)]

    conditions = _rows_by_title(weights, _CONDITION_TITLES)
    if conditions:
        caption = (
            f"The personal models, with and without faces, as in Figs. 6 and 7 of {_PAPER}. Weights also vary with "
            "the amount of an observer's data. weights.csv has the numbers."
        )
        figures.append(svg.figure("Each observer's weights", caption, _observer_panels(conditions, signed), columns=1))
    if len(conditions) > 1:
        caption = f"The mean of the observers' weights in each condition, as in Fig. 7 of {_PAPER}."
        figures.append(svg.figure("The face feature", caption, _mean_panels(conditions, signed), columns=3))
    return figures


def dendrogram(linkage: np.ndarray, names: Sequence[str], title: str) -> svg.Panel:
    """A tree of observers, from SciPy's linkage matrix."""
    leaves = scipy.cluster.hierarchy.leaves_list(linkage).tolist()
    panel = svg.Panel(_TREE_WIDTH, svg.LINE_HEIGHT * len(leaves), title)
    largest_distance = linkage[:, 2].max() or 1
    axis = svg.Axis(0, 1.05 * largest_distance, _TREE_WIDTH)
    panel.draw_axis(axis, "Squared Mahalanobis distance")
    panel.name_rows([names[leaf] for leaf in leaves], "Observer")

    # Each row of the linkage joins two nodes into a new one, which takes the next number.
    nodes = {leaf: (0.0, svg.LINE_HEIGHT * (row + 0.5)) for row, leaf in enumerate(leaves)}
    for first, second, distance, _ in linkage:
        x1, y1 = nodes[int(first)]
        x2, y2 = nodes[int(second)]
        x = axis.position(distance)
        panel.add("path", d=f"M{x1:.1f},{y1:.1f} H{x:.1f} V{y2:.1f} H{x2:.1f}", fill="none", stroke=PALETTE[0])
        nodes[len(nodes)] = (x, (y1 + y2) / 2)
    return panel
