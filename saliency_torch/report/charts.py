"""Charts, as SVG in which text stays text."""

import contextlib
import io
import itertools
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from saliency_torch.report.page import Figure
from saliency_torch.report.pictures import PALETTE
from saliency_torch.report.sheets import CSS_DPI, Drawing, printable

METRIC_LABELS = {
    "nss": "NSS (standard deviations)",
    "auc": "AUC",
    "sauc": "Shuffled AUC",
    "cc": "Correlation (CC)",
    "sim": "Similarity (SIM)",
    "kl": "KL (nats; lower is better)",
    "ig": "Gain over centre (bits a fixation)",
}

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "saliency_torch",
    "text.parse_math": False,
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}

_LONGEST_LABEL = 44

_PICTURE_DPI = 200
"""Of the heat maps and photographs inside a chart. The rest of it is lines and text."""

_DASHES = ("-", "--", ":")

_MOST_MARKERS = 19
"""A line with more points than this is drawn without markers."""

_NO_METADATA = dict.fromkeys(("Date", "Creator", "Format", "Type"))
"""Without these, the same chart is the same file on every run."""

Draw = Callable[[Any], object]
"""Draws one panel on the matplotlib axes that it is given."""


def short(label: object) -> str:
    """A name as a label of printable characters and bounded length."""
    text = printable(label)
    if len(text) <= _LONGEST_LABEL:
        return text
    half = _LONGEST_LABEL // 2
    return f"{text[: half - 1]}…{text[-half:]}"


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The browser draws the text, and it has the glyphs that matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _drawn(draw: Draw, size: tuple[float, float]) -> Drawing:
    import matplotlib.figure

    file = io.BytesIO()
    with _styled():
        figure = matplotlib.figure.Figure(size, layout="constrained")
        draw(figure.add_subplot())
        figure.savefig(file, format="svg", dpi=_PICTURE_DPI, metadata=_NO_METADATA)
    document = file.getvalue()
    svg = document[document.index(b"<svg") :]  # Without its prologue, it can be a part of another.
    width, height = size
    return Drawing(svg, width * CSS_DPI, height * CSS_DPI)


def chart(title: str, caption: str, panels: Sequence[Draw], size: tuple[float, float], columns: int = 1) -> Figure:
    """A grid of panels, each drawn by a function of its axes and `size` inches wide and high."""
    return Figure(title, caption, columns, [_drawn(draw, size) for draw in panels])


def _line_format(line: pd.Series, dashes: str) -> str:
    """Markers, dashes or both, as matplotlib writes them."""
    if not pd.api.types.is_numeric_dtype(line.index):
        return "o"  # A line between names would mean nothing.
    if len(line) > _MOST_MARKERS:
        return dashes
    return f"o{dashes}"


def curves(lines: Mapping[str, pd.Series], x: str, y: str, **settings: Any) -> Draw:
    """A panel of lines that differ in both colour and dashes.

    Args:
        lines: by their names in the legend. Each one's index gives its x.
        x, y: the axes' labels.
        settings: for matplotlib's `Axes.set`, such as `ylim`.
    """

    def draw(axes: Any) -> None:
        colours = itertools.cycle(PALETTE)
        dashes = itertools.cycle(_DASHES)
        for name, line in lines.items():
            line_format = _line_format(line, next(dashes))
            axes.plot(line.index, line.to_numpy(), line_format, color=next(colours), label=short(name))
        axes.set(xlabel=x, ylabel=y, **settings)
        if len(lines) > 1:
            axes.legend(fontsize=8)

    return draw
