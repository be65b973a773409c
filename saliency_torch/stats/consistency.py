"""Whether observers differ in a way that is consistent from one image to the next.

Each trial's value is taken less the mean of those who saw that image. If the observers do not differ, these
deviations have a mean of zero and are independent between images, however noisy an observer is and whichever images
they saw. The statistic adds up the products of one observer's deviations on two different images. Turning the sign
of all deviations on an image then changes nothing in expectation, which gives the p.
"""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.stats.crossed import CannotTest

SIGN_FLIPS = 9999

LEAST_IMAGES = 10
"""With fewer, the signs can be turned in too few ways for a p to outlast a correction for 25 tests."""


class Consistency(NamedTuple):
    """A test of whether observers differ.

    Attributes:
        correlation: between one observer's deviations on two images, which is the observers' share of the variance.
        observers: how many could be compared.
    """

    correlation: float
    p: float
    observers: int


def deviations(trials: pd.DataFrame, measures: list[str]) -> pd.DataFrame:
    """The `measures` by `observer` and `image`, less each image's mean. Images with one observer are left out."""
    cells = trials.groupby(["observer", "image"])[measures].mean()
    by_image = cells.groupby(level="image")
    is_shared = by_image.transform("size") > 1
    return (cells - by_image.transform("mean"))[is_shared]


def consistent_differences(
    trials: pd.DataFrame, measures: list[str], seed: int = 0, fitted: Collection[str] = ()
) -> dict[str, Consistency]:
    """Test for each measure whether some observers are above others across images.

    Args:
        trials: with `observer`, `image` and the measures. Give copies of one picture the same `image`.
        measures: columns without missing values.
        seed: of the signs.
        fitted: the measures that are residuals of a fit to each observer's trials. Such a fit can take up one part
            in n of the variance on each of an observer's n images, and leave that of their sum. The sums are
            therefore taken to be smaller by that much.

    Raises:
        CannotTest: if the observers have too few images in common.

    Example:
        >>> trials = pd.DataFrame({"observer": list("ab" * 20), "image": np.arange(40) // 2, "x": [1, 3, 2, 3] * 10})
        >>> consistent_differences(trials, ["x"])["x"].p
        0.0001
    """
    cells = deviations(trials, measures)
    cells = cells[cells.groupby(level="observer").transform("size") > 1]
    observer_of_cell, observers = pd.factorize(cells.index.get_level_values("observer"))
    image_of_cell, images = pd.factorize(cells.index.get_level_values("image"))
    if len(images) < LEAST_IMAGES:
        raise CannotTest(
            f"Comparing observers needs {LEAST_IMAGES} images that two or more of them saw, and there are {len(images)}"
        )

    # The first row of signs leaves the data as it is.
    is_turned = np.random.default_rng(seed).integers(2, size=(1 + SIGN_FLIPS, len(images)), dtype=bool)
    is_turned[0] = False
    signs = 1 - 2 * is_turned.astype(np.float32)
    counts = np.bincount(observer_of_cell)
    weights = 1 / (counts - 1)

    results = {}
    for measure in measures:
        matrix = np.zeros((len(images), len(observers)), np.float32)
        matrix[image_of_cell, observer_of_cell] = cells[measure]
        squares = np.square(matrix).sum(0, dtype=float)
        by_observer = np.square(signs @ matrix)
        if measure in fitted:
            by_observer[0] *= 1 - 1 / counts
        squared_sums = by_observer @ weights
        is_as_large = squared_sums >= squared_sums[0] * (1 - 1e-5)  # A tie stays one after rounding.

        products = squared_sums[0] - squares @ weights
        correlation = products / squares.sum() if squares.any() else 0.0
        results[measure] = Consistency(float(correlation), float(is_as_large.mean()), len(observers))
    return results
