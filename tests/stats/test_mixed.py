from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from saliency_torch.stats import mixed, mixed_jackknife
from saliency_torch.stats.crossed import CannotTest
from saliency_torch.stats.mixed import fit_mixed
from saliency_torch.stats.mixed_jackknife import MixedJackknife

LME4 = Path(__file__).with_name("lme4")


def experiment(outcome):
    rows = pd.read_csv(LME4 / "rows.csv").dropna(subset=outcome).reset_index(drop=True)
    terms = rows[["saliency", "group", "log_area"]].assign(**{"saliency:group": rows.saliency * rows.group})
    terms.insert(0, "(Intercept)", 1.0)
    return rows.assign(value=rows[outcome], picture=rows.image), terms


@pytest.mark.parametrize("outcome", ["fixated", "log_dwell"])
def test_agrees_with_lme4(outcome, capfd):
    expected = pd.read_csv(LME4 / "fitted.csv").query("outcome == @outcome").set_index("term")
    rows, terms = experiment(outcome)
    fit = fit_mixed(rows, terms, binomial=outcome == "fixated")
    np.testing.assert_allclose(fit.coefficients, expected.estimate[terms.columns], rtol=0.005, atol=5e-4)
    np.testing.assert_allclose(fit.errors, expected.se[terms.columns], rtol=0.01)
    deviations = expected.estimate[["image:region", "image", "observer"]]
    np.testing.assert_allclose(np.sqrt(fit.variances), deviations, atol=0.005)
    assert capfd.readouterr() == ("", "")


def test_a_linear_fit_follows_the_units():
    rows, terms = experiment("log_dwell")
    fit = fit_mixed(rows, terms)
    scaled = fit_mixed(rows.assign(value=1e6 + 1e4 * rows.value), terms)
    np.testing.assert_allclose(scaled.coefficients[1:], 1e4 * fit.coefficients[1:], rtol=1e-4)
    np.testing.assert_allclose(scaled.errors, 1e4 * fit.errors, rtol=1e-4)


def least_squares(rows, terms, fit, kept):
    """The weighted linear model of some rows, from their whole covariance matrix."""
    pairs = zip(mixed.group_codes(rows).T, fit.variances, strict=True)
    prior = sum(variance * (codes[:, None] == codes) for codes, variance in pairs)
    covariance = prior + np.diag(1 / fit.weights)
    posterior = prior - prior @ np.linalg.solve(covariance, prior)
    values = fit.working_values - 0.5 * fit.weight_slopes * posterior.diagonal()
    design = terms.to_numpy()[kept]
    weighted = np.linalg.solve(covariance[np.ix_(kept, kept)], design).T
    return np.linalg.solve(weighted @ design, weighted @ values[kept])


@pytest.mark.parametrize(("outcome", "most_parts"), [("fixated", 100), ("log_dwell", 100), ("log_dwell", 4)])
def test_the_jackknifes_are_those_of_refitting(outcome, most_parts, monkeypatch):
    rows, terms = experiment(outcome)
    rows["picture"] = rows.image.replace({12: 11})
    fit = fit_mixed(rows, terms, binomial=outcome == "fixated")
    combined = []
    monkeypatch.setattr(mixed_jackknife, "combine", lambda *arguments: combined.extend(arguments))
    monkeypatch.setattr(mixed_jackknife, "_MOST_PARTS", most_parts)
    MixedJackknife(rows, terms, fit).contrast({"saliency": 1, "saliency:group": 0.5})

    weights = np.array([0, 1, 0, 0, 0.5])
    value, observers, images, trial_variance = combined
    assert value == pytest.approx(weights @ fit.coefficients)
    whole = least_squares(rows, terms, fit, rows.index)
    np.testing.assert_allclose(whole, fit.coefficients, atol=1e-3)
    for jackknife, codes in [(observers, rows.observer - 1), (images, rows.picture - 1)]:
        parts = codes % most_parts
        refits = np.array([least_squares(rows, terms, fit, rows.index[parts != part]) for part in np.unique(parts)])
        np.testing.assert_allclose(jackknife.shifts, (refits - whole) @ weights, atol=1e-8)
    assert 0 < trial_variance < observers.variance + images.variance


def test_intercepts_without_variance_are_no_trouble():
    rows, terms = experiment("log_dwell")
    fit = replace(fit_mixed(rows, terms), variances=mixed.Variances(0, 0, 0))
    assert 0 < MixedJackknife(rows, terms, fit).contrast({"saliency": 1}).error < 1


def test_only_what_rests_on_one_observer_is_refused():
    rows, terms = experiment("log_dwell")
    terms["only the first"] = (rows.observer == 1) * rows.log_area
    jackknife = MixedJackknife(rows, terms, fit_mixed(rows, terms))
    assert 0 < jackknife.contrast({"saliency": 1}).error < 0.2
    with pytest.raises(CannotTest, match="one observer"):
        jackknife.contrast({"only the first": 1})


def test_a_condition_with_no_fixations_has_no_estimate():
    rows, terms = experiment("fixated")
    rows.loc[rows.group == 1, "value"] = 0
    assert "group" in fit_mixed(rows, terms, binomial=True).unsettled


def test_what_cannot_be_fitted_says_why(monkeypatch):
    rows, terms = experiment("log_dwell")
    with pytest.raises(CannotTest, match="1 observer"):
        fit_mixed(rows.assign(observer=1), terms)
    with pytest.raises(CannotTest, match="do not vary"):
        fit_mixed(rows.assign(value=3), terms)
    with pytest.raises(CannotTest, match="explain exactly"):
        fit_mixed(rows.assign(value=rows.saliency), terms)
    with pytest.raises(CannotTest, match="tell the terms apart"):
        fit_mixed(rows, terms.assign(twice=2 * terms.saliency))
    with pytest.raises(CannotTest, match="No region has two values"):
        fit_mixed(rows.assign(region=rows.index), terms)
    monkeypatch.setattr(mixed, "_SETTLED_WITHIN", -np.inf)
    with pytest.raises(CannotTest, match="did not converge"):
        fit_mixed(rows, terms)
