"""The parts of charts that are written as SVG directly.

matplotlib takes milliseconds for each label, which adds up to more than a GPU takes over a whole study.
Lengths are in CSS pixels.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np

from saliency_torch.report.charts import short
from saliency_torch.report.page import Figure
from saliency_torch.report.sheets import add, drawing, places

FONT_SIZE = 12
LINE_HEIGHT = 14
TICK = 4

_CHARACTER_WIDTH = 7.5
_TICK_SPACING = 44
_TITLE_HEIGHT = 24
_AXIS_HEIGHT = 46
_GAP = 16

_DIGITS = 9
"""Values that agree to this many digits are drawn as one."""


class Axis(NamedTuple):
    """The values from `low` to `high`, along a line of some `length`."""

    low: float
    high: float
    length: float

    @staticmethod
    def covering(values: np.ndarray, length: float) -> "Axis":
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        size = max(abs(low), abs(high), 1)
        varies = high - low > size / 10**_DIGITS
        margin = 0.05 * (high - low if varies else size)
        return Axis(low - margin, high + margin, length)

    def position(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low) * self.length

    def ticks(self) -> dict[str, float]:
        """The labels and positions of round values, as many as there is room for."""
        least_step = (self.high - self.low) * _TICK_SPACING / self.length
        power = 10 ** math.floor(math.log10(least_step))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
        decimals = max(0, -math.floor(math.log10(step)))
        values = step * np.arange(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        return {f"{value:.{decimals}f}".replace("-", "−"): self.position(value) for value in values}


def text_width(text: str) -> float:
    """About how wide a text is drawn. East Asian characters take two places."""
    return _CHARACTER_WIDTH * places(text)


class Panel:
    """A plot with its corner at (0, 0). Its margins grow with the labels that are put around it."""

    def __init__(self, width: float, height: float, title: str = "") -> None:
        self.element = Element("g")
        self.width = width
        self.height = height
        self.left = self.right = self.bottom = float(TICK)
        self.top = FONT_SIZE * 2 / 3  # A label at the top of an axis reaches above it.
        if title:
            self.text(short(title), width / 2, -2 * TICK)
            self.top = _TITLE_HEIGHT
            self.left = self.right = max(TICK, (text_width(short(title)) - width) / 2)

    def add(self, tag: str, **attributes: float | str) -> Element:
        """A new mark."""
        return add(self.element, tag, **attributes)

    def text(self, text: str, x: float, y: float, anchor: str = "middle", upright: bool = False) -> None:
        """Write at a point. Upright text reads upwards."""
        element = self.add("text", x=x, y=y, text_anchor=anchor)
        element.text = text
        if upright:
            element.set("transform", f"rotate(-90 {x:.1f} {y:.1f})")

    def name_rows(self, names: Iterable[object], label: str = "") -> None:
        """Write names down the left side, for rows of equal height, and a label for them all."""
        texts = [short(name) for name in names]
        for row, text in enumerate(texts):
            self.text(text, -2 * TICK, self.height * (row + 0.5) / len(texts) + FONT_SIZE / 3, "end")
        margin = max(map(text_width, texts)) + 3 * TICK
        if label:
            margin += 2 * TICK  # The label's descenders reach towards the names.
            self.text(label, -margin, self.height / 2, upright=True)
            margin += LINE_HEIGHT
        self.left = max(self.left, margin)

    def draw_axis(self, axis: Axis, label: str) -> None:
        """A grid, and a scale along the bottom."""
        for text, x in axis.ticks().items():
            self.add("line", x1=x, x2=x, y1=0, y2=self.height + TICK, stroke="#e8e8e8")
            self.text(text, x, self.height + 1.5 * FONT_SIZE)
        self.add("path", d=f"M0,0 V{self.height} H{self.width}", fill="none", stroke="black")
        self.text(label, self.width / 2, self.height + 3 * FONT_SIZE)
        self.bottom = _AXIS_HEIGHT


def figure(title: str, caption: str, panels: Sequence[Panel], columns: int) -> Figure:
    """The panels in a grid, with their plots aligned. On a narrow page they go one below another."""
    left = max(panel.left for panel in panels)
    top = max(panel.top for panel in panels)
    cell_width = math.ceil(left + max(panel.width + panel.right for panel in panels) + _GAP)
    cell_height = math.ceil(top + max(panel.height + panel.bottom for panel in panels) + 2 * TICK)

    drawings = []
    for panel in panels:
        placed = Element("g", transform=f"translate({left:.1f} {top:.1f})")
        placed.append(panel.element)
        drawings.append(drawing([placed], cell_width, cell_height, FONT_SIZE))
    return Figure(title, caption, columns, drawings)
