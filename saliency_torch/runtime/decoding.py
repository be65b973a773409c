"""Decoding images as they are seen: upright, in RGB, on white."""

import io
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

MAX_PIXELS = 80_000_000

_WHITE_IS_ZERO = 0
"""The photometric interpretation of a TIFF whose higher values are darker."""


class UnreadableImage(ValueError):
    """A file that is named like an image but cannot be used as one."""


def has_deep_values(image: Image.Image) -> bool:
    """Whether the image is grey with more than 8 bits."""
    return image.mode.startswith(("I", "F"))


def _full_scale(image: Image.Image) -> int:
    """The highest value of an image that `has_deep_values`."""
    return 1 if image.mode == "F" else 65535


def _with_black_at_zero(image: Image.Image) -> Image.Image:
    """Pillow does this for TIFFs of up to 8 bits, and leaves deeper ones as they are stored."""
    if image.format != "TIFF" or not has_deep_values(image):
        return image
    if image.getexif().get(ExifTags.Base.PhotometricInterpretation) != _WHITE_IS_ZERO:
        return image
    return Image.fromarray(_full_scale(image) - np.asarray(image))


def upright(image: Image.Image) -> Image.Image:
    """A copy of an image that someone else has opened, as `open_image` would have given it."""
    image.load()
    return ImageOps.exif_transpose(_with_black_at_zero(image))


def open_image(source: Path | BinaryIO, name: object = None) -> Image.Image:
    """Decode a file and turn it upright. Messages call it `name`, if that is given."""
    name = name or source
    try:
        with Image.open(source, formats=("JPEG", "PNG", "WEBP", "BMP", "TIFF")) as image:
            if image.width * image.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
            return _with_black_at_zero(image)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning) as error:
        raise UnreadableImage(f"{name} has more than the limit of {MAX_PIXELS:,} pixels. Reduce it.") from error
    except Image.UnidentifiedImageError as error:
        raise unreadable(name, "its format is not known") from error
    except (OSError, SyntaxError, ValueError) as error:
        raise unreadable(name, error) from error


def unreadable(name: object, reason: object) -> UnreadableImage:
    """The error for a file that cannot be read or decoded."""
    return UnreadableImage(f"{name} is not a readable image ({reason}). Replace or remove it.")


def decode(content: bytes, name: object) -> np.ndarray:
    """A file's pixels `(H, W, 3)`: uint8, or float32 in 0–1 for deeper grey images."""
    return decode_picture(open_image(io.BytesIO(content), name), name)


def decode_picture(image: Image.Image, name: object) -> np.ndarray:
    """`decode` for an upright image."""
    if has_deep_values(image):
        grey = np.asarray(image).astype(np.float32) / _full_scale(image)
        if not (grey.min() >= 0 and grey.max() <= 1):
            raise UnreadableImage(f"{name} has values beyond 16 bits or 0–1. Save it with 8 or 16 bits.")
        return np.repeat(grey[..., None], 3, 2)
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def as_picture(pixels: np.ndarray) -> Image.Image:
    """A Pillow image that shares the memory of contiguous uint8 `(H, W, 4)`. The fourth byte is padding."""
    height, width, _ = pixels.shape
    return Image.frombuffer("RGBX", (width, height), pixels, "raw", "RGBX", 0, 1)


def decode_jpeg_into(content: bytes, out: np.ndarray) -> bool:
    """Decode an upright RGB JPEG into uint8 `(H, W, 4)` of its size, and say whether that worked.

    This is the decoder of `decode`, without the copy out of Pillow's memory. That copy holds Python's
    lock for a third of the time, and so keeps any number of threads to three times the speed of one.
    """
    out[-1, -1, 3] = 0
    try:
        as_picture(out).frombytes(content, "jpeg", "RGB", "")
    except ValueError:
        return False
    return bool(out[-1, -1, 3] == 255)  # The decoder sets the padding, so it has written to this very array.
