"""Comparing what lies at two observers' landings, with their habits of place and saccade length allowed for.

Take two observers' n-th saccades on one image, and ask whether each could as well have landed where the other did.
All that draws everyone to a place cancels from the odds of that swap, whether or not a feature measures it. What is
left is the two observers' habits, which a logistic regression learns: how each likes a place, and a saccade's length
and direction. Weighted by the swap's probability, the difference in any feature between the two landings has a mean
of zero unless one observer prefers that feature, however many and whichever trials they have.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.special

_NEIGHBOURS = 3
"""The saccades of one image and order sit in a circle, and each is paired with up to this many on either side."""

_ENOUGH_PAIRS = 300_000
"""Large data gets fewer neighbours, which bounds the memory."""

_BENDS = (-0.8, 0.0, 0.8)
"""A habit of place is piecewise linear in x and in y, which run from −2 to 2, and bends here."""

_LEAST_LENGTH = 0.1
"""In median saccades. It keeps the logarithm of a very short saccade near the others'."""

_RIDGE = 0.3
"""The precision of a weak prior on every weight. It keeps them finite for one who never looks at some place."""

_SWEEPS = 5
"""Each observer's weights take a Newton step in turn, this many times."""

_HALVINGS = 10


class _Side(NamedTuple):
    """One observer's half of N pairs.

    Attributes:
        pairs: their numbers.
        own, other: the observer's saccade and the partner's.
        terms: `(terms, N)`, of the observer's saccade less those that it would have with the partner's landing.
    """

    pairs: np.ndarray
    own: np.ndarray
    other: np.ndarray
    terms: np.ndarray


