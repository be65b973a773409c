"""Reading fixation tables."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from saliency_torch.checks import require
from saliency_torch.data.log import Log
from saliency_torch.data.paths import find_files, relative_names
from saliency_torch.data.tables import TABLE_SUFFIXES, read_table, to_numbers, to_text
from saliency_torch.data.trackers.columns import ROLES, pick_fixation_columns
from saliency_torch.data.trackers.samples import detect_fixations, keep_fixation_events
from saliency_torch.data.trackers.sequence import link_saccades, split_showings
from saliency_torch.storage import PathLike

_MILLISECONDS = {"s": 1000.0, "ms": 1.0, "us": 0.001}
_NUMERIC = ("x", "y", "order", "onset", "duration")
_BLINK_BEFORE = ("true", "1", "yes", "before", "both", "wahr")


@dataclass(frozen=True)
class FixationReader:
    """How to read tables of fixations or gaze samples. `load_files` describes the settings."""

    columns: Mapping[str, str | None] = field(default_factory=dict)
    decimal: str = "auto"
    time_unit: str = "ms"
    samples: bool | str = "auto"
    velocity_deg_s: float = 22.0
    pixels_per_degree: float | None = None

    def __post_init__(self) -> None:
        require(set(self.columns) <= set(ROLES), f"data.columns among {ROLES}", list(self.columns))
        require(self.decimal in ("auto", "point", "comma"), "data.decimal to be auto, point or comma", self.decimal)
        require(self.time_unit in _MILLISECONDS, "data.time_unit to be s, ms or us", self.time_unit)
        require(self.samples in ("auto", True, False), "data.samples to be auto, true or false", self.samples)
        for name in ("velocity_deg_s", "pixels_per_degree"):
            value = getattr(self, name)
            require(value is None or (isinstance(value, int | float) and value > 0), f"a positive data.{name}", value)

    def read(self, source: PathLike | pd.DataFrame, log: Log) -> pd.DataFrame:
        """The fixations of a DataFrame, file, folder or glob, as `assemble` takes them."""
        if isinstance(source, pd.DataFrame):
            return self._read_one(source, "observer", log)
        files = find_files(source, TABLE_SUFFIXES, "data.fixations")
        names = [Path(name).with_suffix("").as_posix() for name in relative_names(files, source)]
        tables = [self._read_one(file, name, log) for file, name in zip(files, names, strict=True)]
        seen: dict[bytes, Path] = {}
        for file, table in zip(files, tables, strict=True):
            content = pd.util.hash_pandas_object(table[["observer", "image", "x", "y"]], index=False)
            if len(table) and (other := seen.setdefault(content.to_numpy().tobytes(), file)) != file:
                raise ValueError(f"{file} and {other} hold the same fixations. Remove one, or use a narrower glob.")
        return pd.concat(tables, ignore_index=True)

    def _read_one(self, source: Path | pd.DataFrame, observer: str, log: Log) -> pd.DataFrame:
        try:
            rows = split_showings(self._parse(source, observer, log))
            rows = rows[rows.image != ""]
            if "event" in rows:
                rows = keep_fixation_events(rows, log)
            elif self._holds_samples(rows):
                rows = self._from_samples(rows, log)
            return link_saccades(rows).filter(["observer", "image", "x", "y", "onset", "duration", "first", "follows"])
        except ValueError as error:
            raise ValueError(f"{source if isinstance(source, Path) else 'The DataFrame'}: {error}") from error

    def _parse(self, source: Path | pd.DataFrame, observer: str, log: Log) -> pd.DataFrame:
        given = {role: str(name) for role, name in self.columns.items() if name is not None}
        pick = functools.partial(pick_fixation_columns, given=given)
        table = read_table(source, pick).rows
        if "location" in table and "location_x" not in table:  # pymovements keeps x and y in one column.
            pairs = [(np.nan, np.nan) if np.ndim(pair) == 0 else pair[:2] for pair in table["location"]]
            table[["location_x", "location_y"]] = np.array(pairs, float).reshape(-1, 2)
        positions = pick(list(table.columns))
        names = {role: table.columns[position] for role, position in positions.items()}
        table = table.iloc[:, list(positions.values())].set_axis(list(positions), axis=1)
        log.note("Columns read: " + ", ".join(f"{role} from {name!r}" for role, name in names.items()) + ".")
        rows = pd.DataFrame(index=table.index)
        for role, name in names.items():
            rows[role] = to_numbers(table[role], name, self.decimal) if role in _NUMERIC else to_text(table[role])
        rows = rows.drop(columns=[role for role in _NUMERIC[2:] if role in rows and rows[role].isna().all()])
        for role in {"onset", "duration"} & set(rows):
            rows[role] *= _MILLISECONDS[self.time_unit]
        if "observer" not in rows:
            log.note("A file with no observer column is taken as one observer, named after the file.")
            rows["observer"] = observer
        may_be_samples = "onset" in rows and "duration" not in rows
        for role in ("observer",) if "event" in rows else ("observer", "image"):
            # Labels on the first row of each block only, as merged cells leave them, must not cost the rest.
            blank = (rows[role] == "") & rows.x.notna()
            if blank.any() and (role == "observer" or (blank.mean() > 0.5 and not may_be_samples)):
                raise ValueError(f"row {blank.idxmax()}, column {names[role]!r} is empty. Fill it in on every row.")
        rows["image"] = rows.image.replace(".", "")
        log.drop("Rows with no image", (rows.image == "").sum())
        if {"order", "onset"} & set(rows) and "event_index" not in rows:
            repeated = rows.duplicated() & rows.x.notna()
            log.drop("Rows that repeat another exactly", repeated.sum())
            rows = rows[~repeated]
        return rows.assign(gap=rows.blink.str.lower().isin(_BLINK_BEFORE) if "blink" in rows else False)

    def _holds_samples(self, rows: pd.DataFrame) -> bool:
        if self.samples != "auto":
            return bool(self.samples)
        if "duration" in rows or "onset" not in rows or len(rows) < 20:
            return False
        steps = rows.groupby("showing")[["onset", "x", "y"]].diff().dropna()
        return len(steps) > 0 and (1.5 < steps.onset.median() < 40 or np.hypot(steps.x, steps.y).median() < 8)

    def _from_samples(self, rows: pd.DataFrame, log: Log) -> pd.DataFrame:
        if "onset" not in rows:
            raise ValueError("gaze samples need their times. Name that column with data.columns.onset.")
        period = rows.groupby("showing").onset.diff().median()
        otherwise = "If the rows are fixations, set data.samples=false."
        if not 0.4 <= period <= 110:
            raise ValueError(
                f"the gaze samples are {period:g} ms apart. Set data.time_unit to s, ms or us. {otherwise}"
            )
        if self.pixels_per_degree is None:
            raise ValueError(f"finding fixations in gaze samples needs data.pixels_per_degree. {otherwise}")
        return detect_fixations(rows, self.pixels_per_degree, self.velocity_deg_s, log)
