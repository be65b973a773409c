"""Where in the frame of an image each level looks, and where the levels differ."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.ndimage

from saliency_torch.stats.clusters import MapTest, cluster_test
from saliency_torch.stats.crossed import CannotTest
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.conditions.design import Design, Pair
from saliency_torch.studies.conditions.effects import FAMILY, not_tested

METRIC = "heat_map"

CELLS = 32
"""Every image is stretched over this many cells along each side."""

SIGMA_CELLS = 1.5

_EXAMPLES = 3

_LEAST_DENSITY = 0.1
"""A cell that is looked at less than this, as a share of even looking, has too few fixations for a t."""

_FLIPS_FOR_EACH_TEST = 50
_LEAST_FLIPS = 2000
_MOST_FLIPS = 20_000
"""The smallest p must survive the correction for all of a run's tests."""


class Places(NamedTuple):
    """The heat maps `(CELLS, CELLS)`, each cell with its share of the fixations.

    Attributes:
        by_level: the mean of each level's trials.
        by_image: the same on each of a few images, by their positions. It has the levels that were shown there.
        differences: for each pair that could be tested.
        tests: of each pair's largest cluster.
    """

    by_level: dict[str, np.ndarray]
    by_image: dict[int, dict[str, np.ndarray]]
    differences: dict[Pair, MapTest]
    tests: dict[Pair, TestResult]


def _trial_maps(design: Design) -> np.ndarray:
    """A map for each of `design.rows`. Each sums to 1, so that a long trial counts no more than a short one."""
    fixations = design.fixations
    across, down = (fixations[["unit_x", "unit_y"]].to_numpy() * CELLS).astype(int).clip(0, CELLS - 1).T
    cells = (fixations.row.to_numpy() * CELLS + down) * CELLS + across
    counts = np.bincount(cells, minlength=len(design.rows) * CELLS**2).reshape(-1, CELLS, CELLS)
    blur = scipy.ndimage.gaussian_filter1d(np.eye(CELLS), SIGMA_CELLS)
    return blur @ (counts / counts.sum((1, 2), keepdims=True)) @ blur


def _examples(design: Design, maps: np.ndarray) -> dict[int, dict[str, np.ndarray]]:
    """The levels' maps on the images with the most trials in their rarest level, whatever those maps show."""
    images = design.fixations.groupby("row").image.first()
    levels = design.rows.level
    trials = pd.crosstab(images, levels)
    is_shared = (trials > 0).sum(axis=1) > 1
    chosen = trials[is_shared].min(axis=1).nlargest(_EXAMPLES).index
    return {
        image: {level: maps[rows.index].mean(0) for level, rows in design.rows[images == image].groupby("level")}
        for image in chosen
    }


def _as_test(design: Design, pair: Pair, tested: MapTest, trials: int) -> TestResult:
    """The row of the largest cluster. It has no interval: a cluster is chosen for being large."""
    cells, mass, p = tested.clusters[0] if tested.clusters else (np.zeros((CELLS, CELLS), bool), 0.0, 1.0)
    return TestResult(
        family=FAMILY,
        test="cluster permutation over observers and images",
        comparison=design.comparison(pair),
        metric=METRIC,
        n=trials,
        statistic=mass,
        p=p,
        effect_size=cells.mean(),
        effect_type="share of the image in the largest cluster",
    )


def compare_places(design: Design, other_tests: int, seed: int) -> Places:
    """The levels' heat maps, and a cluster test of each difference or of the slope.

    Args:
        other_tests: how many more are corrected together with these.
        seed: of the permutations.
    """
    maps = _trial_maps(design)
    levels = design.rows.level
    by_level = {level: maps[levels == level].mean(0) for level in design.levels}
    most_flips = int(np.clip(_FLIPS_FOR_EACH_TEST * (other_tests + len(design.pairs)), _LEAST_FLIPS, _MOST_FLIPS))

    differences = {}
    tests = {}
    for pair in design.pairs:
        rows: pd.DataFrame = design.rows[levels.isin(pair)]
        if not design.continuous:
            rows = rows.assign(value=rows.level == pair.first)
        own = maps[rows.index]
        is_looked_at = own.mean(0) > _LEAST_DENSITY / CELLS**2
        try:
            differences[pair] = cluster_test(rows, own * is_looked_at, most_flips, seed)
            tests[pair] = _as_test(design, pair, differences[pair], len(rows))
        except CannotTest as reason:
            tests[pair] = not_tested(design, pair, METRIC, reason)
    return Places(by_level, _examples(design, maps), differences, tests)
