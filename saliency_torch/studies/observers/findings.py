"""The observer study's findings, in words."""

from typing import NamedTuple

from saliency_torch.report.words import in_words, say_interval, say_p, say_test
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.observers.analysis import Analysis
from saliency_torch.studies.observers.differences import is_kind
from saliency_torch.studies.observers.features import FACE
from saliency_torch.studies.observers.measures import SALIENCE


class Wording(NamedTuple):
    """How to speak of a measure. `more` and `less` say what a group does that is above or below another."""

    name: str
    unit: str
    more: str
    less: str


def wording(measure: str, analysis: Analysis) -> Wording:
    """The words for one of the `Measures`."""
    length_unit = "degrees" if analysis.dataset.pixels_per_degree else "pixels"
    feature = "faces" if measure == FACE else measure
    known = {
        "horizontal": Wording("horizontal position", "% of the width", "looks further right", "looks further left"),
        "vertical": Wording("vertical position", "% of the height", "looks further down", "looks further up"),
        "eccentricity": Wording(
            "distance from the centre", "% of the image", "looks further from the centre", "looks nearer the centre"
        ),
        "amplitude": Wording("saccade length", length_unit, "makes longer saccades", "makes shorter saccades"),
        SALIENCE: Wording("overall salience", "SD", "lands on more salient places", "lands on less salient places"),
    }
    of_kind = Wording(f"preference for {feature}", "SD", f"favours {feature} more", f"favours {feature} less")
    return known.get(measure, of_kind)


def _is_reliable(test: TestResult, analysis: Analysis) -> bool:
    return test.p_corrected < analysis.settings.alpha


def _observer_findings(analysis: Analysis) -> list[str]:
    tests = analysis.verdicts.observers
    if not tests:
        return []
    least_p = say_p(min(test.p_corrected for test in tests.values()), corrected=True)
    reliable = {measure: test for measure, test in tests.items() if _is_reliable(test, analysis)}
    if not reliable:
        return [f"The observers show no reliable difference in any of {len(tests)} measures (least {least_p})."]

    habits: list[str] = []
    preferences: list[str] = []
    for measure, test in reliable.items():
        profile = analysis.profiles[measure]
        extremes = f"highest in observer {profile.idxmax()}, lowest in {profile.idxmin()}"
        text = f"{wording(measure, analysis).name} ({extremes}; {say_p(test.p_corrected, corrected=True)})"
        is_of_features = measure == SALIENCE or is_kind(measure)
        (preferences if is_of_features else habits).append(text)

    findings = [f"The observers differ, consistently across images, in {len(reliable)} of {len(tests)} measures."]
    if habits:
        findings.append(f"Their habits of looking differ in {in_words(habits)}.")
    if preferences:
        findings.append(f"With place and saccade length allowed for, they differ in {in_words(preferences)}.")
    return findings


def _group_findings(analysis: Analysis) -> list[str]:
    tests = analysis.verdicts.groups
    if not tests:
        return []
    reliable = {contrast: test for contrast, test in tests.items() if _is_reliable(test, analysis)}
    if not reliable:
        least_p = say_p(min(test.p_corrected for test in tests.values()), corrected=True)
        return [
            f"The groups show no reliable difference in any of {len(tests)} comparisons (least {least_p}). "
            "The table of groups' tests gives each difference with its interval."
        ]

    by_pair: dict[tuple[str, str], list[str]] = {}
    for (measure, first, second), test in sorted(reliable.items(), key=lambda item: -abs(item[1].effect_size)):
        words = wording(measure, analysis)
        direction = words.more if test.difference > 0 else words.less
        by_pair.setdefault((first, second), []).append(f"{direction} ({say_test(test, words.unit)})")
    findings = [f"The groups differ in {len(reliable)} of {len(tests)} comparisons."]
    for (first, second), directions in by_pair.items():
        findings.append(f"Compared with group {second!r}, group {first!r} {in_words(directions)}.")
    return findings


def _lead_finding(analysis: Analysis, model: str, others: str) -> str:
    test = analysis.verdicts.models[model]
    mean = analysis.nss.mean()
    verdict = "predict better than" if _is_reliable(test, analysis) else "are not shown to predict better than"
    return f"Personal models {verdict} {others}: NSS {mean.personal:.3f} against {mean[model]:.3f} ({say_test(test)})."


def _controls_finding(analysis: Analysis) -> str:
    lengths, features = (say_interval(*analysis.mean_nss.loc[model]) for model in ("rings_only", "undivided"))
    return (
        f"Saccade length alone, with no image features, gives NSS {lengths}. "
        f"The features alone, with no rings, give {features}."
    )


def _face_finding(analysis: Analysis) -> str:
    test = analysis.verdicts.models["no_face"]
    mean = analysis.nss.mean()
    verdict = "is not shown to change the prediction"
    if _is_reliable(test, analysis):
        verdict = "helps" if test.difference > 0 else "hurts"
    scores = f"NSS {mean.personal:.3f} with it and {mean.no_face:.3f} without"
    return f"The face feature {verdict}: {scores} ({say_test(test)})."


def write_findings(analysis: Analysis) -> list[str]:
    """Who differs and in what, what the models score, and what was skipped."""
    findings = [*_observer_findings(analysis), *_group_findings(analysis)]
    tests = analysis.verdicts.models
    if "generic" in tests:
        findings.append(_lead_finding(analysis, "generic", "generic ones"))
    if "swapped" in tests:
        findings.append(_lead_finding(analysis, "swapped", "other observers' personal models"))
    if "personal" in analysis.nss:
        findings.append(_controls_finding(analysis))
    if "no_face" in tests:
        findings.append(_face_finding(analysis))
    return findings + [f"Skipped: {reason}" for reason in analysis.skipped]
