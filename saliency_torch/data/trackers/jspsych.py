"""jsPsych's data with the WebGazer extension, as CSV or JSON: a row a trial.

`webgazer_data` holds the trial's samples, in the viewport's pixels and in ms from its start. `webgazer_targets`
holds the place in the viewport of each element that the experiment listed.
"""

import dataclasses
import json
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.data.paths import some_of
from saliency_torch.data.tables import find_column, to_text
from saliency_torch.data.trackers import plain
from saliency_torch.data.trackers.common import has_keys, read_json, without_columns
from saliency_torch.data.trackers.format import FileFormat, Request, Source, TableFormat
from saliency_torch.data.trackers.recording import Recording, Rows

_COLUMNS = {
    "observer": (*plain.HEADINGS["observer"], "PROLIFIC_PID", "run_id"),
    "image": ("stimulus",),
    "trial": ("trial_index",),
    "samples": ("webgazer_data",),
    "targets": ("webgazer_targets",),
}

_TRACKER_COLUMNS = r"(webgazer_\w+|trial_type|time_elapsed|internal_node_id|plugin_version|extension_\w+)$"

_IMAGE_TAG = re.compile(r"<img[^>]*\ssrc\s*=\s*[\"']?([^\"'>]+?)(?:[\"'>]|\s+\w+=|\s*/>)", re.IGNORECASE)

_PLACE_ROLES = ["image_left", "image_top", "image_width", "image_height"]


def _parse(cell: str, row: object, heading: str) -> Any:
    if cell.lower() in ("", "null", "na", "nan"):
        return None
    try:
        return json.loads(cell)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"row {row}, column {heading!r} is not whole JSON. A spreadsheet cuts off long cells, so give the file "
            "as jsPsych saved it."
        ) from error


def _image_place(targets: Any, row: object) -> list[float]:
    """The left, top, width and height of the target that is the image. NaN if there is none."""
    if isinstance(targets, list):  # As version 6.3 wrote it.
        targets = {target["selector"]: target for target in targets}
    if not targets:
        return [np.nan] * 4
    selectors = list(targets)
    for word in ("im(age|g)", "stimulus"):
        selectors = [selector for selector in selectors if re.search(word, selector, re.IGNORECASE)] or selectors
    if len(selectors) > 1:
        raise ValueError(
            f"row {row}: any of the targets {some_of(selectors)} could be the image. Keep only its own in "
            "'webgazer_targets'."
        )
    box = targets[selectors[0]]
    if "width" in box:
        return [box.get("x", box.get("left")), box.get("y", box.get("top")), box["width"], box["height"]]
    return [box["left"], box["top"], box["right"] - box["left"], box["bottom"] - box["top"]]


def _image_name(stimulus: str) -> str:
    """The stimulus itself, or the file of the one image in its HTML."""
    files = _IMAGE_TAG.findall(stimulus)
    if len(files) == 1:
        return files[0]
    return "" if "<" in stimulus else stimulus


def _with_places(trials: pd.DataFrame, request: Request) -> pd.DataFrame:
    """The trials that say where their image was. Windows differ, so one place for all must come from the user."""
    cells = trials.get("targets", pd.Series("", trials.index))
    boxes = [_image_place(_parse(cell, row, "webgazer_targets"), row) for row, cell in cells.items()]
    places = pd.DataFrame(boxes, trials.index, _PLACE_ROLES, dtype=float)
    is_placed = (places.image_width > 0) & (places.image_height > 0)
    if is_placed.any() or trials.empty:
        request.log.drop("Trials that do not say where their image was", (~is_placed).sum())
        return trials.join(places)[is_placed]
    if request.screen.size is None and request.screen.offset is None:
        raise ValueError(
            "'webgazer_targets' does not say where the image was in the window. List the image among the extension's "
            "'targets', and preload it. If every window was alike, give `screen=Screen(size=(WIDTH, HEIGHT))`."
        )
    return trials


def _samples(recording: Recording, request: Request) -> Recording:
    """From a row for each trial to a row for each sample."""
    trials = recording.rows.filter([*_COLUMNS])
    samples = {row: _parse(cell, row, "webgazer_data") for row, cell in trials.samples.items()}
    trials = trials[[bool(samples[row]) for row in trials.index]]
    is_viewing = pd.Series(True, trials.index)
    if "image" in trials:
        trials = trials.assign(image=trials.image.map(_image_name))
        is_viewing = trials.image.map(request.is_image).astype(bool)
        if not is_viewing.any() and "image" not in request.columns and (trials.image == "").all():
            trials = trials.drop(columns="image")
            is_viewing[:] = True

    try:
        # Other trials are kept, so that the log names their stimuli.
        trials = pd.concat([_with_places(trials[is_viewing], request), trials[~is_viewing]]).sort_index()
        points = [(point["x"], point["y"], point["t"]) for row in trials.index for point in samples[row]]
    except (KeyError, TypeError) as error:
        raise ValueError("its WebGazer columns are not as jsPsych writes them. Give its own file.") from error

    trials = trials.drop(columns=["samples", "targets"], errors="ignore")
    trials = trials.assign(recording=trials.index.astype(str), appeared=0.0)
    rows = trials.loc[trials.index.repeat([len(samples[row]) for row in trials.index])]
    x, y, onset = np.array(points, float).reshape(-1, 3).T
    own = without_columns(recording.own, _TRACKER_COLUMNS)
    return dataclasses.replace(recording, rows=rows.assign(x=x, y=y, onset=onset), own=own)


def _finish(recording: Recording, source: Source, request: Request) -> Recording:
    return _samples(recording, request)


def _read_json(path: Path, request: Request) -> Recording:
    content = read_json(path)
    if isinstance(content, dict):
        content = content.get("trials")
    if not isinstance(content, list) or not all(isinstance(trial, dict) for trial in content):
        raise ValueError("it is not a list of jsPsych's trials. Save jsPsych.data.get().json(), or .csv().")
    cells = pd.DataFrame(content, pd.RangeIndex(1, len(content) + 1), dtype=object)
    cells = cells.map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell).apply(to_text)

    rows = pd.DataFrame(index=cells.index)
    for role, headings in _COLUMNS.items():
        position = find_column(list(cells.columns), [request.columns[role]] if role in request.columns else headings)
        if position is not None:
            rows[role] = cells.pop(cells.columns[position])
        elif role in request.columns or role == "samples":
            name = request.columns.get(role, headings[0])
            raise ValueError(f"its trials have no {name!r}, only {some_of(list(cells.columns), 40)}.")
    return _samples(Recording(rows, Rows.RAW_SAMPLES, cells), request)


TABLE = TableFormat(
    name="jsPsych's WebGazer data",
    signatures=[["webgazer_data"]],
    columns=_COLUMNS | dict.fromkeys(["x", "y", "order", "onset", "end", "duration", "appeared", "event"], ()),
    kind=Rows.RAW_SAMPLES,
    needs=(),
    finish=_finish,
)

JSON = FileFormat(
    name="jsPsych's WebGazer data",
    suffixes=(".json",),
    recognises=lambda path: has_keys(path, "webgazer_data"),
    read=_read_json,
    roles=("observer", "image", "trial"),
)
