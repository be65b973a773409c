"""An image's size, and whether its file is whole, without decoding it where the format allows."""

import contextlib
import functools
import io
import re
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from saliency_torch.ops.resample import Size
from saliency_torch.runtime.decoding import MAX_PIXELS, decode, has_deep_values

_JPEG_START = b"\xff\xd8"
_JPEG_SCAN = b"\xff\xda"
_JPEG_END = b"\xff\xd9"
_JPEG_MARKER = re.compile(rb"\xff[^\x00\xd0-\xd7]")
"""Ends a scan's compressed data, within which 0xff is followed only by zero or a restart marker."""

_PNG_START = b"\x89PNG"
_PNG_METADATA = (b"eXIf", b"exif", b"XML:com.adobe.xmp")
"""Chunks that can hold an orientation. Pillow finds them for certain only as it decodes."""

_QUARTER_TURNS = (5, 6, 7, 8)
"""The EXIF orientations that swap height and width."""


class Header(NamedTuple):
    """The size and type of an image's upright pixels, and whether it is a JPEG that needs no turn or conversion."""

    size: Size
    dtype: np.dtype
    plain_jpeg: bool = False


def _without_scans(content: bytes) -> bytes:
    """A JPEG less its compressed data.

    A decoder passes over any fault in that data, and stops only at a bad marker or table or at the end of
    the file. So the whole file decodes if this does.
    """
    segments = [_JPEG_START]
    start = len(_JPEG_START)
    while not content.startswith(_JPEG_END, start):
        # A segment is a marker of two bytes, its length in two more, and its content.
        marker = content[start : start + 2]
        if not _JPEG_MARKER.match(marker):
            raise ValueError("expected a marker")
        end = start + 2 + int.from_bytes(content[start + 2 : start + 4])
        segments.append(content[start:end])
        start = end
        if marker == _JPEG_SCAN:
            following = _JPEG_MARKER.search(content, end)
            start = following.start() if following else len(content)
    return b"".join([*segments, _JPEG_END])


def _check_size(image: Image.Image) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise ValueError("too many pixels")


@functools.lru_cache(maxsize=32)
def _jpeg_header(skeleton: bytes) -> Header:
    """From what `_without_scans` leaves, which files of one size from one program often share."""
    with Image.open(io.BytesIO(skeleton), formats=["JPEG"]) as image:
        _check_size(image)
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
        size = (image.height, image.width)
        if orientation in _QUARTER_TURNS:
            size = (image.width, image.height)
        is_plain = image.mode == "RGB" and orientation == 1
        header = Header(size, np.dtype(np.uint8), is_plain)

        # Decoding at the smallest scale is enough to find a bad table.
        image.draft("L", (1, 1))
        image.load()
    return header


def _png_header(content: bytes) -> Header:
    with Image.open(io.BytesIO(content), formats=["PNG"]) as image:
        _check_size(image)
        dtype = np.float32 if has_deep_values(image) else np.uint8
        header = Header((image.height, image.width), np.dtype(dtype))
        image.verify()  # Every chunk has a checksum.
    return header


def read_header(content: bytes, name: object) -> Header:
    """A file's header, or `UnreadableImage`. Other formats, and files with anything amiss, are decoded to tell."""
    with contextlib.suppress(Exception):
        if content.startswith(_JPEG_START):
            return _jpeg_header(_without_scans(content))
        if content.startswith(_PNG_START) and not any(chunk in content for chunk in _PNG_METADATA):
            return _png_header(content)
    pixels = decode(content, name)
    return Header((pixels.shape[0], pixels.shape[1]), pixels.dtype)
