"""The questions that are put to the models, and their answers as `tests.csv` and `effects.csv`."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import pandas as pd
import scipy.stats

from saliency_torch.stats.crossed import CannotTest, Estimate
from saliency_torch.stats.paired import TestResult, holm
from saliency_torch.studies.regions.by import By
from saliency_torch.studies.regions.fit import FIXATED, OutcomeFit
from saliency_torch.studies.regions.terms import INTERCEPT, SALIENCY, Terms, interaction

Fits = Mapping[str, OutcomeFit | CannotTest]
"""By outcome."""

_FAMILY = "regions"
_TEST = "t over observers and images"
_PAPER_TEST = "Wald z with random intercepts (Nuthmann and Einhäuser, 2015)"

EFFECT_COLUMNS = [
    *("outcome", "term", "estimate", "se", "p", "p_corrected", "p_wald"),
    *("tested", "tested_se", "df", "ci_low", "ci_high", "note"),
]


class Effect(NamedTuple):
    """A slope of one outcome, or how it changes with `by`.

    Attributes:
        slope: saliency, log area or eccentricity; or the intercept, for the outcome of an average region.
        changes: it is the slope's change with `by`: from one level to another, or for a standard deviation.
        level, other: the two levels, if `by` has any. The effect is the first one's slope less the other's.
    """

    outcome: str
    slope: str
    changes: bool = False
    level: str | None = None
    other: str | None = None


def _weights(effect: Effect, by: By | None) -> dict[str, float]:
    """Of the terms whose sum is the effect."""
    if by is None or not effect.changes:
        return {effect.slope: 1}
    if effect.level is None or effect.other is None:
        return {interaction(effect.slope, by.name): 1}
    signs = {effect.level: 1, effect.other: -1}
    signs.pop(by.levels[0], None)  # The first level has no term of its own.
    return {interaction(effect.slope, by.column(level)): sign for level, sign in signs.items()}


def _effects(outcome: str, terms: Terms, by: By | None) -> Iterator[Effect]:
    yield Effect(outcome, SALIENCY)  # Without its term, the test gives the reason.
    for slope in terms.slopes:
        if slope not in (INTERCEPT, SALIENCY):
            yield Effect(outcome, slope)
    if by is None:
        return
    for slope in terms.slopes:
        if not by.levels:
            yield Effect(outcome, slope, changes=True)
        for other, level in itertools.combinations(by.levels, 2):
            yield Effect(outcome, slope, True, level, other)


def _wald_p(z: float) -> float:
    return float(2 * scipy.stats.norm.sf(abs(z)))


def in_sentence(reason: CannotTest) -> str:
    """A reason, to follow a colon."""
    text = str(reason)
    return f"{text[:1].lower()}{text[1:]}."


def _test(effect: Effect, fit: OutcomeFit | CannotTest, by: By | None) -> TestResult:
    weights = _weights(effect, by)
    if by is not None and effect.level is not None:
        comparison = f"{effect.level} vs {effect.other}"
        term = interaction(effect.slope, by.name)
    else:
        [term] = weights
        comparison = f"{term} vs 0"
    untested = TestResult(family=_FAMILY, test=_TEST, comparison=comparison, metric=effect.outcome, n=0)
    extra: dict[str, object] = {"term": term}
    if isinstance(fit, CannotTest):
        return replace(untested, note=f"Not tested: {in_sentence(fit)}", extra=extra)

    coefficient, *others = weights
    if not others and coefficient in fit.standard.fit.coefficients:
        z = fit.standard.fit.coefficients[coefficient] / fit.standard.fit.errors[coefficient]
        extra |= {"paper_test": _PAPER_TEST, "paper_statistic": z, "paper_p": _wald_p(z)}
    try:
        estimate = fit.estimate(effect.slope, weights)
    except CannotTest as reason:
        return replace(untested, n=fit.rows, note=f"Not tested: {in_sentence(reason)}", extra=extra)

    test = estimate.test(comparison, fit.rows, spread=1, family=_FAMILY, metric=effect.outcome)
    return replace(
        test,
        effect_size=math.exp(estimate.value),
        effect_type="odds ratio" if effect.outcome == FIXATED else "ratio of times",
        extra={"term": term, **test.extra, "se": estimate.error, **extra},
    )


def run_tests(fits: Fits, terms: Terms, by: By | None) -> dict[Effect, TestResult]:
    """The test of every effect. All are corrected together, so that the report as a whole is right."""
    effects = [effect for outcome in fits for effect in _effects(outcome, terms, by)]
    tests = holm({effect: _test(effect, fits[effect.outcome], by) for effect in effects})
    as_in_paper = holm({effect: replace(test, p=test.row().get("paper_p", math.nan)) for effect, test in tests.items()})
    return {
        effect: replace(test, extra={**test.extra, "paper_p_corrected": as_in_paper[effect].p_corrected})
        for effect, test in tests.items()
    }


def tabulate_effects(fits: Fits, tests: Mapping[Effect, TestResult], by: By | None) -> pd.DataFrame:
    """The content of `effects.csv`: a row for each coefficient of each standard model."""
    test_of_term = {}
    for effect, test in tests.items():
        term, *others = _weights(effect, by)
        if not others:
            test_of_term[effect.outcome, term] = test

    rows = []
    for outcome, fit in fits.items():
        if isinstance(fit, CannotTest):
            continue
        test_of_term[outcome, INTERCEPT] = _test(Effect(outcome, INTERCEPT), fit, by)
        for term, estimate in fit.standard.fit.coefficients.items():
            error = fit.standard.fit.errors[term]
            row: dict[str, object] = {"outcome": outcome, "term": term, "estimate": estimate, "se": error}
            row["p_wald"] = _wald_p(estimate / error)
            test = test_of_term[outcome, term]
            row |= {"tested": test.difference, "tested_se": test.extra.get("se"), "df": test.extra.get("df")}
            row |= {name: getattr(test, name) for name in ("p", "p_corrected", "ci_low", "ci_high", "note")}
            rows.append(row)
    return pd.DataFrame(rows, columns=EFFECT_COLUMNS)


def slopes_by_level(fits: Fits, terms: Terms, by: By) -> dict[Effect, Estimate]:
    """Each slope within each level, where it can be estimated."""
    flags = terms.by_columns
    slopes = {}
    for (outcome, fit), slope, level in itertools.product(fits.items(), terms.slopes, by.levels):
        if isinstance(fit, CannotTest) or slope == INTERCEPT:
            continue
        weights = {slope: 1.0}
        for name, flag in flags.items():
            weights[interaction(slope, name)] = flag.max() if name == by.column(level) else flag.min()
        try:
            slopes[Effect(outcome, slope, level=level)] = fit.estimate(slope, weights)
        except CannotTest:
            continue
    return slopes
