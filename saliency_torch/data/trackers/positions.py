"""Reading a position from a table that has several, such as one for each eye."""

from collections.abc import Sequence

import pandas as pd

from saliency_torch.data.tables import find_column, to_numbers
from saliency_torch.data.trackers.format import Request, Source


def read_position(source: Source, headings: Sequence[str], request: Request) -> pd.DataFrame | None:
    """The columns `x` and `y`, or None if the table lacks one. `#` stands for the axis in each of `headings`."""
    header = list(source.cells.columns)
    position = pd.DataFrame(index=source.cells.index)
    for axis in ("x", "y"):
        found = find_column(header, [heading.replace("#", axis) for heading in headings])
        if found is None:
            return None
        position[axis] = to_numbers(source.cells.iloc[:, found], header[found], request.decimal)
    return position
