"""The page on personal models."""

import numpy as np
import pandas as pd

from saliency_torch.report import charts, svg
from saliency_torch.report.intervals import interval_chart
from saliency_torch.report.page import Figure, Report, Table, say_p
from saliency_torch.report.pictures import PALETTE
from saliency_torch.stats.paired import tabulate
from saliency_torch.studies.personalize.analysis import PERSONAL_MODELS, Analysis, Comparison
from saliency_torch.studies.personalize.calibrations import CALIBRATION_IMAGES
from saliency_torch.studies.personalize.fit import MIN_SACCADES
from saliency_torch.studies.personalize.population import FOLDS
from saliency_torch.studies.personalize.recognition import Recognition

_CALIBRATIONS_IN_WORDS = {"personal_10": "10 images", "personal_50": "50 images", "personal_all": "all training images"}

_RECOGNITION_IMAGES = 10
"""The findings give the rate for this many new images, or for as many as there are."""

_TERMS_SHOWN = 6
_PROFILE_WIDTH = 220
_Z_95 = 1.96
_GAIN_LABEL = "Gain over generic (bits a fixation)"


def _notices(analysis: Analysis) -> list[str]:
    notices = list(analysis.notices)
    fewest_images = analysis.training_images.min()
    if fewest_images < max(CALIBRATION_IMAGES.values()):
        notices.append(
            f"Some observers have only {fewest_images} training images. Larger calibrations use all that there are."
        )
    if analysis.left_out:
        notices.append(f"Left out, with fewer than {MIN_SACCADES} training saccades: {', '.join(analysis.left_out)}.")
    if analysis.unscored:
        notices.append(f"Not scored, with no saccade on a test image: {', '.join(analysis.unscored)}.")
    return notices


def _gain_findings(analysis: Analysis) -> list[str]:
    gain = analysis.means["ig"]
    mean = gain.mean()
    findings = [
        f"Knowing the current fixation, a generic model gains {mean.generic:.2f} bits a fixation over the centre bias. "
        f"Saccade geometry alone, without the image, gains {mean.geometry_only:.2f}."
    ]
    for model, words in _CALIBRATIONS_IN_WORDS.items():
        test = analysis.tests[Comparison("ig", model, "generic")]
        helped = (gain[model] > gain.generic).sum()
        findings.append(
            f"Calibrating on {words} changes that by {test.difference:+.3f} bits, and helps {helped} of "
            f"{test.n} observers ({say_p(test.p_corrected)})."
        )
    findings.append(f"Another observer's 10 images change it by {mean.swapped_10 - mean.generic:+.3f} bits.")
    return findings


def _recognition_finding(recognition: Recognition) -> str:
    rates, line_up = recognition
    count = max(images for images in rates.index if images <= _RECOGNITION_IMAGES)
    images = "1 new image" if count == 1 else f"{count} new images"
    return (
        f"From their gaze on {images}, an observer is picked out of {line_up} in "
        f"{rates[count]:.0%} of cases; chance is {1 / line_up:.0%}."
    )


def _reliability_finding(ranked: pd.DataFrame) -> str:
    best = ", ".join(f"{row.term} ({row.reliability:.2f})" for row in ranked.head(3).itertuples())
    median = ranked.reliability.median()
    return f"The weights' median split-half reliability is {median:.2f}. The most reliable: {best}."


def _gain_figures(analysis: Analysis) -> list[Figure]:
    gain = analysis.means["ig"]
    over_generic = gain[[*PERSONAL_MODELS, "swapped_10"]].sub(gain.generic, axis=0)

    # No calibration has more images than there are.
    all_images = int(analysis.training_images.median())
    images_used = {model: min(images, all_images) for model, images in CALIBRATION_IMAGES.items()}
    images_used["personal_all"] = all_images
    curve = over_generic[list(images_used)].mean().rename(images_used)
    curve = curve[~curve.index.duplicated(keep="last")]
    panel = charts.curves(
        {"mean": curve}, "Calibration images", _GAIN_LABEL, xscale="log", xticks=curve.index, xticklabels=curve.index
    )
    caption = "On test images. Dots are observers, with their mean and its 95% interval."
    return [
        charts.chart("What calibration gains", "The mean on test images.", [panel], (4.4, 3)),
        interval_chart("Each observer's gain", caption, {_GAIN_LABEL: over_generic}, dots=True),
    ]


def _profile(rows: pd.DataFrame, term: str) -> svg.Panel:
    """Each observer's weight less the generic one, with its 95% credible interval."""
    differences = (rows.weight - rows.generic).to_numpy()
    margins = _Z_95 * rows.sd.to_numpy()
    estimates = np.stack([differences, differences - margins, differences + margins], 1)
    axis = svg.Axis.covering(np.append(estimates, 0), _PROFILE_WIDTH)
    panel = svg.Panel(_PROFILE_WIDTH, svg.LINE_HEIGHT * len(rows), term)
    panel.draw_axis(axis, "Weight less the generic one")
    panel.name_rows(rows.observer, "Observer")
    panel.add("line", x1=axis.position(0), x2=axis.position(0), y1=0, y2=panel.height, stroke="#999999")
    for row, estimate in enumerate(estimates):
        y = svg.LINE_HEIGHT * (row + 0.5)
        mode, low, high = map(axis.position, estimate)
        panel.add("line", x1=low, x2=high, y1=y, y2=y, stroke=PALETTE[0], stroke_width=1.5)
        panel.add("circle", cx=mode, cy=y, r=2.5, fill=PALETTE[0])
    return panel


def _profile_figure(profiles: pd.DataFrame, ranked: pd.DataFrame) -> Figure:
    panels = [_profile(profiles[profiles.term == term], term) for term in ranked.term[:_TERMS_SHOWN]]
    caption = (
        "The most reliable weights, from all training images, with 95% credible intervals. profiles.csv has them all."
    )
    return svg.figure("Each observer's profile", caption, panels, columns=3)


def _recognition_figure(recognition: Recognition) -> Figure:
    rates, line_up = recognition
    lines = {"recognised": 100 * rates, "chance": pd.Series(100 / line_up, rates.index)}
    panel = charts.curves(lines, "New images", "Observers recognised (%)", ylim=(0, 102))
    caption = "By whose personal model makes the gaze likeliest."
    return charts.chart("Recognising an observer", caption, [panel], (4.6, 2.8))


def write_report(analysis: Analysis) -> Report:
    """The findings in words, with their figures and tables."""
    report = Report.about("Personal models from a few images", analysis.dataset)
    report.notices += _notices(analysis)
    if len(analysis.training_images) > FOLDS:
        report.notes.append(
            f"The observers were dealt into {FOLDS} folds. A fold's generic model and prior come from the rest."
        )

    ranked = analysis.reliability.sort_values("reliability", ascending=False)
    report.findings = [*_gain_findings(analysis), _recognition_finding(analysis.recognition)]
    if ranked.reliability.notna().any():
        report.findings.append(_reliability_finding(ranked))

    report.figures += _gain_figures(analysis)
    report.figures.append(_profile_figure(analysis.profiles, ranked))
    report.figures.append(_recognition_figure(analysis.recognition))

    means = pd.DataFrame({metric: by_observer.mean() for metric, by_observer in analysis.means.items()})
    caption = "The mean over observers, for the next fixation given the current one."
    report.tables.append(Table("Scores", caption, means.reset_index(names="model")))
    caption = "Each weight's agreement over observers between two halves of the training images (Spearman–Brown)."
    report.tables.append(Table("Split-half reliability", caption, ranked))
    report.add_tests(tabulate(analysis.tests.values()), "Paired over observers.")
    return report
