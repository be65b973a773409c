"""Putting fixations on their images: the checks and conversions that every source of fixations goes through."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.geometry import Geometry, place
from saliency_torch.data.log import Log
from saliency_torch.data.misfit import require_fit
from saliency_torch.data.outlines.placement import Place, Places
from saliency_torch.data.paths import NameIndex, some_of
from saliency_torch.data.screen import Screen
from saliency_torch.data.starting_cross import has_starting_cross
from saliency_torch.data.trackers.sequence import changes
from saliency_torch.runtime.images import Stimulus, readable


class Placed(NamedTuple):
    """What a `Dataset` is made of.

    Attributes:
        stimuli: those with a scored fixation.
        fixations: in the images' pixels. `image` is a position in `stimuli`.
        places: where each image was on the screen, by its name; None if that varied or is unknown. There are
            none at all if the fixations came in the images' own pixels.
    """

    stimuli: list[Stimulus]
    fixations: pd.DataFrame
    places: Places | None


def keep_readable(stimuli: list[Stimulus], log: Log) -> list[Stimulus]:
    """The images whose files are whole. The others are named in the log."""
    whole = readable(stimuli, log.unreadable)
    if stimuli and not whole:
        raise ValueError(f"No image could be read. {log.unreadable[0]}")
    return whole


def _drop(rows: pd.DataFrame, is_unwanted: np.ndarray | pd.Series, reason: str, log: Log) -> pd.DataFrame:
    """Drop rows and count them. The gap that this leaves in `order` keeps a saccade from spanning them."""
    log.drop(reason, is_unwanted.sum())
    return rows[~is_unwanted] if is_unwanted.any() else rows


def _match_images(rows: pd.DataFrame, stimuli: list[Stimulus], source: str, log: Log) -> pd.DataFrame:
    """Replace image names by positions in `stimuli`."""
    codes, names = pd.factorize(rows.image)
    found = NameIndex.of(stimuli).find_all(names, source)
    unknown = [name for name, position in found.items() if position is None]
    if len(unknown) == len(found):
        files = [stimulus.name for stimulus in stimuli]
        raise ValueError(
            f"{source}: no image name, such as {some_of(unknown)}, matches a file, such as {some_of(files, 2)}. "
            "Check `images` and `columns={'image': NAME}`, or give the names' files in a table of `stimuli`."
        )
    if unknown:
        note = f"No file was found for the images {some_of(unknown, 8)}."
        log.note(note)
        logging.getLogger(__name__).warning("%s Their fixations are left out.", note)
    positions = np.array([-1 if found[name] is None else found[name] for name in names])[codes]
    return _drop(rows.assign(image=positions), positions < 0, "Fixations on images with no file", log)


def _extents(stimuli: list[Stimulus], used: np.ndarray, log: Log) -> np.ndarray:
    """Each image's width and height, or NaN if it is not `used` or cannot be read."""
    whole = set(keep_readable([stimuli[image] for image in used], log))
    unknown = (np.nan, np.nan)
    return np.array([stimulus.size[::-1] if stimulus in whole else unknown for stimulus in stimuli], float)


def _is_scored(rows: pd.DataFrame, unit_points: np.ndarray, starting_cross: bool | str, log: Log) -> pd.Series:
    if starting_cross == "auto":
        if "scored" in rows:
            return rows.scored
        starting_cross = has_starting_cross(rows, unit_points, log)
    return (rows.order != 1) | (not starting_cross)


def _as_shown(stimuli: list[Stimulus], images: np.ndarray, zooms: np.ndarray, log: Log) -> list[Stimulus]:
    """The images, each with the zoom at which it was usually shown."""
    by_image = pd.Series(np.sqrt(zooms.prod(axis=1))).groupby(images)
    if (by_image.max() > 1.02 * by_image.min()).any():
        log.note("Some images were shown at several sizes. Lengths on the screen take each at its usual size.")
    usual = by_image.median().to_dict()
    return [stimulus.shown_at(usual.get(image, 1.0)) for image, stimulus in enumerate(stimuli)]


def _places(stimuli: list[Stimulus], images: np.ndarray, shown_sizes: np.ndarray, corners: np.ndarray) -> Places | None:
    if np.isnan(corners).all():
        return None
    rectangles = pd.DataFrame(np.column_stack([corners, shown_sizes])).groupby(images)
    is_steady = (rectangles.max(skipna=False) - rectangles.min(skipna=False) <= 1).all(axis=1)
    places: dict[str, Place | None] = {}
    for image, left, top, width, height in rectangles.first().itertuples():
        places[stimuli[image].name] = (left, top, width, height) if is_steady[image] else None
    return places


