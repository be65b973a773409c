"""The object study's findings and figures."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from saliency_torch.objects import Regions
from saliency_torch.report import pictures, svg
from saliency_torch.report.heatmaps import ColourScale, heatmap
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Figure, Report, Table, gallery, say_p
from saliency_torch.report.roc import roc_panel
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
    name: str,
    image: Tensor,
    fixations: pd.DataFrame,
    regions: Regions,
    scores: Mapping[str, Tensor],
    features: Tensor,
    saliency: Tensor,
) -> Figure:
    """One scene's objects shaded by their rank under three models, and by each of Liu's features.

    Args:
        name, image, fixations: the scene's name, its pixels `(3, H, W)` and its rows of `Dataset.scored`.
        regions: its objects, on the CPU.
        scores: each model's `(K,)`.
        features: `(K, 3)`.
        saliency: `(1, H, W)`.
    """
    stimulus = Stimulus(name, (255 * image).round().byte().permute(1, 2, 0).contiguous().cpu().numpy())
    photo = pictures.thumbnail(stimulus)
    reduced = Stimulus(name, np.array(photo))
    cover = F.interpolate(regions.smallest_cover().float(), reduced.size, mode="nearest-exact").long()

    def shaded(values: Tensor) -> Image.Image:
        by_pixel = values.cpu()[cover] * (cover >= 0)
        return pictures.draw_outlines(pictures.thumbnail(reduced, by_pixel), regions)

    outlined = pictures.draw_outlines(photo, regions)
    drawn = [("Outlines and fixations", pictures.draw_fixations(outlined, stimulus, fixations))]
    drawn.append(("saliency, by pixel", pictures.thumbnail(reduced, saliency)))
    for model in ("converted_mean", "color_histogram", "liu"):
        ranks = scores[model].argsort(stable=True).argsort() + 1
        drawn.append((f"Rank by {model}", shaded(ranks)))
    titles = ("Multiscale contrast", "Centre–surround histogram", "Colour distribution")
    drawn += [(title, shaded(values)) for title, values in zip(titles, features.unbind(-1), strict=True)]
    return gallery(name, "Brighter is more salient; small objects are drawn over large ones (Fig. 2–3).", drawn)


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
    mean = pd.DataFrame({rule: 100 * table.mean() for rule, table in aucs.items()})
    mean = mean.sort_values("paper", ascending=False)
    report.findings = _findings(mean, tests, correlations)
    others = [name for name in mean.index if name not in _PAPER_MODELS]
    panels = [roc_panel(curves[list(_PAPER_MODELS)], "The paper's models"), roc_panel(curves[others], "The others")]
    caption = (
        f"Objects are selected whole until about {stop:.0%} of the image; from there the line is straight (Fig. 6)."
    )
    report.figures.append(svg.figure("ROC curves", caption, panels, columns=2))
    caption = "Dots are observers, with their mean and its 95% interval."
    percentages = {"AUC (%)": 100 * aucs["paper"][mean.index]}
    report.figures.append(interval_chart("AUC by the paper's rule", caption, percentages, dots=True))
    if correlations.notna().any(axis=None):
        panel = heatmap(correlations, "", ColourScale("Spearman's ρ", 1, signed=True))
        report.figures.append(svg.figure("How the rankings agree", "Within each image, averaged.", [panel], columns=1))
    report.figures += scenes
    caption = (
        f"The mean over observers (Table 1). The paper's rule stops only object models at {stop:.0%} of the image; "
        "common_stop stops all of them, and no_stop none."
    )
    report.tables.append(Table("AUC (%)", caption, mean.round(2).reset_index(names="model")))
    shown = tests[tests.comparison.str.startswith("saliency vs")]
    report.add_tests(shown, "Each model against pixel saliency, over observers; tests.csv has every pair.")
