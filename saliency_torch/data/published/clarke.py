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
from saliency_torch.data.side_tables import join_and_select
from saliency_torch.data.trackers.sequence import link_saccades, split_showings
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

_COLUMNS = {"observer": str, "image": int, "order": float, "onset": float, "end": float, "x": float, "y": float}


def load_clarke(root: PathLike | None = None, observers: PathLike | None = None, url: str | None = None) -> Dataset:
    """Read the data as published below `root`, or download it from `url` or GitHub."""
    folder = ARCHIVE.fetch(url) if root is None else Path(str(root)).expanduser()
    path, log = folder / "ProcessedFixations.txt", Log()
    if not path.is_file():
        raise ValueError(f"{path} does not exist. Set data.root to the folder that holds it and stimuli/.")
    images = find_images(folder / "stimuli/images", "data.root")
    try:
        rows = pd.read_csv(path, names=list(_COLUMNS), dtype=_COLUMNS, index_col=False)
    except ValueError as error:
        raise ValueError(f"{path} does not have the columns {', '.join(_COLUMNS)} ({error}).") from error
    # An image is known only by its place among the sorted names, so one missing file would shift the rest.
    if rows.image.min() < 1 or rows.image.max() != len(images):
        raise ValueError(f"{path} numbers {rows.image.max()} images, but stimuli/images has {len(images)}.")
    rows = rows.assign(image=[images[i - 1].name for i in rows.image], duration=rows.end - rows.onset, gap=False)
    stimuli, fixations = assemble(link_saccades(split_showings(rows)), images, Screen(), log, str(path), True)
    outlines = read_outlines(folder / "stimuli/annotations", stimuli, log)
    return join_and_select(Dataset("Clarke et al.", stimuli, fixations, 25.0, outlines, log=log), observers=observers)
