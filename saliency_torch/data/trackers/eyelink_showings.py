"""Which image each EyeLink trial showed, and from when until when.

EyeLink records only what the experiment sent it. The image is taken from `IMGLOAD`, or else from a trial
variable, or else from any message that names its file.
"""

import itertools
import re
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.data.paths import some_of
from saliency_torch.data.trackers.eyelink_displays import Display, drawn, mentioned, mentioned_by_stem
from saliency_torch.data.trackers.eyelink_marks import MARKED_ROLES, mark_times, refuse_unexplained_screens
from saliency_torch.data.trackers.eyelink_trials import IMAGE_FILE, Trial
from saliency_torch.data.trackers.format import Request

_UNNAMED = "?"
"""Stands for the image in a file that names none, until a table of trials or the only image takes its place."""

_SAME_FRAME_MS = 50
"""Messages this close together describe one screen."""

_CLOSING_MS = 200
"""An `IMGLOAD` this near the end of a block was sent afterwards, for Data Viewer, and times nothing."""


def _variable(variables: pd.DataFrame, role: str, request: Request) -> str | None:
    """The variable that the user gave for a role."""
    name = request.columns.get(role) or None
    if name is not None and name not in variables:
        raise ValueError(
            f"it has no trial variable {name!r}, only {some_of(list(variables), 40) or 'messages'}. "
            f"Check `columns={{'{role}': NAME}}`."
        )
    return name


def _image_variable(variables: pd.DataFrame, request: Request) -> str | None:
    """The variable whose values name images. Bare numbers do not count, since they may as well count trials."""
    candidates = {}
    for name, values in variables.items():
        names = [value for value in values.unique() if not re.fullmatch(r"[\d.]*", value)]
        if any(map(request.is_image, names)):
            candidates[name] = tuple(PureWindowsPath(value).stem for value in values)

    # A variable that never changes, beside one that does, is a cross or a mask.
    changing = {name: stems for name, stems in candidates.items() if len(set(stems)) > 1}
    candidates = changing or candidates
    if len(set(candidates.values())) > 1:
        raise ValueError(
            f"the trial variables {some_of(list(candidates))} all name images. "
            "Say which was viewed with `columns={'image': NAME}`."
        )
    return max(candidates, key=lambda name: any(map(IMAGE_FILE.search, variables[name])), default=None)


def _with_image(image: str, displays: list[Display], trial: Trial, request: Request) -> list[Display]:
    """The trial's displays, with the name that a variable gives on the one that is the image."""
    if not displays:
        return [Display(trial.line, -1, image, {})]
    stem = PureWindowsPath(image).stem.casefold()
    same = [display for display in displays if PureWindowsPath(display.image).stem.casefold() == stem]
    largest = max(display.area for display in displays)
    candidates = same[:1] or [display for display in displays if display.area == largest]

    if len({display.line for display in candidates}) > 1:
        onsets = mark_times(trial, "appeared", request)
        if len(onsets) != 1:
            raise ValueError(
                f"the trial at line {trial.line} has several screens, and does not say which is the image. "
                "Name the message that marks its appearance with `columns={'appeared': MESSAGE}`."
            )
        candidates.sort(key=lambda display: abs(display.time - onsets[0]))
    chosen = candidates[0]
    # Under another name it may be a screenshot, whose place is not the image's.
    place = chosen.place if same or chosen.is_listed else {}
    blanks = [display._replace(image="") for display in displays if display is not chosen and display not in same]
    return [chosen._replace(image=image, place=place), *blanks]


def _unmarked_appearance(display: Display, is_only_image: bool, trial: Trial, request: Request) -> float:
    """The time of the display's own message if that came during the recording, and else the recording's start."""
    margin = _CLOSING_MS if is_only_image else 0
    if any(block.start <= display.time < block.end - margin for block in trial.blocks):
        return display.time
    request.log.note(
        "Where no message marks an image's appearance, it is taken as the start of the trial's recording. "
        "Name such a message with `columns={'appeared': MESSAGE}`."
    )
    return max(trial.blocks, key=lambda block: block.end - block.start).start


