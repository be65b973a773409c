"""The messages with which an EyeLink experiment marks an image's appearance and its end. Each lab words its own."""

import functools
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from saliency_torch.data.paths import some_of
from saliency_torch.data.trackers.eyelink_trials import IMAGE_FILE, Trial
from saliency_torch.data.trackers.format import Request

MARKED_ROLES = ("appeared", "end")

_STIMULUS = {"image", "img", "picture", "pic", "photo", "scene", "stimulus", "stim", "display"}
_ON = {"onset", "on", "online", "start", "begin", "show", "shown", "display"}
_OFF = {"offset", "off", "offline", "end", "stop"}
_FILLERS = {"at", "phase", "slide", "screen"}

_NO_IMAGE = {"blank", "mask", "iti", "isi", "timeout"}
"""Words for what takes an image's place."""

_OF_A_SCREEN = _ON | _OFF | _NO_IMAGE | {"screen", "question", "rating", "feedback"}
"""A message with one of these words may mean that the screen changed."""

_NOUN = f"({'|'.join(sorted(_STIMULUS))})[ _]?"

_STARTS = {
    "appeared": re.compile(rf"(SYNCTIME|{_NOUN}(onset|on|start))\b", re.IGNORECASE),
    "end": re.compile(rf"(blank[ _]?screen|TRIAL_RESULT|!V\s+CLEAR|{_NOUN}(offset|off|end))\b", re.IGNORECASE),
}
"""How SR Research's examples start these messages. Anything may follow."""

_LONG_ENOUGH_MS = 300
"""A screen that lasts this long gets a fixation of its own."""


@functools.lru_cache(maxsize=4096)
def _words(text: str) -> tuple[str, ...]:
    """A message's words in lower case, less its numbers and files' names.

    >>> _words("PictureSlide_ONSET_12 barn.png")
    ('picture', 'slide', 'onset')
    """
    parts = [part.partition("_")[0] if IMAGE_FILE.search(part) else part for part in text.split()]
    parts = [part for part in parts if not IMAGE_FILE.search(part)]
    return tuple(word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", " ".join(parts)))


def _says(text: str, subjects: set[str], verbs: set[str]) -> bool:
    """Whether a message has one of each kind of word, in any order, and says nothing else."""
    words = set(_words(text)) - _FILLERS
    return len(words) > 1 and words <= subjects | verbs and bool(words & subjects) and bool(words & verbs)


@functools.lru_cache(maxsize=4096)
def usual_role(text: str) -> str | None:
    """`appeared` or `end`, if a message plainly marks one of them."""
    words = set(_words(text)) - _FILLERS
    if _STARTS["appeared"].match(text) or _says(text, _STIMULUS, _ON) or words == {"onset"}:
        return "appeared"
    if _STARTS["end"].match(text) or _says(text, _STIMULUS, _OFF) or words == {"offset"}:
        return "end"
    is_replaced = bool(words & _NO_IMAGE) and words <= _NO_IMAGE | _ON
    return "end" if is_replaced else None


def mark_times(trial: Trial, role: str, request: Request) -> list[float]:
    """When the messages came that mark the image's appearance (`appeared`) or its `end`."""
    if role not in request.columns:
        return [message.time for message in trial.messages if usual_role(message.text) == role]
    if not request.columns[role]:
        return []
    pattern = re.compile(rf"{re.escape(request.columns[role])}(_\d+)?(?!\w)", re.IGNORECASE)
    return [message.time for message in trial.messages if pattern.match(message.text)]


def _unexplained(trial: Trial, showing: Mapping[str, Any], request: Request) -> set[str]:
    """The messages that speak of a screen in the midst of a showing whose start or end no message gave."""
    start = showing["appeared"]
    end = showing["removed"]
    marks = {message.time for message in trial.messages if not message.text.startswith("TRIAL_RESULT")}
    has_start = "appeared" in request.columns or start in marks
    has_end = "end" in request.columns or end in marks
    if has_start and has_end:
        return set()

    unexplained = set()
    for _, time, text in trial.messages:
        is_in_midst = start + _LONG_ENOUGH_MS < time < end - _LONG_ENOUGH_MS
        if is_in_midst and not text.startswith("!") and _OF_A_SCREEN.intersection(_words(text)):
            unexplained.add(re.sub(r"([\s_][\d.]+)*$", "", text))
    return unexplained


def refuse_unexplained_screens(showings: Sequence[tuple[Trial, Mapping[str, Any]]], request: Request) -> None:
    """Raise if the screen seems to change during most showings. Gaze on the other would count as the image's."""
    counts = Counter(text for trial, showing in showings for text in sorted(_unexplained(trial, showing, request)))
    usual = [text for text, count in counts.items() if count > len(showings) / 2]
    if usual:
        raise ValueError(
            f"most trials have the message {some_of(usual)} while the image would be on the screen. If it marks the "
            "image's appearance or its end, set `columns={'appeared': MESSAGE}` or `columns={'end': MESSAGE}`. If "
            "the image was there before and after it, set `columns={'appeared': ''}` or `columns={'end': ''}` for "
            "whichever has no message."
        )
