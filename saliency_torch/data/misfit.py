"""Noticing fixations that do not fit their images, and saying which setting would mend that."""

import numpy as np
import pandas as pd

from saliency_torch.data.screen import Screen

_MONITORS = (
    (1280, 720),
    (1280, 800),
    (1280, 960),
    (1280, 1024),
    (1360, 768),
    (1366, 768),
    (1440, 900),
    (1600, 900),
    (1680, 1050),
    (1920, 1080),
    (1920, 1200),
    (2560, 1440),
)
"""The usual sizes of trackers' screens. Images of a larger size are as often scaled down to one of these."""

_SMALL_IMAGE = (1024, 768)
"""On any larger screen, so many positions lie off an image up to this size that `require_fit` notices."""

_MONITOR_SHAPES = np.array([5 / 4, 4 / 3, 16 / 10, 16 / 9])

_NARROW_SHAPE = 1.5
_SIDE_BAR = 0.11
"""The share of a 16:9 screen that lies beside a narrow image on each side, less a tracker's error."""


def _misfit(unit_points: np.ndarray) -> str | None:
    """Why points, as shares of their images' sides, plainly do not belong to those images; or None."""
    is_before = (unit_points < 0).any(axis=1)
    is_after = (unit_points >= 1).any(axis=1)
    is_off = is_before | is_after
    share_off = is_off.mean()
    many_off = is_off.sum() >= 10
    middle = np.median(unit_points, axis=0)
    if share_off > 0.5 or (many_off and share_off > 0.2):
        return f"{share_off:.0%} of the fixations lie off their images"

    leans_after = is_after.sum() > 10 * is_before.sum() and middle.max() > 0.6
    leans_before = is_before.sum() > 10 * is_after.sum() and middle.min() < 0.4
    if many_off and share_off > 0.025 and (leans_after or leans_before):
        return f"{share_off:.0%} of the fixations lie off their images, nearly all towards one corner"
    if len(unit_points) >= 5 and unit_points.max() < 0.02:
        return "the coordinates are too small to be pixels"
    reach = np.quantile(unit_points, 0.99, axis=0)
    if len(unit_points) >= 100 and reach.max() < 0.6 and middle.max() < 0.33:
        return "the fixations reach only the top-left part of their images"
    return None


def _has_side_bars(shares: np.ndarray) -> bool:
    """Whether many positions, as shares of a screen, reach its top and bottom but avoid its sides."""
    (left, top), (right, bottom) = np.quantile(shares, [0.01, 0.99], axis=0)
    return len(shares) >= 100 and left > _SIDE_BAR and right < 1 - _SIDE_BAR and bottom - top > 1.1 * (right - left)


def require_screen_like(positions: np.ndarray, extents: np.ndarray, screen: Screen) -> None:
    """Raise unless images can be believed to have filled a screen of unknown size, on which `positions` are."""
    sizes = pd.DataFrame(extents).drop_duplicates().to_numpy()
    width, height = sizes.max(axis=0)
    if screen.units == "fractions":
        is_believable = np.isclose(width / height, _MONITOR_SHAPES, rtol=0.02).any()
        is_believable &= width / height > _NARROW_SHAPE or not _has_side_bars(positions)
    else:
        is_believable = (sizes <= _SMALL_IMAGE).all() or (len(sizes) == 1 and (width, height) in _MONITORS)
    if not is_believable:
        raise ValueError(
            f"its positions are on a screen whose size it does not give, and images of up to {width:g}×{height:g} may "
            "not have filled that. Give `Screen(size=(WIDTH, HEIGHT))`, with `Screen(scale='fit')` if they were as "
            "large as fits, or `Screen(scale='stretch')` if they were stretched over it."
        )


def _advice(positions: np.ndarray, screen: Screen) -> str:
    """The settings that the file's own values point to. An offset would mirror positions whose y grows upwards."""
    direction = "`Screen(y_up=True)` if y grows upwards, as in PsychoPy, or `Screen(y_up=False)`"
    reach = np.quantile(np.abs(positions), 0.95)
    surrounds_zero = (positions < 0).any(axis=1).mean() > 0.3
    if surrounds_zero and not screen.is_centered:
        return (
            f"If they are from the screen's centre, set `Screen(origin='center')` with {direction}. If they are not "
            "pixels, set `Screen(units='degrees')`, `Screen(units='heights')` or `Screen(units='norm')` too."
        )
    if reach <= 1.5 and screen.units is None:
        return f"If they are shares of the screen's sides, set `Screen(units='fractions')` with {direction}."
    if screen.is_centered and (positions < 0).any(axis=1).mean() < 0.05:
        return "Hardly any is negative, so they are not from the centre. If from a corner, set `Screen(origin=0)`."
    return (
        "Say where the images were shown with `screen=Screen(size=(WIDTH, HEIGHT))`, `Screen(scale=...)` or "
        "`Screen(offset=(X, Y))`; and set `Screen(y_up=True)` if y grows upwards, and `Screen(units=...)` if they "
        "are not pixels."
    )


def require_fit(positions: pd.DataFrame, points: np.ndarray, extents: np.ndarray, screen: Screen) -> None:
    """Raise if `points`, which the file had as `positions`, plainly do not belong to images of those `extents`."""
    reason = _misfit(points / extents)
    if reason is None:
        return
    recorded = positions[["x", "y"]].to_numpy(float)
    (left, top), (right, bottom) = np.quantile(recorded, [0.01, 0.99], axis=0)
    width, height = np.median(extents, axis=0)
    raise ValueError(
        f"{reason} (x spans {left:.4g} to {right:.4g} and y {top:.4g} to {bottom:.4g}, for images of about "
        f"{width:.0f}×{height:.0f}). {_advice(recorded, screen)} If the coordinates are right, set `check_fit=False`."
    )
