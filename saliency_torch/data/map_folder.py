"""Maps that another program has made."""

import math
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from torch import Tensor

from saliency_torch.checks import require_choice
from saliency_torch.data.map_files import find_maps, read_map
from saliency_torch.data.paths import NameIndex
from saliency_torch.ops.resample import Size
from saliency_torch.runtime.images import Stimulus
from saliency_torch.storage import PathLike

_LOG_BASES = (math.e, 2, 10)

_LOG_TOLERANCE = 0.02
"""How far from 0 the log of a density's total may be. That allows for 16-bit floats."""

_LOG_MEAN_TOLERANCE = 1e-5
"""Likewise for its mean. An ordinary map with values around 0 can come near by chance, so this is strict."""

_HIGHEST_LOG_MEAN = -0.01
"""The mean of a density's logs is below this, unless the density is nearly flat. That of a z-scored map is not."""


def _has_proportions(map_size: Size, image_size: Size) -> bool:
    """Whether a map could be its image at some scale, with each side rounded up or down.

    >>> [_has_proportions(size, (333, 517)) for size in [(21, 32), (18, 32), (32, 21), (32, 32)]]
    [True, False, False, False]
    """
    sides = np.array(map_size)
    lowest_scale = ((sides - 1) / image_size).max()
    highest_scale = ((sides + 1) / image_size).min()
    is_turned = (map_size[0] - map_size[1]) * (image_size[0] - image_size[1]) < 0
    return bool(lowest_scale < highest_scale) and not is_turned


def _require_proportions(map_size: tuple[int, ...], file: Path, stimulus: Stimulus) -> None:
    map_height, map_width = map_size
    height, width = stimulus.size
    if _has_proportions((map_height, map_width), stimulus.size):
        return
    if _has_proportions((map_width, map_height), stimulus.size):
        way_out = "It seems to be transposed: save it with a row for each row of the image."
    else:
        way_out = "If it has borders, as the screen did, crop it to the image."
    raise ValueError(
        f"{file} has {map_width}×{map_height} values, which is not the aspect ratio of {stimulus.name} "
        f"({width}×{height}). {way_out} If the model saw the image stretched to that shape, set `stretched=True`."
    )


def _log_total(values: np.ndarray, base: float) -> float:
    """The natural log of the sum of `base` to the power of each value."""
    highest = float(values.max())
    powers = np.exp((values - highest) * math.log(base))
    return highest * math.log(base) + math.log(powers.sum(dtype=np.float64))


def _log_base(values: np.ndarray) -> float | None:
    """The base in which a map is the log of a density that sums to 1, or that has a mean of 1; or None."""
    if not values.mean() < _HIGHEST_LOG_MEAN:
        return None
    if not np.isfinite(values.max()):
        return None
    for base in _LOG_BASES:
        log_total = _log_total(values, base)
        log_mean = log_total - math.log(values.size)
        if abs(log_total) < _LOG_TOLERANCE or abs(log_mean) < _LOG_MEAN_TOLERANCE:
            return base
    return None


class MapFolder:
    """Stands in for a layer: a folder with a ready-made map for each image, named after it.

    A map is a grey picture, a 2-D `.npy` array or a `.mat` file. It may have any size with its image's proportions.

    Args:
        path: a folder, glob or file.
        stretched: the maps were made from images stretched to another shape, such as a network's 224×224.
        values: `linear`, or `log` for the natural logarithms of a density that need not sum to 1. With `auto`, the
            log of a density that sums to 1 is turned into that density, and any other map with no positive value is
            refused.
        variable: the map's name in `.mat` files that hold several 2-D arrays, such as `out.master_map`.

    Example:
        >>> results = evaluate(dataset, MapFolder("maps", stretched=True))  # doctest: +SKIP
    """

    def __init__(
        self, path: PathLike, stretched: bool = False, values: str = "auto", variable: str | None = None
    ) -> None:
        require_choice("stretched", stretched, (False, True))
        require_choice("values", values, ("auto", "linear", "log"))
        self.path = path
        self.stretched = stretched
        self.values = values
        self.variable = variable
        self._files = find_maps(path)
        self._index = NameIndex([name for name, _ in self._files])
        self._first_users: dict[Path, Stimulus] = {}

    def read(self, stimulus: Stimulus) -> Tensor:
        """The image's map, `(1, h, w)`."""
        file = self._file_of(stimulus)
        array = read_map(file, self.variable)
        if not self.stretched:
            _require_proportions(array.shape, file, stimulus)
        return torch.from_numpy(self._as_linear(array, file))[None]

    def _file_of(self, stimulus: Stimulus) -> Path:
        position = self._index.find(stimulus.name, self.path)
        if position is None:
            raise ValueError(f"{self.path} has no map for {stimulus.name}. Add it, or check `path`.")
        _, file = self._files[position]

        other = self._first_users.setdefault(file, stimulus)
        in_other_folder = PurePosixPath(other.name).parent != PurePosixPath(stimulus.name).parent
        if in_other_folder and other.digest != stimulus.digest:
            raise ValueError(
                f"{file} could be the map of {other.name} or of {stimulus.name}. Keep the images' folders for the maps."
            )
        return file

    def _as_linear(self, array: np.ndarray, file: Path) -> np.ndarray:
        if self.values == "linear":
            return array
        base = math.e if self.values == "log" else _log_base(array)
        if base is not None:
            return np.exp((array - array.max()) * math.log(base))
        highest = array.max()
        if highest <= 0 and array.min() < highest:
            raise ValueError(
                f"{file} has no positive value, like a log-density, but its exponentials do not sum to 1. "
                "Set `values='log'` if it holds natural logarithms, and else `values='linear'`."
            )
        return array
