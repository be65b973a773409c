"""Time and peak memory of the command as the data grows: python -m benchmarks.scaling PHOTO_FOLDER."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.commands import run_python
from saliency_torch.data.images import find_images

OBSERVERS = 15


def write_images(folder: Path, photos: list[Image.Image], sizes: list[tuple[int, int]]) -> None:
    """Distinct crops, so that no two images share a cache entry."""
    folder.mkdir()
    for i, size in enumerate(sizes):
        photo, inset = photos[i % len(photos)], i // len(photos) / 4
        photo.resize(size, Image.Resampling.BILINEAR, (inset, inset, photo.width, photo.height)).save(
            folder / f"{i}.jpg"
        )


def write_fixations(path: Path, images: int, each: int, size: tuple[int, int]) -> None:
    image, observer, order = np.indices((images, OBSERVERS, each)).reshape(3, -1)
    x, y = (np.random.default_rng(0).beta(3, 3, (len(image), 2)) * size).T
    pd.DataFrame({"observer": observer, "image": image, "order": order, "x": x, "y": y}).round(1).to_csv(
        path, index=False
    )


def main(photo_folder: str) -> None:
    photos, rng = [Image.fromarray(s.pixels()) for s in find_images(photo_folder)[:40]], np.random.default_rng(0)
    sets = {
        "one": [(160, 120)],
        "4k": [(3840, 2160)] * 8,
        "mixed": [tuple(size) for size in rng.integers(300, 1000, (100, 2)).tolist()],
        "400": [(320, 240)] * 400,
        "4000": [(320, 240)] * 4000,
    }
    runs = [
        (name, f"experiment=maps model={model}")
        for name in ("one", "4k", "mixed")
        for model in ("gbvs", "torralba", "liu")
    ]
    for name in ("400", "4000"):
        runs += [
            (name, "experiment=maps"),
            *((name, f"experiment={e} data.fixations={name}.csv") for e in ("inspect", "observers")),
        ]
    with tempfile.TemporaryDirectory() as folder:
        for name, sizes in sets.items():
            write_images(Path(folder, name), photos, sizes)
            write_fixations(Path(folder, f"{name}.csv"), len(sizes), 17, sizes[0])
        for name, arguments in runs:
            command = f"-m saliency_torch.cli {arguments} data=files data.images={name} cache=null progress=false"
            seconds, peak = run_python(command.split(), folder)
            print(f"{name:6} {arguments:50} {seconds:7.1f} s {peak:6.0f} MB", flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
