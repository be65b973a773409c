"""A folder of results, which knows the files that this program wrote in it.

The folder may hold a user's files too, even the data. So each result is listed, with its size, in a hidden folder. Only
a listed file is ever replaced, and only a listed file is passed over when data is looked for.
"""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import BinaryIO, Self

from saliency_torch.storage import PathLike, atomic_write, replace_and_keep

RUN_RECORD = "saliency-run.json"

_LISTS = ".saliency-written"
"""Each shard has a list of its own in here, since shards on several machines cannot append to one file safely."""

_SCORES = ("scores.csv", "tests.csv", "report.html")

RESULT_NAMES = {
    "maps": ("maps", "overlays", "arrays"),
    "inspect": ("fixations.csv", "report.html"),
    "evaluate": _SCORES,
    "observers": (*_SCORES, "weights.csv", "face_scores.csv", "models"),
    "objects": (*_SCORES, "objects.csv", "auc_by_rule.csv", "roc.csv", "rank_correlations.csv"),
    "personalize": (*_SCORES, "profiles.csv", "reliability.csv", "models"),
    "train": (*_SCORES, "models"),
    "compare": ("leaderboard.csv", "tests.csv", "runs.csv", "report.html"),
}
"""The files and folders that each experiment has written since format 1, which kept no list."""

_NEVER_THE_USERS = (*_SCORES, "models", *RESULT_NAMES["maps"])
"""No run of format 1 started in a folder that held one of these."""

_inputs: set[Path] = set()
_running: set[Path] = set()


def protect_input(path: Path) -> None:
    """Let this process never replace a file that it has read as data, even one that an earlier run wrote."""
    _inputs.add(path.resolve())


@contextlib.contextmanager
def running_in(root: Path) -> Iterator[None]:
    """Within this, the results of the run that is recorded in `root` may be replaced: it is being repeated."""
    _running.add(root.resolve())
    try:
        yield
    finally:
        _running.discard(root.resolve())


def _read_lists(root: Path) -> set[tuple[str, int]]:
    entries = set()
    for path in (root / _LISTS).glob("shard-*"):
        for line in path.read_bytes().splitlines():
            with contextlib.suppress(ValueError, TypeError):  # A full disk cuts a line short.
                name, size = json.loads(line)
                entries.add((name, size))
    return entries


def _usual_names(record_path: Path) -> tuple[str, ...]:
    """What a run has written, as far as its record tells."""
    try:
        record = json.loads(record_path.read_bytes())
        names = RESULT_NAMES[record["settings"]["experiment"]]
        is_done = "done" in record["status"].values()
    except (OSError, ValueError, KeyError, TypeError):
        return _NEVER_THE_USERS
    if not is_done:
        return tuple(name for name in names if name in _NEVER_THE_USERS)
    if record.get("details", {}).get("files"):
        return tuple(record["details"]["files"])
    if record.get("format") != 1 and "scores.csv" in names:
        return (*names, "fixation_scores.csv")
    return names


def _results_by_name(root: Path) -> set[tuple[str, int]]:
    """The results in a folder without a list: that of a run of format 1, or a copy that left the hidden files."""
    if not os.path.exists(root / RUN_RECORD):
        return set()
    paths = []
    for name in _usual_names(root / RUN_RECORD):
        paths += [root / name, *(root / name).rglob("*")]
    return {(path.relative_to(root).as_posix(), path.stat().st_size) for path in paths if path.is_file()}


class OutputFolder:
    """Writes results below `root`, and never over a file of the user's.

    A file's `name` is its path below `root`, with forward slashes. Writing needs a `with` block, and several threads
    may do it. An earlier result that differs is kept as `NAME.old1`. Each process that writes at one time is a `shard`.
    """

    def __init__(self, root: PathLike, shard: int = 0) -> None:
        self.root = Path(root)
        self._list_path = self.root / _LISTS / f"shard-{shard}"
        self._has_lists = os.path.isdir(self.root / _LISTS)
        self._entries = _read_lists(self.root) if self._has_lists else _results_by_name(self.root)

    def __enter__(self) -> Self:
        self._list_path.parent.mkdir(parents=True, exist_ok=True)
        self._list = self._list_path.open("ab", buffering=0)
        if not self._has_lists:
            for entry in sorted(self._entries):
                self._append(entry)
            self._has_lists = True
        return self

    def __exit__(self, *error: object) -> None:
        self._list.close()

    def _append(self, entry: tuple[str, int]) -> None:
        self._list.write(f"\n{json.dumps(entry)}".encode())  # On a new line, even if the last was cut short.

    @property
    def has_results(self) -> bool:
        """Whether this program has written anything here."""
        return bool(self._entries)

    @property
    def names(self) -> list[str]:
        """Of the results that are here."""
        return sorted({name for name, _ in self._entries if self.is_result(name)})

    def is_result(self, name: str) -> bool:
        """Whether this program wrote the file. One that has another size by now is the user's."""
        try:
            return (name, (self.root / name).lstat().st_size) in self._entries
        except OSError:
            return False

    def require_replaceable(self, name: str) -> None:
        """Raise if there is a file of this name that must stay as it is."""
        path = self.root / name
        if os.path.isfile(path.parent):
            raise FileExistsError(f"{path.parent} is a file, where results need a folder. Move it, or choose another.")
        if not os.path.lexists(path):
            return
        if path.resolve() in _inputs:
            problem = "was read as data, and a result would replace it"
        elif not self.is_result(name):
            problem = "exists, and is not as this program wrote it"
        elif (self.root / RUN_RECORD).exists() and self.root.resolve() not in _running:
            problem = "is the result of another run"
        else:
            return
        raise FileExistsError(f"{path} {problem}. Move it, or choose another folder for the results.")

    def create(self, name: str) -> contextlib.AbstractContextManager[BinaryIO]:
        """A file to write, which gets its name when it is complete."""
        path = f"{self.root}/{name}"
        is_taken = os.path.lexists(path)
        if is_taken:
            self.require_replaceable(name)

        def install(partial: str, path: PathLike) -> None:
            entry = (name, os.path.getsize(partial))
            if entry not in self._entries:
                self._append(entry)  # First, so that a killed run leaves no file that it would take for the user's.
                self._entries.add(entry)
            if is_taken:
                replace_and_keep(partial, path)
            else:
                os.replace(partial, path)

        return atomic_write(path, install)

    def write_all(self, contents: Mapping[str, bytes]) -> None:
        """Write these files by their names; or none, if one of them may not be written. It needs no `with` block."""
        changed = {name: content for name, content in contents.items() if not self._holds(name, content)}
        for name in changed:
            self.require_replaceable(name)
        with self:
            for name, content in changed.items():
                with self.create(name) as file:
                    file.write(content)

    def _holds(self, name: str, content: bytes) -> bool:
        path = self.root / name
        return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
