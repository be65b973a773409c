"""SALICON's points, which come from a mouse: the JSON of 2015, and the `.mat` file for each image of 2017.

Both count pixels from 1. The JSON gives rows and then columns, and the `.mat` files x and then y.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from saliency_torch.data.matlab import read_matlab
from saliency_torch.data.screen import Screen
from saliency_torch.data.trackers.common import has_keys, pairs, read_json
from saliency_torch.data.trackers.format import FileFormat, Request
from saliency_torch.data.trackers.recording import Recording, Rows


def _recording(viewings: pd.DataFrame, points: list[np.ndarray], request: Request) -> Recording:
    """From a row and an array of (x, y) for each viewing."""
    request.log.note("SALICON's points come from a mouse. They have no times, and no saccade joins them.")
    viewings = viewings.assign(recording=viewings.index.astype(str))
    rows = viewings.loc[viewings.index.repeat([len(own) for own in points])]
    x, y = np.concatenate([np.empty((0, 2)), *points]).T
    return Recording(rows.assign(x=x, y=y), Rows.POINTS, axes=Screen(origin=1), on_image=True)


def _read_json(path: Path, request: Request) -> Recording:
    content = read_json(path)
    try:
        names = {image["id"]: image["file_name"] for image in content["images"]}
        annotations = content["annotations"]
        viewings = [(str(viewing["worker_id"]), names[viewing["image_id"]]) for viewing in annotations]
        points = [pairs(viewing["fixations"])[:, ::-1] for viewing in annotations]
    except (KeyError, TypeError) as error:
        raise ValueError(
            "it is not laid out as SALICON's: 'images' with an id and a file_name each, and 'annotations' with an "
            f"image_id, a worker_id and fixations ({error!r})."
        ) from error
    table = pd.DataFrame(viewings, pd.RangeIndex(1, len(viewings) + 1), ["observer", "image"], dtype=str)
    return _recording(table, points, request)


def _read_mat(path: Path, request: Request) -> Recording:
    gaze = np.ravel(read_matlab(path)["gaze"])
    if not all(hasattr(viewing, "fixations") for viewing in gaze):
        raise ValueError("its 'gaze' has no field 'fixations', as SALICON's has. Save the fixations as a table.")
    request.log.note("An observer is only a position in each image's list, and not one person.")
    observers = np.arange(1, len(gaze) + 1)
    viewings = pd.DataFrame({"observer": observers.astype(str), "image": request.name}, observers)
    return _recording(viewings, [pairs(viewing.fixations) for viewing in gaze], request)


def _is_mat(path: Path) -> bool:
    return "gaze" in read_matlab(path)


JSON = FileFormat(
    "SALICON's JSON", (".json",), lambda path: has_keys(path, "annotations", "worker_id", "fixations"), _read_json
)

MAT = FileFormat("SALICON's .mat", (".mat",), _is_mat, _read_mat)
