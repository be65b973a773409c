"""The region study's results in words."""

import math

from saliency_torch.report.words import ALPHA, capitalised, in_words, is_reliable, say_interval, say_p
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.regions.analysis import Analysis
from saliency_torch.studies.regions.by import By
from saliency_torch.studies.regions.effects import Effect, in_sentence
from saliency_torch.studies.regions.fit import DWELL, FIXATED, LATENCY
from saliency_torch.studies.regions.terms import ECCENTRICITY, INTERCEPT, LOG_AREA, SALIENCY

OUTCOME_NAMES = {FIXATED: "odds of fixation", DWELL: "dwell time", LATENCY: "latency"}
SLOPE_NAMES = {INTERCEPT: "average region", SALIENCY: "saliency", LOG_AREA: "size", ECCENTRICITY: "eccentricity"}

_REGIONS_WITH_MORE = {
    SALIENCY: "Beyond size and position, more salient regions",
    LOG_AREA: "Larger regions",
    ECCENTRICITY: "Regions further from the centre",
}

_HIGHER_AND_LOWER = {
    FIXATED: ("more likely to be fixated", "less likely to be fixated"),
    DWELL: ("looked at for longer", "looked at for less time"),
    LATENCY: ("first fixated later", "first fixated sooner"),
}

_WIDEST_INTERVAL = math.log(1e6)


def _say_ratio(log_ratio: float, low: float, high: float) -> str:
    """A difference in logs and its interval, as a ratio."""
    if high - low > _WIDEST_INTERVAL:
        return f"{math.exp(log_ratio):.2f}, with too wide a 95% CI to be of use"
    return say_interval(math.exp(log_ratio), math.exp(low), math.exp(high), decimals=2)


def _evidence(test: TestResult, what: str) -> str:
    return f"{what} {_say_ratio(test.difference, test.ci_low, test.ci_high)}; {say_p(test.p_corrected, corrected=True)}"


def _ratio_name(outcome: str) -> str:
    return "odds ratio" if outcome == FIXATED else "ratio of times"


def _reason(test: TestResult) -> str:
    return test.note.removeprefix("Not tested: ")


def _say_slope(effect: Effect, test: TestResult) -> str:
    slope = SLOPE_NAMES[effect.slope]
    outcome = OUTCOME_NAMES[effect.outcome]
    if math.isnan(test.p):
        return f"The effect of {slope} on the {outcome} cannot be tested: {_reason(test)}"

    evidence = _evidence(test, _ratio_name(effect.outcome))
    if not is_reliable(test):
        beyond = " beyond size and position" if effect.slope == SALIENCY else ""
        subject = f"effect of {slope} on the {outcome}{beyond}"
        if test.p < ALPHA:
            return f"The {subject} is not reliable once the number of tests is allowed for ({evidence})."
        return f"No reliable {subject} was found ({evidence})."
    higher, lower = _HIGHER_AND_LOWER[effect.outcome]
    return f"{_REGIONS_WITH_MORE[effect.slope]} are {higher if test.difference > 0 else lower} ({evidence})."


def _say_change(analysis: Analysis, by: By, effect: Effect, test: TestResult) -> str:
    """A reliable change with `by`."""
    where = f"with higher {by.name!r}"
    if effect.level is not None:
        where = f"for {effect.level!r} than for {effect.other!r}"
    if effect.slope == INTERCEPT:
        higher, lower = _HIGHER_AND_LOWER[effect.outcome]
        evidence = _evidence(test, _ratio_name(effect.outcome))
        return f"An average region is {higher if test.difference > 0 else lower} {where} ({evidence})."

    evidence = _evidence(test, "a factor of")
    if effect.level is not None:
        first = analysis.within_levels[Effect(effect.outcome, effect.slope, level=effect.level)]
        second = analysis.within_levels[Effect(effect.outcome, effect.slope, level=effect.other)]
        evidence = f"{math.exp(first.value):.2f} against {math.exp(second.value):.2f}, {evidence}"
    direction = "higher" if test.difference > 0 else "lower"
    subject = f"The {_ratio_name(effect.outcome)} of {SLOPE_NAMES[effect.slope]}"
    if effect.outcome != FIXATED:
        subject += f", for the {OUTCOME_NAMES[effect.outcome]},"
    return f"{subject} is {direction} {where} ({evidence})."


