"""Quoting the command's arguments, so that text reaches its setting as it was typed.

Hydra's grammar reads `1e3` and `1.10` as numbers, and refuses the accents, brackets and operators that paths, column
names and selections have.
"""

import re
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

from saliency_torch.cli.schemas import choices_in, settings_of

_TEXT_TYPES = (str, str | None, Any)

_SWEEP_FLAGS = {"-m", "--multirun", "hydra.mode=MULTIRUN"}

_QUOTED = r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\""""
_TOKEN = re.compile(rf"(?<!\w)(?:{_QUOTED})|`[^`]*`|\\,|.", re.DOTALL)
"""Quoted text, an escaped comma, or one character. An apostrophe inside a word opens no quote."""


def _parse(argument: str) -> Override | None:
    try:
        return OverridesParser.create().parse_overrides([argument])[0]
    except HydraException:
        return None


def _quote(text: str) -> str:
    return QuotedString(text, Quote.single).with_quotes()


def _split(text: str) -> list[str]:
    """The parts between the commas that are outside all brackets and quotes.

    >>> _split("task in ['a', 'b'], label == 'c,d'")
    ["task in ['a', 'b']", "label == 'c,d'"]
    """
    parts = [""]
    depth = 0
    for token in _TOKEN.findall(text):
        if token in ("(", "[", "{"):
            depth += 1
        elif token in (")", "]", "}"):
            depth -= 1

        if token == "," and depth == 0:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


class _Quoter:
    """Quotes the values of one command line."""

    def __init__(self, arguments: list[str]) -> None:
        settings = settings_of(choices_in(arguments))
        self._texts = {setting.key for setting in settings if setting.annotation in _TEXT_TYPES}
        self._lists = {setting.key for setting in settings if setting.annotation not in (str, str | None, int)}
        self._is_sweep = not _SWEEP_FLAGS.isdisjoint(arguments)

    def argument(self, argument: str) -> str:
        name, _, value = argument.partition("=")
        key = name.lstrip("+")
        if not value or name.startswith("-"):
            return argument

        holds_text = any(text == key or text.startswith(f"{key}.") for text in self._texts)
        if "." not in key and key not in self._texts:
            holds_text = False  # It chooses from a group.
        if not holds_text:
            return argument if _parse(argument) else f"{name}={_quote(value)}"

        values = _split(value) if self._is_sweep else [value]
        return f"{name}={','.join(self._value(key, value) for value in values)}"

    def _value(self, key: str, value: str) -> str:
        if key in self._lists and value.startswith("[") and value.endswith("]"):
            return f"[{','.join(self._value(key, item) for item in _split(value[1:-1]) if item)}]"
        if key not in self._texts and value.startswith("{") and value.endswith("}"):
            entries = [entry.partition(":") for entry in _split(value[1:-1]) if entry]
            quoted = [f"{name}:{self._value(f'{key}.{name.strip()}', item.strip())}" for name, _, item in entries]
            return "{" + ",".join(quoted) + "}"
        return value if self._arrives_intact(key, value) else _quote(value)

    def _arrives_intact(self, key: str, value: str) -> bool:
        override = _parse(f"{key}={value}")
        if override is None:
            return False
        if override.is_sweep_override():
            return self._is_sweep
        if key not in self._texts:
            return True
        parsed = override.value()
        return parsed is None or isinstance(parsed, str) or (key in self._lists and isinstance(parsed, dict))


def as_typed(arguments: list[str]) -> list[str]:
    """The arguments, with the quotes that Hydra needs.

    In a sweep, a comma outside brackets and quotes divides values. In a single run it is part of the text.

    >>> print(*as_typed(["data=files", "data.columns.x=1e3", "data.select=order!=1", "seed=1"]))
    data=files data.columns.x='1e3' data.select='order!=1' seed=1
    """
    quoter = _Quoter(arguments)
    return [quoter.argument(argument) for argument in arguments]
