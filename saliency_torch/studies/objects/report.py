"""The object study's figures, tables and methods."""

import numpy as np
import pandas as pd
import torch
import torch.nn.functional as F
from PIL import Image

from saliency_torch.data.dataset import Dataset
from saliency_torch.objects import Regions
from saliency_torch.objects.scores import LiuFeatures, ObjectModel
from saliency_torch.report import methods, pictures, svg
from saliency_torch.report.heatmaps import ColourScale, heatmap
from saliency_torch.report.intervals import estimate_chart
from saliency_torch.report.page import Figure, Report, Table, gallery
from saliency_torch.report.references import authors, cite
from saliency_torch.report.roc import roc_panel
from saliency_torch.runtime.images import Stimulus
from saliency_torch.studies.objects.analysis import Analysis
from saliency_torch.studies.objects.evidence import shapes_of
from saliency_torch.studies.objects.findings import cited_tests, findings, in_points
from saliency_torch.studies.objects.fit import Scene
from saliency_torch.studies.objects.models import NAMES, PAPER_MODELS, PixelModel, Rule

_MODELS_DRAWN = (ObjectModel.CONVERTED_MEAN, ObjectModel.COLOR_HISTOGRAM, ObjectModel.LIU)

_FEATURE_TITLES = ("Multiscale contrast", "Centre–surround histogram", "Colour distribution")
"""In the order of `LiuFeatures`."""

_RULE_HEADINGS = {Rule.PAPER: "Only objects stop", Rule.COMMON_STOP: "All stop", Rule.NO_STOP: "None stop"}

_PAPER = authors("dziemianko2013")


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
        roc_panel(analysis.curves[list(PAPER_MODELS)].rename(columns=NAMES), f"The models of {_PAPER}"),
        roc_panel(analysis.curves[others].rename(columns=NAMES), "The others"),
    ]
    caption = (
        f"Objects are selected whole until about {analysis.stop:.0%} of the image; from there the line is straight."
    )
    charts = [svg.figure("ROC curves", caption, panels, columns=2)]

    caption = (
        "Only object models stop. Blue dots are observers. The 95% interval of their mean holds over new observers "
        "and images."
    )
    means = 100 * analysis.by_trial[Rule.PAPER].intervals().loc[best_first].rename(index=NAMES)
    dots = 100 * analysis.aucs[Rule.PAPER].rename(columns=NAMES)
    charts.append(estimate_chart("AUC of each model", caption, {"AUC (%)": means}, {"AUC (%)": dots}))

    if analysis.correlations.notna().any(axis=None):
        correlations = analysis.correlations.rename(index=NAMES, columns=NAMES)
        panel = heatmap(correlations, "", ColourScale("Spearman's ρ", 1, signed=True))
        caption = "Correlations between the rankings of each image's objects, averaged over images."
        charts.append(svg.figure("How the rankings agree", caption, [panel], columns=1))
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
        ("Pixel saliency", pictures.thumbnail(reduced, scene.saliency)),
    ]
    for model in _MODELS_DRAWN:
        drawn.append((f"Rank by {NAMES[model]}", shaded(objects[model].rank(method="first"))))
    for title, feature in zip(_FEATURE_TITLES, LiuFeatures._fields, strict=True):
        drawn.append((title, shaded(objects[feature])))
    caption = "Brighter is more salient; small objects are drawn over large ones."
    return gallery(stimulus.name, caption, drawn)


def _methods(analysis: Analysis) -> list[str]:
    fit = analysis.fit
    objects = "outlined objects" if analysis.dataset.outlines else "proto-objects"
    factors = sorted(set(fit.overlay_factors))
    factor = f"{factors[0]:g}" if len(factors) == 1 else f"{factors[0]:g} to {factors[-1]:g}"
    with_deep = f" It also read the map of {fit.deep_method}." if fit.deep_method else ""
    sentences = [
        f"Following {_PAPER}, pixels and {len(fit.objects):,} {objects} were ranked by each model.",
        f"Pixel saliency was the rarity of steerable-pyramid responses {cite('torralba2006')}.",
        f"An object's maximum, mean, median and modal saliency were those of the map from {fit.pooled_method}.",
        f"Objects were also ranked by three salient-object features {cite('liu2011')}, by how far their colour "
        "histogram diverges from the image's, by their distance from the centre times their area (small and central), "
        "by their area alone, and at random.",
        f"Proto-objects were grown from the peaks of the Itti–Koch map {cite('itti1998', 'walther2006')}.",
        f"The object overlay put a Gaussian on each object's box, with σ at {factor} times its sides.",
        f"The learned map was a small network over object, pixel and centre evidence.{with_deep}",
        "Both were fitted on other folds of images than the one that they were scored on.",
        "AUC is the area under the curve of the share of fixations against the selected share of the image, averaged "
        "over each observer's fixations and then over observers.",
        f"Selection stopped at about {analysis.stop:.0%} of the image, either for the object models only or for all.",
    ]
    if len(analysis.dataset.observers) > 1:
        sentences += [
            methods.CROSSED_MEANS,
            f"The repeated-measures ANOVAs of {_PAPER}, over observers alone, are given as a replication.",
            "All pairs of models under one stopping rule are a family.",
            methods.HOLM,
        ]
    return sentences


def _auc_table(analysis: Analysis, means: pd.DataFrame) -> Table:
    caption = (
        f"The mean over observers, as in Table 1 of {_PAPER}. They stop only the object models, at about "
        f"{analysis.stop:.0%} of the image; the other columns stop all models there, or none."
    )
    rows = means.map("{:.1f}".format).rename(index=NAMES, columns=_RULE_HEADINGS).reset_index(names="Model")
    return Table("AUC (%)", caption, rows, latex="auc")


def _add_tests(report: Report, analysis: Analysis, best_first: list[str]) -> None:
    """Each model against pixel saliency, and the other tests that the findings rest on."""
    against_pixels = [(Rule.PAPER, model, PixelModel.SALIENCY) for model in best_first if model != PixelModel.SALIENCY]
    shown = dict.fromkeys([*against_pixels, *cited_tests(analysis)])
    rows = pd.DataFrame([in_points(analysis.test(*key)).row() for key in shown])
    caption = (
        "The first model's AUC less the second's, in percentage points. Each p is corrected among all pairs of "
        "models; tests.csv has every pair."
    )
    report.add_tests(rows, caption, NAMES | _RULE_HEADINGS, paper="dziemianko2013")


def write_report(analysis: Analysis) -> Report:
    """The page of the object study."""
    fit = analysis.fit
    means = pd.DataFrame({rule.value: 100 * aucs.mean() for rule, aucs in analysis.aucs.items()})
    means = means.sort_values(Rule.PAPER, ascending=False)
    best_first = list(means.index)

    report = Report.about("Objects against pixels", analysis.dataset)
    report.notices += fit.notices + _outline_notices(analysis.dataset)
    report.notes.append(f"The overlay's factors, by fold, were {fit.overlay_factors}.")
    report.findings = findings(analysis)
    report.methods += _methods(analysis)
    report.figures += _charts(analysis, best_first)
    report.figures += [_draw_scene(analysis, scene) for scene in fit.scenes]
    report.tables.append(_auc_table(analysis, means))
    _add_tests(report, analysis, best_first)
    return report
