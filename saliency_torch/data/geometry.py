"""From a file's positions to the images' pixels, by what the file states and what the user said."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.log import Log
from saliency_torch.data.misfit import require_screen_like
from saliency_torch.data.screen import Screen

_SAME_ASPECT = 1.02
"""Aspect ratios within this factor differ only by rounding."""


class Frame(NamedTuple):
    """How a file measures positions. `Recording` describes the fields."""

    axes: Screen = Screen()
    on_image: bool = False
    on_screen: bool = False
    pixels_per_degree: float | None = None


class Geometry(NamedTuple):
    """What the files state.

    Attributes:
        stated: for each fixation, any of `GEOMETRY_ROLES`, and its `frame` as a position in `frames`.
        frames: the ways in which the files measure.
    """

    stated: pd.DataFrame
    frames: Sequence[Frame]


class Placement(NamedTuple):
    """`(N, 2)` arrays, with a row a fixation.

    Attributes:
        points: in the image's pixels.
        zooms: screen pixels for each image pixel.
        corners: the image's top-left corner on the screen, or NaN where nothing says so.
    """

    points: np.ndarray
    zooms: np.ndarray
    corners: np.ndarray


def with_axes(screen: Screen, axes: Screen) -> Screen:
    """The user's `screen`, with a format's `axes` for what it leaves unsaid."""
    changes_axes = screen.origin == "center" or screen.units not in (None, "pixels")
    if changes_axes and screen.y_up is None and axes == Screen():
        # Positions fit an image just as well upside down, so no later check could notice.
        raise ValueError(
            "say which way y grows: `Screen(y_up=True)` if upwards, as in PsychoPy, or `Screen(y_up=False)`."
        )
    unsaid = [name for name in ("origin", "y_up", "units") if getattr(screen, name) is None]
    return dataclasses.replace(screen, **{name: getattr(axes, name) for name in unsaid})


def _pairs(stated: pd.DataFrame, across: str, down: str) -> np.ndarray:
    return stated.reindex(columns=[across, down]).to_numpy(float)


def _sizes(stated: pd.DataFrame, of: str) -> np.ndarray:
    sizes = _pairs(stated, f"{of}_width", f"{of}_height")
    return np.where(sizes > 0, sizes, np.nan)


def _or(known: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(known), otherwise, known)


def _require_full_screen(extents: np.ndarray, screen_sizes: np.ndarray) -> None:
    """For images of which a file says only what screen they were on. Some programs centre them, and some scale."""
    differs = (extents != screen_sizes).any(axis=1)
    if differs.any():
        width, height = screen_sizes[differs][0]
        raise ValueError(
            f"it says that the screen was {width:g}×{height:g}, but not where the images were, which have another "
            f"size. Set `Screen(scale='fit')` if they were as large as fits, `Screen(size=({width:g}, {height:g}))` "
            "if they were centred at their own size, or `Screen(offset=(X, Y))`."
        )


def _check_unknown_screen(shown_sizes: np.ndarray, screen: Screen) -> None:
    """For positions that depend on a screen whose size nothing gives. The images must then have filled it."""
    if screen.offset is not None:
        raise ValueError("with these axes, `Screen(offset=...)` needs `Screen(size=(WIDTH, HEIGHT))`.")
    aspects = shown_sizes[:, 0] / shown_sizes[:, 1]
    is_relative = screen.units in ("fractions", "norm", "heights")
    if is_relative and aspects.max() > _SAME_ASPECT * aspects.min():
        raise ValueError(
            "its positions are shares of the screen, and the images differ in shape, so they did not all fill it. "
            "Give `Screen(size=(WIDTH, HEIGHT))`, and `Screen(scale='fit')` or another scale if they were scaled. "
            "If the positions are shares of each image, set `Screen(scale='stretch')` with that size."
        )


def _place_in_frame(
    points: np.ndarray, extents: np.ndarray, stated: pd.DataFrame, frame: Frame, screen: Screen, log: Log
) -> Placement:
    screen = with_axes(screen, frame.axes)
    screen_sizes = _sizes(stated, "screen")
    if screen.size is not None:
        screen_sizes[:] = screen.size

    stated_sizes = _sizes(stated, "image")
    zooms = screen.zoom(extents, screen_sizes)
    if screen.scale == 1:
        zooms = _or(stated_sizes / extents, zooms)
    shown_sizes = extents * zooms

    centers = _pairs(stated, "image_center_x", "image_center_y")
    stated_corners = _or(_pairs(stated, "image_left", "image_top"), centers - shown_sizes / 2)
    is_stated = np.isfinite(stated_corners).all(axis=1)
    has_screen = np.isfinite(screen_sizes).all(axis=1)
    corners = screen.corner(shown_sizes, screen_sizes)
    if not screen.places_image:
        corners = _or(stated_corners, corners)
    known_corners = np.where((is_stated | has_screen | screen.places_image)[:, None], corners, np.nan)
    if is_stated.any():
        by_settings = "`screen` says where the images were, in place of what the file states."
        log.note(by_settings if screen.places_image else "Each image's place on the screen is as the file states.")

    if frame.on_image:
        on_image = screen.to_pixels(points, shown_sizes, frame.pixels_per_degree)
        return Placement(on_image / zooms, zooms, known_corners)

    if screen.size is None and not screen.places_image:
        is_guessed = has_screen & ~is_stated & np.isnan(stated_sizes).any(axis=1)
        _require_full_screen(extents[is_guessed], screen_sizes[is_guessed])
    if screen.needs_size and not has_screen.all():
        _check_unknown_screen(shown_sizes[~has_screen], screen)
        log.note("The screen's size is not known, so each image is taken to have filled it (`Screen(size=...)`).")
    is_unplaced = ~has_screen & ~is_stated
    if frame.on_screen and not screen.places_image and is_unplaced.any():
        require_screen_like(points[is_unplaced], shown_sizes[is_unplaced], screen)
    on_screen = screen.to_pixels(points, _or(screen_sizes, shown_sizes), frame.pixels_per_degree)
    return Placement((on_screen - corners) / zooms, zooms, known_corners)


def place(
    positions: pd.DataFrame, extents: np.ndarray, screen: Screen, geometry: Geometry | None, log: Log
) -> Placement:
    """Put fixations on their images.

    A `scale` or `offset` that the user gave wins over the file's. Otherwise the file's geometry holds, row by row.

    Args:
        positions: `x` and `y`, as the files have them.
        extents: the width and height of each row's image.
        screen: what the user said.
        geometry: what the files state, by the index of `positions`.
        log: takes what was assumed.
    """
    if geometry is None:
        geometry = Geometry(pd.DataFrame({"frame": 0}, positions.index), [Frame()])
    stated = geometry.stated.loc[positions.index]
    points = positions[["x", "y"]].to_numpy(float)
    placement = Placement(*np.empty((3, *points.shape)))
    for number, rows in stated.groupby("frame").indices.items():
        part = _place_in_frame(points[rows], extents[rows], stated.iloc[rows], geometry.frames[number], screen, log)
        for whole, values in zip(placement, part, strict=True):
            whole[rows] = values
    return placement
