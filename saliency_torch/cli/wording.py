"""Turning the Python arguments that a message names into the command's settings.

Below the command, a message names an argument in backticks, as valid Python: `folds`, `check_fit=False`,
`columns={'image': NAME}` or `screen=Screen(size=(WIDTH, HEIGHT))`.
"""

import ast
import re
import shlex
from collections.abc import Iterable, Mapping

from saliency_torch.cli.schemas import GROUP_OF_ARGUMENT, GROUPS, settings_of

_QUOTED = r"""(?<!\w)(?:'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*")(?!\w)"""
"""Messages put the user's names and conditions in quotes. An apostrophe in a word is not one."""

_LITERALS: dict[object, str] = {None: "null", True: "true", False: "false", Ellipsis: "..."}


class _NoSetting(Exception):
    """The text in backticks is not about a setting."""


def _value(node: ast.expr) -> str:
    """A Python value as it is typed in the command. A placeholder, such as NAME, stays as it is."""
    if isinstance(node, ast.List | ast.Tuple):
        return f"[{','.join(map(_value, node.elts))}]"
    if not isinstance(node, ast.Constant):
        return ast.unparse(node)
    if isinstance(node.value, str):
        return shlex.quote(node.value)
    if isinstance(node.value, int | float) and not isinstance(node.value, bool):
        return str(node.value)
    return _LITERALS[node.value]


class Wording:
    """Rewrites the messages of one run.

    Args:
        choices: the run's choice of each group that it uses.
        own_texts: what the user typed, which stays as it is wherever a message repeats it.

    Attributes:
        group: the one that is at work. An argument that several have, such as `seed`, is taken as its own.

    Example:
        >>> wording = Wording({"data": "files", "model": "gbvs"})
        >>> wording.rewrite("Check `weights`, or give `screen=Screen(size=(800, 600), scale='fit')`.")
        'Check model.weights, or give data.screen.size=[800,600] data.screen.scale=fit.'
    """

    def __init__(self, choices: Mapping[str, str], own_texts: Iterable[str] = ()) -> None:
        self.group = "experiment"
        self._chosen = [setting.key for setting in settings_of({group: [name] for group, name in choices.items()})]
        self._all = settings_of(GROUPS)
        kept = [re.escape(text) for text in sorted(own_texts, key=len, reverse=True) if "`" in text]
        self._pattern = re.compile("|".join([*kept, _QUOTED, r"`(?P<code>[^`\n]+)`"]))

    def rewrite(self, text: str) -> str:
        """`text`, with settings in place of arguments."""
        return self._pattern.sub(self._replacement, text)

    def _replacement(self, match: re.Match[str]) -> str:
        if match["code"] is None:
            return match[0]
        try:
            call = ast.parse(f"function({match['code']})", mode="eval").body
            if not isinstance(call, ast.Call):
                return match[0]
            settings = [self._mention(node) for node in call.args]
            settings += [self._assignment(self._key(keyword.arg or ""), keyword.value) for keyword in call.keywords]
        except (SyntaxError, _NoSetting):
            return match[0]
        return " ".join(settings)

    def _key(self, argument: str) -> str:
        """The setting for an argument's name, or the common start of the settings that it holds."""
        if argument in GROUP_OF_ARGUMENT:
            return GROUP_OF_ARGUMENT[argument]

        # Advice may be about another choice of a group than this run's.
        for keys in (self._chosen, [setting.key for setting in self._all]):
            for prefix in (f"{self.group}.", "", *(f"{group}." for group in GROUPS), "data.screen."):
                wanted = prefix + argument
                if wanted not in GROUPS and any(key == wanted or key.startswith(f"{wanted}.") for key in keys):
                    return wanted
        raise _NoSetting

    def _mention(self, node: ast.expr) -> str:
        """For `folds`, `screen.size`, `columns['x']`, `Screen` or `Screen(scale=2)`."""
        if isinstance(node, ast.Call):
            return self._construction(node)
        if isinstance(node, ast.Attribute):
            return self._member(self._mention(node.value), node.attr)
        if isinstance(node, ast.Subscript):
            return self._member(self._mention(node.value), _value(node.slice))
        if not isinstance(node, ast.Name):
            raise _NoSetting
        if node.id[0].isupper():
            return self._construction(ast.Call(node, [], []))
        return self._key(node.id)

    def _member(self, key: str, name: str) -> str:
        member = f"{key}.{name}"
        is_placeholder = name.isupper()
        if not is_placeholder and not any(setting.key == member for setting in self._all):
            raise _NoSetting
        return member

    def _assignment(self, key: str, node: ast.expr) -> str:
        if isinstance(node, ast.Call):
            return self._construction(node)
        if isinstance(node, ast.Dict):
            entries = zip(filter(None, node.keys), node.values, strict=True)
            return " ".join(self._assignment(self._member(key, _value(name)), value) for name, value in entries)
        return f"{key}={_value(node)}"

    def _construction(self, call: ast.Call) -> str:
        """For a call of a function or class that the command makes too, such as `DeepSaliency(weights=FILE)`."""
        name = ast.unparse(call.func).rpartition(".")[2]
        key, choice = self._place_of(name)
        settings = [self._assignment(self._member(key, keyword.arg or ""), keyword.value) for keyword in call.keywords]
        if choice is not None:
            settings.insert(0, f"{key}={choice}")
        return " ".join(settings) or key

    def _place_of(self, name: str) -> tuple[str, str | None]:
        """The group and choice whose `_target_` has this name; or the setting, if it is part of a choice."""
        for group, choices in GROUPS.items():
            for choice in choices:
                for setting in settings_of({group: [choice]}):
                    if setting.key.endswith("._target_") and setting.default.endswith(f".{name}"):
                        key = setting.key.removesuffix("._target_")
                        return key, (choice if key == group else None)
        raise _NoSetting
