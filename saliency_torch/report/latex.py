"""Tables as LaTeX, in the style of booktabs."""

import re
import textwrap
import unicodedata
from collections.abc import Sequence

from saliency_torch.report.sheets import printable
from saliency_torch.report.table import Row, Table


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return f"$\\{name.title() if letter.isupper() else name.lower()}$"


_COMMANDS = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    **{character: f"{{{character}}}" for character in "[]*"},  # At a row's start, they would belong to the \\ before.
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r"\texttt{\char34}",
    "<": "$<$",
    ">": "$>$",
    "|": "$|$",
    "−": "$-$",
    "–": "--",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
    "₂": r"$_2$",
    **{letter: _greek(letter) for letter in "ΓΔΘΛΞΠΣΦΨΩαβγδεζηθικλμνξπρστυφχψω"},
}
"""For the characters that mean something to LaTeX, or that pdfLaTeX does not know."""

_PREAMBLE = "% Needs \\usepackage{booktabs}. With \\usepackage{graphicx} too, a wide table is scaled to the line."

_MOST_ROWS = 40
"""A float must fit on a page, so a longer table is continued in another."""

_HEADING_WIDTH = 11
"""In characters. A longer heading of numbers takes several lines."""


def escape(text: str) -> str:
    r"""LaTeX that prints a text as it is.

    >>> print(escape("50% of a_b < −1"))
    50\% of a\_b $<$ $-$1
    """
    characters = unicodedata.normalize("NFC", printable(text))
    apart = [_COMMANDS.get(character, character) for character in re.sub("-(?=-)", "-\t", characters)]
    return "".join(apart).replace("\t", "{}")  # Two hyphens would make a dash.


def _heading(text: str, is_numeric: bool) -> str:
    lines = textwrap.wrap(text, _HEADING_WIDTH, break_long_words=False)
    if not is_numeric or len(lines) < 2:
        return escape(text)
    stacked = r" \\ ".join(map(escape, lines))
    return rf"\begin{{tabular}}[b]{{@{{}}r@{{}}}}{stacked}\end{{tabular}}"


def _tabular(table: Table, rows: Sequence[Row]) -> list[str]:
    numeric = table.numeric
    alignment = "".join("r" if is_numeric else "l" for is_numeric in numeric)
    headings = " & ".join(map(_heading, table.headings, numeric))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", rf"{headings} \\", r"\midrule"]
    for row in rows:
        if row.group:
            lines.append(rf"\addlinespace\multicolumn{{{len(numeric)}}}{{l}}{{\emph{{{escape(row.group)}}}}} \\")
        cells = [escape(cell) for cell in row.cells]
        if row.is_marked:
            cells = [rf"\textbf{{{cell}}}" for cell in cells]
        lines.append(" & ".join(cells) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}%"]


def _float(table: Table, rows: Sequence[Row], caption: str, footnotes: Sequence[str]) -> list[str]:
    lines = [
        r"\begin{table}[tbp]",
        r"\centering\small",
        caption,
        r"\providecommand{\resizebox}[3]{#3}",
        r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
        *_tabular(table, rows),
        "}",
    ]
    if footnotes:
        lines.append(rf"\par\smallskip{{\footnotesize\raggedright {escape(' '.join(footnotes))}\par}}")
    return [*lines, r"\end{table}"]


def to_latex(table: Table, name: str) -> str:
    r"""A file for `\input`, whose table has the label `tab:NAME`."""
    body = table.body
    lines = [_PREAMBLE]
    text = f"{table.title.removesuffix('.')}. {table.caption}".strip()
    caption = rf"\caption{{{escape(text)}}}\label{{tab:{name}}}"
    for start in range(0, max(len(body), 1), _MOST_ROWS):
        end = start + _MOST_ROWS
        lines += _float(table, body[start:end], caption, table.footnotes if end >= len(body) else ())
        caption = rf"Table~\ref{{tab:{name}}}, continued.\par\smallskip"
    return "\n".join([*lines, ""])
