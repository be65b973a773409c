"""Noticing fixations that do not fit their images, and saying which setting would mend that."""

import numpy as np
import pandas as pd

from saliency_torch.data.screen import Screen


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
