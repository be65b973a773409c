"""Time and peak memory of the command as the data grows: python -m benchmarks.scaling PHOTO_FOLDER [SET...]."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.commands import run_python
from saliency_torch.data.paths import find_images

OBSERVERS = 15


def write_images(folder: Path, photos: list[Image.Image], sizes: list[tuple[int, int]]) -> None:
    """Distinct crops, so that no two images share a cache entry."""
    folder.mkdir()
    for i, size in enumerate(sizes):
        photo, inset = photos[i % len(photos)], i // len(photos) / 4
        photo.resize(size, Image.Resampling.BILINEAR, (inset, inset, photo.width, photo.height)).save(
            folder / f"{i}.jpg"
        )


def write_fixations(path: Path, sizes: list[tuple[int, int]], each: int = 17) -> None:
    image, observer, order = np.indices((len(sizes), OBSERVERS, each)).reshape(3, -1)
    x, y = (np.random.default_rng(0).beta(3, 3, (len(image), 2)) * np.array(sizes)[image]).T
    pd.DataFrame({"observer": observer, "image": image, "order": order, "x": x, "y": y}).round(1).to_csv(
        path, index=False
    )


def main(photo_folder: str, *only: str) -> None:
    photos, rng = [Image.fromarray(s.pixels()) for s in find_images(photo_folder)[:40]], np.random.default_rng(0)
    sets = {
        "one": [(160, 120)],
        "4k": [(3840, 2160)] * 20,
        "mixed": [tuple(size) for size in rng.integers(300, 1000, (100, 2)).tolist()],
        "400": [(320, 240)] * 400,
        "4000": [(320, 240)] * 4000,
    }
    maps = [f"experiment=maps model={model}" for model in ("gbvs", "itti_koch", "torralba", "liu")]
    studies = [f"experiment={name}" for name in ("inspect", "evaluate", "observers", "objects")]
    studies.append("experiment=personalize experiment.features=classical")
    for name in only or sets:
        with tempfile.TemporaryDirectory() as folder:
            write_images(Path(folder, "images"), photos, sets[name])
            write_fixations(Path(folder, "fixations.csv"), sets[name])
            for run in maps if name == "one" else maps + studies:
                data = "data=files data.images=images" + " data.fixations=fixations.csv" * (run in studies)
                seconds, peak = run_python(
                    f"-m saliency_torch.cli {run} {data} cache=null progress=false".split(), folder
                )
                print(f"{name:6} {run:53} {seconds:7.1f} s {peak:6.0f} MB", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
