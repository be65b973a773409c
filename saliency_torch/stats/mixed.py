"""Mixed models of regions, with random intercepts for observers, images and the regions of each image.

In lme4's notation, the model is `value ~ terms + (1|observer) + (1|image) + (1|image:region)`. It is fitted as lme4
does by default: a binomial model by Laplace's approximation, and a linear one by REML. GPBoost does the fitting. It
takes a second to load, so it is imported by the function that calls it.
"""

import itertools
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.special

from saliency_torch.stats.crossed import CannotTest, require_both

_LOG = logging.getLogger("gpboost")
_LOG.setLevel(logging.ERROR)  # It would advise on every search that starts at its end. `_search` checks convergence.

_TOLERANCE = 1e-9
"""Of the likelihood's relative change. GPBoost's own default stops up to 2% short of an estimate."""

_MOST_STARTS = 5

_SETTLED_WITHIN = 1e-3
"""A new start that raises the log-likelihood by less has found nothing better."""

_LEAST_STARTING_VARIANCE = 0.01
"""GPBoost searches the logs of the variances, and so cannot bring back one that has strayed close to zero."""

_FLAT_PRIOR_VARIANCE = 1e4
"""Beside values with a variance of 1, this is as good as infinite."""

_LARGEST_LOG_ODDS = 15.0
"""An estimate or standard error beyond this, for a standardised term, is on its way to infinity."""

_STEP = 0.005
"""In a coefficient or an intercept's standard deviation, for the likelihood's second derivatives."""


class Variances(NamedTuple):
    """Of the three kinds of random intercept."""

    region: float
    image: float
    observer: float


@dataclass(frozen=True)
class MixedFit:
    """A fitted model.

    Attributes:
        coefficients: by term.
        errors: their standard errors, which hold only if no effect varies between observers or images.
        variances: of the random intercepts.
        working_values, weights: for each row, of the weighted linear model that is equal to this one near its
            estimates. A weight is one over the variance of the row's own noise.
        weight_slopes: how the log of each row's weight changes with its prediction; 0 in a linear model.
        unsettled: the terms with no finite estimate, as when the values are all 0 in one condition.
    """

    coefficients: pd.Series
    errors: pd.Series
    variances: Variances
    working_values: np.ndarray
    weights: np.ndarray
    weight_slopes: np.ndarray
    unsettled: tuple[str, ...] = ()


def group_codes(rows: pd.DataFrame) -> np.ndarray:
    """Each row's region, image and observer as numbers from 0, `(N, 3)`."""
    regions, images, observers = (pd.factorize(rows[name], sort=True)[0] for name in ("region", "image", "observer"))
    _, own_regions = np.unique(images * len(rows) + regions, return_inverse=True)
    return np.column_stack([own_regions, images, observers])


def _new_model(groups: np.ndarray, likelihood: str, **options: Any) -> Any:
    import gpboost

    gpboost.register_logger(_LOG)

    # One thread gives the same digits on every machine. The default, iterative method is further from lme4.
    return gpboost.GPModel(likelihood, groups, matrix_inversion_method="cholesky", num_parallel_threads=1, **options)


def _variances_of(model: Any) -> np.ndarray:
    return model.get_cov_pars(format_pandas=False).ravel()


def _search(fit_from: Callable[[np.ndarray], Any], start: np.ndarray) -> Any:
    """Fit from some variances, and again from where that ends, until a new start finds nothing better."""
    best = fit_from(start)
    for _ in range(_MOST_STARTS - 1):
        model = fit_from(np.maximum(_variances_of(best), _LEAST_STARTING_VARIANCE))
        gain = best.get_current_neg_log_likelihood() - model.get_current_neg_log_likelihood()
        if gain > 0:
            best = model
        if gain < _SETTLED_WITHIN:
            return best
    raise CannotTest("The model did not converge")


def _fit_linear(groups: np.ndarray, values: np.ndarray, terms: pd.DataFrame) -> MixedFit:
    design = terms.to_numpy(float)
    row_count, term_count = design.shape
    least_squares, *_ = np.linalg.lstsq(design, values)
    remainder = values - design @ least_squares
    scale = remainder.std()
    if scale <= 1e-9 * np.abs(values).max():
        raise CannotTest("The values do not vary, but for what the terms explain exactly")
    if groups.max() + 1 == row_count:
        raise CannotTest("No region has two values, so regions cannot be told from noise")

    # GPBoost maximises the likelihood. That is REML when the coefficients are random too, with a flat prior.
    def fit_from(variances: np.ndarray) -> Any:
        model = _new_model(
            np.column_stack([groups, np.zeros(row_count, int)]),
            "gaussian",
            group_rand_coef_data=design,
            ind_effect_group_rand_coef=[4] * term_count,
            drop_intercept_group_rand_effect=[False, False, False, True],
        )
        settings = {
            "init_cov_pars": np.r_[variances[:4], np.full(term_count, _FLAT_PRIOR_VARIANCE)],
            "estimate_cov_par_index": [1] * 4 + [0] * term_count,
            "delta_rel_conv": _TOLERANCE,
        }
        return model.fit(remainder / scale, params=settings)

    variances = _variances_of(_search(fit_from, np.array([0.7, 0.1, 0.1, 0.1])))[:4]
    given = {"init_cov_pars": variances, "estimate_cov_par_index": [0] * 4}
    model = _new_model(groups, "gaussian").fit(remainder / scale, design, params=given)
    corrections, errors = scale * model.get_coef(std_err=True, format_pandas=False)
    noise_variance, *intercepts = scale**2 * variances
    return MixedFit(
        coefficients=pd.Series(least_squares + corrections, terms.columns),
        errors=pd.Series(errors, terms.columns),
        variances=Variances(*intercepts),
        working_values=values,
        weights=np.full(row_count, 1 / noise_variance),
        weight_slopes=np.zeros(row_count),
    )


