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

_MOST_LINES = 40
"""A float must fit on a page, so a longer table is continued in another."""

# In characters. A longer cell takes several lines.
_HEADING_WIDTH = 11
_TEXT_WIDTH = 22


def escape(text: str) -> str:
    r"""LaTeX that prints a text as it is.

    >>> print(escape("50% of a_b < −1"))
    50\% of a\_b $<$ $-$1
    """
    characters = unicodedata.normalize("NFC", printable(text))
    apart = [_COMMANDS.get(character, character) for character in re.sub("-(?=-)", "-\t", characters)]
    return "".join(apart).replace("\t", "{}")  # Two hyphens would make a dash.


def _wrap(text: str, width: int) -> list[str]:
    return textwrap.wrap(printable(text), width, break_long_words=False, break_on_hyphens=False)


def _stacked(lines: Sequence[str], position: str, alignment: str) -> str:
    """A cell of one or more lines, whose top (t) or bottom (b) one is level with its neighbours."""
    content = r" \\ ".join(map(escape, lines))
    if len(lines) < 2:
        return content
    return rf"\begin{{tabular}}[{position}]{{@{{}}{alignment}@{{}}}}{content}\end{{tabular}}"


def _heading(text: str, is_numeric: bool) -> str:
    return _stacked(_wrap(text, _HEADING_WIDTH), "b", "r") if is_numeric else escape(text)


def _cell(text: str, is_numeric: bool) -> str:
    return escape(text) if is_numeric else _stacked(_wrap(text, _TEXT_WIDTH), "t", "l")


def _pages(table: Table) -> list[list[Row]]:
    """The rows of each float."""
    numeric = table.numeric
    pages: list[list[Row]] = [[]]
    used = 0
    for row in table.body:
        texts = [cell for cell, is_numeric in zip(row.cells, numeric, strict=True) if not is_numeric]
        lines = max(1, *(len(_wrap(text, _TEXT_WIDTH)) for text in texts))
        if row.group:
            lines += 1
        if used and used + lines > _MOST_LINES:
            pages.append([])
            used = 0
        pages[-1].append(row)
        used += lines
    return pages


def _tabular(table: Table, rows: Sequence[Row]) -> list[str]:
    numeric = table.numeric
    alignment = "".join("r" if is_numeric else "l" for is_numeric in numeric)
    headings = " & ".join(map(_heading, table.headings, numeric))
    lines = [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", rf"{headings} \\", r"\midrule"]
    for row in rows:
        if row.group:
            lines.append(rf"\addlinespace\multicolumn{{{len(numeric)}}}{{l}}{{\emph{{{escape(row.group)}}}}} \\")
        cells = list(map(_cell, row.cells, numeric))
        if row.is_marked:
            cells = [rf"\textbf{{{cell}}}" for cell in cells]
        lines.append(" & ".join(cells) + r" \\")
    return [*lines, r"\bottomrule", r"\end{tabular}%"]


def _float(table: Table, rows: Sequence[Row], caption: str, footnotes: Sequence[str]) -> list[str]:
    lines = [
        r"\begin{table}[tbp]",
        r"\centering\small\setlength{\tabcolsep}{4pt}",
        rf"{caption}\par\smallskip",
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
    pages = _pages(table)
    lines = [_PREAMBLE]
    text = f"{table.title.removesuffix('.')}. {table.caption}".strip()
    caption = rf"\caption{{{escape(text)}}}\label{{tab:{name}}}"
    for rows in pages:
        lines += _float(table, rows, caption, table.footnotes if rows is pages[-1] else ())
        caption = r"\tablename~\thetable, continued."
    return "\n".join([*lines, ""])
