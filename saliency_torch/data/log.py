"""What a reader left out or decided."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np


@dataclass
class Log:
    """What was left out or decided on the way from the files to a `Dataset`. Every report shows it.

    Attributes:
        dropped: how many things were left out, by the reason.
        notes: decisions, each a sentence.
        unreadable: a message for each image that could not be read.
        gave_images: the side tables, `trials` or `stimuli`, without which the fixations' images would be unknown.
    """

    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)
    gave_images: set[str] = field(default_factory=set)

    def drop(self, reason: str, count: int | np.integer = 1) -> None:
        """Count things left out."""
        if count:
            self.dropped[reason] += int(count)

    def note(self, text: str) -> None:
        """Record a decision once."""
        if text not in self.notes:
            self.notes.append(text)
