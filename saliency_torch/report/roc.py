"""ROC curves on the unit square."""

import itertools

import pandas as pd

from saliency_torch.report.pictures import PALETTE
from saliency_torch.report.svg import FONT_SIZE, LINE_HEIGHT, TICK, Axis, Panel, text_width

_SIDE = 320
_KEY_LENGTH = 26

_DASHES = ("none", "7 3", "2 3")
"""Solid, dashed and dotted, so that lines can be told apart without their colours."""


def _draw_vertical_axis(panel: Panel, axis: Axis, label: str) -> None:
    for text, height in axis.ticks().items():
        y = _SIDE - height
        panel.add("line", x1=-TICK, x2=0, y1=y, y2=y, stroke="black")
        panel.text(text, -2 * TICK, y + FONT_SIZE / 3, "end")
    label_x = -3 * TICK - text_width("0.0")
    panel.text(label, label_x, _SIDE / 2, upright=True)
    panel.left = LINE_HEIGHT - label_x


def roc_panel(curves: pd.DataFrame, title: str) -> Panel:
    """A line for each column: the share of fixations against the index, which is the selected share of the image."""
    panel = Panel(_SIDE, _SIDE, title)
    axis = Axis(0, 1, _SIDE)
    panel.draw_axis(axis, "Selected share of the image")
    _draw_vertical_axis(panel, axis, "Share of fixations")

    # The key goes in the lower right corner, which curves above chance leave free.
    key_x = _SIDE - _KEY_LENGTH - TICK - max(map(text_width, curves.columns))
    key_y = _SIDE - LINE_HEIGHT * len(curves.columns)
    for name, colour, dashes in zip(curves.columns, itertools.cycle(PALETTE), itertools.cycle(_DASHES)):
        style = {"fill": "none", "stroke": colour, "stroke_width": "1.8", "stroke_dasharray": dashes}
        points = (f"{axis.position(x):.1f},{_SIDE - axis.position(y):.1f}" for x, y in curves[name].items())
        panel.add("polyline", points=" ".join(points), **style)
        panel.add("line", x1=key_x, x2=key_x + _KEY_LENGTH, y1=key_y, y2=key_y, **style)
        panel.text(name, key_x + _KEY_LENGTH + TICK, key_y + FONT_SIZE / 3, "start")
        key_y += LINE_HEIGHT
    return panel
