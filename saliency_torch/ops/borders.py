"""Finding a picture within the plain borders that fill a screen around it. This works on the host, in NumPy."""

from typing import NamedTuple

import numpy as np

SEARCH_PX = 400
"""Borders are found well enough in an image that was reduced to this longer side."""

_TOLERANCES = (5, 5, 20)
"""By how many of 255 levels each border may vary, from the outside in.

They stand for a screen's border, the picture's own margin, and an edge that is only nearly plain, such as a night sky.
"""

_RINGING_PX = 6
"""Compression and resizing smear an edge over about this many pixels."""

_BLEEDING_PX = 3
"""So many pixels beside a border that was taken off may still have some of its colour."""

_LEAST_AREA = 0.02
"""What fills a smaller share of an image is a few items on a display, whose places are part of the picture."""

_LEAST_SIDE_PX = 8


class Box(NamedTuple):
    """A rectangle in pixels. As in a slice, `right` and `bottom` lie just outside it."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def width(self) -> int:
        """In pixels."""
        return self.right - self.left

    @property
    def height(self) -> int:
        """In pixels."""
        return self.bottom - self.top


def _deviations(lines: np.ndarray, level: int) -> np.ndarray:
    """How far each row of `lines` strays from a grey level."""
    return np.maximum(lines.max(1).astype(int) - level, level - lines.min(1).astype(int))


def _border_width(deviations: np.ndarray, tolerance: int) -> int:
    """How many of the first lines belong to a border, from their `_deviations` from its level."""
    first = int(np.argmax(deviations > tolerance))
    if first == 0:
        return 0
    # A smeared edge lies where it reaches half its height.
    edge = deviations[first : first + _RINGING_PX]
    return first + int(np.argmax(2 * edge >= edge.max()))


def _without_border(grey: np.ndarray, box: Box, tolerance: int, inset: int) -> Box:
    """`box` less the widest border of one grey level. Its outer `inset` pixels are not looked at."""
    inside = grey[box.top + inset : box.bottom - inset, box.left + inset : box.right - inset]
    outer_lines = (inside[0], inside[-1], inside[:, 0], inside[:, -1])
    levels = {int(np.median(line)) for line in outer_lines if line.max() - line.min() <= tolerance}

    boxes = [box]
    for level in sorted(levels):
        columns = _deviations(inside.T, level)
        rows = _deviations(inside, level)
        filled_area = (columns > tolerance).sum() * (rows > tolerance).sum()
        if filled_area < _LEAST_AREA * grey.size:
            continue
        from_each_side = (columns, rows, columns[::-1], rows[::-1])
        widths = [_border_width(deviations, tolerance) for deviations in from_each_side]
        left, top, right, bottom = (width + inset if width else 0 for width in widths)
        inner = Box(box.left + left, box.top + top, box.right - right, box.bottom - bottom)
        if min(inner.width, inner.height) >= _LEAST_SIDE_PX:
            boxes.append(inner)
    return min(boxes, key=lambda inner: inner.width * inner.height)


def nested_boxes(grey: np.ndarray) -> list[Box]:
    """The whole of a uint8 image `(H, W)`, and then what is left as each plain border is taken off.

    >>> screen = np.zeros((60, 80), np.uint8)
    >>> screen[10:40, 30:70] = np.arange(100, 140)
    >>> nested_boxes(screen)[1]
    Box(left=30, top=10, right=70, bottom=40)
    """
    height, width = grey.shape
    boxes = [Box(0, 0, width, height)]
    if min(height, width) < _LEAST_SIDE_PX:
        return boxes

    for tolerance in _TOLERANCES:
        inset = _BLEEDING_PX if len(boxes) > 1 else 0
        inner = _without_border(grey, boxes[-1], tolerance, inset)
        if inner != boxes[-1]:
            boxes.append(inner)
    return boxes
