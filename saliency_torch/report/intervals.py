"""Charts of means with their confidence intervals.

They are written as SVG directly. matplotlib would take longer over them than a GPU takes over all the scores.
"""

import math
import unicodedata
from collections.abc import Mapping
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pandas as pd

from saliency_torch.report.charts import short
from saliency_torch.report.page import Figure, data_uri
from saliency_torch.report.pictures import PALETTE
from saliency_torch.stats.paired import mean_interval

_MOST_COLUMNS = 3

# Lengths are in CSS pixels.
_FONT_SIZE = 12
_CHARACTER_WIDTH = 7.5
_ROW_HEIGHT = 26
_AXIS_HEIGHT = 56
_GAP = 24
_WIDE_PLOT, _NARROW_PLOT = 440, 220
_TICK_SPACING = 44
_CAP = 4

_DIGITS = 9
"""Values that agree to this many digits are drawn as one."""


class _Axis(NamedTuple):
    """The values from `low` to `high`, along a line of some `length`."""

    low: float
    high: float
    length: float

    @staticmethod
    def covering(values: np.ndarray, length: float) -> "_Axis":
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        size = max(abs(low), abs(high), 1)
        varies = high - low > size / 10**_DIGITS
        margin = 0.05 * (high - low if varies else size)
        return _Axis(low - margin, high + margin, length)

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


def _text_width(text: str) -> float:
    """About how wide a text is drawn. East Asian characters take two places."""
    wide = sum(unicodedata.east_asian_width(character) in ("W", "F") for character in text)
    return _CHARACTER_WIDTH * (len(text) + wide)


def _add(parent: Element, tag: str, **attributes: float | str) -> Element:
    """A new child. An underscore in an attribute's name stands for a hyphen."""
    child = SubElement(parent, tag)
    for name, value in attributes.items():
        child.set(name.replace("_", "-"), value if isinstance(value, str) else f"{value:.1f}")
    return child


def _draw_axes(panel: Element, axis: _Axis, height: float, label: str) -> None:
    for text, x in axis.ticks().items():
        _add(panel, "line", x1=x, x2=x, y1=0, y2=height + _CAP, stroke="#e8e8e8")
        _add(panel, "text", x=x, y=height + 1.5 * _FONT_SIZE, text_anchor="middle").text = text
    _add(panel, "path", d=f"M0,0 V{height} H{axis.length}", fill="none", stroke="black")
    _add(panel, "text", x=axis.length / 2, y=height + 3 * _FONT_SIZE, text_anchor="middle").text = label


def _draw_panel(panel: Element, table: pd.DataFrame, label: str, width: float, dots: bool) -> None:
    estimates = np.array([mean_interval(values) for _, values in table.items()])
    shown = np.concatenate([estimates, table.to_numpy(float)], axis=None) if dots else estimates
    axis = _Axis.covering(shown, width)
    _draw_axes(panel, axis, _ROW_HEIGHT * len(estimates), label)

    for row, (name, values) in enumerate(table.items()):
        y = _ROW_HEIGHT * (row + 0.5)
        _add(panel, "text", x=-2 * _CAP, y=y + _FONT_SIZE / 3, text_anchor="end").text = short(name)
        if dots:
            for value in values[np.isfinite(values)]:
                _add(panel, "circle", cx=axis.position(value), cy=y, r=2.5, fill=PALETTE[4], opacity=0.5)
        mean, low, high = map(axis.position, estimates[row])
        if np.isfinite(low):
            _add(panel, "line", x1=low, x2=high, y1=y, y2=y, stroke="black", stroke_width=1.5)
            for end in (low, high):
                _add(panel, "line", x1=end, x2=end, y1=y - _CAP, y2=y + _CAP, stroke="black")
        if np.isfinite(mean):
            _add(panel, "circle", cx=mean, cy=y, r=3)


def interval_chart(title: str, caption: str, tables: Mapping[str, pd.DataFrame], dots: bool = False) -> Figure:
    """A panel for each table, with each column's mean and 95% interval.

    Args:
        title, caption: of the figure.
        tables: by the label of their axis.
        dots: also show the columns' values.
    """
    names = [short(name) for table in tables.values() for name in table]
    names_width = max(map(_text_width, names)) + 3 * _CAP
    plot_width = _WIDE_PLOT if len(tables) == 1 else _NARROW_PLOT
    panel_width = names_width + plot_width + _GAP
    panel_height = _ROW_HEIGHT * max(table.shape[1] for table in tables.values()) + _AXIS_HEIGHT

    columns = min(len(tables), _MOST_COLUMNS)
    width = math.ceil(panel_width * columns)
    height = panel_height * math.ceil(len(tables) / columns)
    svg = Element("svg", xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}", width=str(width))
    page = _add(svg, "g", font_family="sans-serif", font_size=_FONT_SIZE)
    _add(page, "rect", width=width, height=height, fill="white")
    for position, (label, table) in enumerate(tables.items()):
        row, column = divmod(position, columns)
        corner = f"translate({column * panel_width + names_width} {row * panel_height + _CAP})"
        _draw_panel(_add(page, "g", transform=corner), table, label, plot_width, dots)
    return Figure(title, caption, data_uri("svg+xml", tostring(svg)), least_width=3 * width // 4)
