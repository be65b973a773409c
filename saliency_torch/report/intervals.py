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
_WIDE_PLOT = 320
_NARROW_PLOT = 220


def _panel(means: pd.DataFrame, dots: pd.DataFrame | None, label: str, width: float) -> Panel:
    estimates = means.to_numpy(float)
    shown = estimates if dots is None else np.concatenate([estimates, dots.to_numpy(float)], axis=None)
    axis = Axis.covering(shown, width)
    panel = Panel(width, _ROW_HEIGHT * len(estimates))
    panel.draw_axis(axis, label)
    panel.name_rows(means.index)

    for row, name in enumerate(means.index):
        y = _ROW_HEIGHT * (row + 0.5)
        if dots is not None:
            values = dots[name]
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


def estimate_chart(
    title: str, caption: str, means: Mapping[str, pd.DataFrame], dots: Mapping[str, pd.DataFrame] | None = None
) -> Figure:
    """A panel for each table of estimates, with their intervals as given.

    Args:
        title, caption: of the figure.
        means: by the label of their axis. Each row has an estimate, and the low and the high end of its interval.
        dots: by the same labels, single values in a column for each of those rows.
    """
    width = _WIDE_PLOT if len(means) == 1 else _NARROW_PLOT
    panels = [_panel(table, (dots or {}).get(label), label, width) for label, table in means.items()]
    return figure(title, caption, panels, _COLUMNS)


def interval_chart(title: str, caption: str, tables: Mapping[str, pd.DataFrame], dots: bool = False) -> Figure:
    """A panel for each table, with each column's mean and 95% interval.

    Args:
        title, caption: of the figure.
        tables: by the label of their axis.
        dots: also show the columns' values.
    """
    means = {}
    for label, table in tables.items():
        means[label] = pd.DataFrame([mean_interval(values) for _, values in table.items()], table.columns)
    return estimate_chart(title, caption, means, tables if dots else None)
