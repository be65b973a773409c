"""The checks and conversions that every source of fixations goes through."""

import logging

import numpy as np
import pandas as pd

from saliency_torch.data.levels import FIXATION_COLUMNS
from saliency_torch.data.log import Log
from saliency_torch.data.paths import NameIndex, some_of
from saliency_torch.data.screen import Screen, misfit
from saliency_torch.runtime.images import Stimulus, readable

_CROSS_RADIUS = 0.04
"""How near to one spot, as a share of the image's sides, most trials must start for it to be a cross."""


def keep_readable(stimuli: list[Stimulus], log: Log) -> list[Stimulus]:
    """The images whose files are whole. The others are named in the log."""
    whole = readable(stimuli, log.unreadable)
    if stimuli and not whole:
        raise ValueError(f"No image could be read. {log.unreadable[0]}")
    return whole


def _drop(rows: pd.DataFrame, unwanted: np.ndarray | pd.Series, reason: str, log: Log) -> pd.DataFrame:
    """Drop rows, and the saccades that started from them."""
    unwanted = np.asarray(unwanted)
    log.drop(reason, unwanted.sum())
    return rows.assign(follows=rows.follows & ~np.roll(unwanted, 1))[~unwanted]


def _match_images(rows: pd.DataFrame, stimuli: list[Stimulus], source: str, log: Log) -> pd.DataFrame:
    """Replace image names by positions in `stimuli`."""
    index = NameIndex([stimulus.name for stimulus in stimuli])
    found = {name: index.find(name, source) for name in rows.image.unique()}
    unknown = [name for name, position in found.items() if position is None]
    if len(unknown) == len(found):
        raise ValueError(
            f"{source}: no image name, such as {some_of(unknown)}, matches a file, such as "
            f"{some_of([s.name for s in stimuli], 2)}. Check data.images and data.columns.image."
        )
    if unknown:
        log.note(f"No file was found for the images {some_of(unknown, 8)}.")
        logging.getLogger(__name__).warning("%s Their fixations are left out.", log.notes[-1])
    rows = _drop(rows, rows.image.isin(unknown), "Fixations on images with no file", log)
    return rows.assign(image=rows.image.map(found).astype(int))


def _start_on_cross(unit_points: np.ndarray, first: np.ndarray) -> bool:
    if first.sum() < 8 or first.all():
        return False
    near = np.hypot(*(unit_points - np.median(unit_points[first], 0)).T) < _CROSS_RADIUS
    return bool(near[first].mean() > 0.75 and near[~first].mean() < 0.4)


def assemble(
    rows: pd.DataFrame,
    stimuli: list[Stimulus],
    screen: Screen,
    log: Log,
    source: str,
    starting_cross: bool | str,
    check_fit: bool = True,
) -> tuple[list[Stimulus], pd.DataFrame]:
    """A `Dataset`'s images and fixations. Images with no scored fixation are left out.

    `rows` has `observer`, `image` (a name), `x` and `y` on the screen, `follows`, and `first` (of a
    showing), with each showing's fixations together and in order.
    """
    rows = rows.reset_index(drop=True)
    starts = rows["first"] | (rows[["observer", "image"]] != rows[["observer", "image"]].shift()).any(axis=1)
    rows["trial"] = starts.groupby(rows.observer).cumsum()
    rows["order"] = rows.groupby(["observer", "trial"]).cumcount() + 1
    rows = _drop(rows, ~np.isfinite(rows[["x", "y"]]).all(axis=1), "Fixations with no position", log)
    if rows.empty:
        raise ValueError(f"{source} holds no fixation with a position and an image.")
    rows = _match_images(rows, stimuli, source, log)
    whole = set(keep_readable([stimuli[i] for i in np.unique(rows.image)], log))
    usable = np.array([stimulus in whole for stimulus in stimuli])
    rows = _drop(rows, ~usable[rows.image], "Fixations on unreadable images", log)

    extents = np.array([s.size[::-1] if s in whole else (1, 1) for s in stimuli])
    zooms = np.sqrt(screen.zoom(extents).prod(1)).tolist()
    stimuli = [stimulus.shown_at(zoom) for stimulus, zoom in zip(stimuli, zooms, strict=True)]
    points = screen.to_image(rows[["x", "y"]].to_numpy(float), extents[rows.image])
    unit_points = points / extents[rows.image]
    if check_fit and (reason := misfit(unit_points)):
        (left, top), (right, bottom) = np.quantile(points, [0.01, 0.99], 0)
        width, height = np.median(extents[usable], 0)
        raise ValueError(
            f"{source}: {reason} (x spans {left:.4g} to {right:.4g} and y {top:.4g} to {bottom:.4g}, on images of "
            f"about {width:.0f}×{height:.0f}). Say where the images were shown with data.screen.size=[width,height], "
            "data.screen.scale or data.screen.offset. If the coordinates are right, set data.check_fit=false."
        )
    first = rows["first"].to_numpy()
    if starting_cross == "auto":
        starting_cross = _start_on_cross(unit_points, first)
        log.note(
            "Trials start at one spot, which is taken as a cross: first fixations are not scored (data.starting_cross)."
            if starting_cross
            else "No starting cross was detected, so first fixations are scored (data.starting_cross)."
        )
    rows = rows.assign(x=points[:, 0], y=points[:, 1], scored=~(first & starting_cross))
    rows = _drop(rows, ((unit_points < 0) | (unit_points >= 1)).any(1), "Fixations off the image", log)
    seen = np.unique(rows.image[rows.scored])
    if not len(seen):
        raise ValueError(f"{source} holds no fixation to score. Check data.screen and data.starting_cross.")
    rows = _drop(rows, ~rows.image.isin(seen), "Starting fixations on images with no others", log)
    log.drop("Images with no fixations", len(stimuli) - len(seen) - len(log.unreadable))
    rows = rows.assign(image=seen.searchsorted(rows.image)).sort_values(["image", "observer"], kind="stable")
    return [stimuli[i] for i in seen], rows.filter(FIXATION_COLUMNS)
