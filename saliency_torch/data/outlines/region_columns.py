"""Which column of a table of regions holds what."""

import enum
import itertools
from collections.abc import Sequence
from typing import NamedTuple

from saliency_torch.data.tables import find_column, no_column
from saliency_torch.data.trackers.columns import ID_NAMES


class Form(enum.Enum):
    """The ways in which a row gives its place. Each lists the roles of its columns, and the first that fits counts."""

    EDGES = ("left", "top", "right", "bottom")
    CENTER_AND_SIZE = ("center x", "center y", "width", "height")
    CORNER_AND_SIZE = ("left", "top", "width", "height")
    POINT_AND_SIZE = ("x", "y", "width", "height")
    CENTER_AND_RADIUS = ("center x", "center y", "radius")
    POINT_AND_RADIUS = ("x", "y", "radius")
    VERTEX = ("x", "y")


_NAMES = {
    "image": (*ID_NAMES["image"], "file", "file name"),
    "image width": ("image width", "img width"),
    "image height": ("image height", "img height"),
    "label": ("label", "label name", "class name", "name", "class", "category", "aoi", "roi", "region", "object"),
    "id": ("id", "number", "polygon"),
    "shape": ("shape", "shape type"),
    "type": ("type",),
    "rotation": ("rotation", "angle", "theta", "ori"),
    "vertex": ("vertex", "vertex index", "vertex number", "vertex id", "point", "point index", "corner", "order"),
    "left": ("left", "x min", "min x", "x left", "left x", "top left x", "start x", "x start", "x0", "x1", "bx"),
    "top": ("top", "y min", "min y", "y top", "top y", "top left y", "start y", "y start", "y0", "y1", "by"),
    "right": ("right", "x max", "max x", "x right", "right x", "bottom right x", "end x", "x end", "x2", "x1"),
    "bottom": ("bottom", "y max", "max y", "y bottom", "bottom y", "bottom right y", "end y", "y end", "y2", "y1"),
    "center x": ("center x", "centre x", "x center", "x centre", "cx"),
    "center y": ("center y", "centre y", "y center", "y centre", "cy"),
    "width": ("width", "w"),
    "height": ("height", "h"),
    "radius": ("radius", "r"),
    "x": ("x", "vertex x", "point x"),
    "y": ("y", "vertex y", "point y"),
    "observer": ID_NAMES["observer"],
    "time": ("duration", "onset", "time", "timestamp"),
}
"""The headings that each role may have, the likeliest first. A column goes to the first role that takes it, so
`x1` is the right edge after `x0`, and else the left one."""

_PREFIXES = ("ia", "aoi", "roi", "region", "object", "polygon", "bbox", "box")
"""A heading may start with one of these, as Data Viewer's `IA_LEFT` does."""


class Columns(NamedTuple):
    """What a header says.

    Attributes:
        form: how a row gives its place; None if each row lists the corners of a polygon.
        positions: the column of each role that the table has.
        corners: if `form` is None, the columns x1, y1, x2, y2, x3 and so on.
    """

    form: Form | None
    positions: dict[str, int]
    corners: list[int]


def _positions(header: Sequence[str]) -> dict[str, int]:
    positions = {}
    free = list(header)
    for role, names in _NAMES.items():
        prefixed = [f"{prefix} {name}" for name in names for prefix in _PREFIXES]
        # Beside `aoi_width`, a plain `width` is the image's.
        candidates = names if role in ("image", "observer", "time") else [*prefixed, *names]
        position = find_column(free, candidates)
        if position is not None:
            positions[role] = position
            free[position] = ""
    return positions


def _numbered_corners(header: Sequence[str]) -> list[int]:
    corners = []
    first = 1 if find_column(header, ["x0"]) is None else 0
    for number in itertools.count(first):
        x = find_column(header, [f"x{number}"])
        y = find_column(header, [f"y{number}"])
        if x is None or y is None:
            break
        corners += [x, y]
    return corners


def find_columns(header: Sequence[str]) -> Columns:
    """The columns of a table of regions. Raises `NotAHeader` for any other row, and for a table of fixations."""
    positions = _positions(header)
    corners = _numbered_corners(header)
    if len(corners) > 4:
        return Columns(None, positions, corners)

    is_named = "label" in positions or "id" in positions
    is_gaze = "observer" in positions or "time" in positions
    for form in Form:
        has_roles = all(role in positions for role in form.value)
        could_be_fixations = "x" in form.value and (is_gaze or (form is Form.VERTEX and not is_named))
        if has_roles and not could_be_fixations:
            return Columns(form, positions, [])
    raise no_column(
        "for regions",
        header,
        "A table of regions has image, label, left, top, right and bottom; or a row a vertex, with image, id, label, "
        "x and y, and no observer or time.",
    )
