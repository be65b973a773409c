"""MIT1003 (Judd, Ehinger, Durand and Torralba, 2009), with the fixations that NUS-VIP extracted from its samples."""

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.log import Log
from saliency_torch.data.published.download import Archive
from saliency_torch.data.published.osie_layout import find_data_folder, make_dataset, read_fixations
from saliency_torch.data.side_table import TableSource
from saliency_torch.data.side_tables import join_and_select
from saliency_torch.storage import PathLike

ARCHIVE = Archive(
    "mit1003",
    "NUS-VIP/ksvd-saliency",
    "32732fed96959c053b802e46433e58eef00535f6",
    keep=("data/mit/stimuli/", "data/mit/eye/"),
)

PIXELS_PER_DEGREE = 35.0
"""The MIT Saliency Benchmark's figure, and the radius that the repository's `config/mit.json` gives a fixation."""


def load_mit1003(
    root: PathLike | None = None,
    outlines: PathLike | None = None,
    *,
    url: str | None = None,
    trials: TableSource | None = None,
    observers: TableSource | None = None,
    stimuli: TableSource | None = None,
    select: str | None = None,
) -> Dataset:
    """Read MIT1003: free viewing of 1,003 photos of mixed sizes by 15 observers.

    Args:
        root: the folder that holds `data/mit`. Left out, the data is downloaded once.
        outlines: your own outlines of objects, as in `load_files`.
        url: a mirror of the archive.
        trials: a table of the trials' own columns, as in `load_files`.
        observers: likewise, of the observers.
        stimuli: likewise, of the images.
        select: a condition, as in `Dataset.select`.

    Returns:
        Fixations with their durations, and no onsets. Observers are numbered from 1.

    Example:
        >>> dataset = load_mit1003(select="order <= 3")  # doctest: +SKIP
    """
    log = Log()
    folder = find_data_folder(ARCHIVE.locate(root, url), "data/mit")
    rows = read_fixations(folder, log)
    dataset = make_dataset("MIT1003", folder, rows, PIXELS_PER_DEGREE, outlines, log)
    return join_and_select(dataset, trials, observers, stimuli, select)
