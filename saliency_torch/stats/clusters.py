"""A cluster permutation test of maps, which holds over new observers and new images at once.

Each cell's effect is a weighted sum of the trials' maps, and its t has the variance of `crossed`: the observers' part
and the images' part together. Neighbouring cells with a large t of one sign form a cluster, whose mass is their sum.

No one shuffle is valid for both: trials are exchangeable neither between observers nor between images. So a mass is
held against two references, the largest mass when the sign of each observer's contribution to the effect is flipped at
random, and the same for each image's. It must pass both. That alone would not do, with the t of each reference: where
observers and images both add variance, each of those t's is too large.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.ndimage
import scipy.sparse
import scipy.stats

from saliency_torch.stats.crossed import CannotTest

CELL_ALPHA = 0.05
"""A cell joins a cluster if its own two-sided p is below this."""

_UNITS = ("observer", "image")

_LEAST_SHARE_WITHIN = 0.25
"""Observers or images are compared with themselves if this share of the predictor's variance lies within them."""

_FLIPS_AT_ONCE = 250

_ENOUGH_EXCEEDING = 25
"""Once this many flips have matched the largest cluster, its p is known well enough."""

_WITHIN_A_MAP = np.pad(scipy.ndimage.generate_binary_structure(2, 1)[None], ((1, 1), (0, 0), (0, 0)))
"""In a stack of maps, a cell's neighbours are the four beside it."""


class Cluster(NamedTuple):
    """Neighbouring `cells` (a mask), the sum of their t's, and its p among all the clusters of the map."""

    cells: np.ndarray
    mass: float
    p: float


class MapTest(NamedTuple):
    """The `effect` `(H, W)` of one unit of the predictor, and its `clusters`, from the largest."""

    effect: np.ndarray
    clusters: list[Cluster]


def _sum_by(codes: np.ndarray, values: np.ndarray) -> np.ndarray:
    ones = np.ones(len(codes), values.dtype)
    return scipy.sparse.csr_array((ones, (codes, np.arange(len(codes))))) @ values


def _less_means(values: np.ndarray, factors: list[np.ndarray]) -> np.ndarray:
    """The residuals of values `(N, M)` from their mean and the effects of up to two factors."""
    if not factors:
        return values - values.mean(0)
    if len(factors) == 1:
        [codes] = factors
        return values - (_sum_by(codes, values) / np.bincount(codes)[:, None])[codes]
    minor, major = sorted(factors, key=np.max)
    terms = _less_means(np.eye(minor.max() + 1)[minor], [major])
    coefficients = np.linalg.pinv(terms.T @ terms, 1e-10, hermitian=True) @ (terms.T @ values)
    return _less_means(values, [major]) - terms @ coefficients


def _weigh_trials(predictor: np.ndarray, codes: dict[str, np.ndarray]) -> tuple[np.ndarray, list[str]]:
    """The least-squares weights of the trials, and the units whose own means that fit takes out."""
    column = predictor[:, None].astype(float)
    total = np.square(_less_means(column, [])).sum()
    for units in (_UNITS, ("image",), ("observer",), ()):
        remainder = _less_means(column, [codes[unit] for unit in units])[:, 0]
        if remainder @ remainder > _LEAST_SHARE_WITHIN * total:
            return remainder / (remainder @ remainder), list(units)
    raise CannotTest("what is compared does not vary")


def _variance(contributions: np.ndarray) -> np.ndarray:
    """Of the sum of independent contributions `(units, cells)`."""
    return len(contributions) * contributions.var(0, ddof=1)


