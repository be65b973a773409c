"""A data set from a user's own files."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from saliency_torch.checks import require
from saliency_torch.data.assemble import assemble, keep_readable
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.placement import Place
from saliency_torch.data.outlines.reader import read_outlines
from saliency_torch.data.paths import find_images
from saliency_torch.data.screen import Screen
from saliency_torch.data.side_tables import join_and_select
from saliency_torch.data.trackers.reader import FixationReader
from saliency_torch.runtime.images import Stimulus
from saliency_torch.storage import PathLike


def _place(stimulus: Stimulus, screen: Screen) -> Place:
    """The image's left, top, width and height on the screen."""
    extent = np.array([stimulus.size[::-1]])
    zoom = screen.zoom(extent)
    left, top = (-screen.to_image(np.zeros((1, 2)), extent) * zoom)[0]
    width, height = (extent * zoom)[0]
    return left, top, width, height


def load_files(
    images: PathLike,
    fixations: PathLike | pd.DataFrame | None = None,
    outlines: PathLike | None = None,
    observers: PathLike | pd.DataFrame | None = None,
    *,
    columns: Mapping[str, str | None] | None = None,
    screen: Screen | None = None,
    pixels_per_degree: float | None = None,
    starting_cross: bool | str = "auto",
    samples: bool | str = "auto",
    velocity_deg_s: float = 22.0,
    time_unit: str = "ms",
    decimal: str = "auto",
    check_fit: bool = True,
    outline_coordinates: str = "auto",
) -> Dataset:
    """Read images and, if given, fixations, outlines and observers' groups.

    Args:
        images: a folder, glob or file.
        fixations: a table of fixations or gaze samples: a file, folder, glob or DataFrame.
        outlines: a labelling tool's files, tables of regions, label images or masks: a file, folder or glob.
        observers: a table with the columns `observer` and `group`.
        columns: the column for each role whose name is not known, such as `{"image": "page_name"}`.
        screen: where the images were shown, if the coordinates are the screen's.
        pixels_per_degree: on the screen.
        starting_cross: whether each trial's first fixation is on a cross, and so is not scored.
        samples: whether the rows are raw gaze samples.
        velocity_deg_s: samples slower than this belong to fixations.
        time_unit: of onsets and durations: `s`, `ms` or `us`.
        decimal: `point` or `comma`, for numbers that could be read both ways.
        check_fit: stop if the fixations plainly do not fit the images.
        outline_coordinates: whether tables of regions and `.ias` files are in the `image`'s pixels or the `screen`'s.
    """
    require(starting_cross in ("auto", True, False), "data.starting_cross to be auto, true or false", starting_cross)
    reader = FixationReader(columns or {}, decimal, time_unit, samples, velocity_deg_s, pixels_per_degree)
    log, found, rows = Log(), find_images(images), None
    if fixations is not None:
        source = "The DataFrame" if isinstance(fixations, pd.DataFrame) else str(fixations)
        found, rows = assemble(
            reader.read(fixations, log), found, screen or Screen(), log, source, starting_cross, check_fit
        )
    objects = None
    if outlines is not None:
        found = keep_readable(found, log)
        places = {stimulus.name: _place(stimulus, screen or Screen()) for stimulus in found}
        objects = read_outlines(outlines, found, log, places, outline_coordinates)
    dataset = Dataset(Path(str(images)).name or "files", found, rows, pixels_per_degree, objects, log=log)
    return join_and_select(dataset, observers=observers)
