"""The object study's findings and figures."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from PIL import Image

from saliency_torch.data.dataset import Dataset
from saliency_torch.objects import Regions
from saliency_torch.objects.scores import LiuFeatures, ObjectModel
from saliency_torch.report import pictures, svg
from saliency_torch.report.heatmaps import ColourScale, heatmap
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Figure, Report, Table, gallery, say_p
from saliency_torch.report.roc import roc_panel
from saliency_torch.runtime.images import Stimulus
from saliency_torch.stats.paired import tabulate
from saliency_torch.studies.objects.analysis import Analysis
from saliency_torch.studies.objects.evidence import shapes_of
from saliency_torch.studies.objects.fit import Scene
from saliency_torch.studies.objects.models import PAPER_MODELS, Control, PixelModel, Rule

_SIGNIFICANCE = 0.05

_MODELS_DRAWN = (ObjectModel.CONVERTED_MEAN, ObjectModel.COLOR_HISTOGRAM, ObjectModel.LIU)

_FEATURE_TITLES = ("Multiscale contrast", "Centre–surround histogram", "Colour distribution")
"""In the order of `LiuFeatures`."""

_RULES_IN_WORDS = {Rule.PAPER: "By the paper's rule", Rule.COMMON_STOP: "With one stop for all models"}


def _objects_against_pixels(analysis: Analysis, rule: Rule) -> str:
    """The answer to the paper's main question."""
    means = 100 * analysis.aucs[rule].mean()
    by_objects = means[ObjectModel.CONVERTED_MEAN]
    by_pixels = means[PixelModel.SALIENCY]
    p = analysis.tests[rule, PixelModel.SALIENCY, ObjectModel.CONVERTED_MEAN].p_corrected
    verdict = "about as well as"
    if p < _SIGNIFICANCE:
        verdict = "better than" if by_objects > by_pixels else "worse than"
    return (
        f"{_RULES_IN_WORDS[rule]}, whole objects predict fixations {verdict} pixels: AUC {by_objects:.1f}% for "
        f"{ObjectModel.CONVERTED_MEAN} against {by_pixels:.1f}% for {PixelModel.SALIENCY} ({say_p(p)})."
    )


def _best_ranking(aucs: pd.Series) -> str:
    best = aucs.drop([*PixelModel, *Control], errors="ignore").idxmax()
    return (
        f"The best ranking of objects is {best}, at {aucs[best]:.1f}%. Taking objects in random order already gives "
        f"{aucs[Control.RANDOM_ORDER]:.1f}%, and the smallest first {aucs[Control.SMALLEST_FIRST]:.1f}%."
    )


def _fitted_maps(aucs: pd.Series) -> str:
    sentence = (
        f"Gaussians on the objects' centres ({PixelModel.OBJECT_OVERLAY}) give {aucs[PixelModel.OBJECT_OVERLAY]:.1f}%. "
        f"A map learned from object, pixel and centre evidence ({PixelModel.COMBINED}) gives "
        f"{aucs[PixelModel.COMBINED]:.1f}% on unseen images"
    )
    if PixelModel.HUMAN in aucs:
        return f"{sentence}, where the other observers reach {aucs[PixelModel.HUMAN]:.1f}%."
    return f"{sentence}."


def _findings(analysis: Analysis, aucs: pd.Series) -> list[str]:
    """`aucs` are the models' means in percent, by the paper's rule."""
    findings = [_objects_against_pixels(analysis, rule) for rule in _RULES_IN_WORDS]
    findings.append(_best_ranking(aucs))
    findings.append(_fitted_maps(aucs))
    agreement = analysis.correlations[ObjectModel.CONVERTED_MEAN].get(ObjectModel.CENTER_BIAS)
    if pd.notna(agreement):
        findings.append(
            f"The rankings by {ObjectModel.CENTER_BIAS} and {ObjectModel.CONVERTED_MEAN} correlate at "
            f"{agreement:.2f} on average."
        )
    return findings


def _outline_notices(dataset: Dataset) -> list[str]:
    if not dataset.outlines:
        return ["This data has no outlines, so proto-objects stand in for objects in every object model."]
    without_outlines = len(dataset.stimuli) - len(dataset.outlines)
    if without_outlines:
        return [f"{without_outlines} of the images have no outlines. Object models score chance on them."]
    return []