def _hessian(function: Callable[[np.ndarray], float], point: np.ndarray) -> np.ndarray:
    """By finite differences, with as few calls as will do."""
    steps = _STEP * np.eye(len(point))
    middle = function(point)
    ahead = np.array([function(point + step) for step in steps])
    behind = np.array([function(point - step) for step in steps])
    differences = np.diag(ahead + behind - 2 * middle)
    for first, second in itertools.combinations(range(len(point)), 2):
        both = function(point + steps[first] + steps[second])
        differences[first, second] = differences[second, first] = both - ahead[first] - ahead[second] + middle
    return differences / _STEP**2


def _errors_as_lme4(model: Any, values: np.ndarray, design: np.ndarray, coefficients: np.ndarray) -> np.ndarray | None:
    """GPBoost takes the variances as known, which makes errors up to 5% smaller. None where there is no optimum."""
    deviations = np.sqrt(_variances_of(model))
    is_free = deviations > 4 * _STEP  # Near zero, a deviation has no bearing on the coefficients.
    term_count = len(coefficients)

    def cost(point: np.ndarray) -> float:
        moved = deviations.copy()
        moved[is_free] = point[term_count:]
        return model.neg_log_likelihood(moved**2, values, design @ point[:term_count])

    hessian = _hessian(cost, np.r_[coefficients, deviations[is_free]])
    if np.linalg.eigvalsh(hessian).min() <= 0:
        return None
    return np.sqrt(np.linalg.inv(hessian).diagonal()[:term_count])


def _fit_binomial(groups: np.ndarray, values: np.ndarray, terms: pd.DataFrame, quick_errors: bool) -> MixedFit:
    design = terms.to_numpy(float)
    settings: dict[str, Any] = {"delta_rel_conv": _TOLERANCE}

    def fit_from(variances: np.ndarray) -> Any:
        model = _new_model(groups, "bernoulli_logit")
        model.fit(values, design, params=settings | {"init_cov_pars": variances})
        settings["init_coef"] = model.get_coef(format_pandas=False)
        return model

    model = _search(fit_from, np.array([1.0, 0.1, 0.1]))
    coefficients, errors = model.get_coef(std_err=True, format_pandas=False)
    is_settled = (np.abs([coefficients, errors]) < _LARGEST_LOG_ODDS).all(0)

    log_odds = design @ coefficients + model.predict_training_data_random_effects().to_numpy().sum(1)
    chances = scipy.special.expit(log_odds)
    weights = np.maximum(chances * (1 - chances), 1e-12)
    variances = Variances(*_variances_of(model))
    if is_settled.all() and not quick_errors:
        wider = _errors_as_lme4(model, values, design, coefficients)
        errors = errors if wider is None else wider
    return MixedFit(
        coefficients=pd.Series(coefficients, terms.columns),
        errors=pd.Series(errors, terms.columns),
        variances=variances,
        working_values=log_odds + (values - chances) / weights,
        weights=weights,
        weight_slopes=1 - 2 * chances,
        unsettled=tuple(terms.columns[~is_settled]),
    )


def fit_mixed(rows: pd.DataFrame, terms: pd.DataFrame, binomial: bool = False, quick_errors: bool = False) -> MixedFit:
    """Fit the model that this module describes.

    Args:
        rows: with `observer`, `image`, `region` and `value`. A region is told apart within its image.
        terms: for the same rows, a column a term: a constant, and others of about unit size.
        binomial: the values are 0 or 1, and the coefficients are log odds.
        quick_errors: a binomial model's errors take its variances as known, which saves a third of the time.

    Raises:
        CannotTest: if the data does not settle the model, with the reason.

    Example:
        >>> rows = pd.MultiIndex.from_product([range(6)] * 3, names=["observer", "image", "region"]).to_frame(False)
        >>> rows["value"] = 0.5 * rows.region + np.random.default_rng(0).normal(0, 0.1, len(rows))
        >>> terms = pd.DataFrame({"intercept": 1.0, "slope": rows.region})
        >>> print(f"{fit_mixed(rows, terms).coefficients.slope:.1f}")
        0.5
    """
    require_both(rows, "The data")
    values = rows.value.to_numpy(float)
    if np.ptp(values) == 0:
        raise CannotTest("The values do not vary")
    design = terms.to_numpy(float)
    if np.linalg.matrix_rank(design.T @ design, hermitian=True, rtol=1e-10) < design.shape[1]:
        raise CannotTest("The data does not tell the terms apart")

    if binomial:
        return _fit_binomial(group_codes(rows), values, terms, quick_errors)
    return _fit_linear(group_codes(rows), values, terms)
