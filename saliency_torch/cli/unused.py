"""Refusing the settings that an experiment cannot use. To ignore one would hide a user's misunderstanding."""

import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

from saliency_torch.cli.request import Request
from saliency_torch.cli.schemas import GROUPS
from saliency_torch.cli.sweeps import experiments_sharing

if TYPE_CHECKING:
    from saliency_torch.data.dataset import Dataset

_SIDE_TABLES = ("trials", "observers", "stimuli")


class Uses(NamedTuple):
    """What an experiment takes from the command, and what it does with the data.

    Attributes:
        groups: those beside `experiment`.
        fixations, outlines: whether it reads them.
        own_columns: whether it writes the columns of the side tables out.
        observer_groups: whether it tests or shows the groups of observers.
    """

    groups: tuple[str, ...]
    fixations: bool = True
    outlines: bool = False
    own_columns: bool = False
    observer_groups: bool = False


USES = {
    "maps": Uses(("data", "model"), fixations=False),
    "inspect": Uses(("data",), outlines=True, own_columns=True, observer_groups=True),
    "evaluate": Uses(("data", "model"), own_columns=True),
    "observers": Uses(("data", "fit"), observer_groups=True),
    "objects": Uses(("data", "model"), outlines=True),
    "personalize": Uses(("data",)),
    "conditions": Uses(("data", "model"), outlines=True, own_columns=True, observer_groups=True),
    "regions": Uses(("data", "model"), outlines=True, own_columns=True, observer_groups=True),
    "train": Uses(("data", "model"), own_columns=True),
    "compare": Uses(()),
}

_NOT_ABOUT_FIXATIONS = ("images", "root", "url", "select", "stimuli", "decimal", "outlines", "outline_coordinates")
"""The settings of real data that do something where no fixation is read."""

_IDLE_WHERE = {
    "data.outline_coordinates": ("data.outlines", None),
    "data.velocity_deg_s": ("data.samples", False),
    "data.condition_by": ("data.condition", None),
    "experiment.arrays": ("experiment.to_cache", True),
}
"""Settings that do nothing where another has a certain value."""


def _name_experiments(can_use: Callable[[Uses], bool]) -> str:
    return " or ".join(f"experiment={name}" for name, uses in USES.items() if can_use(uses))