def _say_no_change_in_saliency(by: By, outcome: str, tests: dict[Effect, TestResult]) -> str:
    """With the interval of the pair of levels that comes nearest to a difference."""
    subject = f"the effect of saliency on the {OUTCOME_NAMES[outcome]}"
    tested = [effect for effect, test in tests.items() if not math.isnan(test.p)]
    if not tested:
        reason = _reason(next(iter(tests.values())))
        return f"Whether {subject} depends on {by.name!r} cannot be tested: {reason}"

    nearest = min(tested, key=lambda effect: tests[effect].p)
    what = "a factor of"
    if nearest.level is not None:
        what = f"{nearest.level!r} against {nearest.other!r}, {what}"
    if len(tested) > 1:
        what = f"the nearest is {what}"
    return f"{capitalised(subject)} does not reliably depend on {by.name!r} ({_evidence(tests[nearest], what)})."


def _say_changes(analysis: Analysis, by: By, outcome: str) -> str:
    """The reliable changes with `by`, and the slopes that have none."""
    changes = [effect for effect in analysis.tests if effect.changes and effect.outcome == outcome]
    sentences = []
    unchanged = []
    for slope in [*analysis.slopes, INTERCEPT]:
        tests = {effect: analysis.tests[effect] for effect in changes if effect.slope == slope}
        reliable = [_say_change(analysis, by, effect, test) for effect, test in tests.items() if is_reliable(test)]
        if reliable:
            sentences += reliable
        elif slope == SALIENCY:
            sentences.append(_say_no_change_in_saliency(by, outcome, tests))
        elif slope != INTERCEPT and not all(math.isnan(test.p) for test in tests.values()):
            unchanged.append(SLOPE_NAMES[slope])
    if unchanged:
        sentences.append(
            f"No reliable change with {by.name!r} was found for {' or '.join(unchanged)}; the tests give the intervals."
        )
    return " ".join(sentences)


def _say_units(analysis: Analysis) -> str:
    spreads = analysis.spreads
    pixels_per_degree = analysis.observations.dataset.pixels_per_degree
    distance = f"{spreads[ECCENTRICITY]:.0f} pixels"
    if pixels_per_degree:
        distance = f"{spreads[ECCENTRICITY] / pixels_per_degree:.1f}°"
    units = {
        SALIENCY: f"{spreads[SALIENCY]:.2f} of the map's range",
        LOG_AREA: f"{math.exp(spreads[LOG_AREA]):.1f} times the area",
        ECCENTRICITY: f"{distance} from the centre",
    }
    listed = in_words(units[slope] for slope in analysis.slopes)
    return f"Each ratio is for one standard deviation more: {listed}."


def list_findings(analysis: Analysis) -> list[str]:
    """For each outcome: saliency's effect, those of size and position, and how they depend on `by`."""
    by = analysis.observations.by
    findings = []
    for outcome, name in OUTCOME_NAMES.items():
        if outcome in analysis.untested:
            findings.append(f"There is no model of the {name}: {in_sentence(analysis.untested[outcome])}")
            continue

        effects = [Effect(outcome, slope) for slope in (SALIENCY, LOG_AREA, ECCENTRICITY)]
        effects = [effect for effect in effects if effect in analysis.tests]
        saliency, *others = (_say_slope(effect, analysis.tests[effect]) for effect in effects)
        findings.append(saliency)
        findings.append(" ".join(others))
        if by is not None:
            findings.append(_say_changes(analysis, by, outcome))

    if analysis.outcomes and analysis.slopes:
        findings.append(_say_units(analysis))
    return [finding for finding in findings if finding]
