"""A folder for each image, with a black and white mask for each object, as Titta has them: `barn.png/door.png`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from saliency_torch.data.dataset import Outline
from saliency_torch.data.outlines.drawing import Drawing
from saliency_torch.ops.raster import Shape
from saliency_torch.runtime.decoding import has_deep_values, open_image

_MIDDLE_TONES = (0.2, 0.8)
"""As shares of a mask's brightest value. Smoothed edges and JPEG's noise leave no solid patch between these."""

_PATCH = np.ones((5, 5), bool)


def _brightness(path: Path) -> np.ndarray:
    """High inside the object. A layer that is exported on a transparent ground may be painted in any one colour."""
    picture = open_image(path)
    if has_deep_values(picture):
        return np.asarray(picture)
    if not picture.has_transparency_data:
        return np.asarray(picture.convert("L"))
    grey, alpha = np.asarray(picture.convert("RGBA").convert("LA")).transpose(2, 0, 1)
    is_opaque = alpha > 127
    is_one_colour = is_opaque.any() and np.ptp(grey[is_opaque]) < 128
    if is_one_colour and not is_opaque.all():
        return is_opaque.astype(np.uint8)
    return np.where(is_opaque, grey, 0)


def _read_mask(path: Path) -> np.ndarray:
    import scipy.ndimage

    brightness = _brightness(path)
    brightest = float(brightness.max())
    low, high = (share * brightest for share in _MIDDLE_TONES)
    is_middle = (brightness > low) & (brightness < high)
    if is_middle.any() and scipy.ndimage.binary_erosion(is_middle, _PATCH).any():
        raise ValueError(f"{path.name} has areas of several tones, but a mask is white inside and black outside")
    return brightness > brightest / 2


def _surrounds(mask: np.ndarray) -> bool:
    """Whether a mask is white all along the picture's edges, with something black within."""
    return bool(mask[[0, -1]].all() and mask[:, [0, -1]].all() and not mask.all())


def read(files: Sequence[Path]) -> list[Drawing]:
    """One folder's masks. Each is as large as the image, and is named after its object. They may overlap."""
    outlines = []
    sizes = set()
    surrounding = 0
    for file in files:
        mask = _read_mask(file)
        outlines.append(Outline(file.stem, Shape.of(mask)))
        sizes.add(mask.shape)
        surrounding += _surrounds(mask)
    if len(sizes) > 1:
        raise ValueError("its masks differ in size, but each must be as large as the image")

    # Titta's early instructions had objects painted black. One such mask among others is the background's.
    if surrounding == len(files):
        raise ValueError("its masks are black on white, but white must be inside an object")
    return [Drawing(None, outlines, sizes.pop(), named_after_image=True)]
