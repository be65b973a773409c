"""Reading a user's files of fixations or gaze samples, whatever their formats."""

import dataclasses
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from saliency_torch.data.geometry import Geometry
from saliency_torch.data.levels import FIXATION_COLUMNS
from saliency_torch.data.tables import no_column
from saliency_torch.data.trackers.format import FileFormat, Request
from saliency_torch.data.trackers.steps import merge
from saliency_torch.data.trackers.steps.fixations import FileFixations, to_fixations
from saliency_torch.data.trackers.steps.images import NAME_IT
from saliency_torch.data.trackers.steps.sources import find_gaze_files
from saliency_torch.data.trackers.steps.table import read_recording
from saliency_torch.storage import PathLike

DATA_FRAME = "The DataFrame"
"""What messages call a table that has no file."""


class Fixations(NamedTuple):
    """What the files hold.

    Attributes:
        rows: a row a fixation, with the columns of `Dataset.fixations` that are known, and the user's own. `x` and
            `y` are as recorded, `image` is the file's name for it, and `trial` is the lab's, as text.
        showing: for each row, counting in the order of presentation.
        geometry: what the files say about the screen.
        headings: that the roles had.
        is_tidy: whether the rows are as `Dataset.table` gave them.
    """

    rows: pd.DataFrame
    showing: pd.Series
    geometry: Geometry
    headings: dict[str, str]
    is_tidy: bool


def no_image_column(name: str, header: Collection[str]) -> ValueError:
    """The error for a table that does not say which image its rows are of."""
    if not len(header):
        return ValueError(
            f"{name}: it names no image. Give `trials`, a table of each trial's observer, trial and image, or give "
            "the one image as `images`."
        )
    return ValueError(f"{name}: {no_column('for the image', list(header), NAME_IT)}")


def _refuse_unused_columns(file_format: FileFormat, request: Request) -> None:
    for role, name in request.columns.items():
        if name and role not in file_format.roles:
            raise ValueError(f"{file_format.name} has no choice of {role}. Leave out `columns={{{role!r}: {name!r}}}`.")


@dataclasses.dataclass
class _Reading:
    """The files that have been read so far."""

    request: Request
    parts: dict[str, FileFixations] = dataclasses.field(default_factory=dict)
    headings: dict[str, str] = dataclasses.field(default_factory=dict)
    spellings: dict[str, str] = dataclasses.field(default_factory=dict)
    is_tidy: bool = True

    def add(self, source: Path | pd.DataFrame, name: str = "", file_format: FileFormat | None = None) -> None:
        label = str(source) if isinstance(source, Path) else DATA_FRAME
        request = dataclasses.replace(self.request, name=name)
        try:
            if isinstance(source, Path) and file_format is not None:
                _refuse_unused_columns(file_format, request)
                request.log.note(f"Read as {file_format.name}.")
                recording = file_format.read(source, request)
            else:
                recording, origin = read_recording(source, request)
                self.headings.update(origin.headings)
            part = to_fixations(recording, request, self.headings, self.spellings) if len(recording.rows) else None
        except ValueError as error:
            raise ValueError(f"{label}: {error}") from error

        if part is None or part.rows.empty:
            request.log.drop("Files with no fixation")
            return
        self.parts[label] = part
        self.is_tidy &= recording.is_tidy


def read_fixations(source: PathLike | pd.DataFrame, request: Request, others: Collection[Path] = ()) -> Fixations:
    """Read a DataFrame, file, folder or glob.

    Args:
        source: what the user gave as `fixations`.
        request: the user's settings.
        others: resolved paths that were given for another purpose, and are passed over in a folder.
    """
    reading = _Reading(request)
    if isinstance(source, pd.DataFrame):
        reading.add(source)
    else:
        for file in find_gaze_files(source, others, request.log):
            reading.add(*file)
    if not reading.parts:
        name = DATA_FRAME if isinstance(source, pd.DataFrame) else source
        raise ValueError(f"{name} holds no fixation with a position and an image.")

    without_image = [label for label, part in reading.parts.items() if "image" not in part.rows]
    if 0 < len(without_image) < len(reading.parts):
        raise no_image_column(without_image[0], reading.parts[without_image[0]].own.columns)
    if len(reading.parts) > 1:
        merge.refuse_repeated_files(reading.parts)
        merge.refuse_files_of_two_eyes(reading.parts)

    parts = list(reading.parts.values())
    roles, geometry = merge.concatenate(parts)
    rows = pd.concat([roles.filter(FIXATION_COLUMNS), merge.own_columns(parts, request.decimal, request.log)], axis=1)
    return Fixations(rows, roles.showing, geometry, reading.headings, reading.is_tidy)
