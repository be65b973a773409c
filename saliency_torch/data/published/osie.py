"""OSIE (Xu, Jiang, Wang, Kankanhalli and Zhao, 2014), and data sets published in its layout."""

from pathlib import Path

import numpy as np
import pandas as pd

from saliency_torch.data.assemble import assemble
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.reader import read_outlines
from saliency_torch.data.paths import find_images
from saliency_torch.data.published.download import Archive
from saliency_torch.data.screen import Screen
from saliency_torch.data.side_tables import join_and_select
from saliency_torch.storage import PathLike

_IMAGES_1301_TO_1700 = r"data/stimuli/(?!1300)(1[3-6]\d\d|1700)\.jpg"

ARCHIVE = Archive(
    "osie",
    "NUS-VIP/predicting-human-gaze-beyond-pixels",
    "4a467890fcb40a2fec04cdded552760942bac7a4",
    keep=("data/stimuli/", "data/eye/", "LICENSE"),
    checksums={
        r"data/eye/fixations\.mat": "2aab9133a407e4eff3f57ab5799872b162dbc77ca462c0391762eb5e67deadb9",
        _IMAGES_1301_TO_1700: "ce3fa8c71070d55ded7a069d1d8f9e96da4da64c349003d8d4df55a84a2edf04",
    },
)

_FIRST_BLOCK = {f"{number}.jpg" for number in range(1001, 1301)}
_SECOND_BLOCK = {f"{number}.jpg" for number in range(1301, 1701)}


def _read_trials(path: Path, log: Log) -> pd.DataFrame:
    import scipy.io

    try:
        trials = [
            (str(position + 1), str(entry.img), np.ravel(getattr(s, "fix_x", ())), np.ravel(getattr(s, "fix_y", ())))
            for entry in np.ravel(scipy.io.loadmat(path, squeeze_me=True, struct_as_record=False)["fixations"])
            for position, s in enumerate(np.ravel(entry.subjects))
        ]
        observers, images, xs, ys = zip(*trials, strict=True)
        lengths = [len(x) for x in xs]
        if lengths != [len(y) for y in ys]:
            raise ValueError("fix_x and fix_y differ in length")
        x, y = np.concatenate(xs).astype(float), np.concatenate(ys).astype(float)
    except (
        scipy.io.matlab.MatReadError,
        OSError,
        KeyError,
        AttributeError,
        TypeError,
        ValueError,
        NotImplementedError,
    ) as error:
        raise ValueError(f"{path} does not hold fixations{{i}}.subjects{{s}}.fix_x and .fix_y ({error}).") from error
    log.drop("Empty trials", lengths.count(0))
    first = np.concatenate([np.arange(n) for n in lengths]) == 0
    names = {"observer": np.repeat(observers, lengths), "image": np.repeat(images, lengths)}
    return pd.DataFrame({**names, "x": x, "y": y, "first": first, "follows": ~first})


def load_osie(
    root: PathLike | None = None,
    outlines: PathLike | None = None,
    observers: PathLike | None = None,
    pixels_per_degree: float = 24.0,
    pool_blocks: bool = False,
    url: str | None = None,
) -> Dataset:
    """Read `data/stimuli` and `data/eye/fixations.mat` below `root`, or download OSIE from `url` or GitHub.

    An observer is only a position in each image's list. In OSIE some positions change character
    between images 1300 and 1301, so those of the first block get their own ids (`1a`, `2a`, ...)
    unless `pool_blocks` is set.
    """
    folder = ARCHIVE.fetch(url) if root is None else Path(str(root)).expanduser()
    path, log = folder / "data/eye/fixations.mat", Log()
    if not path.is_file():
        raise ValueError(f"{path} does not exist. Set data.root to the folder that holds data/eye and data/stimuli.")
    rows = _read_trials(path, log)
    names = set(rows.image)
    if not pool_blocks and names <= _FIRST_BLOCK | _SECOND_BLOCK and names & _FIRST_BLOCK and names & _SECOND_BLOCK:
        rows.loc[rows.image.isin(_FIRST_BLOCK), "observer"] += "a"
        log.note("Observers of images 1001–1300 (1a, 2a, ...) are kept apart from the rest (data.pool_blocks).")
    images = find_images(folder / "data/stimuli", "data.root")
    stimuli, fixations = assemble(rows, images, Screen(origin=1), log, str(path), False, check_fit=False)
    objects = {} if outlines is None else read_outlines(outlines, stimuli, log)
    return join_and_select(
        Dataset("OSIE", stimuli, fixations, pixels_per_degree, objects, log=log), observers=observers
    )
