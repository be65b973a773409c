"""The one form in which every experiment gets its data."""

import copy
import functools
import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.checks import require, require_choice, require_positive
from saliency_torch.data import levels
from saliency_torch.data.copies import picture_numbers
from saliency_torch.data.fixation_table import checked_fixations, no_fixations
from saliency_torch.data.log import Log
from saliency_torch.data.selection import Condition
from saliency_torch.ops.raster import Shape
from saliency_torch.runtime.images import Stimulus


@dataclass(frozen=True)
class Outline:
    """An object in an image."""

    label: str
    shape: Shape


class Dataset:
    """Stimuli, observers, trials and fixations, each with the user's own columns.

    A trial is one showing of one image to one observer. A `Dataset` is checked when it is made and never
    changes: the tables that it gives out are copies, and `select` and `replace` make a new one. It usually
    comes from `load_files`, which also converts coordinates and drops what cannot be used.

    Args:
        name: for reports.
        stimuli: the images. If there are fixations, images without a scored one are left out.
        fixations: a row a fixation, with `observer`, `image` (a name, or a position in `stimuli`), `x` and `y`.
            It may have the other columns of `Dataset.fixations`, and any of your own.
        pixels_per_degree: on the screen, if known.
        outlines: the objects of each image that has any, by the image's name.
        side_tables: own columns of the `stimuli`, `observers` or `trials`, each with the ids of its level.
        simulated: whether reports must say that the data is not real.
        log: what was left out or decided on the way here.

    Example:
        >>> image = Stimulus("cat.png", np.zeros((60, 80, 3), np.uint8))
        >>> rows = pd.DataFrame({"observer": "ann", "image": "cat.png", "x": [9, 40, 70], "y": 30})
        >>> dataset = Dataset("pets", [image], rows.assign(duration=[210, 40, 330]))
        >>> dataset
        <Dataset 'pets': 1 image, 1 observer, 1 trial, 3 fixations>
        >>> dataset.select("duration >= 80").table()[["order", "x"]]
           order     x
        0      1   9.0
        1      3  70.0
    """

    def __init__(
        self,
        name: str,
        stimuli: Iterable[Stimulus],
        fixations: pd.DataFrame | None = None,
        pixels_per_degree: float | None = None,
        outlines: Mapping[str, Sequence[Outline]] | None = None,
        side_tables: Mapping[str, pd.DataFrame] | None = None,
        simulated: bool = False,
        log: Log | None = None,
    ) -> None:
        if pixels_per_degree is not None:
            require_positive("pixels_per_degree", pixels_per_degree)
        self._name = name
        self._pixels_per_degree = pixels_per_degree
        self._simulated = simulated
        self._log = copy.deepcopy(log) or Log()
        self._unselected: Dataset | None = None

        self._stimuli = tuple(stimuli)
        uses = Counter(stimulus.name for stimulus in self._stimuli)
        repeated = [image for image, count in uses.items() if count > 1]
        require(not repeated, "each of the stimuli to have its own name", repeated[:3])
        self._fixations = no_fixations()
        if fixations is not None:
            self._keep_scored_images(checked_fixations(fixations, self._stimuli))

        self._names = pd.Index([stimulus.name for stimulus in self._stimuli], dtype=str)
        self._outlines = {image: tuple(own) for image, own in (outlines or {}).items() if image in self._names}
        self._observers = sorted(self._fixations.observer.unique(), key=lambda observer: (len(observer), observer))
        self._side_tables = self._align(side_tables or {})

    def _keep_scored_images(self, fixations: pd.DataFrame) -> None:
        seen = np.unique(fixations.image[fixations.scored])
        require(len(seen) > 0, "one or more scored fixations", 0)
        kept = fixations[fixations.image.isin(seen)].reset_index(drop=True)
        self._log.drop("Starting fixations on images with no others", len(fixations) - len(kept))
        self._log.drop("Images with no fixations", len(self._stimuli) - len(seen))
        self._stimuli = tuple(self._stimuli[image] for image in seen)
        self._fixations = kept.assign(image=seen.searchsorted(kept.image))

    def _align(self, side_tables: Mapping[str, pd.DataFrame]) -> dict[str, pd.DataFrame]:
        """The table of each level above the fixations, with one row for each of its members."""
        for level in side_tables:
            require_choice("side_tables", level, tuple(levels.IDS))

        trials = self._fixations[levels.IDS["trials"]].drop_duplicates()
        observer_positions = pd.Index(self._observers, dtype=str).get_indexer(trials.observer)
        trials = trials.iloc[np.lexsort((observer_positions, trials.image))]
        ids = {
            "stimuli": pd.DataFrame({"image": self._names}),
            "observers": pd.DataFrame({"observer": pd.Index(self._observers, dtype=str)}),
            "trials": self._with_image_names(trials).reset_index(drop=True),
        }
        tables = {level: levels.with_own_columns(level, ids[level], side_tables.get(level)) for level in ids}
        levels.require_distinct_names(tables | {"fixations": self._fixations})
        return tables

    def _with_image_names(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(image=self._names.take(rows.image))

    @property
    def name(self) -> str:
        """What reports call the data."""
        return self._name

    @property
    def stimuli(self) -> tuple[Stimulus, ...]:
        """The images."""
        return self._stimuli

    @property
    def observers(self) -> list[str]:
        """The observers' ids, with 2 before 10."""
        return list(self._observers)

    @property
    def pixels_per_degree(self) -> float | None:
        """On the screen, if known."""
        return self._pixels_per_degree

    @property
    def outlines(self) -> dict[str, tuple[Outline, ...]]:
        """The objects of each image that has any, by the image's name."""
        return dict(self._outlines)

    @property
    def groups(self) -> dict[str, str]:
        """The group of each observer who has one, from the observers' column `group`."""
        observers = self._side_tables["observers"]
        if "group" not in observers:
            return {}
        groups = observers.set_index("observer").group.dropna()
        return groups.convert_dtypes().astype(str).to_dict()

    @property
    def side_tables(self) -> dict[str, pd.DataFrame]:
        """The ids and own columns of the `stimuli`, `observers` and `trials`."""
        return {level: table.copy(deep=False) for level, table in self._side_tables.items()}

    @property
    def simulated(self) -> bool:
        """Whether the data is not real."""
        return self._simulated

    @property
    def log(self) -> Log:
        """What was left out or decided. An image that later proves unreadable is added to it."""
        return self._log

    @property
    def fixations(self) -> pd.DataFrame:
        """A row a fixation, by image, observer, trial and order, for computing with.

        It differs from `table()` in three ways. `image` is a position in `stimuli`. `follows` says that a saccade
        led here from the row above. Of the user's own columns, it has only those of the fixations.
        """
        return self._fixations.copy(deep=False)

    @property
    def scored(self) -> pd.DataFrame:
        """The `fixations` that are not on a starting cross, without the user's own columns.

        `observer_index` is a position in `observers`, and `trial_index` one in `table("trials")`.
        `unit_x` and `unit_y` are x and y as shares of the image's sides.
        """
        return self._scored.copy(deep=False)

    @property
    def saccades(self) -> pd.DataFrame:
        """The rows of `scored` that end a saccade, with its `from_x` and `from_y`, and its `length` on the screen."""
        return self._saccades.copy(deep=False)

    @functools.cached_property
    def _scored(self) -> pd.DataFrame:
        rows = self._fixations.loc[self._fixations.scored, levels.FIXATION_COLUMNS].reset_index(drop=True)
        ids = levels.IDS["trials"]
        trials = pd.MultiIndex.from_frame(self._side_tables["trials"][ids])
        heights, widths = np.array([stimulus.size for stimulus in self._stimuli])[rows.image].T
        return rows.assign(
            observer_index=pd.Index(self._observers, dtype=str).get_indexer(rows.observer),
            trial_index=trials.get_indexer(pd.MultiIndex.from_frame(self._with_image_names(rows[ids]))),
            unit_x=rows.x / widths,
            unit_y=rows.y / heights,
        )

    @functools.cached_property
    def _saccades(self) -> pd.DataFrame:
        from_x, from_y = self._fixations[["x", "y"]].shift()[self._fixations.scored].to_numpy().T
        rows = self._scored.assign(from_x=from_x, from_y=from_y)
        rows = rows[rows.follows].reset_index(drop=True)
        zooms = np.array([stimulus.zoom for stimulus in self._stimuli])[rows.image]
        return rows.assign(length=np.hypot(rows.x - rows.from_x, rows.y - rows.from_y) * zooms)

    def table(self, level: str = "fixations") -> pd.DataFrame:
        """The data as one tidy table.

        Args:
            level: what a row is: one of the `fixations`, `trials`, `observers` or `stimuli`.

        Returns:
            For fixations: `observer`, `image` (its name), `trial`, `order` (from 1 in each trial), `x` and `y` (in
            the image's pixels), `onset` (in ms from the image's appearance), `duration` (in ms), `scored` (false on
            a starting cross), and then the own columns of every level. An unknown time is NaN. For another level:
            its ids and own columns, and for trials those of their observers and stimuli too.
        """
        require_choice("level", level, levels.LEVELS)
        trials, observers, stimuli = (self._side_tables[name] for name in ("trials", "observers", "stimuli"))
        if level == "fixations":
            rows = self._with_image_names(self._fixations.drop(columns="follows"))
            return levels.join_levels(rows, [trials, observers, stimuli])
        if level == "trials":
            return levels.join_levels(trials.copy(deep=False), [observers, stimuli])
        return self._side_tables[level].copy(deep=False)

    def select(self, condition: str) -> "Dataset":
        """The part of the data that meets a condition.

        Fixations keep their `order` and whether they are `scored`. Two that were not consecutive are never joined
        by a saccade. Trials, observers and images that are left with no fixation go too.

        Args:
            condition: on the columns of `table()`, as `pandas.DataFrame.query` takes it, such as
                `"task == 'search' and onset < 3000"`. Without fixations, it is on the columns of the stimuli.

        Returns:
            A new `Dataset`. Its log says what was selected, and how much was left out.
        """
        require(isinstance(condition, str), "`select` to be a condition, as text", condition)
        level = "stimuli" if self._fixations.empty else "fixations"
        table = self.table(level)
        recorded = table if self._unselected is None else self._unselected.table(level)
        is_selected = Condition(condition, list(table.columns)).rows(table, recorded)

        log = copy.deepcopy(self._log)
        log.note(f"Selected: {condition.strip()}")
        log.drop(f"{level.capitalize()} that were not selected", (~is_selected).sum())
        if level == "stimuli":
            if not is_selected.any():
                raise ValueError(f"The selection {condition!r} leaves no image.")
            selected = self.replace(stimuli=[self._stimuli[image] for image in np.flatnonzero(is_selected)], log=log)
        else:
            if not self._fixations.scored[is_selected].any():
                raise ValueError(f"The selection {condition!r} leaves no fixation to score.")
            selected = self.replace(fixations=self._fixations[is_selected], log=log)
        selected._unselected = self._unselected or self
        return selected

    def replace(self, **changes: Any) -> "Dataset":
        """A new `Dataset`, with some of the constructor's arguments changed. It is checked like any other."""
        stimuli = changes.get("stimuli", self._stimuli)
        fixations = changes.get("fixations", None if self._fixations.empty else self._fixations)
        if stimuli is not self._stimuli and fixations is self._fixations:
            fixations = self._with_image_names(fixations)  # Positions would point at other images.
        arguments = {
            "name": self._name,
            "stimuli": stimuli,
            "fixations": fixations,
            "pixels_per_degree": self._pixels_per_degree,
            "outlines": self._outlines,
            "side_tables": self._side_tables,
            "simulated": self._simulated,
            "log": self._log,
        }
        return Dataset(**(arguments | changes))

    def slices(self, rows: pd.DataFrame) -> list[slice]:
        """Where each image's part of `fixations`, `scored` or `saccades` lies."""
        bounds = rows.image.to_numpy().searchsorted(np.arange(len(self._stimuli) + 1)).tolist()
        return list(map(slice, bounds, bounds[1:]))

    @property
    def pictures(self) -> np.ndarray:
        """A number for each image, from 0, that the copies of one picture share whatever their format or size."""
        return self._pictures.copy()

    @functools.cached_property
    def _pictures(self) -> np.ndarray:
        return picture_numbers(self._stimuli)

    def folds(self, count: int, seed: int) -> np.ndarray:
        """A seeded fold for each image. Copies of one picture share a fold, so that none is tested on itself."""
        shuffled = np.random.default_rng(seed).permutation(self._pictures.max() + 1)
        return shuffled[self._pictures] % count

    def require_fixations(self, images: int) -> None:
        """Stop unless at least this many different pictures have scored fixations."""
        if self._fixations.empty:
            raise ValueError("This experiment needs fixations. Give them as `fixations`.")
        found = self._pictures.max() + 1
        if found < images:
            raise ValueError(
                f"This experiment needs fixations on {images} or more images, since nothing is scored on "
                f"the images that it was fitted to. The data has {found}."
            )

    @property
    def digest(self) -> str:
        """A hash of the images, fixations, geometry, groups and outlines."""
        return self._digest

    @functools.cached_property
    def _digest(self) -> str:
        by_row = pd.util.hash_pandas_object(self._fixations[levels.FIXATION_COLUMNS])
        digest = hashlib.sha256(by_row.to_numpy().tobytes())
        digest.update(repr([(stimulus.name, stimulus.digest, stimulus.zoom) for stimulus in self._stimuli]).encode())
        digest.update(repr((float(self._pixels_per_degree or 0), self.groups)).encode())
        for image, outlines in sorted(self._outlines.items()):
            for outline in outlines:
                digest.update(repr((image, outline.label)).encode())
                digest.update(b"".join(part.tobytes() for part in outline.shape.arrays()))
        return digest.hexdigest()

    def summary(self) -> dict[str, int]:
        """Counts of what the data holds."""
        counts = {"Images": len(self._stimuli)}
        if not self._fixations.empty:
            is_scored = self._fixations.scored
            counts["Observers"] = len(self._observers)
            counts["Trials"] = len(self._side_tables["trials"])
            counts["Scored fixations"] = int(is_scored.sum())
            counts["Fixations on the starting cross, not scored"] = int((~is_scored).sum())
            counts["Saccades"] = int((is_scored & self._fixations.follows).sum())
        if self._outlines:
            counts["Outlined objects"] = sum(map(len, self._outlines.values()))
        return counts

    def __repr__(self) -> str:
        counts = {
            "image": len(self._stimuli),
            "observer": len(self._observers),
            "trial": len(self._side_tables["trials"]),
            "fixation": len(self._fixations),
        }
        parts = [f"1 {noun}" if count == 1 else f"{count:,} {noun}s" for noun, count in counts.items() if count]
        return f"<Dataset {self._name!r}: {', '.join(parts)}>"

    def _repr_html_(self) -> str:
        """What a notebook shows: the counts, and the first rows of the table."""
        counts = pd.DataFrame([self.summary()], index=[self._name])
        rows = self.table("stimuli" if self._fixations.empty else "fixations")
        return counts.to_html() + rows.head().to_html(max_cols=20)
