"""The corners `(N, 2)` of the shapes that labelling tools draw. Angles turn clockwise, as an image is seen."""

import numpy as np
from numpy.typing import ArrayLike

_ELLIPSE_CORNERS = 128
"""A polygon with this many corners has 99.96% of its ellipse's area."""


def rectangle(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """The rectangle with these edges."""
    return np.array([[left, top], [right, top], [right, bottom], [left, bottom]], float)


def ellipse(center: ArrayLike, radii: ArrayLike) -> np.ndarray:
    """The ellipse with radii across and down, or the circle with one radius."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    unit_circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(center, float) + np.asarray(radii, float) * unit_circle


def ellipse_within(left: float, top: float, right: float, bottom: float) -> np.ndarray:
    """The ellipse that touches these edges."""
    center = ((left + right) / 2, (top + bottom) / 2)
    radii = ((right - left) / 2, (bottom - top) / 2)
    return ellipse(center, radii)


def rotated(corners: np.ndarray, degrees: float) -> np.ndarray:
    """A rectangle or an ellipse, turned about its centre.

    >>> rotated(rectangle(0, 2, 6, 4), 90).round().tolist()
    [[4.0, 0.0], [4.0, 6.0], [2.0, 6.0], [2.0, 0.0]]
    """
    if degrees == 0:
        return corners
    cosine = np.cos(np.radians(degrees))
    sine = np.sin(np.radians(degrees))
    center = corners.mean(0)
    turned = center + (corners - center) @ np.array([[cosine, sine], [-sine, cosine]])

    # A quarter turn must leave edges exactly upright, or one that passes through pixels' centres would be ragged.
    return turned.round(9)
