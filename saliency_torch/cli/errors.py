"""Which errors a user can mend, and the one message that each of them gets."""

import os
import re
import typing

from hydra.errors import ConfigCompositionException, HydraException
from omegaconf.errors import OmegaConfBaseException, ValidationError

from saliency_torch.cli.schemas import choices_in, settings_of

MENDABLE = (ValueError, OSError, MemoryError, ModuleNotFoundError, HydraException, OmegaConfBaseException)

SHOW_TRACEBACK = os.environ.get("HYDRA_FULL_ERROR") == "1"
"""As the user set it. The command later sets that variable for its own ends."""

_TYPE_NAMES = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    type(None): "null",
}


def _describe(annotation: typing.Any) -> str:
    members = typing.get_args(annotation)
    if typing.get_origin(annotation) is list:
        return f"a list in brackets, each {_describe(members[0])}"
    if members:
        return ", or ".join(map(_describe, members))
    return _TYPE_NAMES.get(annotation, "a layer, as {_target_:NAME}")


def _wrong_type(override: str, arguments: list[str]) -> str:
    """What to say of an override that Hydra could not merge into its structured config."""
    key, _, value = override.lstrip("+").partition("=")
    for setting in settings_of(choices_in(arguments)):  # A group's default choice is its first.
        if setting.key == key:
            return f"expected {key} to be {_describe(setting.annotation)}, got {value}"
    return f"{key} cannot be {value}. --cfg job lists the settings."


def message(error: BaseException, arguments: list[str]) -> str:
    """The line with which the command stops."""
    text = str(error)
    if isinstance(error, ConfigCompositionException) and text.startswith("Error merging override "):
        text = _wrong_type(text.removeprefix("Error merging override "), arguments)
    elif isinstance(error, HydraException | ValidationError):
        text = text.partition("Config search path:")[0].strip()
        unknown = r"Could not override ('.*')\.\n.*"
        text = re.sub(unknown, r"\1 is not a setting here. --cfg job lists the settings.", text)
    return f"saliency-torch: {text}"