def _draw_pairs(saccades: pd.DataFrame, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs `(2, N)` of different observers' saccades of one image and order, and each saccade's circle's size."""
    circles = saccades.groupby(["image", "order"]).ngroup().to_numpy()
    shuffled = np.random.default_rng(seed).permutation(len(saccades))
    seated = shuffled[circles[shuffled].argsort(kind="stable")]
    circle_sizes = np.bincount(circles)
    sizes = circle_sizes.repeat(circle_sizes)
    first_seats = (circle_sizes.cumsum() - circle_sizes).repeat(circle_sizes)
    seats = np.arange(len(seated)) - first_seats

    neighbours = np.clip(_ENOUGH_PAIRS // len(saccades), 1, _NEIGHBOURS)
    parts = []
    for step in range(1, neighbours + 1):
        # Half way round the circle, two saccades would each find the other.
        is_new = (2 * step < sizes) | ((2 * step == sizes) & (seats < step))
        partners = seated[first_seats + (seats + step) % sizes]
        parts.append(np.stack([seated, partners])[:, is_new])
    pairs = np.concatenate(parts, 1)
    first_observers, second_observers = saccades.observer_index.to_numpy()[pairs]
    return pairs[:, first_observers != second_observers], circle_sizes[circles]


def _place_terms(saccades: pd.DataFrame) -> np.ndarray:
    """`(terms, S)` of the landings."""
    x, y = 4 * saccades[["unit_x", "unit_y"]].to_numpy(np.float32).T - 2
    bent = [np.abs(along - bend) for along in (x, y) for bend in _BENDS]
    return np.stack([x, y, np.hypot(x, y), *bent])


def _step_terms(steps: np.ndarray) -> np.ndarray:
    """`(terms, N)` of the length and direction of steps `(2, N)`, in median saccades."""
    squared_across, squared_down = np.square(steps)
    squared_length = squared_across + squared_down + _LEAST_LENGTH**2
    length = np.sqrt(squared_length)
    return np.stack([np.log(length), length, squared_length / 4, squared_across / squared_length])


def _differences(values: np.ndarray, own: np.ndarray, other: np.ndarray) -> np.ndarray:
    return values.take(own, 1) - values.take(other, 1)


class Swaps:
    """Pairs of saccades, and the odds that their landings are as they were and not swapped.

    Args:
        saccades: `Dataset.saccades`.
        seed: chooses the pairs.

    Attributes:
        is_paired: a mask of the saccades that have a partner.
    """

    def __init__(self, saccades: pd.DataFrame, seed: int) -> None:
        pairs, self._circle_sizes = _draw_pairs(saccades, seed)
        self.is_paired = np.bincount(pairs.ravel(), minlength=len(saccades)) > 0
        self._log_odds = np.zeros(pairs.shape[1], np.float32)

        starts = saccades[["from_x", "from_y"]].to_numpy(np.float32).T
        ends = saccades[["x", "y"]].to_numpy(np.float32).T
        median_length = max(float(np.median(np.hypot(*(ends - starts)))), 1)
        starts = np.ascontiguousarray(starts / median_length)
        ends = np.ascontiguousarray(ends / median_length)
        place_terms = _place_terms(saccades)
        step_terms = _step_terms(ends - starts)

        all_own = pairs.ravel()
        all_other = pairs[::-1].ravel()
        observers = pd.Series(saccades.observer_index.to_numpy()[all_own])
        self._sides = []
        for halves in observers.groupby(observers).indices.values():
            own = all_own[halves]
            other = all_other[halves]
            of_step = step_terms.take(own, 1) - _step_terms(ends.take(other, 1) - starts.take(own, 1))
            terms = np.concatenate([_differences(place_terms, own, other), of_step])
            self._sides.append(_Side(halves % pairs.shape[1], own, other, terms))
        self._weights = np.zeros((len(self._sides), len(place_terms) + len(step_terms)), np.float32)
        self._fit()

    def allow_for(self, values: np.ndarray) -> None:
        """Give each observer a further habit for each row of `values` `(K, S)`, which describe the landings."""
        for number, side in enumerate(self._sides):
            terms = np.concatenate([side.terms, _differences(values, side.own, side.other)])
            self._sides[number] = side._replace(terms=terms)
        self._weights = np.pad(self._weights, ((0, 0), (0, len(values))))
        self._fit()

    def _fit(self) -> None:
        for _ in range(_SWEEPS):
            for side, weights in zip(self._sides, self._weights, strict=True):
                self._take_step(side, weights)

    def _take_step(self, side: _Side, weights: np.ndarray) -> None:
        """Improve one observer's weights, and the odds of their pairs, in place."""
        log_odds = self._log_odds[side.pairs]
        swap = scipy.special.expit(-log_odds)
        descent = side.terms @ swap - _RIDGE * weights
        hessian = (side.terms * (swap * (1 - swap))) @ side.terms.T + _RIDGE * np.eye(len(weights))
        step = np.linalg.solve(hessian, descent).astype(np.float32)
        change = step @ side.terms

        # A step is halved until the loss at its end rises less steeply than it fell at its start.
        for _ in range(_HALVINGS):
            slope = _RIDGE * (weights + step) @ step - scipy.special.expit(-log_odds - change) @ change
            if slope <= descent @ step / 2:
                weights += step
                self._log_odds[side.pairs] = log_odds + change
                return
            step /= 2
            change /= 2

    def excess(self, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """How far each landing's features `(K, S)` exceed those of the observers' landings as a whole.

        Returns:
            Weighted sums `(K, S)` over each saccade's pairs, and the sums `(S,)` of the weights.
        """
        swaps = scipy.special.expit(-self._log_odds)

        # The part of a feature that goes with the habits' terms is taken off, so that errors in the habits cancel.
        terms = self._weights.shape[1]
        products = _RIDGE * np.eye(terms)
        targets = np.zeros((terms, len(features)))
        for side in self._sides:
            swap = swaps[side.pairs]
            weighted = side.terms * (swap * (1 - swap))
            products += weighted @ side.terms.T
            targets += weighted @ _differences(features, side.own, side.other).T
        slopes = np.linalg.solve(products, targets).T.astype(np.float32)

        sums = np.zeros(features.shape)
        weights = np.zeros(features.shape[1])
        for side in self._sides:
            swap = swaps[side.pairs]
            weighted = swap * (_differences(features, side.own, side.other) - slopes @ side.terms)
            for total, values in zip([weights, *sums], [swap, *weighted], strict=True):
                np.add.at(total, side.own, values.astype(float))

        # The observers as a whole include this one, whose difference from themselves is zero.
        return sums * (1 - 1 / self._circle_sizes), weights