def places_on(screen: Screen, stimuli: list[Stimulus]) -> Places | None:
    """Where readable images were by `screen` alone, or None if it does not say."""
    if screen.size is None and not screen.places_image:
        return None
    extents = np.array([stimulus.size[::-1] for stimulus in stimuli], float)
    zooms = screen.zoom(extents)
    return _places(stimuli, np.arange(len(stimuli)), extents * zooms, screen.corner(extents * zooms))


def place_fixations(
    rows: pd.DataFrame,
    stimuli: list[Stimulus],
    screen: Screen,
    log: Log,
    source: str,
    starting_cross: bool | str,
    check_fit: bool = True,
    geometry: Geometry | None = None,
) -> Placed:
    """`assemble`, for rows that have their `trial` and `order`, and whose files may state their `geometry`.

    The rows stay in their order.
    """
    rows = _drop(rows, ~np.isfinite(rows[["x", "y"]]).all(axis=1), "Fixations with no position", log)
    if rows.empty:
        raise ValueError(f"{source} holds no fixation with a position and an image.")
    rows = _match_images(rows, stimuli, source, log)
    image_extents = _extents(stimuli, np.unique(rows.image), log)
    rows = _drop(rows, np.isnan(image_extents[rows.image, 0]), "Fixations on unreadable images", log)

    images = rows.image.to_numpy()
    extents = image_extents[images]
    try:
        placement = place(rows, extents, screen, geometry, log)
        if check_fit:
            require_fit(rows, placement.points, extents, screen)
    except ValueError as error:
        raise ValueError(f"{source}: {error}") from error
    places = _places(stimuli, images, extents * placement.zooms, placement.corners)
    stimuli = _as_shown(stimuli, images, placement.zooms, log)

    x, y = placement.points.T
    unit_points = placement.points / extents
    rows = rows.assign(x=x, y=y, scored=_is_scored(rows, unit_points, starting_cross, log))
    is_off = ((unit_points < 0) | (unit_points >= 1)).any(axis=1)
    rows = _drop(rows, is_off, "Fixations off the image", log)

    seen = np.unique(rows.image[rows.scored])
    if not len(seen):
        raise ValueError(f"{source} holds no fixation to score. Check `screen` and `starting_cross`.")
    rows = _drop(rows, ~rows.image.isin(seen), "Starting fixations on images with no others", log)
    log.drop("Images with no fixations", len(stimuli) - len(seen) - len(log.unreadable))
    return Placed([stimuli[image] for image in seen], rows.assign(image=seen.searchsorted(rows.image)), places)


def assemble(
    rows: pd.DataFrame,
    stimuli: list[Stimulus],
    screen: Screen,
    log: Log,
    source: str,
    starting_cross: bool | str,
    check_fit: bool = True,
) -> tuple[list[Stimulus], pd.DataFrame]:
    """The images and fixations of a `Dataset`, from rows that are known to be fixations.

    Args:
        rows: `observer`, `image` (a name), and `x` and `y` on the screen, with each showing's rows together and in
            order. Other columns of `Dataset.fixations` are kept, and so are your own. Without `trial`, each
            observer's showings are numbered from 1, and without `order`, each showing's rows are.
        stimuli: all the images that were found.
        screen: where they were shown.
        log: takes what is left out: fixations with no position, with no file, or off their image.
        source: what messages call the rows.
        starting_cross: whether a trial's first fixation is on a cross, or `auto`.
        check_fit: whether to stop if the fixations plainly do not fit the images.

    Returns:
        The images that have a scored fixation, and the fixations by image and observer.
    """
    rows = rows.reset_index(drop=True)
    if "trial" not in rows:
        starts = changes(rows.filter(["observer", "image", "showing"]))
        rows["trial"] = starts.groupby(rows.observer).cumsum()
    if "order" not in rows:
        rows["order"] = rows.groupby(["observer", "image", "trial"]).cumcount() + 1
    rows = rows.drop(columns=["showing", "first", "gap"], errors="ignore")
    placed = place_fixations(rows, stimuli, screen, log, source, starting_cross, check_fit)
    return placed.stimuli, placed.fixations.sort_values(["image", "observer"], kind="stable")
