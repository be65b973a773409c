"""The one form into which every format of outlines is read."""

import enum
from typing import Any, NamedTuple

from saliency_torch.data.dataset import Outline
from saliency_torch.ops.resample import Size

NOT_OBJECTS = ("__ignore__", "_background_", "__background__")
"""The labels with which labelme and its converters mark areas that are no object."""

IGNORED = "Areas marked to be ignored, or as background"
"""The reason under which the log counts such areas."""


class Coordinates(enum.Enum):
    """Whose pixels a drawing is in. They count from the top-left corner, with y downwards."""

    IMAGE = "image"
    SCREEN = "screen"
    UNSTATED = "auto"


class Drawing(NamedTuple):
    """One image's objects, as one file gives them.

    Attributes:
        image: the name that the file gives the image, if any.
        outlines: its objects.
        size: the height and width that the file gives the image, if any.
        named_after_image: whether the format has a file for each image. That file's own name then counts before
            `image`, since people rename the two files together.
        coordinates: whose pixels the outlines are in.
    """

    image: str | None
    outlines: list[Outline]
    size: Size | None = None
    named_after_image: bool = False
    coordinates: Coordinates = Coordinates.IMAGE


def stated_size(height: Any, width: Any) -> Size | None:
    """An image's size from a file's fields, which may be missing, empty or text."""
    if not height or not width:
        return None
    return int(height), int(width)
