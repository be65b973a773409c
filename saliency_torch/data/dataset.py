"""The one form in which every experiment gets its data."""

import functools
import hashlib
from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from saliency_torch.ops.raster import Shape
from saliency_torch.runtime.images import Stimulus

FIXATION_COLUMNS = {"observer": str, "image": int, "x": float, "y": float, "follows": bool, "scored": bool}


@dataclass(frozen=True)
class Outline:
    """An object in an image."""

    label: str
    shape: Shape


@dataclass
class Log:
    """What a reader left out or decided, for the report."""

    dropped: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)
    unreadable: list[str] = field(default_factory=list)

    def drop(self, reason: str, count: int | np.integer = 1) -> None:
        """Count things left out."""
        if count:
            self.dropped[reason] += int(count)

    def note(self, text: str) -> None:
        """Record a decision once."""
        if text not in self.notes:
            self.notes.append(text)


def _no_fixations() -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in FIXATION_COLUMNS.items()})


@dataclass
class Dataset:
    """Images, and what is known about how they were looked at.

    Attributes:
        fixations: one row a fixation, by image, observer and time. `image` is a position in
            `stimuli`; `x` and `y` are on that image; `follows` says that a saccade led here from the
            row above; `scored` is false on a starting cross.
        pixels_per_degree: on the screen, if known.
        outlines: the objects of each image that has any, by the image's name.
        groups: each observer's group, if given.
    """

    name: str
    stimuli: list[Stimulus]
    fixations: pd.DataFrame = field(default_factory=_no_fixations)
    pixels_per_degree: float | None = None
    outlines: dict[str, list[Outline]] = field(default_factory=dict)
    groups: dict[str, str] = field(default_factory=dict)
    simulated: bool = False
    log: Log = field(default_factory=Log)

    @functools.cached_property
    def observers(self) -> list[str]:
        """The observers' ids, with 2 before 10."""
        return sorted(self.fixations.observer.unique(), key=lambda name: (len(name), name))

    def _annotate(self, rows: pd.DataFrame) -> pd.DataFrame:
        height, width = np.array([s.size for s in self.stimuli]).T[:, rows.image]
        who = pd.Categorical(rows.observer, self.observers).codes.astype(np.int64)
        return rows.assign(who=who, u=rows.x / width, v=rows.y / height).reset_index(drop=True)

    @functools.cached_property
    def scored(self) -> pd.DataFrame:
        """The scored fixations, with `who` (a position in `observers`) and `u`, `v` (x, y in 0–1)."""
        return self._annotate(self.fixations[self.fixations.scored])

    @functools.cached_property
    def saccades(self) -> pd.DataFrame:
        """The rows of `scored` that end a saccade, with its `from_x`, `from_y` and `length` on the screen."""
        rows = self.fixations.assign(from_x=self.fixations.x.shift(), from_y=self.fixations.y.shift())
        rows = self._annotate(rows[rows.follows & rows.scored])
        zoom = np.array([stimulus.zoom for stimulus in self.stimuli])[rows.image]
        return rows.assign(length=np.hypot(rows.x - rows.from_x, rows.y - rows.from_y) * zoom)

    def slices(self, rows: pd.DataFrame) -> list[slice]:
        """Where each image's part of `fixations`, `scored` or `saccades` lies."""
        bounds = rows.image.to_numpy().searchsorted(np.arange(len(self.stimuli) + 1)).tolist()
        return list(map(slice, bounds, bounds[1:]))

    def folds(self, count: int, seed: int) -> np.ndarray:
        """A seeded fold for each image. Copies of one file share a fold, so none is tested on itself."""
        _, first, copies = np.unique([s.digest for s in self.stimuli], return_index=True, return_inverse=True)
        position = first.argsort().argsort()[copies]
        return np.random.default_rng(seed).permutation(len(first))[position] % count

    @functools.cached_property
    def digest(self) -> str:
        """A hash of everything that a result can depend on."""
        digest = hashlib.sha256(pd.util.hash_pandas_object(self.fixations).to_numpy().tobytes())
        digest.update(repr([(s.name, s.digest, s.zoom) for s in self.stimuli]).encode())
        digest.update(repr((self.pixels_per_degree, self.groups)).encode())
        for outline in (outline for outlines in self.outlines.values() for outline in outlines):
            digest.update(b"".join([outline.label.encode(), *(part.tobytes() for part in outline.shape.arrays())]))
        return digest.hexdigest()

    def require_fixations(self, images: int) -> None:
        """Stop unless at least this many different images have scored fixations."""
        if self.fixations.empty:
            raise ValueError("This experiment needs fixations. Set data.fixations.")
        found = len({stimulus.digest for stimulus in self.stimuli})
        if found < images:
            raise ValueError(
                f"This experiment needs fixations on {images} or more images, since nothing is scored on "
                f"the images that it was fitted to. The data has {found}."
            )

    def summary(self) -> dict[str, int]:
        """Counts of what was read."""
        counts = {"Images": len(self.stimuli)}
        if not self.fixations.empty:
            counts |= {
                "Observers": len(self.observers),
                "Trials (observer and image)": len(self.scored.drop_duplicates(["who", "image"])),
                "Scored fixations": len(self.scored),
                "Fixations on the starting cross, not scored": len(self.fixations) - len(self.scored),
                "Saccades": int((self.fixations.follows & self.fixations.scored).sum()),
            }
        if self.outlines:
            counts["Outlined objects"] = sum(map(len, self.outlines.values()))
        return counts
