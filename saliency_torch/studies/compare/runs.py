"""Finding the folders of runs, and reading what each one scored."""

import glob
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from saliency_torch.report.spreadsheets import read_scores
from saliency_torch.runtime.output_folder import RUN_RECORD
from saliency_torch.storage import PathLike
from saliency_torch.studies.compare.ranking import unit_means
from saliency_torch.studies.record import Details, Record

EVALUATIONS = ("evaluate", "train")
"""These are about images, and score all of them. The studies are about observers, on images that vary by seed."""

_NO_SCORES = pd.DataFrame({"observer": [], "image": [], "value": [], "fixations": []})


@dataclass(frozen=True, eq=False)
class Run:
    """A run's folder.

    Attributes:
        status: `done`, or what is wrong.
        settings: by the command's names.
        record: None if it is unreadable.
        metric: by which it is ranked, if it has scores.
        model: the one in its scores that stands for it.
        scores: the rows of its `scores.csv`, by model and metric.
    """

    folder: Path
    status: str
    settings: dict[str, Any] = field(default_factory=dict)
    record: Record | None = None
    metric: str | None = None
    model: str = ""
    scores: dict[tuple[str, str], pd.DataFrame] = field(default_factory=dict)

    @property
    def is_done(self) -> bool:
        """Whether it finished, even if it lacks the scores to be ranked by."""
        return self.record is not None and self.record.is_done

    @property
    def details(self) -> Details:
        """What it recorded beside its settings. An earlier run's are empty."""
        return self.record.details if self.record else Details()

    def rows(self, metric: str, model: str | None = None) -> pd.DataFrame:
        """The scores of a model, by default its own. There are no rows if it has none by this metric."""
        return self.scores.get((model or self.model, metric), _NO_SCORES)

    @property
    def value(self) -> float:
        """Its own model's mean by its `metric`."""
        return math.nan if self.metric is None else unit_means(self.rows(self.metric), self.unit).mean()

    @property
    def unit(self) -> str:
        """What its means are over: each `image` or each `observer`."""
        return "image" if self.settings["experiment"] in EVALUATIONS else "observer"

    @property
    def digest(self) -> str | None:
        """The hash of its data, unless it is of format 1."""
        return self.record.digest if self.record else None

    def settings_of(self, *groups: str) -> dict[str, str]:
        """The settings of these groups, or of all, as text."""
        chosen = {key: value for key, value in self.settings.items() if not groups or group_of(key) in groups}
        return {key: _as_text(value) for key, value in sorted(chosen.items())}


def group_of(key: str) -> str:
    """The start of a setting's name: its group, or `seed`."""
    return key.partition(".")[0]


def _as_text(value: Any) -> str:
    """Equal values give equal text, though one run has recorded 24 and another 24.0."""
    if isinstance(value, list):
        return f"[{', '.join(map(_as_text, value))}]"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _find_records(runs: PathLike | Sequence[PathLike]) -> list[Path]:
    places = runs if isinstance(runs, list | tuple) else [runs]
    records: dict[Path, Path] = {}
    for place in places:
        path = Path(str(place)).expanduser()
        folders = [path] if path.exists() else glob.glob(str(path))  # noqa: PTH207
        for folder in folders:
            records |= {record.resolve(): record for record in Path(folder).rglob(RUN_RECORD)}
    return sorted(records.values())


def _with_scores(run: Run, headline: dict[str, Any], metric: str | None) -> Run:
    metric = metric or headline["metric"]
    scores = dict(iter(read_scores(run.folder / "scores.csv").groupby(["model", "metric"], sort=False)))
    if (headline["model"], metric) not in scores:
        return replace(run, status=f"has no {metric} scores")
    return replace(run, metric=metric, model=headline["model"], scores=scores)


def _read_run(path: Path, metric: str | None) -> Run:
    run = Run(path.parent, "done")
    try:
        record = Record.read(path)
        run = replace(run, settings=record.settings, record=record)
        if not record.is_done:
            return replace(run, status="; ".join(record.status.values()))
        return _with_scores(run, record.headline, metric) if record.headline else run
    except (OSError, ValueError, AttributeError, KeyError) as error:
        return replace(run, status=f"unreadable: {error}")


def _with_newer_settings(run: Run, defaults_by_choice: dict[tuple[str, str], dict[str, Any]]) -> Run:
    """Give an earlier run the settings that later runs of its choices have, at their defaults."""
    if run.record is None:
        return run
    defaults: dict[str, Any] = {}
    for (group, choice), own in defaults_by_choice.items():
        if run.settings.get(group) == choice:
            defaults |= own
    return replace(run, settings=run.record.settings_with(defaults))


def read_runs(runs: PathLike | Sequence[PathLike], metric: str | None) -> list[Run]:
    """The runs below a folder, a glob or a list of them, other than comparisons."""
    found = [_read_run(path, metric) for path in _find_records(runs)]
    found = [run for run in found if run.settings.get("experiment") != "compare"]

    defaults_by_choice: dict[tuple[str, str], dict[str, Any]] = {}
    for record in (run.record for run in found if run.record):
        for key, default in record.defaults.items():
            group = group_of(key)
            if group != key:
                defaults_by_choice.setdefault((group, record.settings[group]), {})[key] = default
    return [_with_newer_settings(run, defaults_by_choice) for run in found]