def _label(t: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    """Number the clusters in a stack of maps from 1, and give each number's mass. 0 is no cluster, and has none."""
    positive, count = scipy.ndimage.label(t > threshold, _WITHIN_A_MAP)
    negative, _ = scipy.ndimage.label(t < -threshold, _WITHIN_A_MAP)
    labels = np.where(negative > 0, negative + count, positive)
    masses = np.bincount(labels.ravel(), t.ravel())
    masses[0] = 0
    return labels, masses


def _p_under_flips(
    contributions: np.ndarray, masses: np.ndarray, threshold: float, most_flips: int, rng: np.random.Generator
) -> np.ndarray:
    """How often flipping the signs of contributions `(units, H, W)` gives a cluster with each of the `masses`."""
    count, *shape = contributions.shape
    flat = contributions.reshape(count, -1)
    lengths = np.linalg.norm(flat, axis=0)
    directions = (flat / np.where(lengths > 0, lengths, 1)).astype(np.float32)

    exceeding = np.zeros(len(masses), int)
    flips = 0
    while flips < most_flips and exceeding.min() < _ENOUGH_EXCEEDING:
        sums = rng.choice(np.array([-1, 1], np.float32), (_FLIPS_AT_ONCE, count)) @ directions
        t = sums * np.sqrt((count - 1) / (count - np.square(sums)).clip(min=1e-6))
        labels, flipped_masses = _label(t.reshape(-1, *shape), threshold)
        largest = np.abs(flipped_masses)[labels].max((1, 2))
        exceeding += (largest[:, None] >= np.abs(masses) * (1 - 1e-4)).sum(0)
        flips += _FLIPS_AT_ONCE

    # With few units there are few different flips, of which two leave the data as it is.
    return np.maximum((exceeding + 1) / (flips + 1), 2.0 ** (1 - count))


def cluster_test(rows: pd.DataFrame, maps: np.ndarray, most_flips: int = 2000, seed: int = 0) -> MapTest:
    """Find where maps change with a predictor.

    Args:
        rows: with `observer`, `image` and the predictor as `value`: 1 and 0 for two levels, or any numbers. Give
            copies of one picture the same `image`.
        maps: one for each row, `(N, H, W)`. A cell that is the same in all of them is not tested.
        most_flips: for each of the two references. Fewer are drawn where p is plainly large.
        seed: of the flips.

    Raises:
        CannotTest: if the effect rests on fewer than three observers or images.
    """
    shape = maps.shape[1:]
    codes = {unit: pd.factorize(rows[unit])[0] for unit in _UNITS}
    weights, compared_within = _weigh_trials(rows.value.to_numpy(), codes)
    residuals = _less_means(maps.reshape(len(maps), -1), [codes[unit] for unit in compared_within])
    by_trial = weights[:, None] * residuals
    counts = np.abs(weights) > 1e-9 * np.abs(weights).max()
    by_trial = by_trial[counts]
    codes = {unit: pd.factorize(own[counts])[0] for unit, own in codes.items()}
    cells = pd.factorize(codes["observer"] * len(maps) + codes["image"])[0]

    contributions = {}
    for unit, other in (_UNITS, _UNITS[::-1]):
        if codes[unit].max() < 2:
            raise CannotTest(f"the maps' difference rests on fewer than three {unit}s")
        # An image's mean has taken up a part of each of its observers' own effects, and the other way round.
        share = np.bincount(cells)[cells] / np.bincount(codes[other])[codes[other]]
        kept = np.where((share < 1) & (other in compared_within), 1 - share, 1)
        contributions[unit] = _sum_by(codes[unit], by_trial / kept[:, None])

    of_observers, of_images = map(_variance, contributions.values())
    of_both = of_observers + of_images - _variance(_sum_by(cells, by_trial))
    error = np.sqrt(np.maximum.reduce([of_both, of_observers, of_images]))
    effect = by_trial.sum(0)
    is_tested = np.ptp(maps, axis=0).ravel() > 0
    t = np.where(is_tested, effect / error.clip(min=1e-9 * np.abs(maps).max() + 1e-300), 0)

    threshold = scipy.stats.t.isf(CELL_ALPHA / 2, min(map(len, contributions.values())) - 1)
    [labels], masses = _label(t.reshape(1, *shape), threshold)
    if len(masses) == 1:
        return MapTest(effect.reshape(shape), [])
    rng = np.random.default_rng(seed)
    by_unit = [(own * is_tested).reshape(-1, *shape) for own in contributions.values()]
    p = np.max([_p_under_flips(own, masses, threshold, most_flips, rng) for own in by_unit], 0)
    largest_first = np.argsort(-np.abs(masses))[:-1]
    clusters = [Cluster(labels == label, float(masses[label]), float(p[label])) for label in largest_first]
    return MapTest(effect.reshape(shape), clusters)
