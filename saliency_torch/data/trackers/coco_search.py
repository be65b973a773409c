"""The JSON of COCO-Search18 and COCO-FreeView: a list with an object for each scanpath.

`X` and `Y` are pixels of the 1680×1050 pictures that were shown, and `T` holds durations in ms.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.data.trackers.common import has_keys, read_json
from saliency_torch.data.trackers.format import FileFormat, Request
from saliency_torch.data.trackers.recording import Recording

_NOT_OWN = ("name", "subject", "X", "Y", "T", "length")

_TARGET_BOX = ("bbox_x", "bbox_y", "bbox_width", "bbox_height")


def _image(scanpath: dict[str, Any], request: Request) -> str:
    """Its image's name. The published images are in a folder for each task, and some are in several."""
    name = str(scanpath["name"])
    is_in_no_folder = request.is_image(f"any folder/{name}")
    if is_in_no_folder:
        return name
    task = str(scanpath.get("task", ""))
    in_folders = [f"{folder}/{name}" for folder in (task, task.replace(" ", "_")) if folder]
    return next(filter(request.is_image, in_folders), name)


def _fixations(scanpath: dict[str, Any], request: Request) -> np.ndarray:
    """Its x, y and duration, as `(N, 3)`."""
    durations = scanpath.get("T", [])
    if len(durations) != len(scanpath["X"]):
        if durations:
            request.log.note("A scanpath whose 'T' is not as long as its 'X' has no durations.")
        durations = [np.nan] * len(scanpath["X"])
    return np.array(list(zip(scanpath["X"], scanpath["Y"], durations, strict=True)), float).reshape(-1, 3)


def _own(scanpath: dict[str, Any]) -> dict[str, Any]:
    own = {key: value for key, value in scanpath.items() if key not in _NOT_OWN and np.isscalar(value)}
    return own | dict(zip(_TARGET_BOX, scanpath.get("bbox") or (), strict=False))


def _read(path: Path, request: Request) -> Recording:
    scanpaths = read_json(path)
    try:
        viewings = [(str(scanpath["subject"]), _image(scanpath, request)) for scanpath in scanpaths]
        fixations = [_fixations(scanpath, request) for scanpath in scanpaths]
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(
            "it is not laid out as COCO-Search18's: a list of scanpaths, each with a name, a subject, and lists X "
            f"and Y of one length ({error!r})."
        ) from error

    numbers = pd.RangeIndex(1, len(scanpaths) + 1)
    trials = pd.DataFrame(viewings, numbers, ["observer", "image"], dtype=str).assign(recording=numbers.astype(str))
    rows = trials.loc[numbers.repeat([len(own) for own in fixations])]
    x, y, duration = np.concatenate([np.empty((0, 3)), *fixations]).T
    own = pd.DataFrame([_own(scanpath) for scanpath in scanpaths], numbers)
    return Recording(rows.assign(x=x, y=y, duration=duration), own=own)


JSON = FileFormat("COCO-Search18's JSON", (".json",), lambda path: has_keys(path, "name", "subject", "X", "Y"), _read)
