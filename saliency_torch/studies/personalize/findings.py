"""The findings on personal models, in words."""

import pandas as pd

from saliency_torch.report.words import counted, in_words, is_reliable, say_interval, say_test
from saliency_torch.studies.personalize.analysis import Analysis, Comparison
from saliency_torch.studies.personalize.calibrations import CALIBRATION_IMAGES, SWAPPED_IMAGES
from saliency_torch.studies.personalize.recognition import Recognition

_RECOGNITION_IMAGES = 10
"""The findings give the rate for this many new images, or for as many as there are."""


def _images_used(asked: int, analysis: Analysis) -> str:
    """How many images the calibrations really had, of those that they asked for."""
    used = analysis.training_images.clip(upper=asked)
    if used.min() == used.max():
        return counted(used.max(), "image")
    return f"{used.min()} to {used.max()} images"


def _generic_finding(analysis: Analysis) -> str:
    gains = analysis.gains.means()

    def say_gain(model: str) -> str:
        mean, low, high = gains.loc[model]
        return say_interval(mean, low, high, "bits a fixation")

    generic = say_gain("generic")
    geometry = say_gain("geometry_only")
    return (
        f"Knowing the current fixation, a generic model predicts the next with a gain over the centre bias of "
        f"{generic}. Saccade geometry alone, without the image, gains {geometry}."
    )


def _calibration_findings(analysis: Analysis) -> list[str]:
    most = analysis.training_images.max()
    calibrations = {}
    for model in ("personal_10", "personal_50"):
        if CALIBRATION_IMAGES[model] < most:
            calibrations[model] = _images_used(CALIBRATION_IMAGES[model], analysis)
    calibrations["personal_all"] = f"all their training data ({_images_used(most, analysis)})"

    gain = analysis.means["ig"]
    findings = []
    for model, images in calibrations.items():
        test = analysis.tests[Comparison("ig", model, "generic")]
        verdict = "improves" if is_reliable(test) else "is not shown to improve"
        higher = (gain[model] > gain.generic).sum()
        findings.append(
            f"Calibrating to an observer on {images} {verdict} on the generic model ({say_test(test, 'bits')}). "
            f"The score is higher for {higher} of {len(gain)} observers."
        )
    return findings


def _swapped_finding(analysis: Analysis) -> str:
    """A personal model has more data than the generic one, so only this test shows that observers differ."""
    test = analysis.tests[Comparison("ig", "personal_10", "swapped_10")]
    subject = f"Calibrating on {_images_used(SWAPPED_IMAGES, analysis)} of one's own"
    evidence = say_test(test, "bits")
    if is_reliable(test):
        return f"{subject} is better than on another observer's ({evidence}), so what is learned is personal."
    return f"{subject} is not shown to be better than on another observer's ({evidence})."


def _recognition_finding(recognition: Recognition) -> str:
    rates, line_up = recognition
    count = max(images for images in rates.index if images <= _RECOGNITION_IMAGES)
    return (
        f"In this sample, an observer was picked out of {line_up} from their gaze on {counted(count, 'new image')} in "
        f"{rates[count]:.0%} of cases; chance is {1 / line_up:.0%}. This is a description, and was not tested."
    )


def _reliability_finding(ranked: pd.DataFrame) -> str:
    best = in_words(f"{row.term} ({row.reliability:.2f})" for row in ranked.dropna().head(3).itertuples())
    return (
        f"In this sample, the weights' median split-half reliability was {ranked.reliability.median():.2f}. "
        f"The highest of {len(ranked)} were those of {best}. This is a description, and was not tested."
    )


def write_findings(analysis: Analysis, ranked: pd.DataFrame) -> list[str]:
    """The findings, given the weights' reliabilities from the highest down."""
    findings = [_generic_finding(analysis), *_calibration_findings(analysis), _swapped_finding(analysis)]
    findings.append(_recognition_finding(analysis.recognition))
    if ranked.reliability.notna().any():
        findings.append(_reliability_finding(ranked))
    return findings
