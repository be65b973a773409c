"""Where simulated observers look, and for how long."""

import numpy as np
from torch import Tensor

from saliency_torch.models.grid import GRID_CELLS, cell_centres

SIZE = (240, 320)
"""The height and width of every scene."""

REACH_PX = 90.0
"""A place's pull falls by a factor of e over this distance from the current fixation."""

FAVOURITES = ("colour", "intensity", "orientation", "faces")

_FEATURES_OF_KIND = (3, 3, 3, 1)
_WEIGHT_OF_KIND = (1.0, 1.0, 1.0, 3.0)
"""There is one face feature to three of each other kind, so it weighs three times as much."""

_FAVOUR = 8
"""What a difference of 1 adds to the weights of an observer's favourite kind, as a multiple of them."""

MEDIAN_DURATION_MS = 250
SACCADE_MS = 30

_FIXATION_SPREAD = 0.35
_OBSERVER_SPREAD = 0.15
_IMAGE_SPREAD = 0.05
"""Standard deviations of a duration's logarithm: between fixations, between observers and between images."""


def planted_weights(observer: int, difference: float) -> np.ndarray:
    """An observer's weights for C1–3, I1–3, O1–3 and F. Observers favour the four kinds in turn.

    >>> planted_weights(1, difference=1).tolist()
    [1.0, 1.0, 1.0, 9.0, 9.0, 9.0, 1.0, 1.0, 1.0, 3.0]
    """
    by_kind = np.array(_WEIGHT_OF_KIND)
    by_kind[observer % len(FAVOURITES)] *= 1 + _FAVOUR * difference
    return by_kind.repeat(_FEATURES_OF_KIND)


def draw_scanpaths(
    features: Tensor, weights: np.ndarray, reach_px: np.ndarray, fixations: int, rng: np.random.Generator
) -> np.ndarray:
    """Every observer's scanpath on one scene, from a cross at its centre.

    Args:
        features: the scene's, `(F, h, w)`.
        weights: each observer's, `(observers, F)`.
        reach_px: each observer's, `(observers,)`.
        fixations: to draw after the cross.

    Returns:
        Points `(observers, fixations + 1, 2)`.
    """
    observers = len(weights)
    height, width = SIZE
    cells = cell_centres(features, SIZE).numpy()
    cell_px = width / GRID_CELLS
    pull = weights @ features.flatten(1).numpy() + 1e-9

    points = np.tile([width / 2, height / 2], (observers, 1))
    path = [points]
    for _ in range(fixations):
        distances = np.hypot(cells[:, 0] - points[:, :1], cells[:, 1] - points[:, 1:])
        cumulative = (pull * np.exp(-distances / reach_px[:, None])).cumsum(1)
        threshold = rng.random((observers, 1)) * cumulative[:, -1:]
        chosen = (cumulative < threshold).sum(1)
        points = cells[chosen] + rng.uniform(-0.5, 0.5, (observers, 2)) * cell_px
        path.append(points)
    return np.stack(path, 1)


def draw_durations(shape: tuple[int, int, int], difference: float, rng: np.random.Generator) -> np.ndarray:
    """Log-normal durations in ms, `(images, observers, fixations)`. At a `difference` of 0 no observer is slower."""
    images, observers, _ = shape
    by_image = rng.normal(0, _IMAGE_SPREAD, (images, 1, 1))
    by_observer = rng.normal(0, _OBSERVER_SPREAD * min(difference, 1), (observers, 1))
    by_fixation = rng.normal(0, _FIXATION_SPREAD, shape)
    return MEDIAN_DURATION_MS * np.exp(by_image + by_observer + by_fixation)
