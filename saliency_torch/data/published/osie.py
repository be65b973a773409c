"""OSIE (Xu, Jiang, Wang, Kankanhalli and Zhao, 2014)."""

import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.log import Log
from saliency_torch.data.published.download import Archive
from saliency_torch.data.published.osie_layout import find_data_folder, make_dataset, read_fixations
from saliency_torch.data.side_table import TableSource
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


def _keep_blocks_apart(rows: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Give the first block's observers their own ids, if the images are OSIE's and from both blocks."""
    in_first = rows.image.isin(_FIRST_BLOCK)
    in_second = rows.image.isin(_SECOND_BLOCK)
    is_osie = (in_first | in_second).all()
    if not (is_osie and in_first.any() and in_second.any()):
        return rows
    log.note("Observers of images 1001–1300 (1a, 2a, ...) are kept apart from the rest (`pool_blocks`).")
    return rows.assign(observer=rows.observer.mask(in_first, rows.observer + "a"))


def load_osie(
    root: PathLike | None = None,
    outlines: PathLike | None = None,
    observers: TableSource | None = None,
    pixels_per_degree: float = 24.0,
    pool_blocks: bool = False,
    url: str | None = None,
    *,
    trials: TableSource | None = None,
    stimuli: TableSource | None = None,
    select: str | None = None,
) -> Dataset:
    """Read OSIE, free viewing of 700 photos by 15 observers, or other data in its layout.

    An observer is only a position in each image's list. In OSIE some positions change character
    between images 1300 and 1301, so those of the first block get their own ids (`1a`, `2a`, ...).

    Args:
        root: the folder that holds `data/stimuli` and `data/eye`. Left out, the data is downloaded once.
        outlines: your own outlines of objects, as in `load_files`.
        observers: a table of the observers' own columns, as in `load_files`.
        pixels_per_degree: on the screen. Change it only for other data.
        pool_blocks: take a position as one observer in both blocks.
        url: a mirror of the archive.
        trials: a table of the trials' own columns, as in `load_files`.
        stimuli: likewise, of the images.
        select: a condition, as in `Dataset.select`.

    Returns:
        Fixations with their durations, and no onsets.

    Example:
        >>> dataset = load_osie(select="duration >= 80")  # doctest: +SKIP
    """
    log = Log()
    folder = find_data_folder(ARCHIVE.locate(root, url), "data")
    rows = read_fixations(folder, log)
    if not pool_blocks:
        rows = _keep_blocks_apart(rows, log)
    dataset = make_dataset("OSIE", folder, rows, pixels_per_degree, outlines, log)
    return join_and_select(dataset, trials, observers, stimuli, select)
