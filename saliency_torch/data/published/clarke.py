"""The object-naming data of Clarke, Coco and Keller (2013), who also had its outlines drawn."""

from pathlib import Path

import pandas as pd

from saliency_torch.data.assemble import assemble
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.log import Log
from saliency_torch.data.outlines.reader import read_outlines
from saliency_torch.data.paths import find_images
from saliency_torch.data.published.download import Archive
from saliency_torch.data.screen import Screen
from saliency_torch.data.side_table import TableSource
from saliency_torch.data.side_tables import join_and_select
from saliency_torch.data.trackers.sequence import link_saccades, split_showings
from saliency_torch.runtime.images import Stimulus
from saliency_torch.storage import PathLike

ARCHIVE = Archive(
    "clarke",
    "Riadsala/ClarkeCocoKeller2013-ObjectNamingDataset",
    "00037f9f96b313fb102bf25e8d8db7920c68ebce",
    keep=("stimuli/", "ProcessedFixations.txt", "ObjNamingDataset.mat"),
    checksums={
        r"ProcessedFixations\.txt": "7f6091c3626963706bb9242a37614461d54a2a1437c455f1deef4951b51c9464",
        r"ObjNamingDataset\.mat": "60c1e59d534757ad5a76aeea5a51a576d3cfc033f469843f0f55535168e80d83",
        r"stimuli/images/[^/]*\.jpg": "64137c5295fa3053bb94fc249a9d585d2fed4047b9451d3b59cfda9360c40a5f",
    },
)

PIXELS_PER_DEGREE = 25.0

_COLUMNS = {"observer": str, "image": int, "order": float, "onset": float, "end": float, "x": float, "y": float}
"""The columns of `ProcessedFixations.txt`, which has no header. Times are in ms."""


def _read_fixations(path: Path, images: list[Stimulus]) -> pd.DataFrame:
    """A row a fixation, as `assemble` takes them."""
    try:
        rows = pd.read_csv(path, names=list(_COLUMNS), dtype=_COLUMNS, index_col=False)
    except ValueError as error:
        raise ValueError(f"{path} does not have the columns {', '.join(_COLUMNS)} ({error}).") from error

    # An image is known only by its place among the sorted names, so one missing file would shift the rest.
    if rows.image.min() < 1 or rows.image.max() != len(images):
        raise ValueError(f"{path} numbers {rows.image.max()} images, but stimuli/images has {len(images)}.")
    rows["image"] = [images[number - 1].name for number in rows.image]
    rows["duration"] = rows.pop("end") - rows.onset
    return link_saccades(split_showings(rows))


def load_clarke(
    root: PathLike | None = None,
    observers: TableSource | None = None,
    url: str | None = None,
    *,
    trials: TableSource | None = None,
    stimuli: TableSource | None = None,
    select: str | None = None,
) -> Dataset:
    """Read Clarke et al.'s data: 24 observers naming the objects in 100 outlined scenes.

    Args:
        root: the folder that holds `ProcessedFixations.txt` and `stimuli`. Left out, the data is downloaded once.
        observers: a table of the observers' own columns, as in `load_files`.
        url: a mirror of the archive.
        trials: a table of the trials' own columns, as in `load_files`.
        stimuli: likewise, of the images.
        select: a condition, as in `Dataset.select`.

    Returns:
        Fixations with their onsets and durations, and the outlines. A trial's first fixation is on the cross.

    Example:
        >>> dataset = load_clarke(select="onset < 2000")  # doctest: +SKIP
    """
    folder = ARCHIVE.locate(root, url)
    path = folder / "ProcessedFixations.txt"
    if not path.is_file():
        raise ValueError(f"{path} does not exist. Set `root` to the folder that holds it and stimuli/.")

    log = Log()
    images = find_images(folder / "stimuli/images", "`root`")
    rows = _read_fixations(path, images)
    seen, fixations = assemble(rows, images, Screen(), log, str(path), starting_cross=True)
    outlines = read_outlines(folder / "stimuli/annotations", seen, log)
    dataset = Dataset("Clarke et al.", seen, fixations, PIXELS_PER_DEGREE, outlines, log=log)
    return join_and_select(dataset, trials, observers, stimuli, select)
