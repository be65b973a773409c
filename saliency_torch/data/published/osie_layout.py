"""The layout in which OSIE, MIT1003 and EyeCrowd are published: `stimuli/` beside `eye/fixations.mat`.

The file holds `fixations{i}.img` and `fixations{i}.subjects{s}` with `fix_x`, `fix_y` and `fix_duration` (ms). An
observer is only a position in `subjects`. The first pixel's centre is (1, 1), and the fixation on the starting cross
has been removed.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.data.assemble import assemble
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.log import Log
from saliency_torch.data.matlab import read_matlab
from saliency_torch.data.outlines.reader import read_outlines
from saliency_torch.data.paths import find_images
from saliency_torch.data.screen import Screen
from saliency_torch.storage import PathLike

_FIXATIONS = "eye/fixations.mat"


def find_data_folder(root: Path, published_under: str) -> Path:
    """The folder that holds `stimuli` and `eye`: where the repository has it, or `data`, or `root` itself."""
    for folder in (root / published_under, root / "data", root):
        if (folder / _FIXATIONS).is_file():
            return folder
    raise ValueError(
        f"{root / published_under / _FIXATIONS} does not exist. Set `root` to the folder that holds "
        f"{published_under}/eye and {published_under}/stimuli."
    )


def _scanpath(subject: Any) -> np.ndarray:
    """One trial's x, y and duration, `(N, 3)`. An empty trial may have no fields, and one fixation is a scalar."""
    x = np.ravel(getattr(subject, "fix_x", ()))
    y = np.ravel(getattr(subject, "fix_y", ()))
    duration = np.ravel(getattr(subject, "fix_duration", np.full(len(x), np.nan)))
    if not len(x) == len(y) == len(duration):
        raise ValueError("fix_x, fix_y and fix_duration differ in length")
    return np.column_stack([x, y, duration]).astype(float)


def read_fixations(folder: Path, log: Log) -> pd.DataFrame:
    """A row a fixation, as `assemble` takes them. Observers are numbered from 1."""
    path = folder / _FIXATIONS
    variables = read_matlab(path)
    observers = []
    images = []
    scanpaths = []
    try:
        for entry in np.ravel(variables["fixations"]):
            for observer, subject in enumerate(np.ravel(entry.subjects), start=1):
                observers.append(str(observer))
                images.append(str(entry.img))
                scanpaths.append(_scanpath(subject))
        rows = pd.DataFrame(np.concatenate(scanpaths), columns=["x", "y", "duration"])
    except (KeyError, AttributeError, TypeError, ValueError) as error:
        raise ValueError(f"{path} does not hold fixations{{i}}.subjects{{s}}.fix_x and .fix_y ({error}).") from error

    lengths = [len(scanpath) for scanpath in scanpaths]
    log.drop("Empty trials", lengths.count(0))
    return rows.assign(observer=np.repeat(observers, lengths), image=np.repeat(images, lengths))


def make_dataset(
    name: str, folder: Path, rows: pd.DataFrame, pixels_per_degree: float, outlines: PathLike | None, log: Log
) -> Dataset:
    """Put the `rows` of `read_fixations` on the folder's images."""
    images = find_images(folder / "stimuli", "`root`")
    source = str(folder / _FIXATIONS)
    stimuli, fixations = assemble(rows, images, Screen(origin=1), log, source, starting_cross=False, check_fit=False)
    objects = {} if outlines is None else read_outlines(outlines, stimuli, log)
    return Dataset(name, stimuli, fixations, pixels_per_degree, objects, log=log)
