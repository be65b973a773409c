"""Charts, as SVG in which text stays text."""

import contextlib
import io
import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from saliency_torch.report.page import Figure, data_uri
from saliency_torch.report.pictures import PALETTE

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

Draw = Callable[[Any], object]


def short(label: object) -> str:
    """A name as a label of printable characters and bounded length."""
    text = "".join(character if character.isprintable() else " " for character in str(label))
    return text if len(text) <= 44 else f"{text[:21]}…{text[-22:]}"


@contextlib.contextmanager
def _styled() -> Iterator[None]:
    import matplotlib

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing|Matplotlib currently does not support"
        )  # Browsers have them.
        yield


def chart(title: str, caption: str, panels: Sequence[Draw], size: tuple[float, float], columns: int = 1) -> Figure:
    """A grid of panels, each drawn by a function of its axes and `size` inches wide and high."""
    import matplotlib.figure

    columns = min(columns, len(panels))
    rows = math.ceil(len(panels) / columns)
    with _styled():
        figure = matplotlib.figure.Figure((size[0] * columns, size[1] * rows), layout="constrained")
        for position, draw in enumerate(panels):
            draw(figure.add_subplot(rows, columns, position + 1))
        figure.savefig(
            buffer := io.BytesIO(), format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type"))
        )
    return Figure(title, caption, data_uri("svg+xml", buffer.getvalue()), int(72 * size[0] * columns))


def curves(lines: Mapping[str, pd.Series], x: str, y: str, **settings: Any) -> Draw:
    """Lines that differ in both colour and dashes."""

    def draw(axes: Any) -> None:
        for (name, line), colour, dashes in zip(
            lines.items(), itertools.cycle(PALETTE), itertools.cycle(("-", "--", ":"))
        ):
            joined = pd.api.types.is_numeric_dtype(line.index)  # A line between names would mean nothing.
            marker = "o" if len(line) < 20 or not joined else ""
            axes.plot(line.index, line.to_numpy(), marker + dashes * joined, color=colour, label=short(name))
        axes.set(xlabel=x, ylabel=y, **settings)
        if len(lines) > 1:
            axes.legend(fontsize=8)

    return draw
