"""A model's maps of a few images, which a run stores so that `compare` can show several models side by side."""

import base64
import io
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import resize, size_of
from saliency_torch.report import pictures

PREVIEWS_FILE = "previews.json"

_IMAGES = 4
_MAP_PX = 240


class Preview(NamedTuple):
    """An image at the size that reports show, once with its fixations and once under the model's map."""

    fixations: Image.Image
    map: Image.Image


def _as_text(picture: Image.Image) -> str:
    return base64.b64encode(pictures.encode(picture, "JPEG", quality=90)).decode()


def _as_picture(text: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(text)), formats=["JPEG"]).convert("RGB")


@dataclass(frozen=True)
class Previews:
    """Small maps on the CPU, by their images' positions in the `dataset`."""

    dataset: Dataset
    maps: dict[int, Tensor]

    @staticmethod
    def of(dataset: Dataset, batch: Callable[[Sequence[int]], Tensor]) -> "Previews":
        """The maps that `batch` gives for evenly spaced images, which are the same for every run on this data."""
        positions = (np.arange(_IMAGES) + 0.5) * len(dataset.stimuli) / _IMAGES
        maps = {}
        for image in np.unique(positions.astype(int)).tolist():
            map_ = batch([image])
            maps[image] = resize(map_, fit_size(size_of(map_), _MAP_PX), "linear").cpu()
        return Previews(dataset, maps)

    def to_json(self) -> bytes:
        """The file's content: for each image's name, the two JPEG pictures of its `Preview` in base 64."""
        fixations = self.dataset.scored
        rows = self.dataset.slices(fixations)
        content = {}
        for image, map_ in self.maps.items():
            stimulus = self.dataset.stimuli[image]
            with_fixations = pictures.draw_fixations(pictures.thumbnail(stimulus), stimulus, fixations[rows[image]])
            content[stimulus.name] = [_as_text(with_fixations), _as_text(pictures.thumbnail(stimulus, map_))]
        return json.dumps(content).encode()


def read_previews(folder: Path) -> dict[str, Preview]:
    """A run's previews by their images' names. A run may have none, or may have lost them."""
    try:
        content = json.loads((folder / PREVIEWS_FILE).read_bytes())
        return {image: Preview(*map(_as_picture, texts)) for image, texts in content.items()}
    except (OSError, ValueError):
        return {}
