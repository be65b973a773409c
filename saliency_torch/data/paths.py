"""Finding a user's images, and matching the names by which other files refer to images."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from saliency_torch.data.finding import find_files
from saliency_torch.runtime.images import Stimulus
from saliency_torch.storage import PathLike

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")


def relative_names(files: Sequence[Path], place: PathLike) -> list[str]:
    """Each file's path below the folder `place`; or, for a file or glob, below their common folder."""
    root = Path(str(place)).expanduser()
    if not root.is_dir():
        root = Path(os.path.commonpath([file.parent for file in files]))
    return [file.relative_to(root).as_posix() for file in files]


def find_images(place: PathLike, setting: str = "`images`") -> list[Stimulus]:
    """The images in a folder and its subfolders, or in a glob, by name. Other files are passed over."""
    files = find_files(place, IMAGE_SUFFIXES, setting)
    return [Stimulus(name, file) for name, file in zip(relative_names(files, place), files, strict=True)]


def without_suffix(name: str) -> str:
    """`name` less its image extension, if it has one."""
    stem, dot, suffix = name.rpartition(".")
    return stem if dot + suffix.lower() in IMAGE_SUFFIXES else name


def some_of(names: Sequence[object], most: int = 4) -> str:
    """The first few of `names`, for a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(repr(str(name)[:80]) for name in names[:most]) + more


class _Path(NamedTuple):
    """A file's name, and its folders in lower case from the nearest up."""

    file: str
    folders: list[str]


def _split(name: str) -> _Path:
    *folders, file = unicodedata.normalize("NFC", name.strip()).replace("\\", "/").split("/")
    return _Path(file, [folder.casefold() for folder in reversed(folders) if folder not in ("", ".", "..")])


def _plain_stem(file: str) -> str:
    stem = without_suffix(file).casefold()
    digits = stem.removesuffix(".0")
    if not digits.isdecimal():
        return stem
    # Spreadsheets turn the name 007 into 7, or 7.0.
    return digits.lstrip("0") or "0"


def _folders_agree(first: _Path, second: _Path) -> bool:
    return all(one == other for one, other in zip(first.folders, second.folders, strict=False))


def _closeness(wanted: _Path, image: _Path) -> tuple[int, bool, bool, bool, bool]:
    """How well a name fits an image whose stem and folders agree with it. The earlier entries count most."""
    shared_folders = min(len(wanted.folders), len(image.folders))
    has_whole_path = shared_folders == len(image.folders) and (bool(wanted.folders) or wanted.file == image.file)
    return (
        shared_folders,
        wanted.file.casefold() == image.file.casefold(),
        wanted.file == image.file,
        without_suffix(wanted.file) == without_suffix(image.file),
        has_whole_path,
    )


class NameIndex:
    """Finds an image by a name with or without its folders, extension or letter case.

    A name may have more or fewer folders than the image's, but none that contradicts them: `Art/003.jpg` does
    not mean `Action/003.jpg`.

    >>> index = NameIndex(["a/cat.jpg", "dog.png"])
    >>> index.find("C:\\\\stimuli\\\\DOG.bmp", "a table"), index.find("cat", "a table"), index.find("b/cat", "a table")
    (1, 0, None)
    """

    def __init__(self, names: Sequence[str], folder: str = "") -> None:
        """`names` are paths below one folder, whose own name is `folder` if that is known."""
        self._names = names
        self._folder = folder.casefold()
        self._paths = [_split(name) for name in names]
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        for position, path in enumerate(self._paths):
            self._by_stem[_plain_stem(path.file)].append(position)

    @staticmethod
    def of(images: Sequence[Stimulus]) -> "NameIndex":
        """The index of images that were found in one folder."""
        folder = ""
        if images and isinstance(images[0].source, Path):
            depth = images[0].name.count("/")
            folder = images[0].source.absolute().parents[depth].name
        return NameIndex([image.name for image in images], folder)

    def candidates(self, name: str) -> list[int]:
        """The positions of the images that `name` could mean."""
        wanted = _split(name)
        same_stem = self._by_stem.get(_plain_stem(wanted.file), [])
        return [position for position in same_stem if _folders_agree(wanted, self._paths[position])]

    def find(self, name: str, source: object) -> int | None:
        """The position of the image that `name` means, or None. `source` is named if it could mean two."""
        wanted = _split(name)
        closeness = {position: _closeness(wanted, self._paths[position]) for position in self.candidates(name)}
        best = max(closeness.values(), default=None)
        matches = [position for position, value in closeness.items() if value == best]
        if len(matches) > 1:
            options = some_of([self._names[position] for position in matches])
            raise ValueError(f"{source}: the image {name!r} could be {options}. Give its folder and extension.")
        return matches[0] if matches else None

    def find_all(self, names: Iterable[str], source: object) -> dict[str, int | None]:
        """`find` for all the names in one table, which together show which of their folders is the images' own.

        With the images of `Action`, a table that names both `Action/001.jpg` and `Art/003.jpg` has no file for the
        second. If it names neither folder, and two names would mean one image, that is refused.
        """
        found = {name: self.find(name, source) for name in names}
        outer_folders = {}
        for name, position in found.items():
            if position is not None:
                further_up = _split(name).folders[len(self._paths[position].folders) :]
                if further_up:
                    outer_folders[name] = further_up[0]
        if self._folder in outer_folders.values():
            return found | {name: None for name, folder in outer_folders.items() if folder != self._folder}

        first_names: dict[int | None, str] = {}
        for name, folder in outer_folders.items():
            other = first_names.setdefault(found[name], name)
            if outer_folders[other] != folder:
                raise ValueError(
                    f"{source}: {other!r} and {name!r} are in different folders, but would be matched to one file. "
                    "Keep those folders for the files too, or name them alike."
                )
        return found
