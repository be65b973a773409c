"""Which rows of a table a condition selects.

pandas evaluates the condition. What is added here is care for the mistakes that it would pass in silence:
`observer != 3` where ids are text, `task != 'Filtr'`, or `duration < 600` where no duration is known.
"""

import ast
import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from saliency_torch.data.paths import some_of

_TEXT_OR_BACKTICKS = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`""")
_MEMBERSHIP = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_EXAMPLE = "task == 'search' and 80 <= duration <= 600"


class Condition:
    """A condition on columns, in the language of `pandas.DataFrame.query`.

    >>> condition = Condition("`reaction time` > 200 and observer != 7", ["observer", "reaction time", "x"])
    >>> condition.columns
    ['observer', 'reaction time']
    """

    def __init__(self, text: str, columns: list[str]) -> None:
        self.text = text
        self._column_of = {name: name for name in columns}
        try:
            self._tree = ast.parse(_TEXT_OR_BACKTICKS.sub(self._as_identifier, text).strip(), mode="eval")
        except SyntaxError as error:
            raise self._error(f"cannot be read ({error.msg}). Write it like {_EXAMPLE}.") from error

        nodes = list(ast.walk(self._tree))
        functions = {node.func for node in nodes if isinstance(node, ast.Call)}
        names = [node.id for node in nodes if isinstance(node, ast.Name) and node not in functions]
        self._used = {name: self._column_of.get(name, name) for name in names}
        for column in self._used.values():
            if column not in columns:
                raise self._error(
                    f"names {column!r}, which is not among the columns {some_of(columns, 60)}. "
                    "Put text in quotes, and a column's name with spaces in backticks."
                )

    @property
    def columns(self) -> list[str]:
        """The columns that it reads."""
        return sorted(set(self._used.values()))

    def _error(self, problem: str) -> ValueError:
        return ValueError(f"The selection {self.text!r} {problem}")

    def _as_identifier(self, match: re.Match[str]) -> str:
        text, column = match.groups()
        if text:
            return text
        identifier = f"_column_{len(self._column_of)}"
        self._column_of[identifier] = column
        return identifier

    def rows(self, table: pd.DataFrame, recorded: Callable[[str], pd.Series]) -> np.ndarray:
        """A mask of the rows that meet the condition.

        Args:
            table: has the condition's `columns`.
            recorded: gives a column as it was before any selection. A value that it lacks is taken as mistyped.
        """
        for column in self.columns:
            if recorded(column).isna().all():
                raise self._error(f"needs the column {column!r}, of which this data has no values.")
        for node in ast.walk(self._tree):
            if isinstance(node, ast.Compare):
                self._check_comparison(node, recorded)

        values = pd.DataFrame({name: table[column] for name, column in self._used.items()})
        try:
            result = values.eval(ast.unparse(self._tree), engine="python", local_dict={}, global_dict={})
        except (TypeError, ValueError, AttributeError, NameError, KeyError, NotImplementedError) as error:
            raise self._error(f"cannot be applied ({error}). Write it like {_EXAMPLE}.") from error

        is_flag = isinstance(result, pd.Series) and pd.api.types.infer_dtype(result) == "boolean"
        if not is_flag or not result.index.equals(table.index):
            raise self._error(f"is not true or false for each row. Write it like {_EXAMPLE}.")
        return result.astype("boolean").to_numpy(bool, na_value=False)

    def _check_comparison(self, node: ast.Compare, recorded: Callable[[str], pd.Series]) -> None:
        """Where a column is compared with given values, give those the column's type and check that it has them."""
        if len(node.ops) != 1 or not isinstance(node.ops[0], _MEMBERSHIP):
            return
        sides = (node.left, node.comparators[0])
        for name, other in (sides, sides[::-1]):
            if not isinstance(name, ast.Name):
                continue
            items = other.elts if isinstance(other, ast.List | ast.Tuple) else [other]
            constants = [item for item in items if isinstance(item, ast.Constant)]
            column = recorded(self._used[name.id])
            if pd.api.types.is_numeric_dtype(column):
                self._require_numbers(column, constants)
            else:
                self._require_levels(column, constants)

    def _require_numbers(self, column: pd.Series, constants: list[ast.Constant]) -> None:
        for constant in constants:
            try:
                constant.value = float(constant.value)  # type: ignore[arg-type]
            except (TypeError, ValueError) as error:
                example = column.dropna().iloc[0]
                problem = f"compares {column.name!r} with {constant.value!r}, but its values are like {example}."
                raise self._error(problem) from error

    def _require_levels(self, column: pd.Series, constants: list[ast.Constant]) -> None:
        levels = column.dropna().unique().tolist()
        for constant in constants:
            if constant.value not in levels and str(constant.value) in levels:
                constant.value = str(constant.value)
            if constant.value not in levels:
                raise self._error(
                    f"names {constant.value!r}, which {column.name!r} never is. It has {some_of(levels, 20)}."
                )

        named = [constant.value for constant in constants]
        spellings = {str(value).casefold() for value in named}
        for level in levels:
            if str(level).casefold() in spellings and level not in named:
                raise self._error(
                    f"leaves out {level!r}, which differs from a value that it names only in letter case. "
                    f"Spell them alike in the data, name both, or write {column.name}.isin([...]) to keep them apart."
                )
