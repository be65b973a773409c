"""Charts of means with their confidence intervals."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from saliency_torch.report.page import Figure
from saliency_torch.report.pictures import PALETTE
from saliency_torch.report.svg import TICK, Axis, Panel, figure
from saliency_torch.stats.paired import mean_interval

_COLUMNS = 3
_ROW_HEIGHT = 26
_WIDE_PLOT, _NARROW_PLOT = 440, 220


def _panel(table: pd.DataFrame, label: str, width: float, dots: bool) -> Panel:
    estimates = np.array([mean_interval(values) for _, values in table.items()])
    shown = np.concatenate([estimates, table.to_numpy(float)], axis=None) if dots else estimates
    axis = Axis.covering(shown, width)
    panel = Panel(width, _ROW_HEIGHT * len(estimates))
    panel.draw_axis(axis, label)
    panel.name_rows(table.columns)

    for row, (_, values) in enumerate(table.items()):
        y = _ROW_HEIGHT * (row + 0.5)
        if dots:
            for value in values[np.isfinite(values)]:
                panel.add("circle", cx=axis.position(value), cy=y, r=2.5, fill=PALETTE[4], opacity=0.5)
        mean, low, high = map(axis.position, estimates[row])
        if np.isfinite(low):
            panel.add("line", x1=low, x2=high, y1=y, y2=y, stroke="black", stroke_width=1.5)
            for end in (low, high):
                panel.add("line", x1=end, x2=end, y1=y - TICK, y2=y + TICK, stroke="black")
        if np.isfinite(mean):
            panel.add("circle", cx=mean, cy=y, r=3)
    return panel


def interval_chart(title: str, caption: str, tables: Mapping[str, pd.DataFrame], dots: bool = False) -> Figure:
    """A panel for each table, with each column's mean and 95% interval.

    Args:
        title, caption: of the figure.
        tables: by the label of their axis.
        dots: also show the columns' values.
    """
    width = _WIDE_PLOT if len(tables) == 1 else _NARROW_PLOT
    panels = [_panel(table, label, width, dots) for label, table in tables.items()]
    return figure(title, caption, panels, _COLUMNS)
