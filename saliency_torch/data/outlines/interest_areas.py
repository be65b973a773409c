"""EyeLink Data Viewer's interest area sets (`.ias`): a line an area, in the screen's pixels.

```text
RECTANGLE 1 350 172 627 286 left cheek
ELLIPSE   2 350 172 627 286 nose
FREEHAND  3 350,172 627,172 627,286 chin
```
"""

import re

import numpy as np

from saliency_torch.data.dataset import Outline
from saliency_torch.data.outlines.drawing import Coordinates, Drawing
from saliency_torch.data.outlines.shapes import ellipse_within, rectangle
from saliency_torch.ops.raster import Shape

_NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_GAP = r"[\s,;]+"
"""Data Viewer writes tabs, scripts write spaces, and a spreadsheet may save commas or semicolons."""

_START = rf"(?P<times>(?:{_NUMBER}{_GAP}){{2}})?(?:!V\s+IAREA\s+)?(?P<kind>RECTANGLE|ELLIPSE|FREEHAND)"
_AREA = re.compile(rf"{_START}{_GAP}(?P<id>{_NUMBER})(?P<rest>{_GAP}.*)", re.IGNORECASE)
_EDGES = re.compile(rf"(?:{_GAP}{_NUMBER}){{4}}(?=$|{_GAP})")
_CORNERS = re.compile(rf"(?:{_GAP}{_NUMBER}\s*,\s*{_NUMBER}(?=$|{_GAP}))+")


def _lines(text: str) -> dict[int, str]:
    """The lines that are not empty or comments, by their numbers, without a spreadsheet's quotes and spare cells."""
    tidied = (line.replace('"', "").strip(" \t,;") for line in text.splitlines())
    return {number: line for number, line in enumerate(tidied, start=1) if line and not line.startswith("#")}


def recognises(text: str) -> bool:
    """Whether a text starts with an interest area."""
    first_line = next(iter(_lines(text).values()), "")
    return _AREA.fullmatch(first_line) is not None


def _outline(line: str) -> Outline:
    area = _AREA.fullmatch(line)
    if area is None:
        raise ValueError("is not a RECTANGLE, ELLIPSE or FREEHAND with its id and coordinates")
    if area["times"]:
        raise ValueError("is a dynamic area, with a start and an end, but an outline holds for a whole trial")

    kind = area["kind"].upper()
    coordinates = (_CORNERS if kind == "FREEHAND" else _EDGES).match(area["rest"])
    if coordinates is None:
        raise ValueError(f"lacks the coordinates of its {kind}")
    has_decimal_commas = kind != "FREEHAND" and re.search(r"\d,\d", coordinates[0]) and area["rest"][0] != ","
    if has_decimal_commas:
        raise ValueError("has decimal commas, where Data Viewer needs points")

    numbers = [float(number) for number in re.findall(_NUMBER, coordinates[0])]
    if kind == "RECTANGLE":
        corners = rectangle(*numbers)
    elif kind == "ELLIPSE":
        corners = ellipse_within(*numbers)
    else:
        corners = np.reshape(numbers, (-1, 2))
    label = area["rest"][coordinates.end() :].strip(" \t,;")
    return Outline(" ".join(label.split()) or area["id"].removesuffix(".0"), Shape.of(corners))


def read(text: str) -> list[Drawing]:
    """The areas of the image that the file is named after. One with no label is called by its id."""
    outlines = []
    for number, line in _lines(text).items():
        try:
            outlines.append(_outline(line))
        except ValueError as error:
            raise ValueError(f"line {number} {error}") from error
    return [Drawing(None, outlines, named_after_image=True, coordinates=Coordinates.SCREEN)]
