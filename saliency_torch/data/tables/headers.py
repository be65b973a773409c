"""Finding a column by its name, however that was spelled."""

import functools
import re
from collections.abc import Sequence

from saliency_torch.data.paths import some_of

_UNIT = re.compile(r"[\[(]\s*(\w+ )?(px|pixels?|ms|[µμu]s|s)\s*[\])]\s*$|[_ ](px|ms)$")
"""A unit at the end of a heading, as in `Gaze point X [DACS px]` or `duration_ms`."""


class NotAHeader(ValueError):
    """A row lacks the columns that are needed."""


@functools.lru_cache(maxsize=4096)
def _letters(name: str) -> str:
    """`name` less its letter case, spacing, punctuation and unit."""
    without_unit = _UNIT.sub("", name.strip().casefold())
    return re.sub(r"[\W_]", "", without_unit)


def _words(name: str) -> str:
    """`name` less its letter case, with spaces for underscores."""
    return name.strip().casefold().replace("_", " ")


def find_column(header: Sequence[str], names: Sequence[str]) -> int | None:
    """The position in `header` of the first of `names` that it has, or None.

    >>> find_column(["Participant", "Fixation_X [px]"], ["x", "fixation x"])
    1
    """
    letters = [_letters(heading) for heading in header]
    for name in names:
        wanted = _letters(name) or name
        matches = [position for position, heading in enumerate(header) if wanted == (letters[position] or heading)]
        # Data Viewer writes both TRIAL_INDEX and Trial_Index_, so the closest spelling wins.
        for spelling in (_words, str.strip):
            closer = [position for position in matches if spelling(header[position]) == spelling(name)]
            matches = closer or matches
        if len(matches) > 1:
            headings = [header[position] for position in matches]
            problem = "share a name" if len(set(headings)) == 1 else f"could each be {name!r}"
            raise ValueError(f"the columns {some_of(headings)} {problem}. Rename or remove one.")
        if matches:
            return matches[0]
    return None


def no_column(what: str, header: Sequence[str], mend: str) -> NotAHeader:
    """The error for a header that has no column `what`, with the way to `mend` that."""
    headings = [heading for heading in header if heading.strip()]
    return NotAHeader(f"there is no column {what} among {some_of(headings, 40)}. {mend}")
