"""What a format is: a signature, and the way from its file to a `Recording`.

A format raises `ValueError` with what is wrong with "it" and the way out. The reader adds the file's name.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from saliency_torch.data.log import Log
from saliency_torch.data.screen import Screen
from saliency_torch.data.trackers.recording import Recording, Rows

Layout = Mapping[str, tuple[str, ...]]
"""For each role, the headings that its column may have, the likeliest first."""


@dataclass(frozen=True)
class Request:
    """What the user said and gave, as far as a format may need it. `load_files` describes the settings.

    Attributes:
        is_image: whether a text names one of the images, with or without its folders and extension.
        log: takes what a format decides or leaves out.
        image_size: the width and height of the image that a text names, or None.
        name: the file's path below the user's folder, without its suffix. Empty for a DataFrame.
    """

    is_image: Callable[[str], bool]
    log: Log
    image_size: Callable[[str], tuple[int, int] | None] = lambda name: None
    name: str = ""
    columns: Mapping[str, str] = field(default_factory=dict)
    screen: Screen = field(default_factory=Screen)
    pixels_per_degree: float | None = None
    samples: bool | str = "auto"
    velocity_deg_s: float = 22.0
    eye: str = "auto"
    time_unit: str = "ms"
    decimal: str = "auto"


@dataclass(frozen=True)
class Source:
    """Where a table's recording came from.

    Attributes:
        path: None for a DataFrame.
        cells: every column under its heading, as `read_table` gave it.
        preamble: the cells of each row above the header.
        headings: the heading that was read for each role.
    """

    path: Path | None
    cells: pd.DataFrame
    preamble: list[list[str]]
    headings: Mapping[str, str]


@dataclass(frozen=True)
class TableFormat:
    """A format that is one table with a header.

    Attributes:
        name: for the log.
        signatures: a header is of this format if it has all the headings of one of these. Letter case, spacing,
            punctuation and a unit at the end do not count.
        columns: tried after the user's `columns`, and before the headings of a plain table. An empty entry says
            that the format has no such column. A key that is no role is read as text, for `finish` to use.
        kind: what a row is.
        time_units: `s`, `ms` or `us`, for each time whose unit the format fixes. A unit in the heading wins.
        axes: as in `Recording`.
        on_image: as in `Recording`.
        on_screen: as in `Recording`.
        needs: the roles without which the header is refused.
        finish: what is left to do once the columns are typed and the times are in ms. It usually returns
            `dataclasses.replace(recording, rows=...)`.
    """

    name: str
    signatures: Sequence[Sequence[str]]
    columns: Layout
    kind: Rows = Rows.FIXATIONS
    time_units: Mapping[str, str] = field(default_factory=dict)
    axes: Screen = field(default_factory=Screen)
    on_image: bool = False
    on_screen: bool = False
    needs: tuple[str, ...] = ("x", "y")
    finish: Callable[[Recording, Source, Request], Recording] | None = None


@dataclass(frozen=True)
class FileFormat:
    """A format that is not one table with a header. These are tried before tables.

    Attributes:
        name: for the log.
        suffixes: how its files' names end, in lower case, such as `.asc.gz`.
        recognises: whether a file with such a name is of this format. It reads no more than it must.
        read: the file's recording.
        roles: those that the user's `columns` may name.
    """

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[Path], bool]
    read: Callable[[Path, Request], Recording]
    roles: tuple[str, ...] = ()


Companions = Callable[[Sequence[Path]], set[Path]]
"""Of a folder's or glob's files, those that a tracker writes beside its data and that are not to be read."""
