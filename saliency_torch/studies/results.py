"""What an experiment returns, and the tables that all of them share."""

import functools
import html
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.levels import IDS
from saliency_torch.report.files import paper_files
from saliency_torch.report.page import Report
from saliency_torch.report.spreadsheets import to_csv
from saliency_torch.runtime.output_folder import OutputFolder
from saliency_torch.storage import PathLike
from saliency_torch.studies.previews import PREVIEWS_FILE, Previews

SCORE_COLUMNS = ["model", "observer", "image", "metric", "value", "fixations", "trial"]


class Headline(NamedTuple):
    """The one score that stands for a run."""

    model: str
    metric: str
    value: float


class _Saves(Protocol):
    def save(self, path: PathLike) -> None: ...


def _as_bytes(model: _Saves) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.safetensors")
        model.save(path)
        return path.read_bytes()


@dataclass(eq=False, repr=False)
class Results:
    """What an experiment found. Its numbers are there at once; the report is drawn when it is first asked for.

    Attributes:
        describe: makes the report from the experiment's analysis.
        tables: by their files' names, less `.csv`.
        models: the fitted models, by name.
        headline: the score that a sweep optimises.
        previews: a few maps of the headline's model, for `compare`.
    """

    describe: Callable[[], Report]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    models: Mapping[str, _Saves] = field(default_factory=dict)
    headline: Headline | None = None
    previews: Previews | None = None

    @functools.cached_property
    def report(self) -> Report:
        """The findings in words, with their figures and tables."""
        return self.describe()

    def __repr__(self) -> str:
        parts = []
        if self.headline:
            parts.append(f"{self.headline.model} has {self.headline.metric} {self.headline.value:.3f}")
        parts.append(f"tables: {', '.join(self.tables)}")
        if self.models:
            parts.append(f"fitted models: {len(self.models)}")
        return f"<Results: {'; '.join(parts)}>"

    def _repr_html_(self) -> str:
        """What a notebook shows: the report, in a frame that keeps its styles from the notebook's."""
        page = html.escape(self.report.html({}))
        return f'<iframe srcdoc="{page}" sandbox width="100%" height="700" style="border: 0"></iframe>'

    @property
    def scores(self) -> pd.DataFrame:
        """The content of `scores.csv`."""
        return self.tables["scores"]

    @property
    def tests(self) -> pd.DataFrame:
        """The content of `tests.csv`."""
        return self.tables["tests"]

    def save(self, folder: PathLike, settings: Mapping[str, Any] | None = None) -> None:
        """Write the tables, the models and `report.html`, and its `figures/` and main `tables/` for a paper.

        An earlier result that differs is kept as `NAME.old1`. If any other file is in the way, nothing is written, and
        a `FileExistsError` names it.

        Args:
            folder: it may hold other files.
            settings: for the report to list.
        """
        contents = {f"{name}.csv": to_csv(table) for name, table in self.tables.items()}
        for name, model in self.models.items():
            contents[f"models/{name}.safetensors"] = _as_bytes(model)
        if self.previews is not None:
            contents[PREVIEWS_FILE] = self.previews.to_json()
        contents["report.html"] = self.report.html(settings or {}).encode()
        OutputFolder(folder).write_all(contents | paper_files(self.report))


def points_of(rows: pd.DataFrame, device: torch.device, columns: tuple[str, str] = ("x", "y")) -> Tensor:
    """Two columns as float32 `(N, 2)`, rounded down so that no point moves into the next pixel."""
    exact = rows[list(columns)].to_numpy(float)
    rounded = exact.astype(np.float32)
    return torch.from_numpy(np.where(rounded > exact, np.nextafter(rounded, np.float32(-1)), rounded)).to(device)


def column_of(rows: pd.DataFrame, name: str, device: torch.device) -> Tensor:
    """One column as a tensor."""
    return torch.tensor(rows[name].to_numpy(), device=device)


def trial_scores(dataset: Dataset, rows: pd.DataFrame, values: Mapping[tuple[str, str], np.ndarray]) -> pd.DataFrame:
    """Rows of `scores.csv`, from a value for each of `rows` under each (model, metric). NaN is not scored."""
    trial_of_row, scored_trials = pd.factorize(rows.trial_index, sort=True)
    counts = np.stack([np.bincount(trial_of_row, ~np.isnan(value)) for value in values.values()]).astype(int)
    sums = np.stack([np.bincount(trial_of_row, np.nan_to_num(value)) for value in values.values()])

    key, trial = counts.nonzero()
    models, metrics = zip(*values, strict=True)
    ids = dataset.table("trials")[IDS["trials"]].take(scored_trials[trial])
    table = ids.reset_index(drop=True).assign(
        model=pd.Index(models).take(key),
        metric=pd.Index(metrics).take(key),
        value=sums[key, trial] / counts[key, trial],
        fixations=counts[key, trial],
    )
    return table[SCORE_COLUMNS]


def means_by(scores: pd.DataFrame, unit: str, metric: str) -> pd.DataFrame:
    """The mean over fixations for each `image` or `observer` (rows) and model (columns)."""
    rows = scores[scores.metric == metric]
    sums = (
        rows.assign(value=rows.value * rows.fixations)
        .groupby([unit, "model"], sort=False)[["value", "fixations"]]
        .sum()
    )
    return (sums.value / sums.fixations).unstack().reindex(index=rows[unit].unique(), columns=rows.model.unique())


def file_name(dataset: Dataset, position: int) -> str:
    """An observer's id as part of a file's name. One that had to be changed gets its position, to stay unique."""
    name = dataset.observers[position]
    safe = re.sub(r"[^\w-]", "_", name)[:60]
    clashes = sum(other.casefold() == name.casefold() for other in dataset.observers) > 1
    return safe if safe == name and not clashes else f"{safe}.{position + 1}"
