"""Which errors a user can mend, and the one message that each of them gets."""

import contextlib
import logging
import os
import re
import traceback
import typing
from collections.abc import Iterator

from hydra.errors import ConfigCompositionException, HydraException
from omegaconf.errors import OmegaConfBaseException

from saliency_torch.cli.schemas import choices_in, settings_of
from saliency_torch.cli.wording import Wording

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
    if override.startswith("~"):
        return f"{override[1:]} cannot be removed. Left out, it has its default."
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
    elif isinstance(error, HydraException):
        text = text.partition("Config search path:")[0].strip()
        unknown = r"Could not override ('.*')\.\n.*"
        text = re.sub(unknown, r"\1 is not a setting here. --cfg job lists the settings.", text)
    return f"saliency-torch: {text}"


def _is_ours(module: str) -> bool:
    """A user's model, or a library, means its own arguments by what it puts in backticks."""
    return module.partition(".")[0] == "saliency_torch"


def _raising_module(error: BaseException) -> str:
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return frames[-1].f_globals.get("__name__", "")


@contextlib.contextmanager
def speaking_of_settings(wording: Wording) -> Iterator[None]:
    """Within this, errors and logged warnings name the command's settings."""
    from saliency_torch.runtime.devices import is_out_of_memory

    def rewrite_record(record: logging.LogRecord) -> bool:
        if _is_ours(record.name):
            record.msg = wording.rewrite(record.getMessage())
            record.args = ()
        return True

    handlers = list(logging.getLogger().handlers)
    for handler in handlers:
        handler.addFilter(rewrite_record)
    try:
        yield
    except Exception as error:
        is_explained = type(error) is MemoryError and bool(str(error))
        if is_out_of_memory(error) and not is_explained:
            detail = str(error).partition("\n")[0] or "an allocation failed"
            raise MemoryError(f"Out of memory ({detail}). Free some, or reduce the images.") from error
        rewritten = wording.rewrite(str(error))
        if isinstance(error, MENDABLE) and _is_ours(_raising_module(error)) and rewritten != str(error):
            raise ValueError(rewritten) from error
        raise
    finally:
        for handler in handlers:
            handler.removeFilter(rewrite_record)
