"""The page on personal models."""

import numpy as np
import pandas as pd

from saliency_torch.report import charts, methods, svg
from saliency_torch.report.intervals import estimate_chart
from saliency_torch.report.page import Figure, Report, Table
from saliency_torch.report.pictures import PALETTE
from saliency_torch.report.tested import main_tests, replications
from saliency_torch.report.words import capitalised, counted, metric_label, model_label
from saliency_torch.studies.personalize.analysis import PERSONAL_MODELS, Analysis
from saliency_torch.studies.personalize.calibrations import CALIBRATION_IMAGES
from saliency_torch.studies.personalize.findings import write_findings
from saliency_torch.studies.personalize.fit import MIN_SACCADES
from saliency_torch.studies.personalize.population import FOLDS
from saliency_torch.studies.personalize.recognition import Recognition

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
    means = analysis.gains.means(less="generic").loc[over_generic.columns].rename(model_label)
    dots = over_generic.rename(columns=model_label)
    caption = "On test images. Dots are observers. Means have 95% intervals over observers and images."
    return [
        charts.chart("What calibration gains", "The mean on test images.", [panel], (4.4, 3)),
        estimate_chart("Each observer's gain", caption, {_GAIN_LABEL: means}, {_GAIN_LABEL: dots}),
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
    caption = "By whose personal model makes the gaze likeliest. It describes these observers and images."
    return charts.chart("Recognising an observer", caption, [panel], (4.6, 2.8))


def _describe_methods(analysis: Analysis) -> list[str]:
    observers = len(analysis.training_images)
    others = "the other observers" if observers <= FOLDS else f"the observers in the other {FOLDS - 1} of {FOLDS} folds"
    return [
        f"The next fixation was modelled as a softmax over places, with {len(analysis.reliability)} weights on the "
        "place, the saccade's length and direction, and features of the image.",
        f"Each of {observers} observers was treated as new: generic weights, and a Gaussian prior around them, were "
        f"fitted to {others}, and a personal model was the posterior's mode after some of the observer's own images.",
        f"Scores are the mean over {counted(analysis.repeats, 'random draw')} of those images.",
        f"Models were fitted on at most {counted(analysis.training_images.max(), 'image')} an observer, and scored on "
        f"{analysis.test_images} others by NSS and by the information gain over the centre bias.",
        methods.CROSSED_MEANS,
        "The tests were one-sided, and the findings rest on those of the information gain.",
        methods.HOLM,
        "Recognition rates and split-half reliabilities describe this sample, and were not tested.",
    ]


def _tables(analysis: Analysis, ranked: pd.DataFrame) -> list[Table]:
    means = {capitalised(metric_label(metric)): by_observer.mean() for metric, by_observer in analysis.means.items()}
    scores = pd.DataFrame(means).rename(model_label).reset_index(names="Model")
    scores_caption = "The mean over observers, for the next fixation given the current one. The gain is in bits."
    tables = [Table("Scores", scores_caption, scores, latex="scores")]

    tests = analysis.test_table()
    families = {metric: metric_label(metric) for metric in analysis.means}
    tables.append(main_tests("Tests", "On the test images.", tests, families, latex="tests"))
    wilcoxon = replications("", tests, families, latex="")
    if wilcoxon is not None:
        caption = "Over observers alone, so they hold for these images only. No finding rests on them."
        tables.append(wilcoxon._replace(title="Wilcoxon's tests", caption=caption))

    if ranked.reliability.notna().any():
        caption = (
            "Each weight's agreement over these observers between two halves of the training images (Spearman–Brown). "
            "Those without saccades in both halves are left out."
        )
        tables.append(Table("Split-half reliability", caption, ranked.rename(columns=capitalised)))
    return tables


def write_report(analysis: Analysis) -> Report:
    """The findings in words, with their figures and tables."""
    report = Report.about("Personal models from a few images", analysis.dataset)
    report.notices += _notices(analysis)
    report.methods += _describe_methods(analysis)

    ranked = analysis.reliability.sort_values("reliability", ascending=False)
    report.findings = write_findings(analysis, ranked)
    report.figures += _gain_figures(analysis)
    report.figures.append(_profile_figure(analysis.profiles, ranked))
    report.figures.append(_recognition_figure(analysis.recognition))
    report.tables += _tables(analysis, ranked)
    return report
