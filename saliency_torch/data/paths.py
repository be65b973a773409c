"""Finding a user's files, and matching the names by which other files refer to images."""

import glob
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from saliency_torch.runtime.images import Stimulus
from saliency_torch.storage import PathLike

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff")
RUN_RECORD = "saliency-run.json"


def _walk(folder: Path) -> list[Path]:
    found, seen = [], set()
    for place, folders, files in os.walk(folder, followlinks=True):
        here = Path(place)
        if here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        holds_results = RUN_RECORD in files
        if holds_results and here != folder:
            folders.clear()
            continue
        ours = ("maps", "overlays", "arrays") if holds_results else ()
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")) and name not in ours)
        found += [here / name for name in files if not name.startswith((".", "~$", RUN_RECORD))]
    return found


def find_files(place: PathLike, suffixes: Collection[str], setting: str) -> list[Path]:
    """The file, or the files with `suffixes` in the folder or glob, that `setting` names.

    Folders are searched to any depth, passing over hidden files and this program's own results.
    """
    path = Path(str(place)).expanduser()
    if path.is_file():
        return [path]
    found = _walk(path) if path.is_dir() else [Path(p) for p in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    files = sorted((p for p in found if p.suffix.lower() in suffixes and not p.is_dir()), key=Path.as_posix)
    if not files:
        problem = f"holds no {', '.join(suffixes)} file" if found or path.is_dir() else "does not exist"
        raise ValueError(f"{path} {problem}. Check {setting}.")
    return files


def relative_names(files: Sequence[Path], place: PathLike) -> list[str]:
    """Each file's path below the folder `place`; or, for a file or glob, below their common folder."""
    root = Path(str(place)).expanduser()
    if not root.is_dir():
        root = Path(os.path.commonpath([file.parent for file in files]))
    return [file.relative_to(root).as_posix() for file in files]


def find_images(place: PathLike, setting: str = "data.images") -> list[Stimulus]:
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


class NameIndex:
    """Finds an image by a name with or without its folders, extension or letter case.

    >>> NameIndex(["a/cat.jpg", "a/dog.png"]).find("C:\\\\stimuli\\\\DOG.bmp", "a table")
    1
    """

    def __init__(self, names: Sequence[str]) -> None:
        self._names = names
        self._parts = [self._split(name) for name in names]
        self._by_stem: dict[str, list[int]] = defaultdict(list)
        for index, parts in enumerate(self._parts):
            self._by_stem[self._stem(parts[-1])].append(index)

    @staticmethod
    def _split(name: str) -> list[str]:
        return unicodedata.normalize("NFC", name.strip()).replace("\\", "/").split("/")

    @staticmethod
    def _stem(name: str) -> str:
        stem = without_suffix(name).casefold()
        # Spreadsheets turn the name 007 into 7, or 7.0.
        digits = stem.removesuffix(".0")
        return (digits.lstrip("0") or "0") if digits.isdecimal() else stem

    def find(self, name: str, source: object) -> int | None:
        """The index of the image that `name` means, or None. `source` is named if it could mean two."""
        wanted = self._split(name)

        def closeness(index: int) -> tuple[int, bool, bool, bool, bool]:
            parts = self._parts[index]
            shared = os.path.commonprefix([[p.casefold() for p in x[-2::-1]] for x in (parts, wanted)])  # noqa: RUF071
            stems = [without_suffix(x[-1]) for x in (parts, wanted)]
            # A name with folders that matches the whole of an image's path can mean no other.
            whole = len(shared) == len(parts) - 1 and (len(wanted) > 1 or parts == wanted)
            return (
                len(shared),
                parts[-1].casefold() == wanted[-1].casefold(),
                parts[-1] == wanted[-1],
                stems[0] == stems[1],
                whole,
            )

        candidates = self._by_stem.get(self._stem(wanted[-1]), [])
        best = max(map(closeness, candidates), default=None)
        matches = [index for index in candidates if closeness(index) == best]
        if len(matches) > 1:
            options = some_of([self._names[index] for index in matches])
            raise ValueError(f"{source}: the image {name!r} could be {options}. Give its folder and extension.")
        return matches[0] if matches else None
