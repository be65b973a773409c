"""SMI's event file, from BeGaze or the IDF Event Detector. Several tables share it, and times are in µs.

Subject:    p1
Table Header for Fixations:
Event Type  Trial  Number  Start  End  Duration  Location X  Location Y  ...
UserEvent   1  1  1999500  # Message: barn.png
Fixation L  1  1  2000000  2200000  200000  648.00  348.00  ...
"""

import csv
import re
from pathlib import Path

import numpy as np
import pandas as pd

from saliency_torch.data.tables import read_text, to_numbers
from saliency_torch.data.trackers.format import FileFormat, Request
from saliency_torch.data.trackers.recording import Recording
from saliency_torch.data.trackers.smi import place_by_messages, with_setup
from saliency_torch.data.trackers.timeline import place_in_showings

_SIGNATURE = "Table Header for Fixations"

_TIMES = {"onset": "Start", "end": "End", "duration": "Duration"}
_POSITIONS = {"x": "Location X", "y": "Location Y"}

_EVENT = re.compile(r"(?P<event>Fixation|Blink)(\s+(?P<eye>[LR])|\s+B)?$")


def _is_event_file(path: Path) -> bool:
    with path.open("rb") as file:
        start = file.read(8192)
    return _SIGNATURE.encode() in start.replace(b"\0", b"")


def _cells(path: Path) -> pd.DataFrame:
    """Every line's cells. The lines above the tables keep tabs, whatever separates the tables' cells."""
    text = read_text(path).replace("\N{NO-BREAK SPACE}", " ")
    header = re.search(r"Event Type\"?\s*?([\t,;])", text)
    if header is None:
        raise ValueError(f"no header follows its line {_SIGNATURE!r}. Export it again.")
    lines = csv.reader(text.splitlines(), delimiter=header[1], skipinitialspace=True)
    cells = pd.Series(["\t".join(line) for line in lines], dtype=str).str.split("\t", expand=True).fillna("")
    cells.index += 1
    return cells.apply(lambda column: column.str.strip())


def _events(cells: pd.DataFrame, request: Request) -> pd.DataFrame:
    """The fixations and blinks. Both tables start with the same six columns."""
    headers = cells[(cells[0] == "Event Type") & (cells == _POSITIONS["x"]).any(axis=1)]
    needed = ["Trial", *_TIMES.values(), *_POSITIONS.values()]
    if headers.empty or not set(needed) <= set(headers.iloc[0]):
        raise ValueError(f"its table of fixations lacks one of {needed}. Export it again with all its columns.")

    kinds = cells[0].str.extract(_EVENT).dropna(subset="event")
    table = cells.loc[kinds.index].set_axis(headers.iloc[0], axis=1)
    rows = pd.DataFrame({"event": kinds.event.str.lower(), "eye": kinds.eye.fillna(""), "trial": table["Trial"]})
    for role, heading in _TIMES.items():
        rows[role] = to_numbers(table[heading], heading, request.decimal) / 1000
    for role, heading in _POSITIONS.items():
        rows[role] = to_numbers(table[heading].where(rows.event == "fixation", ""), heading, request.decimal)
    for heading in ("Image", "Stimulus"):
        if heading in table and any(map(request.is_image, table[heading].unique())):
            rows["image"] = table[heading].where(rows.event == "fixation").groupby(rows.trial).ffill().fillna("")
    return rows


def _read(path: Path, request: Request) -> Recording:
    cells = _cells(path)
    rows = _events(cells, request)

    user_events = cells[cells[0] == "UserEvent"]
    descriptions = [",".join(filter(None, row)) for row in user_events.iloc[:, 4:].to_numpy()]
    messages = pd.DataFrame({"trial": user_events[1], "text": pd.Series(descriptions, user_events.index, str)})
    messages["time"] = to_numbers(user_events[3], "Start", request.decimal) / 1000

    showings = place_by_messages(messages, rows.end.groupby(rows.trial).max(), request)
    if len(showings):
        rows = place_in_showings(rows, showings, request)
    else:
        rows = rows.iloc[np.argsort(rows.onset, kind="stable")]
    return with_setup(Recording(rows), cells.head(100).to_numpy().tolist(), has_observer=False)


EVENT_FILE = FileFormat("SMI's event file", (".txt", ".csv", ".tsv"), _is_event_file, _read)
