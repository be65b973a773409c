"""Which image each row was recorded on, where no known heading says so."""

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


def without_blank_images(rows: pd.DataFrame, heading: str, are_fixations: bool) -> pd.DataFrame:
    """Make the image empty where a file says that there was none, and refuse names that were left out for brevity.

    Merged cells leave a name on the first row of each block only, which must not cost the rest.
    """
    rows = rows.assign(image=rows.image.replace(".", ""))
    is_blank = (rows.image == "") & rows.x.notna()
    if are_fixations and "event" not in rows and is_blank.mean() > 0.5:
        raise ValueError(f"row {rows.row[is_blank].iloc[0]}, column {heading!r} is empty. Fill it in on every row.")
    return rows