def _appearances(displays: list[Display], trial: Trial, request: Request) -> list[tuple[float, Display]]:
    """Each image, and when it appeared. A message that marks an appearance goes with the display nearest in time."""
    onsets = np.array(mark_times(trial, "appeared", request))
    distances = np.abs(np.subtract.outer([display.time for display in displays], onsets))
    goes_with = distances <= distances.min(axis=0, initial=np.inf) + _SAME_FRAME_MS
    is_only_image = len({display.image for display in displays} - {""}) == 1

    appearances = []
    for place, display in enumerate(displays):
        if not display.image:
            continue
        if goes_with[place].any():
            nearest = np.where(goes_with[place], distances[place], np.inf).argmin()
            appearances.append((onsets[nearest], display))
        elif not request.columns.get("appeared"):
            appearances.append((_unmarked_appearance(display, is_only_image, trial, request), display))
        elif is_only_image and len(onsets):
            appearances.append((onsets[0], display))
    return appearances


def _showings(trial: Trial, displays: list[Display], request: Request) -> list[dict[str, Any]]:
    """The trial's showings, each with the roles of a `Recording`."""
    marked_ends = mark_times(trial, "end", request) + [block.end for block in trial.blocks]
    timed = _appearances(displays, trial, request)
    # Of what appears together, a known image comes first, and the rest is passed over.
    timed.sort(key=lambda pair: pair[0] - _SAME_FRAME_MS * request.is_image(pair[1].image))

    showings: list[dict[str, Any]] = []
    for appeared, display in timed:
        if showings and appeared < showings[-1]["removed"]:
            if display.image != showings[-1]["image"] and request.is_image(display.image):
                raise ValueError(
                    f"the trial at line {trial.line} shows {showings[-1]['image']!r} and {display.image!r} at once. "
                    "Keep only the images that were viewed in `images`, or use a picture of the whole screen."
                )
            continue

        ends = marked_ends.copy()
        if not request.columns.get("end"):
            ends += [other.time for other in displays if other.image != display.image and other.line > display.line]
        removed = min((end for end in ends if end > appeared + _SAME_FRAME_MS), default=appeared)
        showings.append({"image": display.image, "appeared": appeared, "removed": removed, **display.place})
    return showings


def find_showings(
    trials: list[Trial], screen: tuple[float, float], folder: Path, request: Request
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The showings of a file's trials.

    Args:
        trials: as `split_trials` gives them.
        screen: its width and height, or NaN.
        folder: where the file is.
        request: its `columns` may name the variable for `observer`, `image` or `trial`, and the message for
            `appeared` or `end`.

    Returns:
        The showings as `place_in_showings` takes them, and their other variables under the same index. There is
        no column `image` if the file names none.
    """
    for role in MARKED_ROLES:
        if request.columns.get(role) and not any(mark_times(trial, role, request) for trial in trials):
            raise ValueError(
                f"no trial has a message {request.columns[role]!r}. Check `columns={{'{role}': MESSAGE}}`."
            )
    variables = pd.DataFrame([trial.variables for trial in trials], range(len(trials)), dtype=str).fillna("")
    names = {role: _variable(variables, role, request) for role in ("observer", "trial", "image")}

    displays = [drawn(trial, screen, folder) for trial in trials]
    loaded = {display.image for display in itertools.chain(*displays)}
    if names["image"] is None and not any(map(request.is_image, loaded)):
        names["image"] = _image_variable(variables, request)
        if names["image"] is None:
            displays = [mentioned(trial, request) or shown for trial, shown in zip(trials, displays, strict=True)]
            if not any(displays):
                displays = mentioned_by_stem(trials, request)
    is_named = names["image"] is not None or any(display.image for display in itertools.chain(*displays))

    showings: list[dict[str, Any]] = []
    for position, trial in enumerate(trials):
        shown = displays[position]
        if names["image"] is not None:
            shown = _with_image(trial.variables.get(names["image"], ""), shown, trial, request)
        elif not is_named:
            shown = _with_image(_UNNAMED, shown, trial, request)
        for showing in _showings(trial, shown, request):
            showings.append(showing | {"trial": trial.id, "position": position})
    refuse_unexplained_screens([(trials[showing["position"]], showing) for showing in showings], request)

    table = pd.DataFrame(showings, columns=None if showings else ["position"])
    own = variables.iloc[table.pop("position")].set_axis(table.index)
    for role, name in names.items():
        if name is not None:
            table[role] = own.pop(name)
    if not is_named:
        table = table.drop(columns="image", errors="ignore")
    return table, own
