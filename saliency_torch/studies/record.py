"""A run's record: which settings and data its folder belongs to, and how far the run got."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock

from saliency_torch.report.software import RECORDED_SOFTWARE, software_versions
from saliency_torch.runtime.output_folder import RESULT_NAMES, RUN_RECORD, OutputFolder, running_in
from saliency_torch.storage import keep_copy, write_bytes

FORMAT = 2
"""The version of a run's folder: of this record, and of the tables beside it."""

_FORMAT_1_DEFAULTS = {"data.screen.origin": 0}
"""The defaults that are spelled otherwise now."""

_DONE = "done"
_STARTED = "started, and not finished"
_LOCKS = ".locks"


@dataclass
class Details:
    """What a finished run records beside its settings, for a reader and for `compare`.

    Attributes:
        notices, findings: of its report.
        data_name, data, model: as a methods paragraph has them. `data` is a list of sentences.
        copies: for each image that is a copy of another, that other's name.
        files: its results, for a copy of the folder that lacks the hidden list of them.
    """

    notices: list[str] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    data_name: str = ""
    data: list[str] = field(default_factory=list)
    model: str = ""
    copies: dict[str, str] = field(default_factory=dict)
    files: list[str] = field(default_factory=list)


@dataclass
class Record:
    """The content of `saliency-run.json`.

    Attributes:
        settings: by the names that the command takes.
        defaults: of those settings. They say how to read an earlier run that lacks one. Format 1 has none.
        digest: the `Dataset.digest` of the data that was scored. Format 1 has none.
        status: of each shard, by its number.
        headline: the fields of the run's `Headline`.
        versions: of saliency_torch, Python and the libraries that decide its numbers. Format 1 has none.
        details: empty until the run is done, and in format 1.
    """

    settings: dict[str, Any]
    defaults: dict[str, Any] = field(default_factory=dict)
    digest: str | None = None
    status: dict[str, str] = field(default_factory=dict)
    headline: dict[str, Any] | None = None
    versions: dict[str, str] = field(default_factory=dict)
    details: Details = field(default_factory=Details)
    format: int = FORMAT

    @staticmethod
    def read(path: Path) -> "Record":
        """The record in a file, of this format or an earlier one."""
        try:
            content = json.loads(path.read_bytes())
            if content["format"] <= FORMAT:
                details = Details(**content.pop("details", {}))
                return Record(**content, details=details)
        except (ValueError, KeyError, TypeError) as error:
            raise ValueError(f"{path} is damaged. Remove it, or choose another folder.") from error
        raise ValueError(f"{path} has format {content['format']}, which needs a newer saliency_torch.")

    @property
    def is_done(self) -> bool:
        """Whether every shard of the run has finished."""
        return list(self.status.values()).count(_DONE) == self.settings.get("experiment.shards", 1)

    def settings_with(self, defaults: Mapping[str, Any]) -> dict[str, Any]:
        """The settings as a run with these `defaults` would have recorded them."""
        settings = dict(self.settings)
        if self.format == 1:
            for key, earlier_default in _FORMAT_1_DEFAULTS.items():
                if key in defaults and settings.get(key) == earlier_default:
                    del settings[key]
        return settings | {key: default for key, default in defaults.items() if key not in settings}


def failed_runs(folder: Path) -> Iterator[tuple[Path, str]]:
    """The folder and the error of each failed run or shard of a sweep."""
    for path in sorted([*folder.glob(RUN_RECORD), *folder.glob(f"*/{RUN_RECORD}")]):
        with contextlib.suppress(OSError, ValueError):
            for status in Record.read(path).status.values():
                if status.startswith("failed"):
                    yield path.parent, status


class RecordedRun:
    """A run's hold on its folder. The same run may take the folder again, to resume; any other is refused.

    Args:
        out: the folder.
        settings, defaults: for the `Record`.
        shard: shards with the same settings share the folder.

    Attributes:
        headline, details: are recorded when the run ends.
    """

    def __init__(self, out: Path, settings: dict[str, Any], defaults: dict[str, Any], shard: int = 0) -> None:
        self.headline: dict[str, Any] | None = None
        self.details = Details()
        self._out = out
        self._settings = settings
        self._defaults = defaults
        self._shard = str(shard)

    def _claim(self) -> Record:
        """The record to go on with, if this run may write in the folder."""
        folder = OutputFolder(self._out)
        names = RESULT_NAMES.get(self._settings["experiment"], ())
        if (self._out / RUN_RECORD).exists():
            record = Record.read(self._out / RUN_RECORD)
            theirs = record.settings_with(self._defaults)
            differing = [key for key in self._settings | theirs if self._settings.get(key) != theirs.get(key)]
            if not differing:
                for name in names:
                    if not (self._out / name).is_dir():
                        folder.require_replaceable(name)
                return record
            if folder.has_results or _DONE in record.status.values():
                other = f"another run ({differing[0]} was {theirs.get(differing[0])})"
                raise FileExistsError(f"{self._out} holds the results of {other}. Choose another out.")

        for name in names:
            if os.path.lexists(self._out / name):
                raise FileExistsError(f"{self._out / name} exists, and this run did not write it. Choose another out.")
        return Record(self._settings, self._defaults)

    @contextlib.contextmanager
    def _editing(self, is_first: bool = False) -> Iterator[Record]:
        with filelock.FileLock(self._out / _LOCKS / "record"):
            record = self._claim() if is_first else Record.read(self._out / RUN_RECORD)
            before = asdict(record)
            yield record
            if asdict(record) != before:
                write_bytes(self._out / RUN_RECORD, json.dumps(asdict(record), indent=1, sort_keys=True).encode())

    def _set_unless_done(self, record: Record, status: str) -> None:
        """A repeat that fails leaves the finished results standing."""
        if record.status.get(self._shard) != _DONE:
            record.status[self._shard] = status

    def _lock_shard(self) -> contextlib.AbstractContextManager[object]:
        if not (self._out / _LOCKS).exists():
            self._claim()  # A refused run leaves nothing in the folder.
        (self._out / _LOCKS).mkdir(parents=True, exist_ok=True)
        try:
            return filelock.FileLock(self._out / _LOCKS / f"shard-{self._shard}", timeout=0).acquire()
        except filelock.Timeout as error:
            message = f"Another run is writing to {self._out}. Wait for it, or choose another out."
            raise FileExistsError(message) from error

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """Take the folder, or raise `FileExistsError`; and record how the block ends."""
        with running_in(self._out), self._lock_shard():
            # Opening the folder starts its list of results, with those of a run of format 1.
            with self._editing(is_first=True) as record, OutputFolder(self._out, int(self._shard)):
                self._set_unless_done(record, _STARTED)
            try:
                yield
            except Exception as error:
                with contextlib.suppress(OSError), self._editing() as record:
                    self._set_unless_done(record, f"failed: {error}")
                raise
            with self._editing() as record:
                record.status[self._shard] = _DONE
                record.headline = self.headline
                record.details = self.details

    def start_saving(self, digest: str | None) -> None:
        """Call this before results are replaced. Those of other data, or another format, are then no longer done."""
        with self._editing() as record:
            if (record.format, record.digest) != (FORMAT, digest) and record.status[self._shard] == _DONE:
                keep_copy(self._out / RUN_RECORD)
                record.status[self._shard] = _STARTED
            record.format = FORMAT
            record.settings = self._settings
            record.defaults = self._defaults
            record.digest = digest
            record.versions = software_versions(RECORDED_SOFTWARE)
