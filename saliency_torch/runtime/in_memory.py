"""Images that a program already holds, as PIL images, arrays or tensors, by the rules for files."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from saliency_torch.layers.values import require_image_values
from saliency_torch.ops.precision import at_least_float32
from saliency_torch.runtime.decoding import decode_picture, upright

_CHANNEL_COUNTS = (1, 2, 3, 4)
"""Grey, grey with alpha, RGB, and RGB with alpha."""


def to_array(values: Tensor | np.ndarray | Image.Image) -> np.ndarray:
    """The values in main memory, with no gradient."""
    if not isinstance(values, Tensor):
        return np.asarray(values)
    if values.is_floating_point():
        values = at_least_float32(values)  # NumPy has no bfloat16.
    return values.numpy(force=True)


def _channels_last(array: np.ndarray, is_tensor: bool) -> np.ndarray:
    """`(H, W, C)`. Where either end could be the channels, they are first in a tensor and last in an array."""
    shape = array.shape
    if array.ndim == 4 and len(array) == 1:
        array = array[0]
    if array.ndim == 2 and array.size:
        return array[..., None]
    if array.ndim == 3 and array.size:
        fits_first = array.shape[0] in _CHANNEL_COUNTS
        fits_last = array.shape[2] in _CHANNEL_COUNTS
        if fits_first and (is_tensor or not fits_last):
            return np.moveaxis(array, 0, -1)
        if fits_last:
            return array
    raise ValueError(
        f"expected one image of shape (H, W), (H, W, C) or (C, H, W) with up to 4 channels, got {shape}. "
        "For a batch, call the layer itself."
    )


def _to_unit_range(array: np.ndarray) -> np.ndarray:
    """16-bit, bool or float values `(H, W, C)` as float32 in 0–1."""
    if array.dtype.kind == "u" and array.dtype.itemsize == 2:
        return array.astype(np.float32) / 65535
    if array.dtype.kind not in "bf":
        raise ValueError(
            f"expected an image of uint8, of uint16 or of floats in 0–1, got {array.dtype}, whose white is unknown. "
            "For values in 0–255, convert it to uint8."
        )
    values = array.astype(np.float32, order="C")
    require_image_values(torch.from_numpy(values)[None])
    return values.clip(0, 1)


def _decode_array(array: np.ndarray) -> np.ndarray:
    channels = array.shape[2]
    if array.dtype == np.uint8:
        picture = Image.fromarray(array[..., 0] if channels == 1 else array)
        return decode_picture(picture, "The image")

    colours = _to_unit_range(array)
    if channels in (2, 4):
        alpha = colours[..., -1:]
        colours = alpha * colours[..., :-1] + (1 - alpha)  # On white.
    return np.broadcast_to(colours, (*array.shape[:2], 3)).copy()


def pixels_in_memory(image: Image.Image | np.ndarray | Tensor) -> np.ndarray:
    """A new array `(H, W, 3)`, as a file of this image would be decoded: uint8, or float32 in 0–1."""
    if isinstance(image, Image.Image):
        is_from_file = image.format is not None
        if image.mode == "I" and not is_from_file:
            raise ValueError("expected a PIL image of 8 or 16 bits, got mode I, whose white is unknown. Convert it.")
        return decode_picture(upright(image), "The image")
    if not isinstance(image, np.ndarray | Tensor):
        got = type(image).__name__
        raise ValueError(f"expected `image` to be a path, a PIL image, a NumPy array or a tensor, got {got}")
    return _decode_array(_channels_last(to_array(image), is_tensor=isinstance(image, Tensor)))
