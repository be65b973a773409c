"""EyeCrowd (Jiang, Xu and Zhao, 2014)."""

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.log import Log
from saliency_torch.data.published.download import Archive
from saliency_torch.data.published.osie_layout import find_data_folder, make_dataset, read_fixations
from saliency_torch.data.side_table import TableSource
from saliency_torch.data.side_tables import join_and_select
from saliency_torch.storage import PathLike

ARCHIVE = Archive(
    "eyecrowd",
    "NUS-VIP/saliency-in-crowd",
    "8bb0416ee9942346f0a990f87a1325742fe3293f",
    keep=("data/stimuli/", "data/eye/", "LICENSE"),
)

PIXELS_PER_DEGREE = 26.0
"""The radius that the authors' `src/common/config.m` gives a fixation. For MIT1003 their lab sets it to one degree."""


def load_eyecrowd(
    root: PathLike | None = None,
    outlines: PathLike | None = None,
    *,
    url: str | None = None,
    trials: TableSource | None = None,
    observers: TableSource | None = None,
    stimuli: TableSource | None = None,
    select: str | None = None,
) -> Dataset:
    """Read EyeCrowd: free viewing of 500 photos of crowds by 16 observers.

    Args:
        root: the folder that holds `data/stimuli` and `data/eye`. Left out, the data is downloaded once.
        outlines: your own outlines of objects, as in `load_files`.
        url: a mirror of the archive.
        trials: a table of the trials' own columns, as in `load_files`.
        observers: likewise, of the observers.
        stimuli: likewise, of the images.
        select: a condition, as in `Dataset.select`.

    Returns:
        Fixations with their durations, and no onsets. Observers are numbered from 1.

    Example:
        >>> dataset = load_eyecrowd(select="order <= 3")  # doctest: +SKIP
    """
    log = Log()
    folder = find_data_folder(ARCHIVE.locate(root, url), "data")
    rows = read_fixations(folder, log)
    dataset = make_dataset("EyeCrowd", folder, rows, PIXELS_PER_DEGREE, outlines, log)
    return join_and_select(dataset, trials, observers, stimuli, select)