class UnusedSettings:
    """Checks the settings of one job.

    A sweep over experiments may give all of them a setting that only some can use. The others then say that they
    leave it aside. They refuse it if it is swept too, since that would be one run under several names.

    Attributes:
        notices: what the run must say about its settings.
    """

    def __init__(self, request: Request, groups: list[str]) -> None:
        self.notices: list[str] = []
        self._request = request
        self._groups = groups
        self._experiment = request.choices["experiment"]
        self._settings = request.settings(groups)
        defaults = request.defaults(groups)
        self._changed = [key for key, default in defaults.items() if self._settings[key] != default]

    def _require(self, key: str, can_use: Callable[[Uses], bool], way_out: str) -> None:
        """Raise unless this job, or another of its sweep, can use the setting."""
        if self._experiment not in USES or can_use(USES[self._experiment]):  # A user's own experiment may use anything.
            return
        problem = f"experiment={self._experiment} does not use {key}"
        sweep = experiments_sharing(key) if self._request.is_sweep else []
        if not any(can_use(USES[name]) for name in sweep if name in USES):
            raise ValueError(f"{problem}. {way_out}")
        self.notices.append(f"{problem}, which is for the sweep's other experiments.")

    def check_settings(self) -> None:
        """Refuse what can be told from the settings alone."""
        for override in self._request.overrides:
            key = override.lstrip("+~").partition("=")[0]
            if key == "launcher" and not self._request.is_sweep and override != "launcher=null":
                raise ValueError(f"{override} runs the jobs of a sweep. Add -m, or leave it out.")
            group = key.partition(".")[0]
            if group in GROUPS and group not in self._groups:
                self._require_group(key, group)

        self._check_pairs()
        if self._settings.get("data") in GROUPS["data"]:
            self._check_outlines()
            self._check_fixations()

    def _require_group(self, key: str, group: str) -> None:
        def can_use(uses: Uses) -> bool:
            return group in uses.groups

        self._require(key, can_use, f"Leave it out, or choose {_name_experiments(can_use)}.")

    def _check_pairs(self) -> None:
        for key, (other, value) in _IDLE_WHERE.items():
            if key in self._changed and other in self._settings and self._settings[other] is value:
                raise ValueError(f"{key} is not used where {other} is {json.dumps(value)}. Change one of them.")
        if "data.root" in self._changed and "data.url" in self._changed:
            raise ValueError("data.url is not used where data.root is given, since nothing is downloaded.")
        if self._settings.get("experiment.to_cache") and self._request.cache_is_off:
            raise ValueError("experiment.to_cache=true needs a cache. Give cache=DIR.")

    def _check_outlines(self) -> None:
        if "data.outlines" not in self._changed:
            return
        if self._experiment == "personalize":  # It is often run on the same files as the object study.
            self.notices.append("The outlines were read and checked. They are no part of the personal models.")
            return
        way_out = f"Leave it out, or choose {_name_experiments(lambda uses: uses.outlines)}."
        self._require("data.outlines", lambda uses: uses.outlines, way_out)

    def _check_fixations(self) -> None:
        if self._settings["data"] == "simulated":
            return
        names = {key: key.split(".")[1] for key in self._changed if key.startswith("data.")}
        given = [key for key, name in names.items() if name not in _NOT_ABOUT_FIXATIONS]
        if "data.outlines" in self._changed:  # They may be in the screen's pixels.
            given = [key for key in given if names[key] != "screen"]

        has_fixations = self._settings["data"] != "files" or "data.fixations" in given
        if given and not has_fixations:
            way_out = "Give data.fixations, or leave it out."
            raise ValueError(f"{given[0]} is about fixations, and there are none. {way_out}")
        if self._settings.get("data.select") is None:
            for key in given:
                way_out = "It reads only the images, unless data.select chooses among them. Leave it out."
                self._require(key, lambda uses: uses.fixations, way_out)

    def check_side_tables(self, dataset: "Dataset") -> None:
        """Refuse a side table that is neither read nor written. That depends on its columns."""
        from saliency_torch.data.levels import own_columns
        from saliency_torch.data.selection import Condition

        selected: list[str] = []
        if self._settings.get("data.select") is not None:
            table = dataset.table("fixations" if dataset.observers else "stimuli")
            selected = Condition(self._settings["data.select"], list(table.columns)).columns

        for level in _SIDE_TABLES:
            if self._settings.get(f"data.{level}") is None:
                continue
            columns = own_columns(dataset.side_tables[level])
            is_read = level in dataset.log.gave_images or any(column in selected for column in columns)
            if not is_read:
                self._check_unread_table(level, columns)
            if level == "observers" and "group" in columns and "group" not in selected:
                self._say_if_groups_are_not_compared()

    def _check_unread_table(self, level: str, columns: list[Any]) -> None:
        has_groups = level == "observers" and "group" in columns
        has_only_groups = has_groups and len(columns) == 1

        def can_use(uses: Uses) -> bool:
            # Whoever gives nothing but groups expects a comparison, and not one more column in a file.
            return (has_groups and uses.observer_groups) or (uses.own_columns and not has_only_groups)

        if has_groups:
            way_out = (
                "Groups are compared by experiment=observers. To keep one of them here, "
                "add data.select=\"group == 'NAME'\"; or leave the table out."
            )
        else:
            listed = ", ".join(map(repr, columns)) or "only ids"
            way_out = f"Select by its columns ({listed}) with data.select, or leave it out."
            if level == "observers":
                way_out += " experiment=observers compares the groups in a column named 'group'."
        self._require(f"data.{level}", can_use, way_out)

    def _say_if_groups_are_not_compared(self) -> None:
        if self._experiment in USES and not USES[self._experiment].observer_groups:
            self.notices.append("The observers' groups are not compared here. experiment=observers compares them.")
