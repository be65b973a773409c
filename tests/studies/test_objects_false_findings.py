"""A few seeds of `scripts/check_false_positives.py`."""

import scipy.stats

from scripts.false_positives import objects


def test_random_orders_of_objects_differ_only_by_the_test_over_observers_alone():
    seeds = 30
    tests = [objects.random_orders(seed, real=False).iloc[0] for seed in range(seeds)]
    most = scipy.stats.binom.ppf(0.99, seeds, 0.05)
    assert sum(test.p < 0.05 for test in tests) <= most < sum(test.paper_p < 0.05 for test in tests)
