"""Image files by the thousand a second: each encoder here leaves Python's lock free for other threads."""

import struct
import zlib
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from saliency_torch.runtime.decoding import as_picture

_PNG_SIGNATURE = b"\x89PNG\r\n\x1a\n"
_DIFFERENCE_FROM_ABOVE = 2
_JPEG_QUALITY = 90
_METRES_AN_INCH = 0.0254

_HEADER_END = 33
"""A PNG starts with its signature and a header chunk, which are this many bytes."""


def _chunk(kind: bytes, content: bytes) -> bytes:
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def grey_png(levels: np.ndarray, text: Mapping[str, str]) -> bytes:
    """A PNG of uint8 `(H, W)`, with `text` as its metadata.

    Pillow tries every filter on every row, and takes twice as long. For a smooth map, the difference
    from the row above gives as small a file.
    """
    height, width = levels.shape
    rows = np.empty((height, 1 + width), np.uint8)
    rows[:, 0] = _DIFFERENCE_FROM_ABOVE
    rows[0, 1:] = levels[0]
    np.subtract(levels[1:], levels[:-1], out=rows[1:, 1:])
    compressor = zlib.compressobj(strategy=zlib.Z_RLE)
    chunks = [
        _chunk(b"IHDR", struct.pack(">IIB4x", width, height, 8)),
        *(_chunk(b"tEXt", f"{key}\0{value}".encode("latin-1")) for key, value in text.items()),
        _chunk(b"IDAT", compressor.compress(rows.data) + compressor.flush()),
        _chunk(b"IEND", b""),
    ]
    return _PNG_SIGNATURE + b"".join(chunks)


def with_resolution(png: bytes, dpi: int) -> bytes:
    """A PNG that stated no resolution, stating one."""
    pixels_a_metre = round(dpi / _METRES_AN_INCH)
    resolution = _chunk(b"pHYs", struct.pack(">IIB", pixels_a_metre, pixels_a_metre, 1))
    return png[:_HEADER_END] + resolution + png[_HEADER_END:]


def write_jpeg(file: BinaryIO, pixels: np.ndarray) -> None:
    """Write uint8 RGB and padding, `(H, W, 4)`. Pillow frees the lock only when it writes to a real file."""
    as_picture(pixels).save(file, "JPEG", quality=_JPEG_QUALITY)
