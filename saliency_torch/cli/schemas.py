"""The dataclasses of `conf/`, as Hydra's structured configs and as a table of settings."""

import dataclasses
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from hydra.core.config_store import ConfigStore

from saliency_torch.conf import data, experiment, fit, model
from saliency_torch.conf.run import Run

GROUPS: dict[str, Mapping[str, type]] = {
    "experiment": experiment.CHOICES,
    "data": data.CHOICES,
    "model": model.CHOICES,
    "fit": fit.CHOICES,
}

GROUP_OF_ARGUMENT = {"dataset": "data", "model": "model", "fit": "fit"}
"""An experiment uses a group if its function has this argument."""


class Setting(NamedTuple):
    """A field of one of the dataclasses, under the name that the command takes, such as `data.screen.size`."""

    key: str
    annotation: Any
    default: Any


def register() -> None:
    """Make the dataclasses known to Hydra."""
    store = ConfigStore.instance()
    store.store("run", Run)
    for group, choices in GROUPS.items():
        for choice, schema in choices.items():
            store.store(choice, schema, group)

    for choice, default_model in experiment.MODELS.items():
        with_model = {"defaults": [{"override /model": default_model}], "experiment": experiment.CHOICES[choice]}
        store.store(choice, with_model, "experiment", package="_global_")


def _fields(defaults: Any, prefix: str) -> list[Setting]:
    settings = []
    for field in dataclasses.fields(defaults):
        default = getattr(defaults, field.name)
        if dataclasses.is_dataclass(default):
            settings += _fields(default, f"{prefix}{field.name}.")
        else:
            settings.append(Setting(prefix + field.name, field.type, default))
    return settings


def settings_of(choices: Mapping[str, Iterable[str]]) -> list[Setting]:
    """The settings of every run, and those of some choices of each group.

    A choice that comes from a user's own YAML file has no dataclass, and adds none.

    >>> [setting.key for setting in settings_of({"fit": ["svm"]})][-2:]
    ['fit.negatives', 'fit.cost']
    """
    settings = [setting for setting in _fields(Run(), "") if setting.key not in GROUPS]
    for group, names in choices.items():
        for name in names:
            if name in GROUPS[group]:
                settings += _fields(GROUPS[group][name](), f"{group}.")
    return settings


def choices_in(arguments: Iterable[str]) -> dict[str, list[str]]:
    """For each group, the choices that a command line names; or all of them, if it names none."""
    choices = {group: list(names) for group, names in GROUPS.items()}
    for argument in arguments:
        key, _, value = argument.partition("=")
        if key in GROUPS and "(" not in value:  # With a bracket it is one of Hydra's functions, such as glob(*).
            choices[key] = [name.strip(" '\"") for name in value.split(",")]
    return choices
