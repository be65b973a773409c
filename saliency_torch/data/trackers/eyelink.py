"""EyeLink's ASC text, as `edf2asc` writes it: a line for each sample, event and message.

    START   1990   LEFT   SAMPLES   EVENTS
    MSG     1996   !V IMGLOAD CENTER images/barn.png 512 384
    2000    760.2  431.8  900.0  ...
    EFIX L  2000   2198   200   760.0   432.0   900
    EBLINK L  2210   2330   122
    END     2942   SAMPLES   EVENTS   RES   30.00   30.00

`eyelink_trials` and `eyelink_showings` read the messages.
"""

import dataclasses
import math
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
import pyarrow.compute

from saliency_torch.data.tables import read_text, to_numbers
from saliency_torch.data.trackers.eyelink_showings import find_showings
from saliency_torch.data.trackers.eyelink_trials import Block, Message, read_messages, split_trials
from saliency_torch.data.trackers.format import FileFormat, Request
from saliency_torch.data.trackers.recording import Recording, Rows
from saliency_torch.data.trackers.timeline import place_in_showings

_SCREEN = re.compile(r"(DISPLAY|GAZE)_COORDS[\s=]+" + r"[\s,]+".join([r"(-?\d+)(?:[.,]\d\d?\b)?"] * 4))
"""The screen's left, top, right and bottom pixels."""

_VALUES_OF_AN_EYE = 3
"""A sample is its time, and then x, y and the pupil's size for each eye."""


def _words(lines: pd.Series, count: int) -> pd.DataFrame:
    """The first `count` words of each line. Those that it lacks are empty."""
    words = pyarrow.compute.ascii_split_whitespace(pyarrow.chunked_array(pyarrow.array(lines)).combine_chunks())
    words = pyarrow.compute.list_slice(words, 0, count, return_fixed_size_list=True)
    columns = {place: pyarrow.compute.list_element(words, place).to_pandas() for place in range(count)}
    return pd.DataFrame(columns, dtype=str).set_axis(lines.index).fillna("")


def _blocks(lines: pd.Series, request: Request) -> list[Block]:
    """Each stretch of recording. One that has no END, as after a crash, runs on to the next."""
    words = _words(lines[lines.str.match(r"(START|END)\s")], 4)
    times = to_numbers(words[1], "time", request.decimal)
    blocks: list[Block] = []
    for line, time, (keyword, _, *rest) in zip(words.index, times, words.to_numpy(), strict=True):
        if blocks and blocks[-1].end == math.inf:
            blocks[-1] = dataclasses.replace(blocks[-1], last_line=line, end=time)
        if keyword == "START":
            eyes = tuple(word.lower() for word in rest if word in ("LEFT", "RIGHT"))
            blocks.append(Block(line, math.inf, time, math.inf, eyes))
    return blocks


def _require_gaze(lines: pd.Series, data: str) -> None:
    """Stop if the `EVENTS` or `SAMPLES` were converted in the head's or the camera's coordinates."""
    other = lines[lines.str.match(rf"{data}\s+(HREF|PUPIL)\s")]
    if len(other):
        raise ValueError(
            f"its {data.lower()} are {other.iloc[0].split()[1]} positions, which are not on the screen. "
            "Convert the .edf again with edf2asc's default, gaze positions."
        )


def _events(lines: pd.Series, request: Request) -> pd.DataFrame:
    """The fixations and blinks."""
    _require_gaze(lines, "EVENTS")
    words = _words(lines[lines.str.match(r"(EFIX|EBLINK)\s")], 8)
    is_cut_short = (words[0] == "EFIX") & (words[7] == "")
    request.log.drop("Fixations whose line is cut short", is_cut_short.sum())
    words = words[~is_cut_short]

    rows = pd.DataFrame({"event": words[0].map({"EFIX": "fixation", "EBLINK": "blink"}), "eye": words[1]})
    for place, role in enumerate(("onset", "end", "duration", "x", "y"), start=2):
        rows[role] = to_numbers(words[place], role, request.decimal)
    return rows.dropna(subset="onset")


