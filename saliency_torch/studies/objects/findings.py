"""What the object study found, in words. Each verdict rests on a corrected test over observers and images."""

import math
from dataclasses import replace

import pandas as pd

from saliency_torch.objects.scores import ObjectModel
from saliency_torch.report.references import authors
from saliency_torch.report.words import is_reliable, say_number, say_test
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.objects.analysis import Analysis
from saliency_torch.studies.objects.models import NAMES, Control, PixelModel, Rule

_MOSTLY = 0.71
"""A correlation from here on accounts for half of the variance."""

_RULES_IN_WORDS = {
    Rule.PAPER: f"When only object models stop selecting, as in {authors('dziemianko2013')}",
    Rule.COMMON_STOP: "When all models stop at the same share of the image",
}


def in_points(test: TestResult) -> TestResult:
    """A test of two AUCs, with their difference in percentage points."""
    return replace(test, difference=100 * test.difference, ci_low=100 * test.ci_low, ci_high=100 * test.ci_high)


def _auc(analysis: Analysis, model: str, rule: Rule = Rule.PAPER) -> str:
    return f"{analysis.aucs[rule][model].mean():.1%}"


def _best_ranking(analysis: Analysis) -> str:
    return str(analysis.aucs[Rule.PAPER].mean().drop([*PixelModel, *Control], errors="ignore").idxmax())


def cited_tests(analysis: Analysis) -> list[tuple[Rule, str, str]]:
    """The rule and the two models of each test that a finding rests on."""
    return [
        *((rule, ObjectModel.CONVERTED_MEAN, PixelModel.SALIENCY) for rule in _RULES_IN_WORDS),
        *((Rule.PAPER, _best_ranking(analysis), control) for control in Control),
        (Rule.PAPER, ObjectModel.CENTER_BIAS, Control.SMALLEST_FIRST),
        (Rule.PAPER, PixelModel.OBJECT_OVERLAY, PixelModel.SALIENCY),
        (Rule.PAPER, PixelModel.COMBINED, PixelModel.SALIENCY),
    ]


def _verdict(analysis: Analysis, first: str, second: str, rule: Rule = Rule.PAPER) -> str:
    """How one model does against another, as the predicate of a sentence about the first."""
    test = in_points(analysis.test(rule, first, second))
    if math.isnan(test.p):
        verdict = "cannot be tested against"
    elif not is_reliable(test):
        verdict = "does not differ reliably from"
    else:
        verdict = "does better than" if test.difference > 0 else "does worse than"
    return f"{verdict} {NAMES[second]} (AUC {_auc(analysis, second, rule)}; {say_test(test, 'points')})"


def _objects_against_pixels(analysis: Analysis, rule: Rule) -> str:
    """The answer to the paper's main question."""
    model = ObjectModel.CONVERTED_MEAN
    return (
        f"{_RULES_IN_WORDS[rule]}, ranking whole objects by their mean saliency (AUC {_auc(analysis, model, rule)}) "
        f"{_verdict(analysis, model, PixelModel.SALIENCY, rule)}."
    )


def _against_controls(analysis: Analysis) -> str:
    best = _best_ranking(analysis)
    return (
        f"Among the rankings of objects, “{NAMES[best]}” has the highest AUC in this data ({_auc(analysis, best)}). "
        f"It {_verdict(analysis, best, Control.RANDOM_ORDER)}. It {_verdict(analysis, best, Control.SMALLEST_FIRST)}."
    )


def _correlation(analysis: Analysis, first: str, second: str) -> float:
    """NaN if no image has enough objects to rank."""
    return analysis.correlations[first].get(second, math.nan)


def _size_in_center_bias(analysis: Analysis) -> str:
    model = ObjectModel.CENTER_BIAS
    sentences = [
        f"The centre bias of {authors('dziemianko2013')}, called “{NAMES[model]}” here, ranks objects by their "
        "distance from the centre times their area."
    ]
    with_area = -_correlation(analysis, model, Control.SMALLEST_FIRST)
    if pd.notna(with_area):
        extent = "is mostly object size" if with_area <= -_MOSTLY else "mixes position with size"
        objects = analysis.fit.objects.query("area > 0")
        overall = objects[model].corr(objects.area, method="spearman")
        sentences.append(
            f"It {extent}: in this data it correlates with area at ρ = {say_number(overall)} over all objects, and "
            f"at ρ = {say_number(with_area)} within an image, on average."
        )
    if model != _best_ranking(analysis):
        sentences.append(f"At AUC {_auc(analysis, model)}, it {_verdict(analysis, model, Control.SMALLEST_FIRST)}.")
    else:
        sentences.append(f"Size alone, with the smallest first, gives AUC {_auc(analysis, Control.SMALLEST_FIRST)}.")
    with_saliency = _correlation(analysis, model, ObjectModel.CONVERTED_MEAN)
    if pd.notna(with_saliency):
        sentences.append(f"Its correlation with the objects' mean saliency is {say_number(with_saliency)}.")
    return " ".join(sentences)


def _fitted_maps(analysis: Analysis) -> str:
    overlay = PixelModel.OBJECT_OVERLAY
    combined = PixelModel.COMBINED
    sentences = [
        f"The object overlay, a Gaussian on each object (AUC {_auc(analysis, overlay)}), "
        f"{_verdict(analysis, overlay, PixelModel.SALIENCY)}.",
        f"A map learned on other images from object, pixel and centre evidence (AUC {_auc(analysis, combined)}) "
        f"{_verdict(analysis, combined, PixelModel.SALIENCY)}.",
    ]
    if PixelModel.HUMAN in analysis.aucs[Rule.PAPER]:
        sentences.append(f"Predicting each observer from the others gives {_auc(analysis, PixelModel.HUMAN)}.")
    return " ".join(sentences)


def findings(analysis: Analysis) -> list[str]:
    """Objects against pixels, the best ranking against the controls, size in the centre bias, and the fitted maps."""
    return [
        *(_objects_against_pixels(analysis, rule) for rule in _RULES_IN_WORDS),
        _against_controls(analysis),
        _size_in_center_bias(analysis),
        _fitted_maps(analysis),
    ]
