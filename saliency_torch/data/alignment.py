"""Whether two images show the same thing everywhere, once one is laid exactly over the other."""

from typing import NamedTuple

import numpy as np
from PIL import Image

_COMPARED_PX = 192
"""The longer side at which two pictures are compared."""

_LEAST_REDUCTION = 3
"""Small pictures are compared at a third of their size, where little is left of compression's noise."""

_ALIGNING_PX = (24, 24, 48, 48, 96, 96)
"""The longer side in each step of aligning them, from coarse to fine."""

_LONGEST_STEP = 0.1
"""No such step moves an edge by more than this share of the picture's side."""

_MARGIN = 0.03
"""The share of each side of a picture into which a border may bleed."""

_MOST_MISMATCH = 0.15
"""Copies differ nowhere by more than this share of the picture's range."""

_SAME_PLACE = 0.02
_SAME_GREY_LEVELS = 10

WHOLE = np.array([0.0, 0.0, 1.0, 1.0])
"""The `View.edges` of a whole image."""


class View(NamedTuple):
    """A part of an image.

    Attributes:
        image: in RGB or grey.
        edges: the part's left, top, right and bottom, as shares of the image's sides.
    """

    image: Image.Image
    edges: np.ndarray

    @property
    def size_px(self) -> np.ndarray:
        """Width and height."""
        return (self.edges[2:] - self.edges[:2]) * self.image.size

    def moved(self, shares: np.ndarray) -> "View":
        """The view with each of its edges moved right or down, by a share of its own sides."""
        sides = np.tile(self.edges[2:] - self.edges[:2], 2)
        return View(self.image, self.edges + shares * sides)

    def without_margin(self) -> "View":
        """What no border bleeds into."""
        return self.moved(_MARGIN * np.array([1, 1, -1, -1]))

    def grid(self, longer_side: float) -> tuple[int, int]:
        """A width and a height in the view's proportions."""
        width, height = self.size_px * longer_side / self.size_px.max()
        return max(4, round(width)), max(4, round(height))

    def sample(self, grid: tuple[int, int]) -> np.ndarray:
        """The view as floats `(height, width, channels)` in 0–255, on a grid of this width and height."""
        width, height = grid
        box = self.edges.clip(0, 1) * np.tile(self.image.size, 2)
        part = self.image.resize((width + 1, height + 1), Image.Resampling.BILINEAR, tuple(box))
        # Neighbours are averaged, so that it matters little with which filter a copy was resized.
        pixels = np.atleast_3d(np.asarray(part, np.float32))
        pixels = pixels[1:] + pixels[:-1]
        return (pixels[:, 1:] + pixels[:, :-1]) / 4


def _regress(predictors: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The least-squares weights and residuals of `(H, W, T)` on `(H, W, P)` and a constant."""
    columns = predictors.reshape(-1, predictors.shape[-1]).astype(float)
    values = targets.reshape(-1, targets.shape[-1]).astype(float)
    columns -= columns.mean(0)
    values -= values.mean(0)
    weights = np.linalg.lstsq(columns.T @ columns, columns.T @ values, rcond=1e-8)[0]
    return weights, values - columns @ weights


def _aligned(fixed: View, moving: View) -> View:
    """`moving`, with its edges where it best matches `fixed` (Lucas and Kanade's method)."""
    for longer_side in _ALIGNING_PX:
        width, height = fixed.grid(longer_side)
        grey = moving.sample((width, height)).mean(-1)
        down, across = np.gradient(grey, 1 / height, 1 / width)
        x = np.linspace(0, 1, width)
        y = np.linspace(0, 1, height)[:, None]
        change_by_edge = np.dstack([across * (1 - x), down * (1 - y), across * x, down * y])
        # After the step, `grey` + `change_by_edge` @ step should be a mix of the fixed view's channels.
        weights, _ = _regress(np.dstack([-change_by_edge, fixed.sample((width, height))]), grey[..., None])
        moving = moving.moved(weights[:4, 0].clip(-_LONGEST_STEP, _LONGEST_STEP))
    return moving


def _colourfulness(view: View) -> float:
    return float(np.ptp(view.sample((32, 32)), axis=-1).mean())


def _have_the_same_borders(first: View, second: View) -> bool:
    """Whether the two lie at one place in their images, with one colour or nothing around them."""
    if np.abs(first.edges - second.edges).max() > _SAME_PLACE:
        return False
    if (first.edges == WHOLE).all() and (second.edges == WHOLE).all():
        return True
    corners = [np.asarray(view.image)[[0, -1], [0, -1]].mean(-1) for view in (first, second)]
    return bool(np.abs(corners[0] - corners[1]).max() <= _SAME_GREY_LEVELS)


def mismatch(first: View, second: View) -> float:
    """The largest difference between two views of RGB images, as a share of the range of their values.

    One is moved and stretched to fit the other. The colours of the paler one may be any linear mix of the other's, so
    that a grey copy matches. The largest difference counts, and not the mean one, because two search displays or two
    charts may differ in one item only.
    """
    colourful, pale = sorted([first, second], key=_colourfulness, reverse=True)
    if _have_the_same_borders(first, second):
        colourful = View(colourful.image, WHOLE)
        pale = View(pale.image, WHOLE)
    else:
        colourful = colourful.without_margin()
        pale = _aligned(colourful, pale.without_margin())

    smaller_px = min(colourful.size_px.max(), pale.size_px.max())
    grid = colourful.grid(min(_COMPARED_PX, smaller_px / _LEAST_REDUCTION))
    values = pale.sample(grid)
    _, residuals = _regress(colourful.sample(grid), values)
    value_range = np.ptp(values, axis=(0, 1)).max()
    return float(np.abs(residuals).max() / max(value_range, 1))


def show_the_same(first: View, second: View) -> bool:
    """Whether two views of RGB images are copies of one picture."""
    return mismatch(first, second) <= _MOST_MISMATCH
