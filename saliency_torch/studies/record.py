"""A run's folder: who owns it, and how far the run got."""

import contextlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import filelock

from saliency_torch.data.paths import RUN_RECORD
from saliency_torch.storage import write_bytes

FORMAT = 1
"""The version of a run's folder: of this record, and of the tables beside it."""

_OUTPUTS = ("scores.csv", "tests.csv", "report.html", "models", "maps", "overlays", "arrays")


def read_record(path: Path) -> dict[str, Any]:
    """A run's `settings`, its `status` for each shard, and its `headline`."""
    try:
        record = json.loads(path.read_bytes())
        newer = record["format"] > FORMAT
    except (ValueError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged. Remove it, or choose another folder.") from error
    if newer:
        raise ValueError(f"{path} has format {record['format']}, which needs a newer saliency_torch.")
    return record


def is_done(record: Mapping[str, Any]) -> bool:
    """Whether every shard of the run has finished."""
    return list(record["status"].values()).count("done") == record["settings"].get("experiment.shards", 1)


def failed_runs(folder: Path) -> Iterator[tuple[Path, str]]:
    """The folder and the error of each failed run or shard of a sweep."""
    for path in sorted([*folder.glob(RUN_RECORD), *folder.glob(f"*/{RUN_RECORD}")]):
        with contextlib.suppress(OSError, ValueError):
            statuses = read_record(path)["status"].values()
            yield from ((path.parent, status) for status in statuses if status.startswith("failed"))


def _claim(out: Path, settings: dict[str, Any]) -> dict[str, Any]:
    record = read_record(out / RUN_RECORD) if (out / RUN_RECORD).exists() else None
    if record and record["settings"] == settings:
        return record
    taken = [name for name in _OUTPUTS if (out / name).exists()]
    if record and (taken or "done" in record["status"].values()):
        theirs = record["settings"]
        key = next(key for key in (*settings, *theirs) if settings.get(key, ...) != theirs.get(key, ...))
        raise FileExistsError(
            f"{out} holds the results of another run ({key} was {theirs.get(key)}). Choose another out."
        )
    if taken:
        raise FileExistsError(f"{out / taken[0]} exists, and no run of this program wrote it. Choose another out.")
    return {"format": FORMAT, "settings": settings, "status": {}, "headline": None}


@contextlib.contextmanager
def recorded_run(out: Path, settings: dict[str, Any], shard: int = 0) -> Iterator[dict[str, Any]]:
    """Take `out` for a run with these settings, or refuse. The same run may take it again, to resume.

    What the caller puts in the yielded dictionary is recorded when the run ends.
    """
    (out / ".locks").mkdir(parents=True, exist_ok=True)

    def update(status: str, **entries: Any) -> None:
        with filelock.FileLock(out / ".locks/record"):
            record = _claim(out, settings) | entries
            if record["status"].get(str(shard)) != "done":  # A failed repeat leaves finished results standing.
                record["status"][str(shard)] = status
            write_bytes(out / RUN_RECORD, json.dumps(record, indent=1, sort_keys=True).encode())

    try:
        lock = filelock.FileLock(out / f".locks/shard-{shard}", timeout=0).acquire()
    except filelock.Timeout as error:
        raise FileExistsError(f"Another run is writing to {out}. Wait for it, or choose another out.") from error
    with lock:
        update("started, and not finished")
        entries: dict[str, Any] = {}
        try:
            yield entries
        except Exception as error:
            with contextlib.suppress(OSError):
                update(f"failed: {error}")
            raise
        update("done", **entries)
