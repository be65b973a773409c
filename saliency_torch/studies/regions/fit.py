"""The mixed models of whether, how long and how soon a region is looked at."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from saliency_torch.stats.crossed import CannotTest, Estimate
from saliency_torch.stats.mixed import MixedFit, fit_mixed
from saliency_torch.stats.mixed_jackknife import MixedJackknife
from saliency_torch.studies.regions.terms import SALIENCY, Terms, remainder

FIXATED = "fixated"
DWELL = "dwell"
LATENCY = "latency"
OUTCOMES = (FIXATED, DWELL, LATENCY)

_UNKNOWN = {DWELL: "The data has no durations of fixations", LATENCY: "The data has no onsets of fixations"}

_LEAST_OWN_SALIENCY = 1e-3
"""The share of saliency's variance that the controls must leave. Less could come from resizing the maps."""


@dataclass(frozen=True)
class Model:
    """A fitted model, and the jackknife of its coefficients."""

    fit: MixedFit
    jackknife: MixedJackknife


@dataclass(frozen=True)
class OutcomeFit:
    """The two models of one outcome.

    Attributes:
        rows: how many went into the standard model.
        standard: has saliency, log area, eccentricity and their interactions with `by`.
        controlled: has the controls for saliency too; or the reason that there is no such model.
    """

    rows: int
    standard: Model
    controlled: Model | CannotTest

    def estimate(self, slope: str, weights: Mapping[str, float]) -> Estimate:
        """A weighted sum of one slope's terms. Saliency's come from the controlled model.

        Raises:
            CannotTest: with the reason, if there is no such estimate.
        """
        model = self.controlled if slope == SALIENCY else self.standard
        if isinstance(model, CannotTest):
            raise model
        return model.jackknife.contrast(weights)


def _rows_of(rows: pd.DataFrame, outcome: str) -> pd.DataFrame:
    """The rows that an outcome's model takes, with its `value`."""
    ids = rows[["observer", "image", "picture", "region", "free_area"]]
    if outcome == FIXATED:
        if rows.fixated.nunique() == 1:
            raise CannotTest(
                "Every region was fixated in every trial" if rows.fixated.all() else "No region was fixated"
            )
        return ids.assign(value=rows.fixated)

    times = rows.loc[rows.fixated == 1, outcome]
    if times.empty:
        raise CannotTest("No region was fixated")
    if times.isna().all():
        raise CannotTest(_UNKNOWN[outcome])
    times = times[times > 0]
    return ids.loc[times.index].assign(value=np.log(times))


def _fit(rows: pd.DataFrame, terms: pd.DataFrame, needed: pd.Index, outcome: str, quick_errors: bool = False) -> Model:
    """A model in which the `needed` terms have estimates."""
    fit = fit_mixed(rows, terms, outcome == FIXATED, quick_errors)
    if needed.isin(fit.unsettled).any():
        raise CannotTest("The model did not converge, as happens when one kind of region is always or never fixated")
    return Model(fit, MixedJackknife(rows, terms, fit))


def _fit_controlled(rows: pd.DataFrame, terms: Terms, outcome: str) -> Model:
    if SALIENCY in terms.constant:
        raise CannotTest("All regions are equally salient")
    no_own_saliency = CannotTest("A region's saliency follows from its size and place, as with one map for all images")
    if SALIENCY in terms.redundant:
        raise no_own_saliency

    rows = rows[rows.free_area > 0]
    others = terms.without_saliency(rows.index)
    of_saliency = terms.of_saliency(rows.index)
    if remainder(of_saliency[SALIENCY], others).var() < _LEAST_OWN_SALIENCY:
        raise no_own_saliency
    return _fit(rows, pd.concat([others, of_saliency], axis=1), of_saliency.columns, outcome, quick_errors=True)


def fit_outcome(rows: pd.DataFrame, terms: Terms, outcome: str) -> OutcomeFit | CannotTest:
    """The models of one of `OUTCOMES` for the rows of `tabulate_looking`, or the reason that there are none."""
    try:
        used = _rows_of(rows, outcome)
        standard_terms = terms.standard(used.index)
        standard = _fit(used, standard_terms, standard_terms.columns, outcome)
    except CannotTest as reason:
        return reason

    try:
        return OutcomeFit(len(used), standard, _fit_controlled(used, terms, outcome))
    except CannotTest as reason:
        return OutcomeFit(len(used), standard, reason)
