"""Which rows of a table a condition selects.

pandas evaluates the condition. What is added here is care for the mistakes that it would pass in silence:
`observer != 3` where ids are text, `task != 'Filtr'`, or `duration < 600` where no duration is known.
"""

import ast
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.paths import some_of

_TOKENS = re.compile(r"""(?P<text>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`(?P<column>[^`]*)`|[&|]""")
"""Quoted text, and what pandas reads in another way than Python: a column in backticks, `&` and `|`."""

_MEMBERSHIP = (ast.Eq, ast.NotEq, ast.In, ast.NotIn)
_EXAMPLE = "task == 'search' and 80 <= duration <= 600"


class _Comparison(NamedTuple):
    """A column that is compared with given values. The operator of `column.isin(values)` is `ast.Call`."""

    name: str
    operator: type[ast.AST]
    values: list[ast.Constant]


def _constants(node: ast.AST) -> list[ast.Constant]:
    items = node.elts if isinstance(node, ast.List | ast.Tuple) else [node]
    return [item for item in items if isinstance(item, ast.Constant)]


def _comparisons(node: ast.AST) -> Iterator[_Comparison]:
    match node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="isin"), args=[values]):
            yield _Comparison(name, ast.Call, _constants(values))
        case ast.Compare(left=first, ops=operators, comparators=others):
            for operator, (left, right) in zip(operators, itertools.pairwise([first, *others]), strict=True):
                for side, other_side in ((left, right), (right, left)):
                    if isinstance(side, ast.Name):
                        yield _Comparison(side.id, type(operator), _constants(other_side))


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
            self._tree = ast.parse(_TOKENS.sub(self._as_python, text).strip(), mode="eval")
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

    def _as_python(self, token: re.Match[str]) -> str:
        if token["text"]:
            return token["text"]
        if token["column"] is None:
            return " and " if token[0] == "&" else " or "
        identifier = f"_column_{len(self._column_of)}"
        self._column_of[identifier] = token["column"]
        return identifier

    def rows(self, table: pd.DataFrame, recorded: pd.DataFrame) -> np.ndarray:
        """A mask of the rows that meet the condition.

        Args:
            table: has the condition's `columns`.
            recorded: the table before any selection. A value that it lacks is taken as mistyped.
        """
        for column in self.columns:
            if recorded[column].isna().all():
                raise self._error(f"needs the column {column!r}, of which this data has no values.")
        for node in ast.walk(self._tree):
            for comparison in _comparisons(node):
                self._check(comparison, recorded[self._used[comparison.name]])

        values = pd.DataFrame({name: table[column] for name, column in self._used.items()})
        try:
            result = values.eval(ast.unparse(self._tree), engine="python", local_dict={}, global_dict={})
        except (TypeError, ValueError, AttributeError, NameError, KeyError, NotImplementedError) as error:
            raise self._error(f"cannot be applied ({error}). Write it like {_EXAMPLE}.") from error

        is_flag = isinstance(result, pd.Series) and pd.api.types.infer_dtype(result) == "boolean"
        if not is_flag or not result.index.equals(table.index):
            raise self._error(f"is not true or false for each row. Write it like {_EXAMPLE}.")
        return result.astype("boolean").to_numpy(bool, na_value=False)

    def _check(self, comparison: _Comparison, column: pd.Series) -> None:
        """Give a comparison's values the column's type, and check that the column has them."""
        if pd.api.types.is_numeric_dtype(column):
            self._require_numbers(column, comparison.values)
        elif comparison.operator in _MEMBERSHIP:
            self._require_levels(column, comparison.values)
            self._require_one_spelling(column, comparison.values)
        elif comparison.operator is ast.Call:
            self._require_levels(column, comparison.values)
        elif any(str(constant.value).isdecimal() for constant in comparison.values):
            raise self._error(f"ranks {column.name!r}, which is text, so 10 would come before 2. List them with 'in'.")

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

    def _require_one_spelling(self, column: pd.Series, constants: list[ast.Constant]) -> None:
        named = [constant.value for constant in constants]
        spellings = {str(value).casefold() for value in named}
        for level in column.dropna().unique():
            if str(level).casefold() in spellings and level not in named:
                raise self._error(
                    f"leaves out {level!r}, which differs from a value that it names only in letter case. "
                    f"Spell them alike in the data, name both, or write {column.name}.isin([...]) to keep them apart."
                )