def _charts(analysis: Analysis, best_first: list[str]) -> list[Figure]:
    """The ROC curves, the AUCs and the rank correlations."""
    others = [model for model in best_first if model not in PAPER_MODELS]
    panels = [
        roc_panel(analysis.curves[list(PAPER_MODELS)], "The paper's models"),
        roc_panel(analysis.curves[others], "The others"),
    ]
    caption = (
        f"Objects are selected whole until about {analysis.stop:.0%} of the image; "
        "from there the line is straight (Fig. 6)."
    )
    charts = [svg.figure("ROC curves", caption, panels, columns=2)]

    caption = "Dots are observers, with their mean and its 95% interval."
    percentages = {"AUC (%)": 100 * analysis.aucs[Rule.PAPER][best_first]}
    charts.append(interval_chart("AUC by the paper's rule", caption, percentages, dots=True))

    if analysis.correlations.notna().any(axis=None):
        panel = heatmap(analysis.correlations, "", ColourScale("Spearman's ρ", 1, signed=True))
        charts.append(svg.figure("How the rankings agree", "Within each image, averaged.", [panel], columns=1))
    return charts


def _draw_scene(analysis: Analysis, scene: Scene) -> Figure:
    """One scene's objects shaded by their rank under three models, and by each of Liu's features."""
    stimulus = analysis.dataset.stimuli[scene.image]
    scored = analysis.dataset.scored
    fixations = scored[scored.image == scene.image]
    objects = analysis.fit.objects[analysis.fit.objects.image == stimulus.name]

    photo = pictures.thumbnail(stimulus)
    reduced = Stimulus(stimulus.name, np.array(photo))
    regions = Regions([shapes_of(scene.outlines)], stimulus.size)
    object_at = F.interpolate(regions.smallest_cover().float(), reduced.size, mode="nearest-exact").long()

    def shaded(by_object: pd.Series) -> Image.Image:
        # The background is object −1, so it gets the last value.
        values = torch.tensor([*by_object, 0.0])
        return pictures.draw_outlines(pictures.thumbnail(reduced, values[object_at]), regions)

    outlined = pictures.draw_outlines(photo, regions)
    drawn = [
        ("Outlines and fixations", pictures.draw_fixations(outlined, stimulus, fixations)),
        (f"{PixelModel.SALIENCY}, by pixel", pictures.thumbnail(reduced, scene.saliency)),
    ]
    for model in _MODELS_DRAWN:
        drawn.append((f"Rank by {model}", shaded(objects[model].rank(method="first"))))
    for title, feature in zip(_FEATURE_TITLES, LiuFeatures._fields, strict=True):
        drawn.append((title, shaded(objects[feature])))
    caption = "Brighter is more salient; small objects are drawn over large ones (Fig. 2–3)."
    return gallery(stimulus.name, caption, drawn)


def write_report(analysis: Analysis) -> Report:
    """The page of the object study."""
    fit = analysis.fit
    means = pd.DataFrame({rule.value: 100 * aucs.mean() for rule, aucs in analysis.aucs.items()})
    means = means.sort_values(Rule.PAPER, ascending=False)

    report = Report.about("Objects against pixels", analysis.dataset)
    report.notices += fit.notices + _outline_notices(analysis.dataset)
    report.notes.append(
        f"The converted models pool {fit.pooled_model}. The overlay's factors, by fold, were {fit.overlay_factors}."
    )
    report.findings = _findings(analysis, means[Rule.PAPER])
    report.figures += _charts(analysis, list(means.index))
    report.figures += [_draw_scene(analysis, scene) for scene in fit.scenes]

    caption = (
        f"The mean over observers (Table 1). The paper's rule stops only object models at {analysis.stop:.0%} of the "
        f"image; {Rule.COMMON_STOP} stops all of them, and {Rule.NO_STOP} none."
    )
    report.tables.append(Table("AUC (%)", caption, means.round(2).reset_index(names="model")))

    # These are corrected among all pairs of models, so they are picked from the whole table.
    is_shown = [PixelModel.SALIENCY in models for _, *models in analysis.tests]
    shown = tabulate(analysis.tests.values())[is_shown]
    report.add_tests(shown, "Each model against pixel saliency, over observers; tests.csv has every pair.")
    return report
