"""A data set from a user's own files."""

import statistics
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from saliency_torch.checks import require, require_choice, require_positive
from saliency_torch.data.assemble import keep_readable, place_fixations, places_on
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.geometry import Geometry
from saliency_torch.data.lifting import lift_columns
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.reader import read_outlines
from saliency_torch.data.paths import NameIndex, find_images
from saliency_torch.data.screen import Screen
from saliency_torch.data.side_table import TableSource
from saliency_torch.data.side_tables import SideTables
from saliency_torch.data.trackers.format import Request
from saliency_torch.data.trackers.pymovements import to_frame
from saliency_torch.data.trackers.reader import DATA_FRAME, Fixations, no_image_column, read_fixations
from saliency_torch.data.trackers.recording import ROLES
from saliency_torch.data.trackers.steps.eyes import EYES
from saliency_torch.data.trackers.steps.merge import with_trial_ids
from saliency_torch.data.trackers.steps.table import MILLISECONDS
from saliency_torch.runtime.images import Stimulus, readable
from saliency_torch.storage import PathLike


def _image_size(name: str, images: list[Stimulus], index: NameIndex) -> tuple[int, int] | None:
    for image in readable([images[position] for position in index.candidates(name)[:1]], []):
        height, width = image.size
        return width, height
    return None


def _with_files_and_trials(
    read: Fixations, side_tables: SideTables, images: list[Stimulus], source: str, log: Log
) -> tuple[pd.DataFrame, bool]:
    """The rows, each with its image's name and its trial, and whether those trials are the lab's own ids."""
    rows = read.rows
    if "image" not in rows and not (side_tables.give_images and "trial" in rows):
        if len(images) > 1:
            raise no_image_column(source, [*read.headings.values(), *rows.columns.difference(ROLES, sort=False)])
        log.note(f"The table has no image column, so all its rows are taken as on the only image, {images[0].name}.")
        rows = rows.assign(image=images[0].name)
    rows = side_tables.with_image_files(rows, images)

    found = NameIndex.of(images).find_all(rows.image.unique(), source)
    files = {name: name if position is None else images[position].name for name, position in found.items()}
    rows, has_trial_ids = with_trial_ids(rows, read.showing, rows.image.map(files), log)
    if not read.is_tidy:
        ids = pd.DataFrame({"observer": rows.observer, "showing": read.showing})
        rows = rows.loc[ids.sort_values(["observer", "showing"], kind="stable").index]
    return rows, has_trial_ids


def _stated_pixels_per_degree(geometry: Geometry, log: Log) -> float | None:
    stated = [frame.pixels_per_degree for frame in geometry.frames if frame.pixels_per_degree]
    if not stated:
        return None
    usual = statistics.median(stated)
    log.note(f"The files state {usual:.4g} pixels a degree (`pixels_per_degree`).")
    return usual


