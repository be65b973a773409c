"""BIDS eye tracking: a table of samples with no header for each eye, described by JSON sidecars.

sub-01_task-view_recording-eye1_physio.tsv.gz
sub-01_task-view_recording-eye1_physio.json     the columns, their units and `StartTime`
sub-01_task-view_events.tsv                     each image's `onset`, `duration` and `stim_file`
task-view_events.json                           the screen
"""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.data.paths import some_of
from saliency_torch.data.screen import Screen
from saliency_torch.data.tables import find_column, no_column, read_table, read_text, to_numbers
from saliency_torch.data.trackers.common import pixels_in_a_degree, read_json
from saliency_torch.data.trackers.format import FileFormat, Request
from saliency_torch.data.trackers.recording import Recording, Rows
from saliency_torch.data.trackers.timeline import place_in_showings

_SUFFIXES = ("_physio.tsv.gz", "_physio.tsv")

_FOLDERS_TO_THE_ROOT = 4
"""A file lies in at most `root/sub-01/ses-01/beh`."""

_MILLISECONDS = {"s": 1000, "ms": 1, "us": 1e-3, "µs": 1e-3, "μs": 1e-3, "ns": 1e-6}

_UNITS = {"pixel": "pixels", "pixels": "pixels", "px": "pixels", "deg": "degrees", "degree": "degrees", "°": "degrees"}

_ORIGINS = {("top", "left"): Screen(origin=0, y_up=False), ("bottom", "left"): Screen(origin=0, y_up=True)}

_OWN_ENTITIES = {"ses": "session", "task": "task", "run": "run"}


def _entities(path: Path) -> dict[str, str]:
    return dict(re.findall(r"([a-z]+)-([^_.]+)_", path.name))


def _inherited(path: Path, suffix: str) -> list[Path]:
    """The files with this suffix that apply to a recording, from the most general to its own."""
    entities = _entities(path).items()
    found: list[Path] = []
    for folder in path.absolute().parents[:_FOLDERS_TO_THE_ROOT]:
        files = [file for file in folder.glob(f"*{suffix}") if _entities(file).items() <= entities]
        files = [file for file in files if re.fullmatch(rf"([a-z]+-[^_.]+_)*{suffix}", file.name)]
        found = sorted(files, key=lambda file: len(_entities(file))) + found
        if (folder / "dataset_description.json").exists():
            break
    return found


def _metadata(path: Path, suffix: str) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    for sidecar in _inherited(path, suffix):
        metadata |= read_json(sidecar)
    return metadata


def _is_gaze(path: Path) -> bool:
    return "x_coordinate" in _metadata(path, "physio.json").get("Columns", [])


def _eyes_of(path: Path) -> list[Path]:
    """The files of every eye that was recorded with this one."""
    pattern = re.sub(r"_recording-[^_]+", "_recording-*", path.name)
    return sorted(filter(_is_gaze, path.parent.glob(pattern)))


def _samples(path: Path, request: Request) -> pd.DataFrame:
    """One eye's samples, timed in ms on the clock of the events."""
    sidecar = _metadata(path, "physio.json")
    if sidecar.get("SampleCoordinateSystem", "gaze-on-screen") != "gaze-on-screen":
        raise ValueError(f"its positions are {sidecar['SampleCoordinateSystem']}. Only gaze-on-screen can be read.")
    columns = sidecar["Columns"]
    text = io.StringIO(read_text(path))
    table = pd.read_csv(text, sep="\t", header=None, na_values="n/a", keep_default_na=False, low_memory=False)
    if table.shape[1] != len(columns) or "y_coordinate" not in columns:
        raise ValueError(f"it has {table.shape[1]} columns, and its sidecar lists {columns}. Correct 'Columns'.")
    table = table.set_axis(columns, axis=1).set_axis(table.index + 1)
    table = table[table.x_coordinate != "x_coordinate"]
    rows = pd.DataFrame({axis: to_numbers(table[f"{axis}_coordinate"], axis, request.decimal) for axis in "xy"})

    start = float(sidecar.get("StartTime", 0)) * 1000
    unit = _MILLISECONDS.get(sidecar.get("timestamp", {}).get("Units"))
    if unit is not None and "timestamp" in table:
        timestamps = to_numbers(table.timestamp, "timestamp", request.decimal)
        elapsed = (timestamps - timestamps[0]) * unit
        if start == timestamps[0] * 1000:  # Some converters copy the first timestamp, in its own unit.
            start = timestamps[0] * unit
    elif sidecar.get("SamplingFrequency"):
        elapsed = np.arange(len(rows)) * 1000 / sidecar["SamplingFrequency"]
    else:
        raise ValueError("its sidecar gives neither 'SamplingFrequency' nor the 'Units' of 'timestamp'. Add one.")
    eye = str(sidecar.get("RecordedEye", "")).lower()
    return rows.assign(onset=start + elapsed, eye=eye if eye in ("left", "right") else "")


