"""The object study's findings and figures."""

from collections.abc import Mapping, Sequence

import pandas as pd
from torch import Tensor

from saliency_torch.objects import Regions
from saliency_torch.report import charts, pictures
from saliency_torch.report.page import Figure, Report, Table, gallery, say_p
from saliency_torch.runtime.images import Stimulus

PIXEL_MODELS = ("saliency", "object_overlay", "combined", "human")
"""The paper's rule lets these run on past the stop."""

_PAPER_MODELS = (
    "saliency",
    "object_overlay",
    "center_bias",
    "converted_max",
    "converted_mean",
    "liu",
    "color_histogram",
)
_CONTROLS = ("random_order", "smallest_first")


def draw_scene(
    stimulus: Stimulus,
    fixations: pd.DataFrame,
    regions: Regions,
    scores: Mapping[str, Tensor],
    features: Tensor,
    saliency: Tensor,
) -> Figure:
    """One scene's objects shaded by their rank under three models, and by each of Liu's features."""
    cover = regions.smallest_cover()

    def shaded(values: Tensor) -> pictures.Image.Image:
        return pictures.draw_outlines(pictures.thumbnail(stimulus, values[0][cover] * (cover >= 0)), regions)

    outlined = pictures.draw_outlines(pictures.thumbnail(stimulus), regions)
    drawn = [("Outlines and fixations", pictures.draw_fixations(outlined, stimulus, fixations))]
    drawn.append(("saliency, by pixel", pictures.thumbnail(stimulus, saliency)))
    drawn += [
        (f"Rank by {name}", shaded(scores[name].argsort().argsort() + 1))
        for name in ("converted_mean", "color_histogram", "liu")
    ]
    names = ("Multiscale contrast", "Centre–surround histogram", "Colour distribution")
    drawn += [(name, shaded(values)) for name, values in zip(names, features.unbind(-1), strict=True)]
    return gallery(
        stimulus.name, "Brighter is more salient; small objects are drawn over large ones (Fig. 2–3).", drawn
    )


def _findings(mean: pd.DataFrame, tests: pd.DataFrame, correlations: pd.DataFrame) -> list[str]:
    candidates = [name for name in mean.index if name not in (*PIXEL_MODELS, *_CONTROLS)]
    best, findings = mean.paper[candidates].idxmax(), []
    for rule, words in (("paper", "By the paper's rule"), ("common_stop", "With one stop for all models")):
        p = tests.set_index(["family", "comparison"]).p_corrected[rule, "saliency vs converted_mean"]
        objects, pixels = mean[rule].converted_mean, mean[rule].saliency
        verdict = "about as well as" if not p < 0.05 else "better than" if objects > pixels else "worse than"
        findings.append(
            f"{words}, whole objects predict fixations {verdict} pixels: AUC {objects:.1f}% for converted_mean "
            f"against {pixels:.1f}% for saliency ({say_p(p)})."
        )
    paper = mean.paper
    findings.append(
        f"The best ranking of objects is {best}, at {paper[best]:.1f}%. Taking objects in random order already gives "
        f"{paper.random_order:.1f}%, and the smallest first {paper.smallest_first:.1f}%."
    )
    human = f", where the other observers reach {paper.human:.1f}%" if "human" in paper else ""
    findings.append(
        f"Gaussians on the objects' centres (object_overlay) give {paper.object_overlay:.1f}%. A map learned from "
        f"object, pixel and centre evidence (combined) gives {paper.combined:.1f}% on unseen images{human}."
    )
    if pd.notna(agreement := correlations.converted_mean.get("center_bias")):
        findings.append(f"The rankings by center_bias and converted_mean correlate at {agreement:.2f} on average.")
    return findings


def describe_objects(
    report: Report,
    aucs: Mapping[str, pd.DataFrame],
    tests: pd.DataFrame,
    curves: pd.DataFrame,
    correlations: pd.DataFrame,
    scenes: Sequence[Figure],
    stop: float,
) -> None:
    """Fill `report`. `aucs` holds, for each rule, a table by observer and model."""
    mean = pd.DataFrame({rule: 100 * table.mean() for rule, table in aucs.items()}).sort_values(
        "paper", ascending=False
    )
    report.findings = _findings(mean, tests, correlations)
    labels = ("Selected share of the image", "Share of fixations")
    groups = {
        "The paper's models": _PAPER_MODELS,
        "The others": [name for name in mean.index if name not in _PAPER_MODELS],
    }
    panels = [
        charts.curves({n: curves[n] for n in names}, *labels, title=title, xlim=(0, 1), ylim=(0, 1))
        for title, names in groups.items()
    ]
    caption = (
        f"Objects are selected whole until about {stop:.0%} of the image; from there the line is straight (Fig. 6)."
    )
    report.figures.append(charts.chart("ROC curves", caption, panels, (4.6, 4.2), 2))
    panel = charts.intervals(100 * aucs["paper"][mean.index], "AUC (%)", dots=True)
    report.figures.append(
        charts.chart(
            "AUC by the paper's rule", "Dots are observers, with their mean and its 95% interval.", [panel], (6, 3.8)
        )
    )
    if correlations.notna().any(axis=None):
        panel = charts.heatmap(correlations, "", "Spearman's ρ", 1, signed=True)
        report.figures.append(
            charts.chart("How the rankings agree", "Within each image, averaged.", [panel], (5.6, 4.6))
        )
    report.figures += scenes
    caption = (
        f"The mean over observers (Table 1). The paper's rule stops only object models at {stop:.0%} of the image; "
        "common_stop stops all of them, and no_stop none."
    )
    report.tables.append(Table("AUC (%)", caption, mean.round(2).reset_index(names="model")))
    shown = tests[tests.comparison.str.startswith("saliency vs")]
    report.add_tests(shown, "Each model against pixel saliency, over observers; tests.csv has every pair.")
