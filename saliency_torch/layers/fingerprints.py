"""Recognising the images that trained a model, from 256 bits that are stored for each.

A fingerprint says where brightness rises to the right, on a coarse grid. That survives resizing and recompression.
In a padded image the picture has to be found first. Its own edges may have the padding's colour, and then nothing
shows where it ends. So rectangles around the visible content are searched for one with a known fingerprint.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from saliency_torch.ops.borders import SEARCH_PX, Box, nested_boxes
from saliency_torch.ops.color import luma
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import resize, size_of

_ROWS = 16
_COLUMNS = 17

_LEAST_RISE = 1e-3
"""Brightness must rise by this much for a bit to be set, so that noise on a plain area sets none."""

_MOST_DIFFERENT_BITS = 32

_MARGINS = (0.05, 0.1, 0.16, 0.24, 0.33, 0.45, 0.6, 0.8)
"""The widths that are first tried for a picture's own plain edge, as shares of its visible content."""

_REFINEMENTS = (0.03, 0.03, 0.015, 0.007)
"""The steps by which the best rectangle's edges are then moved, as shares of its sides."""


class Fingerprint(NamedTuple):
    """What is needed to recognise an image.

    Attributes:
        text: what a model stores of it. The bits of the whole image in hexadecimal, and then those of each of
            `contents`, with spaces between.
        grey: its brightness at a reduced size, in uint8.
        contents: what is left of `grey` as each plain border is taken off.
    """

    text: str
    grey: np.ndarray
    contents: list[Box]


def _rises(cells: np.ndarray) -> np.ndarray:
    """The bits `(..., 256)` of brightness grids `(..., 16, 17)` in 0–1."""
    bits = np.diff(cells) > _LEAST_RISE
    return bits.reshape(*cells.shape[:-2], -1)


def _to_text(bits: np.ndarray) -> str:
    return np.packbits(bits).tobytes().hex()


def _to_bits(text: str) -> np.ndarray:
    packed = np.frombuffer(bytes.fromhex(text), np.uint8)
    return np.unpackbits(packed).reshape(-1, _ROWS * (_COLUMNS - 1))


def _resizing(spans: np.ndarray, cells: int, pixels: int) -> np.ndarray:
    """Matrices `(N, cells, pixels)` that resize each of N spans (start, end) of a side linearly, with antialiasing."""
    start, end = spans.astype(np.float32).T[..., None, None]
    cell_px = (end - start) / cells
    cell_centres = start + cell_px * (np.arange(cells, dtype=np.float32)[:, None] + 0.5)
    pixel_centres = np.arange(pixels, dtype=np.float32) + 0.5
    weights = (1 - np.abs(pixel_centres - cell_centres) / cell_px.clip(min=1)).clip(min=0)
    weights *= (start <= pixel_centres) & (pixel_centres <= end)
    return weights / weights.sum(-1, keepdims=True).clip(min=1e-6)


def _bits_within(grey: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The bits `(R × C, 256)` of the rectangles that R spans of rows and C of columns make in a uint8 image."""
    height, width = grey.shape
    down = _resizing(rows, _ROWS, height).reshape(-1, height)
    across = _resizing(columns, _COLUMNS, width).reshape(-1, width)
    cells = down @ (grey / np.float32(255)) @ across.T
    by_rectangle = cells.reshape(len(rows), _ROWS, len(columns), _COLUMNS).swapaxes(1, 2)
    return _rises(by_rectangle.reshape(-1, _ROWS, _COLUMNS))


def fingerprints(images: Tensor) -> list[Fingerprint]:
    """The fingerprint of each of `(B, 3, H, W)` images in 0–1."""
    brightness = luma(images.float())[:, 0]
    all_cells = resize(brightness, (_ROWS, _COLUMNS), "linear").cpu().numpy()
    size = size_of(images)
    reduced = resize(brightness, fit_size(size, min(SEARCH_PX, max(size))), "linear")
    greys = (255 * reduced).round().byte().cpu().numpy()

    results = []
    for cells, grey in zip(all_cells, greys, strict=True):
        _, *contents = nested_boxes(grey)
        texts = [_to_text(_rises(cells))]
        for box in contents:
            bits = _bits_within(grey, np.array([(box.top, box.bottom)]), np.array([(box.left, box.right)]))
            texts.append(_to_text(bits))
        results.append(Fingerprint(" ".join(texts), grey, contents))
    return results


def _with_margins(start: int, end: int, pixels: int) -> np.ndarray:
    """A span, and the spans that add each of `_MARGINS` before it, after it, or at both ends."""
    spans = [(start, end)]
    for margin in _MARGINS:
        width = round(margin * (end - start))
        spans += [(start - width, end), (start, end + width), (start - width, end + width)]
    return np.unique(np.clip(spans, 0, pixels), axis=0)


def _nearby(span: np.ndarray, share: float, pixels: int) -> np.ndarray:
    """The spans whose ends are those of `span`, or a share of its length away."""
    step = max(1, round(share * (span[1] - span[0])))
    moves = np.array(list(itertools.product((0, -step, step), repeat=2)))
    return np.clip(span + moves, 0, pixels)


class KnownImages:
    """A set of images, from the `Fingerprint.text` of each. `fingerprint in known` says whether it has a copy."""

    def __init__(self, texts: Sequence[str]) -> None:
        self._bits = _to_bits(" ".join(texts)).astype(np.float32)
        self._bit_counts = self._bits.sum(1)

    def _mismatch(self, bits: np.ndarray) -> np.ndarray:
        """How far each of `(N, 256)` is from the nearest known image. A copy is below 1."""
        bit_counts = bits.sum(1, dtype=np.float32)
        shared = bits.astype(np.float32) @ self._bits.T
        different = bit_counts + (self._bit_counts - 2 * shared).min(1)
        # Plain images set few bits, so the allowance shrinks with them.
        allowed = np.minimum(_MOST_DIFFERENT_BITS, bit_counts // 4)
        return different / (allowed + 0.5)

    def _mismatch_around(self, grey: np.ndarray, content: Box) -> float:
        """The `_mismatch` of the best rectangle that holds, or nearly holds, an image's visible content."""
        height, width = grey.shape
        rows = _with_margins(content.top, content.bottom, height)
        columns = _with_margins(content.left, content.right, width)
        mismatches = self._mismatch(_bits_within(grey, rows, columns))
        for share in _REFINEMENTS:
            best_rows, best_columns = divmod(mismatches.argmin(), len(columns))
            rows = _nearby(rows[best_rows], share, height)
            columns = _nearby(columns[best_columns], share, width)
            mismatches = self._mismatch(_bits_within(grey, rows, columns))
        return float(mismatches.min())

    def __contains__(self, fingerprint: Fingerprint) -> bool:
        if len(self._bits) == 0:
            return False
        if self._mismatch(_to_bits(fingerprint.text)).min() < 1:
            return True
        return any(self._mismatch_around(fingerprint.grey, content) < 1 for content in fingerprint.contents)
