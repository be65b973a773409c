"""Where images sat on the screen, and how positions on it were measured."""

import math
import numbers
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saliency_torch.checks import require

UNITS = ("pixels", "fractions", "norm", "heights", "degrees")

_CENTERED_UNITS = ("norm", "heights", "degrees")
"""These are measured from the screen's centre, unless the origin is given."""


def _is_number(value: object, above: float) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool) and above < float(value) < math.inf


def _is_pair(value: object, above: float) -> bool:
    return isinstance(value, Sequence) and len(value) == 2 and all(_is_number(item, above) for item in value)


@dataclass(frozen=True)
class Screen:
    """Says how a tracker's coordinates relate to the image's. By default they are the same.

    What is left as None is taken from the file, where that states it.

    Args:
        size: the screen's width and height in pixels. The image is centred on it.
        scale: screen pixels for each image pixel; or `fit` (as large as fits) or `stretch` (filling the screen).
        offset: the image's top-left corner, in pixels from the screen's top-left corner, in place of centring.
        origin: 0 if the screen's corner is (0, 0); 1 if its first pixel's centre is (1, 1), as in MATLAB; or
            `center` if its centre is (0, 0).
        y_up: whether y grows upwards. The corner that `origin` means is then the bottom-left one.
        units: `pixels`; `fractions` of the screen's sides; `norm`, which is half those sides; `heights` of the
            screen; or `degrees`. The last three are from the centre, unless `origin` is given.

    Example:
        >>> screen = Screen(size=(1024, 768), origin="center", y_up=True)
        >>> screen.to_image(np.array([[0.0, 100.0]]), np.array([[800, 600]]))
        array([[400., 200.]])
    """

    size: Sequence[float] | None = None
    scale: float | str = 1.0
    offset: Sequence[float] | None = None
    origin: int | str | None = None
    y_up: bool | None = None
    units: str | None = None

    def __post_init__(self) -> None:
        require(self.size is None or _is_pair(self.size, 0), "`Screen(size=...)` to be a width and a height", self.size)
        is_offset = self.offset is None or _is_pair(self.offset, -math.inf)
        require(is_offset, "`Screen(offset=...)` to be an x and a y", self.offset)
        is_scale = self.scale in ("fit", "stretch") or _is_number(self.scale, 0)
        require(is_scale, "`Screen(scale=...)` to be a positive number, fit or stretch", self.scale)
        require(self.origin in (None, 0, 1, "center"), "`Screen(origin=...)` to be 0, 1 or center", self.origin)
        require(self.y_up in (None, True, False), "`Screen(y_up=...)` to be true or false", self.y_up)
        require(self.units in (None, *UNITS), f"`Screen(units=...)` to be one of {', '.join(UNITS)}", self.units)

    @property
    def places_image(self) -> bool:
        """Whether the image's scale or corner is given, and not left to the file or to centring."""
        return self.scale != 1 or self.offset is not None

    @property
    def is_centered(self) -> bool:
        """Whether positions are measured from the screen's centre."""
        return self.origin == "center" or (self.origin is None and self.units in _CENTERED_UNITS)

    @property
    def needs_size(self) -> bool:
        """Whether a position depends on the screen's size."""
        return self.is_centered or bool(self.y_up) or self.units in ("fractions", "norm", "heights")

    def _sizes(self, extents: np.ndarray) -> np.ndarray:
        return np.broadcast_to(np.array(self.size or (np.nan, np.nan), float), extents.shape)

    def zoom(self, extents: np.ndarray, screen_sizes: np.ndarray | None = None) -> np.ndarray:
        """Screen pixels for each image pixel, across and down.

        Args:
            extents: `(N, 2)` widths and heights of images.
            screen_sizes: those of the screen for each image, in place of `size`.
        """
        if not isinstance(self.scale, str):
            return np.full(extents.shape, float(self.scale))
        filling = (self._sizes(extents) if screen_sizes is None else screen_sizes) / extents
        if np.isnan(filling).any():
            raise ValueError(f"`Screen(scale={self.scale!r})` needs `Screen(size=(WIDTH, HEIGHT))`.")
        if self.scale == "stretch":
            return filling
        return filling.min(axis=1, keepdims=True).repeat(2, axis=1)

    def corner(self, shown_sizes: np.ndarray, screen_sizes: np.ndarray | None = None) -> np.ndarray:
        """The top-left corner of images that were shown at `(N, 2)` widths and heights."""
        if self.offset is not None:
            return np.broadcast_to(np.array(self.offset, float), shown_sizes.shape)
        sizes = self._sizes(shown_sizes) if screen_sizes is None else screen_sizes
        return np.nan_to_num((sizes - shown_sizes) / 2)

    def to_pixels(self, points: np.ndarray, sizes: np.ndarray, pixels_per_degree: float | None = None) -> np.ndarray:
        """`(N, 2)` points as pixels from the top-left corner of screens of those `sizes`."""
        if self.units == "degrees" and pixels_per_degree is None:
            raise ValueError("positions in degrees need `pixels_per_degree`.")
        match self.units:
            case "fractions":
                points = points * sizes
            case "norm":
                points = points * sizes / 2
            case "heights":
                points = points * sizes[:, 1:]
            case "degrees":
                points = points * pixels_per_degree

        if self.is_centered:
            points = points + sizes / 2
        elif self.origin == 1:
            points = points - 0.5
        if self.y_up:
            points = np.column_stack([points[:, 0], sizes[:, 1] - points[:, 1]])
        return points

    def to_image(self, points: np.ndarray, extents: np.ndarray, pixels_per_degree: float | None = None) -> np.ndarray:
        """Convert a tracker's positions to pixels from their images' top-left corners.

        Args:
            points: `(N, 2)`.
            extents: the width and height of each point's image. Without `size`, the image filled the screen.
            pixels_per_degree: for positions in degrees.

        Returns:
            `(N, 2)` points.
        """
        zoom = self.zoom(extents)
        shown_sizes = extents * zoom
        sizes = shown_sizes if self.size is None else self._sizes(extents)
        return (self.to_pixels(points, sizes, pixels_per_degree) - self.corner(shown_sizes)) / zoom
