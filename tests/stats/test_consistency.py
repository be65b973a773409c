import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from saliency_torch.stats.consistency import consistent_differences
from saliency_torch.stats.crossed import CannotTest


def trials_of(**measures):
    """From matrices `(images, observers)`, in which NaN is a lost trial."""
    columns = {name: pd.DataFrame(values).stack() for name, values in measures.items()}
    return pd.DataFrame(columns).dropna().rename_axis(["image", "observer"]).reset_index()


def test_the_p_is_that_of_all_ways_to_turn_the_signs():
    values = np.random.default_rng(0).normal(size=(10, 3)) + np.array([0, 0, 0.7])
    deviations = values - values.mean(1, keepdims=True)

    def products(rows):
        return sum(first @ second for first, second in itertools.combinations(rows, 2))

    turned = [products(deviations * np.array(signs)[:, None]) for signs in itertools.product((1, -1), repeat=10)]
    result = consistent_differences(trials_of(x=values), ["x"])["x"]
    assert result.p == pytest.approx(np.mean(np.array(turned) >= turned[0] - 1e-9), abs=0.01)
    assert result.correlation == pytest.approx(2 * turned[0] / 9 / np.square(deviations).sum(), rel=1e-4)


def test_noisy_observers_lost_trials_and_tastes_for_single_images_are_no_difference():
    rng = np.random.default_rng(0)
    is_first_half = np.arange(12) < 6
    is_lost = is_first_half & (rng.random((30, 12)) < 0.6)
    measures = {}
    for draw in range(300):
        noise = (rng.exponential(size=(30, 12)) - 1) * np.where(is_first_half, 3, 1)
        values = noise + 5 * rng.normal(size=(30, 1)) + 2 * rng.normal(size=(30, 1)) * is_first_half
        measures[f"draw {draw}"] = np.where(is_lost, np.nan, values)
    p = np.array([result.p for result in consistent_differences(trials_of(**measures), list(measures)).values()])
    assert (p < 0.05).sum() <= scipy.stats.binom.ppf(0.99, 300, 0.05)
    assert p.mean() == pytest.approx(0.5, abs=0.05)


def test_observers_without_images_in_common_are_refused():
    values = np.where(np.arange(40)[:, None] % 4 == np.arange(4), 1.0, np.nan)
    with pytest.raises(CannotTest, match="10 images that two or more of them saw, and there are 0"):
        consistent_differences(trials_of(x=values), ["x"])


def test_residuals_of_each_observers_own_fit_are_no_difference():
    """Each of many observers has a slope taken off, along a direction that is orthogonal to their sum."""
    rng = np.random.default_rng(0)
    directions = rng.permuted(np.tile([[1], [-1]], (5, 4000)), axis=0) / np.sqrt(10)
    noise = rng.normal(size=(10, 4000))
    trials = trials_of(x=noise - directions * (directions * noise).sum(0))
    assert consistent_differences(trials, ["x"])["x"].p < 0.01
    assert consistent_differences(trials, ["x"], fitted=["x"])["x"].p > 0.01
