"""Laying out a figure's panels or pictures as one SVG file."""

import base64
import math
import textwrap
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

DPI = 300
"""Of the figures' PNG files. A gallery is as large on paper as its pictures are at this resolution."""

CSS_DPI = 96

FONTS = "'DejaVu Sans', sans-serif"

_NAMESPACE = "http://www.w3.org/2000/svg"

_PAPER_WIDTH = 7.2 * CSS_DPI
"""A journal's two columns. A wider chart is scaled towards this."""

_LEAST_SCALE = 0.7
"""It leaves a chart's text above 6 points."""

# In pixels of a gallery's pictures.
CAPTION_SIZE = 26
_CAPTION_LINE = 32
_GAP = 16
_LEAST_CELL = 480

_CHARACTER_WIDTH = 0.62
"""As a share of the font's size."""


class Drawing(NamedTuple):
    """An SVG document, with its size in CSS pixels."""

    svg: bytes
    width: float
    height: float

    @property
    def source(self) -> str:
        """For a page's `img`."""
        return data_uri("svg+xml", self.svg)


class Picture(NamedTuple):
    """A captioned JPEG file, with its size in pixels."""

    caption: str
    jpeg: bytes
    width: int
    height: int

    @property
    def source(self) -> str:
        """For a page's `img`, or a drawing's `image`."""
        return data_uri("jpeg", self.jpeg)


class Layout(NamedTuple):
    """Where a gallery's pictures and the lines of their captions go, as (x, y) in pixels of the pictures."""

    width: int
    height: int
    pictures: list[tuple[Picture, tuple[int, int]]]
    lines: list[tuple[str, tuple[int, int]]]


def data_uri(kind: str, content: bytes) -> str:
    """An image that a page or a drawing can hold."""
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def printable(text: object) -> str:
    """A text without the control characters that XML forbids."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def places(text: str) -> int:
    """A text's length, where an East Asian character takes two places."""
    return len(text) + sum(unicodedata.east_asian_width(character) in ("W", "F") for character in text)


def add(parent: Element, tag: str, **attributes: float | str) -> Element:
    """A new child. An underscore in an attribute's name stands for a hyphen."""
    child = SubElement(parent, tag)
    for name, value in attributes.items():
        child.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.1f}")
    return child


def drawing(content: Sequence[Element], width: float, height: float, font_size: float, scale: float = 1) -> Drawing:
    """Elements on a white sheet of some size. Each of their units is `scale` CSS pixels."""
    size = {"width": f"{width * scale:.2f}", "height": f"{height * scale:.2f}"}
    root = Element("svg", size, xmlns=_NAMESPACE, viewBox=f"0 0 {width} {height}")
    sheet = add(root, "g", font_family=FONTS, font_size=font_size)
    add(sheet, "rect", width=width, height=height, fill="white")
    sheet.extend(content)
    return Drawing(tostring(root, "utf-8"), width * scale, height * scale)


def in_grid(panels: Sequence[Drawing], columns: int) -> Drawing:
    """Drawings of one size in rows, at a size for a paper."""
    _, cell_width, cell_height = panels[0]
    columns = min(columns, len(panels))
    width = cell_width * columns
    height = cell_height * math.ceil(len(panels) / columns)
    scale = min(max(_PAPER_WIDTH / width, _LEAST_SCALE), 1)
    size = f'width="{width * scale:g}" height="{height * scale:g}"'

    parts = [
        f'<svg xmlns="{_NAMESPACE}" {size} viewBox="0 0 {width:g} {height:g}">',
        f'<rect width="{width:g}" height="{height:g}" fill="white"/>',
    ]
    for position, panel in enumerate(panels):
        row, column = divmod(position, columns)
        parts.append(f'<g transform="translate({column * cell_width:g} {row * cell_height:g})">')
        parts += [panel.svg.decode(), "</g>"]
    return Drawing("".join([*parts, "</svg>"]).encode(), width * scale, height * scale)


def _caption_lines(caption: str, width: int) -> list[str]:
    caption = printable(caption)
    if not caption:
        return []
    character_width = _CHARACTER_WIDTH * CAPTION_SIZE * places(caption) / len(caption)
    return textwrap.wrap(caption, int(width / character_width))


def lay_out(pictures: Sequence[Picture], columns: int) -> Layout:
    """Pictures in rows, each above its caption."""
    cell_width = max(_LEAST_CELL, *(picture.width for picture in pictures))
    columns = min(columns, len(pictures))
    placed = []
    lines = []
    top = _GAP
    for start in range(0, len(pictures), columns):
        bottoms = []
        for column, picture in enumerate(pictures[start : start + columns]):
            left = _GAP + column * (cell_width + _GAP)
            placed.append((picture, (left, top)))
            baseline = top + picture.height
            for line in _caption_lines(picture.caption, cell_width):
                baseline += _CAPTION_LINE
                lines.append((line, (left, baseline)))
            bottoms.append(baseline)
        top = max(bottoms) + 2 * _GAP
    return Layout(_GAP + columns * (cell_width + _GAP), top - _GAP, placed, lines)


def contact_sheet(layout: Layout) -> Drawing:
    """A gallery as a drawing. No picture is resampled when it is drawn at `DPI`."""
    content = Element("g")
    for picture, (x, y) in layout.pictures:
        add(content, "image", href=picture.source, x=x, y=y, width=picture.width, height=picture.height)
    for line, (x, y) in layout.lines:
        add(content, "text", x=x, y=y).text = line
    return drawing([content], layout.width, layout.height, CAPTION_SIZE, CSS_DPI / DPI)
