"""Fixation maps, as the MIT benchmark and CAT2000 publish them: a `.mat` file or a picture for each image.

A map is as large as its image, and marks each pixel that anyone fixated. It has no observers, order or times.
"""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.data.matlab import read_matlab
from saliency_torch.data.paths import IMAGE_SUFFIXES, some_of
from saliency_torch.data.trackers.format import FileFormat, Request
from saliency_torch.data.trackers.recording import Recording, Rows
from saliency_torch.runtime.images import Stimulus

_OBSERVER = "all"

_POINTS_SUFFIX = re.compile(r"[_-](fixPts|fixLocs|fixations?|fixMap)$", re.IGNORECASE)
"""MIT1003 has `NAME_fixPts.jpg`, the points, and `NAME_fixMap.jpg`, the blurred map."""

_SMALLEST_SIDE = 16
"""A narrower matrix is a table, and no map."""

_NOT_POINTS = (
    "it is a blurred map or a picture, and not a map of fixated pixels. Give the points, such as MIT's FIXATIONLOCS "
    "or NAME_fixPts.jpg, or a table of fixations."
)


def _recording(counts: np.ndarray, request: Request) -> Recording:
    """From the number of fixations in each pixel."""
    is_marked = counts > 0
    is_within_blob = is_marked[1:-1, 1:-1] & is_marked[:-2, 1:-1] & is_marked[2:, 1:-1]
    is_within_blob &= is_marked[1:-1, :-2] & is_marked[1:-1, 2:]
    if is_within_blob.sum() > 0.1 * is_marked.sum() or is_marked.mean() > 0.1:
        raise ValueError(_NOT_POINTS)

    image = request.name if request.is_image(request.name) else _POINTS_SUFFIX.sub("", request.name)
    size = request.image_size(image)
    if size is not None and tuple(size) != counts.shape[::-1]:
        raise ValueError(
            f"it is {counts.shape[1]}×{counts.shape[0]}, and its image is {size[0]}×{size[1]}. Give the images at "
            "the size at which the maps were made."
        )
    request.log.note(f"A fixation map pools its observers, who are called {_OBSERVER!r}, and has no order or times.")
    y, x = np.repeat(np.nonzero(counts), counts[is_marked], axis=1) + 0.5
    return Recording(pd.DataFrame({"x": x, "y": y, "image": image, "observer": _OBSERVER}), Rows.POINTS, on_image=True)


def _is_matrix(values: Any) -> bool:
    shape = getattr(values, "shape", ())
    return len(shape) == 2 and min(shape) >= _SMALLEST_SIDE and values.dtype.kind in "biuf"


def _read_mat(path: Path, request: Request) -> Recording:
    variables = read_matlab(path)
    matrices = [name for name, values in variables.items() if _is_matrix(values)]
    if len(matrices) > 1:
        matrices = [name for name in matrices if re.search("loc|pts|point|fixations", name, re.IGNORECASE)]
    if len(matrices) != 1:
        raise ValueError(
            f"it holds {some_of(list(variables))}, and not one map of fixated pixels. Save its fixations as a table "
            "with the columns observer, image, x and y."
        )

    matrix = variables[matrices[0]]
    is_sparse = hasattr(matrix, "toarray")
    values = np.nan_to_num(matrix.toarray() if is_sparse else matrix).astype(float)
    if (values < 0).any() or (values % 1).any():
        raise ValueError(_NOT_POINTS)
    # Marks that are all 255 are no counts.
    are_counts = (values == 1).any()
    return _recording((values if are_counts else values > 0).astype(int), request)


def _read_picture(path: Path, request: Request) -> Recording:
    grey = Stimulus(path.name, path).pixels().max(axis=2)
    # JPEG leaves faint ripples around each point. Some sets mark a point with 1, and others with 255.
    is_marked = grey > grey.max() / 2
    if grey.mean() > 0.1 * grey.max():
        raise ValueError(_NOT_POINTS)
    return _recording(is_marked.astype(int), request)


MAT = FileFormat("a fixation map", (".mat",), Path.is_file, _read_mat)

PICTURE = FileFormat("a fixation map", IMAGE_SUFFIXES, Path.is_file, _read_picture)


def companions(files: Sequence[Path]) -> set[Path]:
    """Pictures and `.mat` files are read only where nothing else is: beside a table they are something else."""
    pictures = {file for file in files if file.suffix.lower() in IMAGE_SUFFIXES}
    mats = {file for file in files if file.suffix.lower() == ".mat"}
    others = {file for file in set(files) - pictures - mats if not re.match("readme|licen[cs]e", file.name.lower())}
    if others:
        return pictures | mats
    points = {file for file in pictures if file.stem.lower().endswith("_fixpts")}
    maps = mats or points or pictures
    return set(files) - maps if maps else set()
