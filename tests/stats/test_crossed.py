"""Estimates over observers and images: against brute force, and on data where there is nothing to find."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import scipy.optimize
import scipy.stats

from saliency_torch.stats.crossed import CannotTest, crossed_mean
from saliency_torch.stats.crossed_model import CrossedModel


def trials(seed, observers=12, images=20, observer_sd=1.0, image_sd=1.0):
    rng = np.random.default_rng(seed)
    observer, image = np.indices((observers, images)).reshape(2, -1)
    value = rng.normal(0, observer_sd, observers)[observer] + rng.normal(0, image_sd, images)[image]
    rows = pd.DataFrame({"observer": observer, "image": image, "value": value + rng.normal(size=len(value))})
    return rows.assign(fixations=rng.integers(1, 12, len(rows)), chance=rng.random(len(rows)))


def fit(rows):
    return CrossedModel(rows, pd.DataFrame({"constant": 1.0, "x": rows.x}))


def jackknife_variance(rows, unit, estimate):
    shifts = np.array([estimate(rows[rows[unit] != level]) - estimate(rows) for level in rows[unit].unique()])
    return (len(shifts) - 1) / len(shifts) * np.square(shifts).sum()


def assert_between_one_and_both(error, variances):
    assert max(variances) * 0.99 <= error**2 <= sum(variances) * 1.01


@pytest.mark.parametrize("over", ["image", "observer"])
def test_a_mean_and_its_error_against_refitting(over):
    def mean(rows):
        return np.mean([np.average(own.value, weights=own.fixations) for _, own in rows.groupby(over)])

    rows = trials(0, observer_sd=9, image_sd=9).query("chance < 0.4 and (image != 3 or observer == 1)")
    rows = pd.concat([rows, rows.head(9).assign(value=1.0)])  # Second showings.
    estimate = crossed_mean(rows, over)
    assert estimate.value == pytest.approx(mean(rows))
    assert_between_one_and_both(
        estimate.error, [jackknife_variance(rows, unit, mean) for unit in ("observer", "image")]
    )


@pytest.mark.parametrize("unit", ["observer", "image"])
def test_with_one_source_of_variance_it_is_the_t_test(unit):
    values = np.random.default_rng(0).normal(0.4, 1, 20)
    rows = trials(0)
    estimate = crossed_mean(rows.assign(value=values[rows[unit]], fixations=1))
    expected = scipy.stats.ttest_1samp(values[: rows[unit].nunique()], 0)
    assert (estimate.t, estimate.freedom, estimate.p()) == pytest.approx(
        (expected.statistic, expected.df, expected.pvalue)
    )
    assert estimate.interval == pytest.approx(tuple(expected.confidence_interval()))
    assert estimate.p("greater") == pytest.approx(scipy.stats.t.sf(expected.statistic, expected.df))


@pytest.mark.parametrize("shape", [(8, 14), (14, 8)])
def test_the_model_against_dense_generalised_least_squares(shape):
    rows = trials(1, *shape).query("chance < 0.7")
    rows = rows.assign(x=1000 + rows.observer % 3 + rows.chance, value=rows.value + 5000)

    def gls(rows, variances):
        same = [np.equal.outer(rows[unit].to_numpy(), rows[unit].to_numpy()) for unit in ("observer", "image")]
        covariance = variances[0] * same[0] + variances[1] * same[1] + variances[2] * np.eye(len(rows))
        design = np.column_stack([np.ones(len(rows)), rows.x - 1000])
        information = design.T @ np.linalg.solve(covariance, design)
        coefficients = np.linalg.solve(information, design.T @ np.linalg.solve(covariance, rows.value))
        residuals = rows.value - design @ coefficients
        deviance = residuals @ np.linalg.solve(covariance, residuals)
        return coefficients[1], deviance + np.linalg.slogdet(covariance)[1] + np.linalg.slogdet(information)[1]

    variances = np.exp(scipy.optimize.minimize(lambda logs: gls(rows, np.exp(logs))[1], np.zeros(3)).x)
    model = fit(rows)
    estimate = model.contrast({"x": 1})
    assert (estimate.value, model.spread) == pytest.approx((gls(rows, variances)[0], variances.sum() ** 0.5), rel=0.01)
    parts = [jackknife_variance(rows, unit, lambda rest: gls(rest, variances)[0]) for unit in ("observer", "image")]
    assert_between_one_and_both(estimate.error, parts)


def groups_on_their_own_images(seed):
    rows = trials(seed, observer_sd=0.1)
    rows["x"] = rows.observer % 2
    return rows[rows.image % 2 == rows.x]


def a_group_that_lost_trials(seed):
    rows = trials(seed, observer_sd=0.3)
    rows["x"] = (rows.observer < 4).astype(int)
    return rows[(rows.x == 0) | (rows.chance < 0.4)]


def an_effect_that_varies_about_zero(seed):
    rows = trials(seed)
    rows["x"] = (rows.observer + rows.image) % 2
    return rows.assign(value=rows.value + 0.5 * rows.x * trials(seed + 1000).value)


@pytest.mark.parametrize(
    "design", [groups_on_their_own_images, a_group_that_lost_trials, an_effect_that_varies_about_zero]
)
def test_false_findings_are_rare_and_a_real_effect_is_found(design):
    estimates = [fit(design(seed)).contrast({"x": 1}) for seed in range(200)]
    assert sum(estimate.p() < 0.05 for estimate in estimates) <= scipy.stats.binom.ppf(0.99, 200, 0.05)
    assert sum(replace(estimate, value=estimate.value + 1.6).p() < 0.05 for estimate in estimates) > 160


@pytest.mark.parametrize("observers", [2, 3])
def test_a_few_observers_give_no_more_false_findings(observers):
    p = np.array([crossed_mean(trials(seed, observers, 40).drop(columns="fixations")).p() for seed in range(400)])
    assert (p < 0.05).mean() <= 0.05


def test_a_design_that_cannot_answer_is_refused():
    rows = trials(0)
    with pytest.raises(CannotTest, match="one observer"):
        fit(rows.assign(x=rows.observer == 0))
    with pytest.raises(CannotTest, match="one image"):
        fit(rows.assign(x=rows.image == 0))
    with pytest.raises(CannotTest, match="does not vary"):
        fit(rows.assign(x=3))
    with pytest.raises(CannotTest, match="1 observer"):
        crossed_mean(rows.query("observer == 0"))


def test_constant_values_differ_in_nothing():
    rows = trials(0).assign(value=12.0)
    assert fit(rows.assign(x=rows.observer % 2)).contrast({"x": 1}).p() == 1
    assert crossed_mean(rows.assign(value=0.0)).p() == 1
