"""An EyeLink file's messages, trial by trial."""

import bisect
import dataclasses
import math
import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import pandas as pd

from saliency_torch.data.paths import IMAGE_SUFFIXES

IMAGE_FILE = re.compile("|".join(rf"{re.escape(suffix)}\b" for suffix in IMAGE_SUFFIXES), re.IGNORECASE)

_MESSAGE = re.compile(r"MSG\s+(?P<time>\d+(?:[.,]\d+)?)\s+(?:(?P<delay>-?\d+)\s+(?=\S))?(?P<text>.*)")
"""A whole number before the text says how many ms earlier the event was."""

_TRIAL_ID = re.compile(r"TRIALID\b\s*(?P<id>.*)")

_VARIABLE = re.compile(r"(?:!V\s+TRIAL_VAR|var)\s+(?P<name>\S+)\s*(?P<value>.*)")
"""As Data Viewer takes it, or as PyGaze and OpenSesame write it."""

_VARIABLE_NAMES = re.compile(r"(?:!V\s+)?TRIAL_VAR_LABELS\s+(?P<words>.*)")
_VARIABLE_VALUES = re.compile(r"!V\s+TRIAL_VAR_DATA\s+(?P<words>.*)")
"""The older form: the names once for the file, and one message of values for each trial."""


class Message(NamedTuple):
    """A line `MSG`. Its time is that of the event, in ms."""

    line: int
    time: float
    text: str


@dataclass(frozen=True)
class Block:
    """A stretch of recording, from a line `START` to a line `END`."""

    first_line: float
    last_line: float
    start: float
    end: float
    eyes: tuple[str, ...]


@dataclass
class Trial:
    """What lies between two `TRIALID` messages; or, in a file with none, one block.

    Attributes:
        line: where it starts in the file.
        id: the rest of the message, or empty.
        blocks: the parts of the recording that fall in it.
        messages: all but its variables.
        variables: each one's value, by its name.
    """

    line: int
    id: str
    blocks: list[Block]
    messages: list[Message] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)


def read_messages(lines: pd.Series) -> list[Message]:
    """The messages among a file's lines, which are indexed by their numbers."""
    messages = []
    for line, content in lines[lines.str.startswith("MSG")].items():
        # A spreadsheet puts quotes around a message that holds a comma or a quote.
        unquoted = re.sub(r'^MSG\t"(.*)"$', r"MSG\t\1", content.rstrip())
        match = _MESSAGE.match(unquoted)
        if match:
            time = float(match["time"].replace(",", ".")) - int(match["delay"] or 0)
            messages.append(Message(line, time, match["text"]))
    return messages


def _subject(message: Message) -> str | None:
    """What a message says about its trial, if anything: a variable's name, or a word for the image."""
    variable = _VARIABLE.match(message.text)
    if variable:
        return variable["name"]
    if _VARIABLE_VALUES.match(message.text):
        return "all variables"
    return "the image" if IMAGE_FILE.search(message.text) else None


def _by_subject(messages: list[Message]) -> list[list[Message]]:
    """The messages that describe trials, in a list for each subject."""
    groups = defaultdict(list)
    for message in messages:
        groups[_subject(message)].append(message)
    return [group for subject, group in groups.items() if subject is not None]


def _trials_by_id(messages: list[Message], blocks: list[Block]) -> list[Trial]:
    trials: list[Trial] = []
    for message in messages:
        match = _TRIAL_ID.match(message.text)
        if match:
            trials.append(Trial(message.line, match["id"], []))
        if trials:
            trials[-1].messages.append(message)

    starts = [trial.messages[0].time for trial in trials]
    for trial, start, end in zip(trials, starts, [*starts[1:], math.inf], strict=False):
        for block in blocks:
            if block.start < end and block.end > start:
                trial.blocks.append(dataclasses.replace(block, start=max(block.start, start), end=min(block.end, end)))
    return trials


def _trials_by_block(messages: list[Message], blocks: list[Block]) -> list[Trial]:
    """A trial for each block.

    A message between two blocks may describe either. It describes the next if one on the same subject comes before
    the file's first block, and none after its last.
    """
    trials = [Trial(int(block.first_line), "", [block]) for block in blocks]
    first_lines = [block.first_line for block in blocks]
    last_lines = [block.last_line for block in blocks]

    for message in messages:
        position = bisect.bisect(first_lines, message.line) - 1
        if _subject(message) is None and position >= 0 and message.line < last_lines[position]:
            trials[position].messages.append(message)

    for group in _by_subject(messages):
        describes_next = group[0].line < first_lines[0] and group[-1].line < last_lines[-1]
        for message in group:
            if describes_next:
                trials[bisect.bisect(last_lines, message.line)].messages.append(message)
            elif message.line > first_lines[0]:
                trials[bisect.bisect(first_lines, message.line) - 1].messages.append(message)
    return trials


def _are_ids_late(messages: list[Message], trials: list[Trial]) -> bool:
    """Whether each trial is described before its `TRIALID`, which would give it the next one's image."""
    for group in _by_subject(messages):
        if group[0].line < trials[0].line and group[-1].line < trials[-1].line and len(group) >= len(trials):
            return True
    return False


def _trials(messages: list[Message], blocks: list[Block]) -> list[Trial]:
    by_id = _trials_by_id(messages, blocks)
    if by_id and not _are_ids_late(messages, by_id):
        return by_id
    by_block = _trials_by_block(messages, blocks)
    if len(by_block) == len(by_id):
        for trial, named in zip(by_block, by_id, strict=True):
            trial.id = named.id
    return by_block


def split_trials(messages: list[Message], blocks: list[Block]) -> list[Trial]:
    """The trials in which something was recorded, each with its variables and other messages."""
    trials = _trials(messages, blocks)
    declarations = filter(None, (_VARIABLE_NAMES.match(message.text) for message in messages))
    names = next((match["words"].split() for match in declarations), [])

    for trial in trials:
        others = []
        for message in sorted(trial.messages):
            variable = _VARIABLE.match(message.text)
            values = _VARIABLE_VALUES.match(message.text)
            if variable:
                trial.variables[variable["name"]] = variable["value"].strip("\"'")
            elif values:
                trial.variables.update(zip(names, values["words"].split(), strict=False))
            else:
                others.append(message)
        trial.messages = others
    return [trial for trial in trials if trial.blocks]
