"""A data set from a user's own files."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from saliency_torch.data.assemble import assemble, keep_readable
from saliency_torch.data.columns import pick_group_columns
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.fixations import FixationReader
from saliency_torch.data.outlines import read_outlines
from saliency_torch.data.paths import find_images, some_of
from saliency_torch.data.screen import Screen
from saliency_torch.data.tables import read_table, to_text
from saliency_torch.layers.base import require
from saliency_torch.storage import PathLike


def add_groups(dataset: Dataset, source: PathLike | pd.DataFrame | None) -> Dataset:
    """Give the observers their groups from a table with the columns `observer` and `group`."""
    if source is None:
        return dataset
    name = "The DataFrame" if isinstance(source, pd.DataFrame) else source
    try:
        table, _ = read_table(
            source if isinstance(source, pd.DataFrame) else Path(str(source)).expanduser(), pick_group_columns
        )
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from error
    table = table.apply(to_text)
    table["group"] = table.group.groupby(table.group.str.casefold()).transform("first")  # "Old" is "old".
    table = table.drop_duplicates()
    table = table[table.group != ""]
    if (twice := table.observer.duplicated()).any():
        raise ValueError(f"{name}: row {twice.idxmax()} puts an observer in a second group. Keep one.")
    groups = dict(zip(table.observer, table.group, strict=True))
    if missing := [observer for observer in dataset.observers if observer not in groups]:
        raise ValueError(f"{name} gives no group for {some_of(missing)}. Add them; ids are text, so 007 is not 7.")
    dataset.groups = {observer: groups[observer] for observer in dataset.observers}
    return dataset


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
) -> Dataset:
    """Read images and, if given, fixations, outlines and observers' groups.

    Args:
        images: a folder, glob or file.
        fixations: a table of fixations or gaze samples: a file, folder, glob or DataFrame.
        outlines: LabelMe XML, labelme JSON, COCO JSON or label images: a file, folder or glob.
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
    """
    require(starting_cross in ("auto", True, False), "data.starting_cross to be auto, true or false", starting_cross)
    reader = FixationReader(columns or {}, decimal, time_unit, samples, velocity_deg_s, pixels_per_degree)
    dataset = Dataset(Path(str(images)).name or "files", find_images(images), pixels_per_degree=pixels_per_degree)
    if fixations is not None:
        source = "The DataFrame" if isinstance(fixations, pd.DataFrame) else str(fixations)
        rows = reader.read(fixations, dataset.log)
        dataset.stimuli, dataset.fixations = assemble(
            rows, dataset.stimuli, screen or Screen(), dataset.log, source, starting_cross, check_fit
        )
    if outlines is not None:
        dataset.stimuli = keep_readable(dataset.stimuli, dataset.log)
        dataset.outlines = read_outlines(outlines, dataset.stimuli, dataset.log)
    return add_groups(dataset, observers)