def _showings(path: Path, request: Request) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The events that show a stimulus, and their other columns."""
    files = _inherited(path, "events.tsv")
    if not files:
        raise ValueError("no _events.tsv goes with it. Add one, with each image's onset, duration and stim_file.")
    headings = {"image": "stim_file"} | {role: name for role, name in request.columns.items() if name}

    def check(header: Sequence[str]) -> None:
        for heading in ("onset", "duration", *headings.values()):
            if find_column(header, [heading]) is None:
                mend = "The image's column is named with `columns={'image': NAME}`."
                raise no_column(f"{heading!r} in {files[-1].name}", header, mend)

    events = read_table(files[-1], check).rows

    def take(heading: str) -> pd.Series:
        return events.pop(events.columns[find_column(list(events.columns), [heading])])

    showings = pd.DataFrame({role: take(heading) for role, heading in headings.items()})
    showings["appeared"] = to_numbers(take("onset"), "onset", request.decimal) * 1000
    showings["removed"] = showings.appeared + to_numbers(take("duration"), "duration", request.decimal) * 1000
    showings = showings[~showings.image.isin(["", "n/a"])].sort_values("appeared")
    is_image = showings.image.map(request.is_image).astype(bool)
    is_timed = showings.removed > showings.appeared
    if (is_image & ~is_timed).any():
        row = showings.index[is_image & ~is_timed][0]
        raise ValueError(f"row {row} of {files[-1].name} lacks the onset or the duration of its image. Fill it in.")
    if not is_timed.any():
        raise ValueError(f"{files[-1].name} names no image under {headings['image']!r}. Fill in that column.")

    # A sound may play during an image.
    is_during_image = showings.appeared < showings.removed.where(is_image).ffill()
    is_with_image = showings.appeared.isin(showings.appeared[is_image])
    return showings[is_timed & (is_image | ~(is_during_image | is_with_image))], events


def _axes(path: Path, presentation: dict[str, Any], request: Request) -> Screen:
    sidecar = _metadata(path, "physio.json")
    unit = sidecar.get("x_coordinate", {}).get("Units") or sidecar.get("SampleCoordinateUnits", "pixel")
    if unit.lower() not in _UNITS and request.screen.units is None:
        raise ValueError(f"its positions are in {unit!r}. Say what that is with `Screen(units=...)`, or convert them.")
    origin = tuple(presentation.get("ScreenOrigin", ("top", "left")))
    if origin not in _ORIGINS and (request.screen.origin is None or request.screen.y_up is None):
        raise ValueError(
            f"its ScreenOrigin is {some_of(origin)}, which does not say which way y points. "
            "Set `Screen(origin='center', y_up=True)`, or `y_up=False`."
        )
    axes = _ORIGINS.get(origin, Screen())
    return Screen(origin=axes.origin, y_up=axes.y_up, units=_UNITS.get(unit.lower()))


def _read(path: Path, request: Request) -> Recording:
    if not _is_gaze(path):
        raise ValueError("no _physio.json that goes with it lists 'x_coordinate' among its 'Columns'. Add one.")
    eyes = [_samples(file, request) for file in _eyes_of(path)]
    sides = [rows for rows in eyes if (rows.eye != "").all()]
    samples = pd.concat(sides or eyes[:1])
    showings, own = _showings(path, request)
    rows = place_in_showings(samples, showings, request)
    if rows.empty:
        raise ValueError(
            f"its samples run from {samples.onset.min() / 1000:g} to {samples.onset.max() / 1000:g} s, and no image "
            "was shown then. Check 'StartTime' in its sidecar, and that the events' times are in seconds."
        )

    entities = _entities(path)
    rows["observer"] = entities.get("sub", request.name)
    for entity, name in _OWN_ENTITIES.items():
        if entity in entities and name not in own:
            own[name] = entities[entity]

    presentation = _metadata(path, "events.json").get("StimulusPresentation", {})
    resolution, size, distance = (presentation.get(f"Screen{key}") for key in ("Resolution", "Size", "Distance"))
    pixels_per_degree = None
    if isinstance(resolution, list):
        # Converters from EyeLink give the last pixel, 1919, for the width.
        rows["screen_width"], rows["screen_height"] = (side + side % 2 for side in resolution)
        if isinstance(size, list) and isinstance(distance, int | float):
            pixels_per_degree = pixels_in_a_degree(resolution[0], size[0], distance)
    axes = _axes(path, presentation, request)
    return Recording(rows, Rows.RAW_SAMPLES, own, axes, pixels_per_degree=pixels_per_degree)


PHYSIO = FileFormat(
    "BIDS eye tracking", _SUFFIXES, lambda path: path.name.startswith("sub-"), _read, ("image", "trial")
)


def companions(files: Sequence[Path]) -> set[Path]:
    """In a data set that has eye tracking, every file but the first eye's of each raw recording."""
    recordings = [file for file in files if file.name.endswith(_SUFFIXES) and _is_gaze(file)]
    raw = [file for file in recordings if not {"derivatives", "sourcedata"} & set(file.parts)]
    first_eyes: dict[str, Path] = {}
    for file in sorted(raw or recordings):
        first_eyes.setdefault(re.sub(r"_recording-[^_]+", "", file.as_posix()), file)
    return set(files) - set(first_eyes.values()) if first_eyes else set()
