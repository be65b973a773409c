"""Tables drawn as colours."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image

from saliency_torch.report.charts import short
from saliency_torch.report.pictures import encode
from saliency_torch.report.sheets import data_uri
from saliency_torch.report.svg import FONT_SIZE, LINE_HEIGHT, TICK, Panel, text_width

_BLUES = [(8, 40, 90), (0, 114, 178), (150, 205, 235), (247, 247, 247)]
_REDS = [(245, 190, 140), (213, 94, 0), (110, 30, 0)]
_MISSING = 200
"""The grey level of a cell without a value."""

_LARGE_CELL = 22
_MAX_LARGE_CELLS = 20
"""A table with more columns than this gets narrow cells."""

_LEAST_HEIGHT = 110
_BAR_WIDTH = 12
_BAR_STEPS = 64


class ColourScale(NamedTuple):
    """Colours up to `limit`: linear from −`limit` if `signed`, and otherwise by the square root from 0.

    On a linear scale, a few large weights would leave all the others white.
    """

    label: str
    limit: float
    signed: bool

    def shares(self, values: np.ndarray) -> np.ndarray:
        """Where values lie along the scale, in 0–1."""
        relative = values / (self.limit or 1)
        if self.signed:
            return (relative.clip(-1, 1) + 1) / 2
        return np.sqrt(relative.clip(0, 1))

    def colours(self, shares: np.ndarray) -> np.ndarray:
        """RGB `(..., 3)` at places along the scale. NaN is grey."""
        anchors = np.array(_BLUES + _REDS if self.signed else _BLUES[::-1])
        places = np.linspace(0, 1, len(anchors))
        channels = np.stack([np.interp(shares, places, channel) for channel in anchors.T], -1)
        return np.nan_to_num(channels, nan=_MISSING).round().astype(np.uint8)

    def ticks(self) -> np.ndarray:
        """Values at the scale's ends and its middle."""
        return (self.limit or 1) * np.array([-1, 0, 1] if self.signed else [0, 0.25, 1])


def _paint(panel: Panel, colours: np.ndarray, x: float, width: float) -> None:
    """Stretch `(rows, columns, 3)` over the panel's height."""
    box = {"x": x, "width": width, "height": panel.height}
    # A viewer that enlarged the cells itself would blur them.
    picture = Image.fromarray(colours).resize((round(width), round(panel.height)), Image.Resampling.NEAREST)
    panel.add("image", href=data_uri("png", encode(picture, "PNG")), **box)
    panel.add("rect", fill="none", stroke="#999999", **box)


def _name_columns(panel: Panel, names: pd.Index, label: str) -> None:
    texts = [short(name) for name in names]
    step = panel.width / len(texts)
    longest = max(map(text_width, texts))
    upright = longest > step
    for column, text in enumerate(texts):
        x = step * (column + 0.5)
        if upright:
            panel.text(text, x + FONT_SIZE / 3, panel.height + TICK, "end", upright=True)
        else:
            panel.text(text, x, panel.height + LINE_HEIGHT)
    panel.bottom = (longest if upright else LINE_HEIGHT) + LINE_HEIGHT + TICK
    panel.text(label, panel.width / 2, panel.height + panel.bottom)


def _draw_scale(panel: Panel, scale: ColourScale) -> None:
    left = panel.width + 3 * TICK
    _paint(panel, scale.colours(np.linspace(1, 0, _BAR_STEPS)[:, None]), left, _BAR_WIDTH)
    ticks = scale.ticks()
    texts = [f"{value:.3g}".replace("-", "−") for value in ticks]
    x = left + _BAR_WIDTH + TICK
    for text, share in zip(texts, scale.shares(ticks), strict=True):
        panel.text(text, x, panel.height * (1 - share) + FONT_SIZE / 3, "start")
    x += max(map(text_width, texts)) + FONT_SIZE
    panel.text(scale.label, x, panel.height / 2, upright=True)
    panel.right = max(panel.right, x - panel.width)


def heatmap(table: pd.DataFrame, title: str, scale: ColourScale, x: str = "", y: str = "") -> Panel:
    """Draw a table as coloured cells, with its colour bar.

    Args:
        table: its index and columns name the cells.
        title: above the cells.
        scale: from values to colours.
        x, y: the titles of the columns' and the rows' axes.

    Returns:
        A panel for `svg.figure`.
    """
    rows, columns = table.shape
    width = columns * (_LARGE_CELL if columns <= _MAX_LARGE_CELLS else LINE_HEIGHT)
    panel = Panel(width, max(_LEAST_HEIGHT, rows * LINE_HEIGHT), title)
    _paint(panel, scale.colours(scale.shares(table.to_numpy(float))), 0, width)
    panel.name_rows(table.index, y)
    _name_columns(panel, table.columns, x)
    _draw_scale(panel, scale)
    return panel
