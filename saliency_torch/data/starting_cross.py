"""Whether trials began with the gaze on a fixation cross."""

import numpy as np
import pandas as pd

from saliency_torch.data.log import Log

_FEWEST_TRIALS = 8

_WIDEST_SPOT = 0.2
"""As a share of the image's sides. Anything wider is a part of the image, and not a spot."""

_CONTRAST = 0.5
_CONTRAST_IF_UNDER_WAY = 0.35
_CONTRAST_IF_LATE = 0.7
"""How much larger a share of first than of second fixations must lie near one spot, by when the first began."""

_UNDER_WAY_MS = 50
"""A fixation that began by then cannot have been aimed at anything in the image."""

_LATE_MS = 150
"""One that began after that may have followed a first saccade, to the image's main object."""


def _needed_contrast(onsets: pd.Series, trials: int) -> float:
    needed = _CONTRAST
    typical = onsets.median()
    # Onsets that are all 0 may have been counted from the first fixation, and then say nothing.
    if typical <= _UNDER_WAY_MS and onsets.any():
        needed = _CONTRAST_IF_UNDER_WAY
    elif typical > _LATE_MS:
        needed = _CONTRAST_IF_LATE
    by_chance = 1.36 * np.sqrt(2 / trials)  # Kolmogorov and Smirnov's 5% bound for two samples.
    return max(needed, by_chance)


def has_starting_cross(rows: pd.DataFrame, unit_points: np.ndarray, log: Log) -> bool:
    """Whether first fixations gather at one spot far more than second ones do, at whichever radius shows that best.

    Args:
        rows: with `order`, and `onset` if known.
        unit_points: their positions, as shares of the images' sides.
        log: takes the verdict.
    """
    is_first = (rows.order == 1).to_numpy()
    is_second = (rows.order == 2).to_numpy()
    trials = min(is_first.sum(), is_second.sum())
    if trials >= _FEWEST_TRIALS:
        distances = np.linalg.norm(unit_points - np.median(unit_points[is_first], axis=0), axis=1)
        radii = np.sort(distances[is_first])
        first_within = radii.searchsorted(radii, "right") / len(radii)
        second_within = np.sort(distances[is_second]).searchsorted(radii, "right") / is_second.sum()
        contrasts = np.where(radii <= _WIDEST_SPOT, first_within - second_within, 0)
        best = contrasts.argmax()
        onsets = rows.reindex(columns=["onset"]).onset[is_first]
        if contrasts[best] > _needed_contrast(onsets, trials):
            log.note(
                f"Trials start at one spot, which holds {first_within[best]:.0%} of first fixations and "
                f"{second_within[best]:.0%} of second ones. It is taken as a cross: first fixations are not scored "
                "(`starting_cross`)."
            )
            return True
    log.note("No starting cross was detected, so first fixations are scored (`starting_cross`).")
    return False
