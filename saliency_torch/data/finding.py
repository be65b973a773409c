"""Finding a user's files in a folder or glob, without taking this program's results for data."""

import functools
import glob
import os
from collections.abc import Collection
from pathlib import Path

from saliency_torch.runtime.output_folder import RUN_RECORD, OutputFolder
from saliency_torch.storage import PathLike

_HIDDEN_FOLDERS = (".", "__MACOSX")
_HIDDEN_FILES = (".", "~$", RUN_RECORD)
"""The starts of their names. Office keeps `~$NAME` beside a file that is open."""


def _walk(folder: Path) -> list[Path]:
    found = []
    seen = set()
    for place, folders, files in os.walk(folder, followlinks=True):
        here = Path(place)
        if here.resolve() in seen:  # A link has led back.
            folders.clear()
            continue
        seen.add(here.resolve())
        folders[:] = sorted(name for name in folders if not name.startswith(_HIDDEN_FOLDERS))
        found += [here / name for name in files]
    return found


def search_root(place: PathLike) -> Path:
    """The folder or file that `place` names; or, of a glob, the folder before its first wildcard."""
    path = Path(str(place)).expanduser()
    while not path.exists() and glob.escape(str(path)) != str(path):
        path = path.parent
    return path


def _without_results(files: list[Path], root: Path) -> list[Path]:
    """Leave out what was written to `root`, or to a folder below it, as `out`.

    To name a folder inside an `out`, such as its `maps`, is to ask for the results there.
    """

    @functools.cache
    def output_folders(folder: Path) -> list[OutputFolder]:
        above = [] if folder in (root, folder.parent) else output_folders(folder.parent)
        own = OutputFolder(folder)
        return [*above, own] if own.has_results else above

    folders = set(map(os.path.dirname, files))  # As text, since a folder may hold a hundred thousand images.
    if not any(output_folders(Path(folder)) for folder in folders):
        return files

    def is_result(file: Path) -> bool:
        return any(out.is_result(file.relative_to(out.root).as_posix()) for out in output_folders(file.parent))

    return [file for file in files if not is_result(file)]


def find_files(place: PathLike, suffixes: Collection[str], setting: str) -> list[Path]:
    """The file that `place` names, or the files with `suffixes` in a folder or glob.

    Folders are searched to any depth, passing over hidden files and this program's own results.

    Args:
        setting: the argument that gave `place`, as a message names it.
    """
    path = Path(str(place)).expanduser()
    if path.is_file():
        return [path]
    found = _walk(path) if path.is_dir() else list(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not found and not path.is_dir():
        raise ValueError(f"{path} does not exist. Check {setting}.")

    visible = [file for file in found if not file.name.startswith(_HIDDEN_FILES)]
    of_kind = [file for file in visible if file.suffix.lower() in suffixes and not file.is_dir()]
    if not of_kind:
        raise ValueError(f"{path} holds no {', '.join(suffixes)} file. Check {setting}.")
    files = _without_results(of_kind, search_root(path))
    if not files:
        raise ValueError(
            f"{path} holds only results of this program, such as {min(of_kind)}. Check {setting}. "
            "To read a result, name its file, or its own folder inside the run's."
        )
    return sorted(files, key=Path.as_posix)