def _samples(lines: pd.Series, blocks: list[Block], request: Request) -> pd.DataFrame:
    """A row for each sample and eye."""
    _require_gaze(lines, "SAMPLES")
    words = _words(lines[lines.str.match(r"\d{2,}([.,]\d)?\s|\d\t")], 1 + 2 * _VALUES_OF_AN_EYE)
    words = words[words[_VALUES_OF_AN_EYE] != ""]
    if words.empty:
        raise ValueError("it holds no fixations and no samples. Convert the .edf again with edf2asc's defaults.")
    onset = to_numbers(words[0], "time", request.decimal)
    # At 2000 Hz, two samples share each whole ms.
    onset = onset + 0.5 * (np.diff(onset, prepend=np.nan) == 0)

    if not blocks:
        raise ValueError(
            "it has samples but no START line, which says which eyes they are of and when each trial began. "
            "Convert the .edf again with its events and messages, as edf2asc does by default."
        )
    block = np.searchsorted([block.first_line for block in blocks], words.index) - 1
    parts = []
    for place in (0, 1):
        eyes = np.array([(*block.eyes, "", "")[place] for block in blocks])[block]
        has_eye = eyes != ""
        x = to_numbers(words.loc[has_eye, 1 + place * _VALUES_OF_AN_EYE], "x", request.decimal)
        y = to_numbers(words.loc[has_eye, 2 + place * _VALUES_OF_AN_EYE], "y", request.decimal)
        parts.append(pd.DataFrame({"onset": onset[has_eye], "x": x, "y": y, "eye": eyes[has_eye]}))
    return pd.concat(parts)


def _screen_size(messages: list[Message]) -> tuple[float, float]:
    """The width and height in pixels, or NaN."""
    corners = {}
    for message in messages:
        if match := _SCREEN.match(message.text):
            corners[match[1]] = [int(number) for number in match.groups()[1:]]
    if not corners:
        return math.nan, math.nan
    for left, top, right, bottom in corners.values():
        if (left, top) != (0, 0):
            raise ValueError(
                f"its screen runs from ({left}, {top}) to ({right}, {bottom}), and not from (0, 0). Save its "
                "fixations as a table, and say where the origin is with `Screen(origin=...)`."
            )
    _, _, right, bottom = corners.get("DISPLAY") or corners["GAZE"]
    # The last pixel of 1024 is 1023, but many programs send 1024.
    return right + right % 2, bottom + bottom % 2


def _pixels_per_degree(lines: pd.Series) -> float | None:
    """The median of what the tracker worked out for each block."""
    resolutions = lines[lines.str.match(r"END\s")].str.extract(r"RES\s+(\d\S*)")[0].dropna()
    if resolutions.empty:
        return None
    return float(np.median(to_numbers(resolutions, "RES"))) or None


def _read(path: Path, request: Request) -> Recording:
    lines = pd.Series(read_text(path).splitlines(), dtype=str)
    lines.index += 1
    is_sample = lines.str.match(r"\d")
    sample_lines = lines[is_sample]
    lines = lines[~is_sample]

    blocks = _blocks(lines, request)
    if request.samples is not True and lines.str.startswith("EFIX").any():
        kind = Rows.FIXATIONS
        rows = _events(lines, request)
    else:
        kind = Rows.RAW_SAMPLES
        rows = _samples(pd.concat([sample_lines, lines[lines.str.startswith("SAMPLES")]]), blocks, request)

    messages = read_messages(lines)
    width, height = _screen_size(messages)
    if math.isnan(width) and request.screen.size is not None:
        width, height = request.screen.size
    blocks = blocks or [Block(0, math.inf, rows.onset.min(), math.inf, ())]
    showings, own = find_showings(split_trials(messages, blocks), (width, height), path.parent, request)
    rows = place_in_showings(rows, showings.assign(screen_width=width, screen_height=height), request)
    return Recording(rows, kind, own, pixels_per_degree=_pixels_per_degree(lines))


def _is_asc(path: Path) -> bool:
    """Known by its name, or, where an editor has saved it as `.txt`, by its first line."""
    if path.suffix.lower() != ".txt":
        return True
    with path.open("rb") as file:
        return b"** CONVERTED FROM" in file.read(64)


ASC = FileFormat(
    "EyeLink's ASC", (".asc", ".asc.gz", ".txt"), _is_asc, _read, ("observer", "image", "trial", "appeared", "end")
)
