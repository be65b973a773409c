"""The region study's tables and tests."""

from dataclasses import dataclass

import pandas as pd

from saliency_torch.stats.crossed import CannotTest, Estimate
from saliency_torch.stats.paired import TestResult, tabulate
from saliency_torch.studies.regions.effects import Effect, run_tests, slopes_by_level, tabulate_effects
from saliency_torch.studies.regions.fit import FIXATED, OUTCOMES, OutcomeFit, fit_outcome
from saliency_torch.studies.regions.looking import with_own_columns
from saliency_torch.studies.regions.observations import Observations
from saliency_torch.studies.regions.terms import make_terms

_VARIANCE_COLUMNS = ["outcome", "rows", "observer", "image", "region", "residual"]


@dataclass(frozen=True)
class Analysis:
    """All that the report says.

    Attributes:
        is_grid_chosen: by the user, and not for want of outlines.
        slopes: those of the models. `constant` and `redundant` are the others, as in `Terms`.
        spreads: as in `Terms`.
        untested: the reason for each outcome that has no model.
        within_levels: each slope in each level of `by`.
        renamed_columns: the new names of own columns that had the name of one of the study's.
    """

    observations: Observations
    is_grid_chosen: bool
    slopes: list[str]
    constant: list[str]
    redundant: list[str]
    spreads: dict[str, float]
    untested: dict[str, CannotTest]
    tests: dict[Effect, TestResult]
    within_levels: dict[Effect, Estimate]
    renamed_columns: dict[str, str]
    tables: dict[str, pd.DataFrame]

    @property
    def outcomes(self) -> list[str]:
        """Those that have a model."""
        return [outcome for outcome in OUTCOMES if outcome not in self.untested]


def _tabulate_variances(fits: dict[str, OutcomeFit | CannotTest]) -> pd.DataFrame:
    rows = []
    for outcome, own in fits.items():
        if isinstance(own, OutcomeFit):
            fit = own.standard.fit
            residual = None if outcome == FIXATED else 1 / fit.weights[0]
            rows.append({"outcome": outcome, "rows": own.rows, **fit.variances._asdict(), "residual": residual})
    return pd.DataFrame(rows, columns=_VARIANCE_COLUMNS).astype({"residual": float})


def analyse(observations: Observations, is_grid_chosen: bool) -> Analysis:
    """Fit the models of every outcome, and test their effects."""
    rows = observations.rows
    by = observations.by
    terms = make_terms(rows, by)
    fits = {outcome: fit_outcome(rows, terms, outcome) for outcome in OUTCOMES}
    tests = run_tests(fits, terms, by)

    regions, renamed_columns = with_own_columns(observations.dataset, rows)
    return Analysis(
        observations=observations,
        is_grid_chosen=is_grid_chosen,
        slopes=terms.slopes.columns[1:].tolist(),
        constant=terms.constant,
        redundant=terms.redundant,
        spreads=terms.spreads,
        untested={outcome: fit for outcome, fit in fits.items() if isinstance(fit, CannotTest)},
        tests=tests,
        within_levels={} if by is None else slopes_by_level(fits, terms, by),
        renamed_columns=renamed_columns,
        tables={
            "regions": regions,
            "effects": tabulate_effects(fits, tests, by),
            "tests": tabulate(tests.values()),
            "variances": _tabulate_variances(fits),
        },
    )
