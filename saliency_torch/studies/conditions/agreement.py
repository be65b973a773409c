"""How closely an observer's fixations fall to those of others on the same image.

Two fixations at a distance d agree by exp(−d² / 2σ²), with a σ of one degree. A trial's agreement is the mean of that
over every pair of one of its fixations and one of another observer's, with the other observers counted equally. A mean
over pairs has the same expectation however many observers and fixations there are, which a score under the others'
fixation map, such as NSS, has not.

The others are those of the same level. With everyone, a large level would agree more merely by being the majority.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.studies.conditions.design import Design, Pair
from saliency_torch.studies.scoring.image_batches import degree_in_pixels

LEAST_OBSERVERS = 3
"""Two observers have one agreement between them, which cannot show how it varies with the observers."""

# Both are in sigmas, and each leaves a relative error of about 1e-6.
_NODE_SPACING = 0.6
_MARGIN = 2.5


def _at_nodes(positions: np.ndarray) -> np.ndarray:
    """Vectors `(N, nodes)` for positions along an axis, in sigmas, whose products are exp(−d² / 2)."""
    nodes = np.arange(positions.min() - _MARGIN, positions.max() + _MARGIN + _NODE_SPACING, _NODE_SPACING)
    exponents = np.square(positions[:, None] - nodes).clip(max=50)
    return math.sqrt(_NODE_SPACING * math.sqrt(2 / math.pi)) * np.exp(-exponents)


def _between_rows(points: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """The agreement `(R, R)` of consecutive runs of points. The work grows with the points, not their pairs."""
    bounds = lengths.cumsum()[:-1]
    across, down = (np.split(_at_nodes(positions), bounds) for positions in points.T)
    maps = np.stack([(own_down.T @ own_across).ravel() for own_down, own_across in zip(down, across, strict=True)])
    maps /= lengths[:, None]
    return maps @ maps.T


class _OneImage(NamedTuple):
    """The rows of the design that are of one image.

    Attributes:
        rows: their positions in `design.rows`.
        observers: a number for each.
        between: the agreement of every two, `(R, R)`.
    """

    rows: np.ndarray
    observers: np.ndarray
    between: np.ndarray

    def count(self, chosen: np.ndarray) -> int:
        """How many observers the rows in a mask have."""
        return len(set(self.observers[chosen]))

    def weights(self, chosen: np.ndarray) -> np.ndarray:
        """For the rows in a mask, such that an observer who saw the image twice counts once."""
        observers = self.observers[chosen]
        return 1 / np.bincount(observers)[observers]

    def agreement(self, own: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, float]:
        """Of each row in one mask with the other observers' rows in another, and the mean of that."""
        weights = (self.observers[own, None] != self.observers[others]) * self.weights(others)
        by_row = np.average(self.between[np.ix_(own, others)], 1, weights)
        return by_row, float(np.average(by_row, weights=self.weights(own)))


class Agreement(NamedTuple):
    """The agreement of `design.rows`.

    An observer is part of every other's agreement too. So the trials' values vary half as much as the observers move
    their mean, and a test of them would find too much. Tests use Tukey's pseudo-values, which come from leaving out
    each observer of an image, and have the same mean and the right variance.

    Attributes:
        values, pseudo_values: NaN where the level has too few observers of the image.
        separation: for each pair of levels that share images, pseudo-values of how much more an observer agrees with
            their own level than with the other. They are rows for `crossed_mean`.
    """

    values: np.ndarray
    pseudo_values: np.ndarray
    separation: dict[Pair, pd.DataFrame]


def _images(dataset: Dataset, design: Design) -> Iterator[_OneImage]:
    fixations = design.fixations.sort_values("row", kind="stable")
    points = fixations[["x", "y"]].to_numpy()
    all_rows = fixations.row.to_numpy()
    observers = fixations.observer_index.to_numpy()
    for image, own in fixations.groupby("image").indices.items():
        rows, firsts, lengths = np.unique(all_rows[own], return_index=True, return_counts=True)
        between = _between_rows(points[own] / degree_in_pixels(dataset, image), lengths)
        yield _OneImage(rows, observers[own][firsts], between)


def _separation(image: _OneImage, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """For the rows in two masks: each one's position in the design, its pseudo-value and its weight."""
    both = image.count(first) + image.count(second)
    separation = 0.0
    parts = []
    for own, others in ((first, second), (second, first)):
        count = image.count(own)
        within, mean_within = image.agreement(own, own)
        across, mean_across = image.agreement(own, others)
        separation += (mean_within - mean_across) / 2
        # What the separation loses without each observer.
        losses = (within - mean_within) / (count - 2) - (across - mean_across) / (count - 1)
        parts.append(np.column_stack([image.rows[own], losses * both * (count - 1) / count, image.weights(own)]))
    return np.concatenate(parts) + np.array([0, separation, 0])


def measure_agreement(dataset: Dataset, design: Design) -> Agreement:
    """Each row's agreement with its own level, or with everyone if the column is continuous."""
    peers = np.full(len(design.rows), "all") if design.continuous else design.rows.level.to_numpy(str)
    values = np.full(len(design.rows), np.nan)
    pseudo_values = values.copy()
    pairs = design.pairs
    separations = defaultdict(list)
    for image in _images(dataset, design):
        masks = {level: peers[image.rows] == level for level in set(peers[image.rows])}
        masks = {level: own for level, own in masks.items() if image.count(own) >= LEAST_OBSERVERS}
        for own in masks.values():
            count = image.count(own)
            by_row, mean = image.agreement(own, own)
            values[image.rows[own]] = by_row
            pseudo_values[image.rows[own]] = mean + 2 * (count - 1) / (count - 2) * (by_row - mean)
        for pair in pairs:
            if pair.first in masks and pair.second in masks:
                separations[pair].append(_separation(image, masks[pair.first], masks[pair.second]))

    tables = {}
    for pair, parts in separations.items():
        rows, own_values, weights = np.concatenate(parts).T
        tables[pair] = design.rows.take(rows.astype(int)).assign(value=own_values, fixations=weights)
    return Agreement(values, pseudo_values, tables)
