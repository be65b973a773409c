"""What an EyeLink trial's messages say was put on the screen, and where."""

import math
import re
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from saliency_torch.data.tables import read_text
from saliency_torch.data.trackers.eyelink_marks import usual_role
from saliency_torch.data.trackers.eyelink_trials import IMAGE_FILE, Trial
from saliency_torch.data.trackers.format import Request

_IMAGE_LOAD = re.compile(
    r"IMGLOAD\s+(?P<anchor>FILL|CENTER|TOP_LEFT)\s+(?P<image>.+?)(?P<numbers>(?:\s+-?\d+(?:\.\d*)?){0,4})\s*$",
    re.IGNORECASE,
)
"""Data Viewer's command. The numbers are the anchor's x and y, and may go on to the width and height."""

_DRAW_LIST = re.compile(r"!V\s+DRAW_LIST\s+(?P<file>.+\.vcl)", re.IGNORECASE)
"""Experiment Builder keeps each screen's commands in a file, and gives the images in it numbers for names."""

_PLACE_ROLES = {
    "CENTER": ("image_center_x", "image_center_y", "image_width", "image_height"),
    "TOP_LEFT": ("image_left", "image_top", "image_width", "image_height"),
}


class Display(NamedTuple):
    """One thing that was drawn.

    Attributes:
        line: of its message.
        time: of its message, which need not be when it appeared.
        image: empty if it is not known to be one.
        place: the roles of a `Recording` that say where it was.
        is_listed: whether it comes from one of Experiment Builder's lists.
    """

    line: int
    time: float
    image: str
    place: Mapping[str, float]
    is_listed: bool = False

    @property
    def area(self) -> float:
        """In the screen's pixels, or 0 if that is not stated."""
        return self.place.get("image_width", 0) * self.place.get("image_height", 0)


def _place(load: re.Match[str], screen: tuple[float, float]) -> dict[str, float]:
    anchor = load["anchor"].upper()
    numbers = [float(word) for word in load["numbers"].split()]
    if anchor == "FILL":
        if math.isnan(screen[0]):
            raise ValueError(
                "its images fill the screen, but it has no DISPLAY_COORDS message to say how large that was. "
                "Give `screen=Screen(size=(WIDTH, HEIGHT))`."
            )
        anchor = "TOP_LEFT"
        numbers = [0, 0, *screen]
    if not numbers:
        numbers = [0, 0] if anchor == "TOP_LEFT" else [side / 2 for side in screen]
    has_size = len(numbers) == 4 and min(numbers[2:]) > 0
    return dict(zip(_PLACE_ROLES[anchor], numbers if has_size else numbers[:2], strict=False))


def drawn(trial: Trial, screen: tuple[float, float], folder: Path) -> list[Display]:
    """What the trial's `IMGLOAD` and `DRAW_LIST` messages draw. The lists are looked for from `folder`."""
    displays = []
    for line, time, text in trial.messages:
        commands = [text]
        draw_list = _DRAW_LIST.match(text)
        if draw_list:
            file = folder / PureWindowsPath(draw_list["file"]).as_posix()
            commands = read_text(file).splitlines() if file.is_file() else []

        loads = list(filter(None, map(_IMAGE_LOAD.search, commands)))
        for load in loads:
            displays.append(Display(line, time, load["image"].strip("\"'"), _place(load, screen), bool(draw_list)))
        if draw_list and not loads:
            displays.append(Display(line, time, "", {}))
    return displays


def mentioned(trial: Trial, request: Request) -> list[Display]:
    """The files that a lab's own messages name, such as `show barn.png`. Of several in a row, the first counts."""
    displays: list[Display] = []
    for line, time, text in trial.messages:
        suffix = IMAGE_FILE.search(text)
        if text.startswith("!") or not suffix:
            continue
        # A name may hold spaces, so each word in turn is tried as its start.
        head = text[: suffix.end()]
        names = [head[word.start() :] for word in re.finditer(r"[^\s=:,;\"']+", head)]
        after_prefix = names[-1].partition("_")[2]  # As in ONSET_barn.png.
        is_mark = bool(after_prefix) and usual_role(text) is not None
        image = next(filter(request.is_image, [*names, after_prefix] if is_mark else names), names[-1])
        if not displays or displays[-1].image != image:
            displays.append(Display(line, time, image, {}))
    return displays


def mentioned_by_stem(trials: list[Trial], request: Request) -> list[list[Display]]:
    """For each trial, the image whose name ends its `TRIALID` or its mark of an appearance, as in `stim_on barn`."""
    displays = []
    for trial in trials:
        named = []
        for line, time, text in trial.messages:
            stem = text.rpartition(" ")[2]
            is_about_image = text.startswith("TRIALID") or usual_role(text) == "appeared"
            if is_about_image and not stem.isdecimal() and request.is_image(stem):
                named.append(Display(line, time, stem, {}))
        displays.append(named)
    return displays
