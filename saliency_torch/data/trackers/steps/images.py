"""Which image each row was recorded on, where no known heading says so."""

import re
from collections.abc import Callable
from pathlib import PureWindowsPath

import pandas as pd

from saliency_torch.data.paths import IMAGE_SUFFIXES, some_of
from saliency_torch.data.tables import to_text
from saliency_torch.data.trackers.format import Request

_VALUES_TRIED = 200

NAME_IT = "Name it with `columns={'image': NAME}`."


def _distinct_words(column: pd.Series) -> pd.Series:
    """Some of a column's values, if they are text. A number may match an image's name by chance."""
    if not pd.api.types.is_string_dtype(column):
        return pd.Series([], dtype=str)
    values = to_text(column.drop_duplicates().head(_VALUES_TRIED))
    return values[values.str.contains(r"[^\d.,\-]")]


def find_image_column(own: pd.DataFrame, request: Request) -> str | None:
    """The heading of the own column whose values are the images' names, if there is one."""
    naming = []
    with_extensions = []
    for heading, column in own.items():
        words = _distinct_words(column)
        if len(words) and words.map(request.is_image).mean() >= 0.5:
            naming.append(str(heading))
        elif words.str.lower().str.endswith(IMAGE_SUFFIXES).any():
            with_extensions.append(str(heading))

    candidates = naming or with_extensions
    if not candidates:
        return None
    heading = candidates[0]
    if any(not own[other].equals(own[heading]) for other in candidates):
        raise ValueError(f"the columns {some_of(candidates)} could each be the image. {NAME_IT}")
    request.log.note(f"The column {heading!r} holds names of images, and is read as the image.")
    return heading


def split_off_image(name: str, is_image: Callable[[str], bool]) -> tuple[str, str]:
    """The image that ends or starts a file's path, or nothing, and the rest, which is its observer.

    A bare number does not count, since it may as well be a trial's or an observer's.

    >>> [split_off_image(name, {"barn", "1"}.__contains__) for name in ("p1_barn", "barn/p1", "p_1")]
    [('barn', 'p1'), ('barn', 'p1'), ('', 'p_1')]
    """
    folder, _, file = name.rpartition("/")
    splits = [(file, folder)]
    for separator in re.finditer("[/_ -]", name):
        start = name[: separator.start()]
        end = name[separator.end() :]
        splits += [(end, start), (start, end)]
    for image, rest in splits:
        if image and "/" not in image and not image.isdecimal() and is_image(image):
            return image, rest
    return "", name


def without_only_image(name: str, images: pd.Series) -> str:
    """A file's path less its image, if it has just one. A lab may save a file for each trial, as `p1_barn.csv`."""
    if images.iloc[0] != images.iloc[-1] or images.nunique() > 1:
        return name
    stem = PureWindowsPath(images.iloc[0]).stem.casefold()
    _, rest = split_off_image(name, lambda part: part.casefold() == stem)
    return rest or name


def without_blank_images(rows: pd.DataFrame, heading: str, are_fixations: bool) -> pd.DataFrame:
    """Make the image empty where a file says that there was none, and refuse names that were left out for brevity.

    Merged cells leave a name on the first row of each block only, which must not cost the rest.
    """
    rows = rows.assign(image=rows.image.replace(".", ""))
    is_blank = (rows.image == "") & rows.x.notna()
    if are_fixations and "event" not in rows and is_blank.mean() > 0.5:
        raise ValueError(f"row {rows.row[is_blank].iloc[0]}, column {heading!r} is empty. Fill it in on every row.")
    return rows
