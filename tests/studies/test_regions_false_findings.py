"""A few seeds of `scripts/check_false_positives.py`."""

import numpy as np
import pandas as pd
import scipy.stats

from scripts.false_positives import regions


def test_groups_do_not_differ_where_only_their_observers_do():
    seeds = 25
    runs = [regions.unequal_groups(seed, outcomes=["dwell"]) for seed in range(seeds)]
    most = scipy.stats.binom.ppf(0.99, seeds, 0.05)
    own, wald = (pd.DataFrame([regions.p_values(tests, column) for tests in runs]) for column in ("p", "paper_p"))
    assert own.notna().all(axis=None)
    assert (own < 0.05).sum().max() <= most < (wald < 0.05).sum().max()


def test_a_planted_effect_is_found():
    p_values = [regions.p_values(regions.varying_slopes(seed, effect=1.5))["fixated: saliency"] for seed in range(3)]
    assert np.max(p_values) < 0.05
