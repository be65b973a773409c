"""Where images sat on the screen."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from saliency_torch.checks import require


def _is_pair(value: object, least: float) -> bool:
    numbers = isinstance(value, Sequence) and all(isinstance(v, int | float) and v > least for v in value)
    return value is None or (numbers and len(value) == 2)  # type: ignore[arg-type]


@dataclass(frozen=True)
class Screen:
    """Turns a tracker's coordinates into the image's. By default they are the same.

    Attributes:
        size: the screen's width and height in pixels. The image is centred on it.
        scale: screen pixels for each image pixel; or `fit` (as large as fits) or `stretch` (filling the screen).
        offset: the screen position (x, y) of the image's top-left corner, in place of centring.
        origin: 0 if the screen's corner is (0, 0); 1 if its first pixel's centre is (1, 1), as in MATLAB.

    >>> Screen(size=(1024, 768)).to_image(np.array([[512.0, 384.0]]), np.array([[800, 600]]))
    array([[400., 300.]])
    """

    size: Sequence[float] | None = None
    scale: float | str = 1.0
    offset: Sequence[float] | None = None
    origin: int | str | None = None
    y_up: bool | None = None
    units: str | None = None

    def __post_init__(self) -> None:
        require(_is_pair(self.size, 0), "data.screen.size as [width,height]", self.size)
        require(_is_pair(self.offset, -np.inf), "data.screen.offset as [x,y]", self.offset)
        require(self.origin in (None, 0, 1, "center"), "`Screen(origin=...)` to be 0, 1 or center", self.origin)
        if self.scale in ("fit", "stretch"):
            require(self.size is not None, f"data.screen.size with scale={self.scale}", self.size)
        else:
            positive = isinstance(self.scale, int | float) and self.scale > 0
            require(positive, "data.screen.scale to be a positive number, fit or stretch", self.scale)

    def zoom(self, extents: np.ndarray) -> np.ndarray:
        """Screen pixels for each image pixel, across and down, for `(N, 2)` widths and heights."""
        if not isinstance(self.scale, str):
            return np.full(extents.shape, float(self.scale))
        filling = np.array(self.size) / extents
        return filling if self.scale == "stretch" else filling.min(1, keepdims=True).repeat(2, 1)

    def to_image(self, points: np.ndarray, extents: np.ndarray) -> np.ndarray:
        """Convert `(N, 2)` points, each on an image whose width and height are in `extents`."""
        zoom = self.zoom(extents)
        centred = 0 if self.size is None else (np.array(self.size) - extents * zoom) / 2
        return (points - (self.origin == 1) / 2 - (centred if self.offset is None else np.array(self.offset))) / zoom


def misfit(unit_points: np.ndarray) -> str | None:
    """Why points, as shares of their images' sides, plainly do not belong to those images; or None."""
    before, after = (unit_points < 0).any(1).mean(), (unit_points >= 1).any(1).mean()
    off = ((unit_points < 0) | (unit_points >= 1)).any(1)
    middle = np.median(unit_points, 0)
    if off.mean() > 0.5 or (off.sum() >= 10 and off.mean() > 0.2):
        return f"{off.mean():.0%} of the fixations lie off their images"
    shifted = (after > 10 * before and middle.max() > 0.6) or (before > 10 * after and middle.min() < 0.4)
    if off.sum() >= 10 and off.mean() > 0.025 and shifted:
        return f"{off.mean():.0%} of the fixations lie off their images, nearly all towards one corner"
    if len(unit_points) >= 100 and (np.quantile(unit_points, 0.99, 0) < 0.6).all() and middle.max() < 0.33:
        return "the fixations reach only the top-left part of their images"
    if len(unit_points) >= 5 and unit_points.max() < 0.02:
        return "the coordinates are too small to be pixels"
    return None
