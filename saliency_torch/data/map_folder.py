"""Maps that another program has made."""

from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from saliency_torch.data.paths import IMAGE_SUFFIXES, NameIndex, find_files, relative_names
from saliency_torch.runtime.images import Stimulus, read_image
from saliency_torch.storage import PathLike


class MapFolder:
    """Stands in for a layer: a folder with a grey picture or a 2-D `.npy` array named after each image."""

    def __init__(self, path: PathLike) -> None:
        self.path = path
        self._files = find_files(path, (*IMAGE_SUFFIXES, ".npy"), "model.path")
        self._index = NameIndex([name.removesuffix(".npy") for name in relative_names(self._files, path)])

    def read(self, stimulus: Stimulus) -> Tensor:
        """The image's map, `(1, h, w)`."""
        position = self._index.find(stimulus.name, self.path)
        if position is None:
            raise ValueError(f"{self.path} has no map for {stimulus.name}. Add it, or check model.path.")
        return self._load(self._files[position])

    @staticmethod
    def _load(file: Path) -> Tensor:
        if file.suffix.lower() != ".npy":
            planes = read_image(file)[0]
            if (planes.amax(0) - planes.amin(0)).mean() > 0.02:
                raise ValueError(f"{file} is in colour, so its values are unknown. Save the map in grey.")
            return planes.mean(0, keepdim=True)
        try:
            array = np.load(file, allow_pickle=False).squeeze().astype(np.float32)
        except (ValueError, EOFError) as error:
            raise ValueError(f"{file} is not an array of numbers. Save it with numpy.save.") from error
        if array.ndim != 2:
            raise ValueError(f"{file} has the shape {array.shape}. Save a 2-D array.")
        return torch.from_numpy(array)[None]
