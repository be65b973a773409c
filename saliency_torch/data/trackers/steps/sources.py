"""Which of a user's files hold gaze, and in which format."""

import re
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from saliency_torch.data.finding import find_files
from saliency_torch.data.log import Log
from saliency_torch.data.paths import relative_names, some_of
from saliency_torch.data.tables import TABLE_SUFFIXES
from saliency_torch.data.trackers.format import FileFormat
from saliency_torch.data.trackers.known import COMPANIONS, FILE_FORMATS
from saliency_torch.storage import PathLike

_TABLE_SUFFIXES = (*TABLE_SUFFIXES, ".csv.gz", ".tsv.gz", ".txt.gz")

_WAYS_OUT = {
    ".edf": "EyeLink's binary file. Convert it to .asc with edf2asc, from SR Research's EyeLink Developers Kit",
    ".idf": "SMI's binary file. Export its events as text with BeGaze or the IDF Converter",
    ".hdf5": "an HDF5 file. Save its table of fixations or samples as CSV",
}
"""Trackers' own files that are not read."""

_COPY = re.compile(r"(?i)copy of (?P<after>.+)|(?P<before>.+?)(( -)? (copy|kopie|copie|copia)( \(?\d+\)?)?)")
"""How Windows, macOS and Google Drive name a file's copy."""


class GazeFile(NamedTuple):
    """A file to read.

    Attributes:
        path: where it is.
        name: its path below the user's folder, without its suffix.
        file_format: None for a table.
    """

    path: Path
    name: str
    file_format: FileFormat | None


def _ends_in(path: Path, suffixes: Collection[str]) -> bool:
    return path.name.lower().endswith(tuple(suffixes))


def _find_file_format(path: Path) -> FileFormat | None:
    for file_format in FILE_FORMATS:
        if _ends_in(path, file_format.suffixes) and file_format.recognises(path):
            return file_format
    return None


def _not_read(path: Path) -> ValueError:
    """The error for a file that is no table, and of no known format."""
    if path.suffix.lower() in _WAYS_OUT:
        return ValueError(f"{path} is {_WAYS_OUT[path.suffix.lower()]}, and give that as `fixations`.")
    names = [file_format.name for file_format in FILE_FORMATS if _ends_in(path, file_format.suffixes)]
    known = f" Such a file is read if it is {' or '.join(names)}." if names else ""
    return ValueError(
        f"{path} is of no known format.{known} Save its fixations as a table with the columns observer, image, x and y."
    )


def _refuse_copies(paths: Sequence[Path]) -> None:
    """A copy is refused by its name, since it may have been edited until its rows no longer show what it is."""
    present = set(paths)
    for path in paths:
        match = _COPY.fullmatch(path.stem)
        if match and path.with_stem(match["after"] or match["before"]) in present:
            original = path.with_stem(match["after"] or match["before"])
            raise ValueError(
                f"{path} is a copy of {original}, and would count the same fixations twice. Remove one, or use a "
                "narrower glob."
            )


def find_gaze_files(place: PathLike, others: Collection[Path], log: Log) -> list[GazeFile]:
    """The files to read of a file, folder or glob.

    Args:
        place: what the user gave as `fixations`.
        others: files that the user gave for another purpose.
        log: takes the names of files that are passed over.
    """
    known_suffixes = [suffix for file_format in FILE_FORMATS for suffix in file_format.suffixes]
    not_tables = (*known_suffixes, *_WAYS_OUT)
    endings = dict.fromkeys(Path(f"file{suffix}").suffix for suffix in (*_TABLE_SUFFIXES, *not_tables))
    found = find_files(place, endings, "`fixations`")
    is_named = Path(str(place)).expanduser().is_file()
    if not is_named:
        passed_over = {path for companions in COMPANIONS for path in companions(found)}
        found = [path for path in found if path not in passed_over and path.resolve() not in others] or found

    formats = {}
    for path in found:
        file_format = _find_file_format(path)
        may_be_table = _ends_in(path, _TABLE_SUFFIXES) or (is_named and not _ends_in(path, not_tables))
        if file_format is not None or may_be_table:
            formats[path] = file_format
    if not formats:
        raise _not_read(min(found, key=lambda path: path.suffix.lower() not in _WAYS_OUT))

    stems = {path.name.split(".")[0] for path in formats}
    unconverted = [path.name for path in found if _ends_in(path, _WAYS_OUT) and path.name.split(".")[0] not in stems]
    if unconverted:
        log.note(f"These trackers' files were not read, and have no export of their name: {some_of(unconverted)}.")

    paths = list(formats)
    _refuse_copies(paths)
    names = [Path(name.removesuffix(".gz")).with_suffix("").as_posix() for name in relative_names(paths, place)]
    return [GazeFile(path, name, formats[path]) for path, name in zip(paths, names, strict=True)]
