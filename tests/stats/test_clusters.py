import numpy as np
import pandas as pd
import pytest
import scipy.ndimage
import scipy.stats

from saliency_torch.stats.clusters import cluster_test
from saliency_torch.stats.crossed import CannotTest

SIDE = 10


def fields(rng, count):
    return scipy.ndimage.gaussian_filter(rng.normal(size=(count, SIDE, SIDE)), (0, 1, 1))


def crossed(people, images):
    observer, image = np.indices((people, images)).reshape(2, -1)
    return pd.DataFrame({"observer": observer, "image": image})


def least_p(rows, maps, seed):
    return min((cluster.p for cluster in cluster_test(rows, maps, 500, seed).clusters), default=1)


def own_halves(rng):
    rows = crossed(16, 16).query("observer % 2 == image % 2").assign(value=lambda rows: rows.observer % 2)
    return rows, fields(rng, 16)[rows.observer] + fields(rng, 16)[rows.image] + fields(rng, len(rows)) / 2


def varying_effect(rng):
    rows = crossed(14, 14).assign(value=lambda rows: (rows.observer + rows.image) % 2)
    effects = fields(rng, 14)[rows.observer] + fields(rng, 14)[rows.image]
    signs = rows.value.to_numpy()[:, None, None] - 0.5
    return rows, signs * effects + 3 * fields(rng, 14)[rows.image] + fields(rng, len(rows)) / 4


@pytest.mark.parametrize("draw", [own_halves, varying_effect])
def test_nothing_is_found_where_observers_and_images_both_vary(draw):
    seeds = 100
    findings = sum(least_p(*draw(np.random.default_rng(seed)), seed) < 0.05 for seed in range(seeds))
    assert findings <= scipy.stats.binom.ppf(0.99, seeds, 0.05)


@pytest.mark.parametrize("draw", [own_halves, varying_effect])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_planted_patch_is_found_with_its_place_and_sign(draw, sign):
    rows, maps = draw(np.random.default_rng(0))
    maps[:, 1:5, 5:9] += sign * 1.5 * rows.value.to_numpy()[:, None, None]
    largest = cluster_test(rows, maps).clusters[0]
    assert largest.p < 0.01 and np.sign(largest.mass) == sign
    assert largest.cells[1:5, 5:9].all() and largest.cells.sum() < 24


def test_the_effect_is_that_of_least_squares_with_lost_trials():
    rng = np.random.default_rng(0)
    rows = crossed(8, 9).sample(50, random_state=0).assign(value=rng.normal(size=50))
    maps = fields(rng, 50)
    terms = pd.get_dummies(rows, columns=["observer", "image"]).to_numpy(float)
    expected = np.linalg.lstsq(terms, maps.reshape(50, -1))[0][0]
    np.testing.assert_allclose(cluster_test(rows, maps).effect.ravel(), expected, atol=1e-9)


def test_p_is_no_smaller_than_few_observers_allow():
    rows = crossed(4, 30).assign(value=lambda rows: (rows.observer + rows.image) % 2)
    maps = fields(np.random.default_rng(0), len(rows)) + 9 * rows.value.to_numpy()[:, None, None]
    assert 2 / 2**4 <= least_p(rows, maps, 0) < 0.2


def test_equal_maps_have_no_cluster_and_two_observers_no_test():
    rows = crossed(6, 6).assign(value=lambda rows: rows.observer % 2)
    assert cluster_test(rows, np.ones((36, SIDE, SIDE))).clusters == []
    with pytest.raises(CannotTest, match="fewer than three observers"):
        cluster_test(rows[:12], fields(np.random.default_rng(0), 12))