def load_files(
    images: PathLike,
    fixations: PathLike | pd.DataFrame | None = None,
    outlines: PathLike | None = None,
    observers: TableSource | None = None,
    *,
    trials: TableSource | None = None,
    stimuli: TableSource | None = None,
    select: str | None = None,
    columns: Mapping[str, str | None] | None = None,
    screen: Screen | None = None,
    pixels_per_degree: float | None = None,
    starting_cross: bool | str = "auto",
    eye: str = "auto",
    samples: bool | str = "auto",
    velocity_deg_s: float = 22.0,
    time_unit: str = "ms",
    decimal: str = "auto",
    check_fit: bool = True,
    outline_coordinates: str = "auto",
) -> Dataset:
    """Read a lab's images, what its tracker exported, and its other tables.

    Args:
        images: a folder, glob or file.
        fixations: fixations or gaze samples in any known format: a file, folder, glob or DataFrame (of pandas or
            polars), or pymovements' `Events` or `Gaze`.
        outlines: a labelling tool's files, tables of regions, label images or masks: a file, folder or glob.
        observers: a table with a row an observer, and any columns, such as `group`.
        trials: a table with a row a trial, and any columns. It may say which image each trial showed.
        stimuli: a table with a row an image, and any columns. It may give the files of the lab's image ids.
        select: a condition that fixations must meet, as `Dataset.select` takes it.
        columns: the heading for each role whose name is not known, such as `{"image": "page_name"}`. An empty
            text says that the table has no such column.
        screen: where the images were shown and how positions are measured, as far as the files do not say.
        pixels_per_degree: on the screen.
        starting_cross: whether each trial's first fixation is on a cross, and so is not scored; or `auto`.
        eye: which to keep where both are listed: `left`, `right`, or `auto` for the one with more data.
        samples: whether to detect fixations in the rows, as raw gaze samples; or `auto`.
        velocity_deg_s: samples slower than this belong to fixations.
        time_unit: `s`, `ms` or `us`, where neither the format nor the heading says.
        decimal: `point` or `comma`, for numbers that could be read both ways.
        check_fit: whether to stop if the fixations plainly do not fit the images.
        outline_coordinates: whether tables of regions and `.ias` files are in the `image`'s pixels or the `screen`'s.

    Returns:
        The data set. Its `log` says what was decided and left out.

    Example:
        >>> screen = Screen(size=(1920, 1080), scale="fit")
        >>> dataset = load_files("images", "report.xls", trials="trials.csv", screen=screen)  # doctest: +SKIP
    """
    headings = {role: str(name) for role, name in (columns or {}).items() if name is not None}
    require(set(headings) <= set(ROLES), f"`columns` to name roles among {', '.join(ROLES)}", list(headings))
    require(screen is None or isinstance(screen, Screen), "`screen` to be a Screen", screen)
    require_choice("starting_cross", starting_cross, ("auto", True, False))
    require_choice("samples", samples, ("auto", True, False))
    require_choice("eye", eye, EYES)
    require_choice("time_unit", time_unit, tuple(MILLISECONDS))
    require_choice("decimal", decimal, ("auto", "point", "comma"))
    require_positive("velocity_deg_s", velocity_deg_s)
    if pixels_per_degree is not None:
        require_positive("pixels_per_degree", pixels_per_degree)

    log = Log()
    screen = screen or Screen()
    all_images = find_images(images)
    shown = all_images
    rows = None
    has_trial_ids = False
    if fixations is None:
        side_tables = SideTables(trials, observers, stimuli, headings, decimal)
    else:
        index = NameIndex.of(all_images)
        request = Request(
            is_image=lambda name: bool(index.candidates(name)),
            image_size=lambda name: _image_size(name, all_images, index),
            log=log,
            columns=headings,
            screen=screen,
            pixels_per_degree=pixels_per_degree,
            samples=samples,
            velocity_deg_s=velocity_deg_s,
            eye=eye,
            time_unit=time_unit,
            decimal=decimal,
        )
        others = [place for place in (trials, observers, stimuli, outlines) if isinstance(place, str | Path)]
        fixations = to_frame(fixations)
        read = read_fixations(fixations, request, {Path(place).expanduser().resolve() for place in others})
        source = DATA_FRAME if isinstance(fixations, pd.DataFrame) else str(fixations)
        side_tables = SideTables(trials, observers, stimuli, read.headings, decimal)
        rows, has_trial_ids = _with_files_and_trials(read, side_tables, all_images, source, log)
        placed = place_fixations(rows, all_images, screen, log, source, starting_cross, check_fit, read.geometry)
        shown = placed.stimuli
        rows = placed.fixations
        pixels_per_degree = pixels_per_degree or _stated_pixels_per_degree(read.geometry, log)

    objects = None
    if outlines is not None:
        shown = keep_readable(shown, log)
        places = places_on(screen, shown) if fixations is None else placed.places
        objects = read_outlines(outlines, shown, log, places, outline_coordinates)
    dataset = Dataset(Path(str(images)).name or "files", shown, rows, pixels_per_degree, objects, log=log)
    dataset = lift_columns(side_tables.join(dataset, has_trial_ids, all_images))
    return dataset if select is None else dataset.select(select)
