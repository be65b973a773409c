"""The files in which other programs save saliency maps: pictures, NumPy's arrays and MATLAB's."""

from pathlib import Path
from typing import Any

import numpy as np

from saliency_torch.data.finding import find_files
from saliency_torch.data.matlab import read_matlab
from saliency_torch.data.paths import IMAGE_SUFFIXES, relative_names, some_of, without_suffix
from saliency_torch.runtime.images import read_image
from saliency_torch.storage import PathLike

_ARRAY_SUFFIXES = (".npy", ".mat")

_MOST_COLOUR = 0.02
"""The mean gap between a picture's highest and lowest channel that JPEG's noise can explain."""


def find_maps(path: PathLike) -> list[tuple[str, Path]]:
    """Each map's name and file. A `.mat` file counts only where no picture or `.npy` array has its name."""
    files = find_files(path, (*IMAGE_SUFFIXES, *_ARRAY_SUFFIXES), "`path`")
    others = []
    from_matlab = []
    for file, name in zip(files, relative_names(files, path), strict=True):
        suffix = file.suffix.lower()
        if suffix in _ARRAY_SUFFIXES:
            name = name.removesuffix(file.suffix)
        if suffix == ".mat":
            from_matlab.append((name, file))
        else:
            others.append((name, file))
    taken = {without_suffix(name) for name, _ in others}
    return others + [(name, file) for name, file in from_matlab if without_suffix(name) not in taken]


def _read_picture(file: Path) -> np.ndarray:
    planes = read_image(file)[0]
    if (planes.amax(0) - planes.amin(0)).mean() > _MOST_COLOUR:
        raise ValueError(f"{file} is in colour, so its values are unknown. Save the map in grey.")
    return planes.mean(0).numpy()


def _read_numpy(file: Path) -> np.ndarray:
    try:
        return np.asarray(np.load(file, allow_pickle=False)).squeeze()
    except (ValueError, EOFError) as error:
        raise ValueError(f"{file} is not an array of numbers. Save it with numpy.save.") from error


def _matrices(variables: dict[str, Any]) -> dict[str, np.ndarray]:
    """The 2-D arrays of numbers among MATLAB's variables. A struct's fields are named as in `out.master_map`."""
    import scipy.io
    import scipy.sparse

    matrices: dict[str, np.ndarray] = {}
    for name, value in variables.items():
        if isinstance(value, scipy.io.matlab.mat_struct):
            matrices |= _matrices({f"{name}.{field}": part for field, part in vars(value).items()})
        elif scipy.sparse.issparse(value):
            matrices[name] = value.toarray()
        elif isinstance(value, np.ndarray) and value.ndim == 2 and value.dtype != object:
            matrices[name] = value
    return matrices


def _read_matlab_map(file: Path, variable: str | None) -> np.ndarray:
    matrices = _matrices(read_matlab(file))
    if not matrices:
        raise ValueError(f"{file} holds no 2-D array of numbers. Save the map as one.")
    if variable is None and len(matrices) == 1:
        return matrices.popitem()[1]
    if variable not in matrices:
        raise ValueError(f"{file} holds the arrays {some_of(list(matrices), 8)}. Name the map with `variable=NAME`.")
    return matrices[variable]


def read_map(file: Path, variable: str | None) -> np.ndarray:
    """A file's map as float32 `(h, w)`. `variable` names it in a `.mat` file."""
    suffix = file.suffix.lower()
    if suffix == ".npy":
        array = _read_numpy(file)
    elif suffix == ".mat":
        array = _read_matlab_map(file, variable)
    else:
        array = _read_picture(file)
    if array.ndim != 2 or array.size == 0:
        raise ValueError(f"{file} has the shape {array.shape}. Save a 2-D array.")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{file} is not an array of real numbers, but of {array.dtype}. Save it as floats.")
    return np.ascontiguousarray(array, np.float32)
