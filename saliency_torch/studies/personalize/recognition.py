"""Recognising an observer by whose personal model makes their gaze likeliest."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import pandas as pd

LINE_UP = 16
"""An observer is to be picked out of this many, or out of all where there are no more."""

_IMAGE_COUNTS = (1, 2, 5, 10, 20, 50)


class Recognition(NamedTuple):
    """How well observers are recognised.

    Attributes:
        rates: the share of cases in which the right observer is picked, by the number of new images.
        line_up: how many observers there are to pick from.
    """

    rates: pd.Series
    line_up: int


def line_ups(observers: int, seed: int) -> np.ndarray:
    """For each observer, their own position and then some others'. Everyone is in equally many line-ups."""
    # The observers sit in a circle, and each one's line-up starts at their own seat.
    circle = np.random.default_rng([seed, 2]).permutation(observers)
    own_seats = circle.argsort()
    seats = own_seats[:, None] + np.arange(min(LINE_UP, observers))
    return circle[seats % observers]


def recognise(gains: np.ndarray, observers: np.ndarray, pictures: np.ndarray, seed: int) -> Recognition:
    """Measure how often an observer's own model wins on a few of their test images.

    As in a calibration, an image counts once and brings all its showings.

    Args:
        gains: `(S, line-up)`, each test saccade's gain under its observer's model and then under others'.
        observers, pictures: `(S,)`, each saccade's.
        seed: deals each observer's pictures into cases.

    Returns:
        The mean over the observers who have enough images for a case.
    """
    rng = np.random.default_rng(seed)
    line_up = gains.shape[1]
    by_observer_and_picture = pd.DataFrame(gains).groupby([observers, pictures]).sum()
    observers_rates = defaultdict(list)
    for _, by_picture in by_observer_and_picture.groupby(level=0):
        for images in _IMAGE_COUNTS:
            cases = len(by_picture) // images
            if cases == 0:
                break
            shuffled = rng.permutation(by_picture.to_numpy())[: cases * images]
            evidence = shuffled.reshape(cases, images, line_up).sum(1)
            is_recognised = evidence[:, 0] > evidence[:, 1:].max(1)
            observers_rates[images].append(is_recognised.mean())
    rates = pd.Series({images: np.mean(shares) for images, shares in observers_rates.items()})
    return Recognition(rates, line_up)
