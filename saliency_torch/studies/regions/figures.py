"""The region study's figures."""

import math
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.report import pictures
from saliency_torch.report.charts import Draw, chart, curves, short
from saliency_torch.report.page import Figure, gallery
from saliency_torch.report.words import capitalised
from saliency_torch.studies.regions.analysis import Analysis
from saliency_torch.studies.regions.effects import Effect
from saliency_torch.studies.regions.findings import OUTCOME_NAMES, SLOPE_NAMES
from saliency_torch.studies.regions.fit import FIXATED
from saliency_torch.studies.regions.observations import Observations
from saliency_torch.studies.regions.terms import ECCENTRICITY, LOG_AREA

_SALIENCY_BINS = 6
_MOST_DOTS = 300

_WIDEST_LOG_RATIO = np.log(100)
"""An interval that reaches further runs off its panel."""

_THIRDS = {
    LOG_AREA: ("area", ["smallest third", "middle third by size", "largest third"]),
    ECCENTRICITY: ("eccentricity", ["most central third", "middle third by distance", "outermost third"]),
}


def _effect_rows(analysis: Analysis, outcome: str) -> pd.DataFrame:
    """The `value`, `low` and `high` in logs of each row of an outcome's panel. An effect with no estimate is NaN."""
    by = analysis.observations.by
    rows = []
    for slope in analysis.slopes:
        name = SLOPE_NAMES[slope]
        test = analysis.tests[Effect(outcome, slope)]
        rows.append((capitalised(name), True, test.difference, test.ci_low, test.ci_high))
        if by is not None and not by.levels:
            test = analysis.tests[Effect(outcome, slope, changes=True)]
            rows.append((f"change with {by.name}", False, test.difference, test.ci_low, test.ci_high))
        for level in by.levels if by else []:
            estimate = analysis.within_levels.get(Effect(outcome, slope, level=level))
            if estimate is None:
                rows.append((level, False, np.nan, np.nan, np.nan))
            else:
                rows.append((level, False, estimate.value, *estimate.interval))
    return pd.DataFrame(rows, columns=["label", "is_overall", "value", "low", "high"])


def _effect_panel(rows: pd.DataFrame, outcome: str) -> Draw:
    from matplotlib import ticker

    ratios = np.exp(rows[["value", "low", "high"]].clip(-_WIDEST_LOG_RATIO, _WIDEST_LOG_RATIO))
    colours = np.where(rows.is_overall, "black", pictures.PALETTE[0])

    def draw(axes: Any) -> None:
        axes.axvline(1, color=pictures.PALETTE[-1], linewidth=0.8)
        axes.hlines(rows.index, ratios.low, ratios.high, colours)
        axes.scatter(ratios.value, rows.index, s=18, c=colours, zorder=3)
        axes.set(xscale="log", ylim=(len(rows) - 0.5, -0.5), title=capitalised(OUTCOME_NAMES[outcome]))
        axes.set_xlabel("Odds ratio" if outcome == FIXATED else "Ratio of times")
        axes.set_yticks(rows.index, [short(label) for label in rows.label])

        # A log axis's own labels are powers of ten, and these ratios lie within one or two.
        low, high = axes.get_xlim()
        is_narrow = high < 4 * low
        axes.xaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 5]) if is_narrow else ticker.LogLocator(2))
        axes.xaxis.set_major_formatter("{x:.3g}")
        axes.minorticks_off()

    return draw


def effects_chart(analysis: Analysis) -> Figure:
    """Every slope of every outcome, overall and by `by`."""
    tables = {outcome: _effect_rows(analysis, outcome) for outcome in analysis.outcomes}
    panels = [_effect_panel(rows, outcome) for outcome, rows in tables.items()]
    row_count = len(tables[analysis.outcomes[0]])
    caption = (
        "Ratios for one standard deviation more of a region's saliency, log area and eccentricity, with 95% intervals "
        "over observers and images. At 1 there is no effect."
    )
    by = analysis.observations.by
    if by is not None:
        blue = "within each level of" if by.levels else "the factor for one standard deviation more of"
        caption += f" Black is over all trials, and blue is {blue} {by.name!r}."
    return chart("Effects", caption, panels, (3.2, 1 + 0.24 * row_count), columns=3)


def _share_by_saliency(rows: pd.DataFrame) -> pd.Series:
    bins = pd.qcut(rows.saliency.rank(), _SALIENCY_BINS, duplicates="drop")
    means = rows.groupby(bins)[["saliency", "fixated"]].mean()
    return means.set_index("saliency").fixated


def share_chart(analysis: Analysis) -> Figure:
    """The share of regions that are fixated, against saliency, among regions of like size or eccentricity."""
    rows = analysis.observations.rows
    groups = []
    for slope, (column, names) in _THIRDS.items():
        if slope in analysis.slopes:
            thirds = np.ceil(3 * rows[column].round(6).rank(pct=True)).astype(int)
            groups.append({names[third - 1]: own for third, own in rows.groupby(thirds)})

    panels = []
    for parts in groups or [{"all regions": rows}]:
        lines = {name: _share_by_saliency(own) for name, own in parts.items()}
        panels.append(curves(lines, "Mean saliency of the region", "Share fixated", ylim=(0, 1)))
    caption = (
        "The share of trials in which a region was fixated, as counted, with no model. Each line is for regions of "
        "like size or like distance from the centre, and each point for a sixth of them."
    )
    return chart("Share fixated against saliency", caption, panels, (4, 3), columns=2)


def regions_gallery(observations: Observations) -> Figure:
    """A few images with their maps, regions and fixations."""
    dataset = observations.dataset
    fixations = dataset.scored
    slices = dataset.slices(fixations)
    drawn = []
    for scene in observations.scenes:
        stimulus = dataset.stimuli[scene.image]
        picture = pictures.draw_outlines(pictures.thumbnail(stimulus, scene.map), scene.regions)
        own = fixations[slices[scene.image]]
        shown = own[:: math.ceil(len(own) / _MOST_DOTS)]
        drawn.append((stimulus.name, pictures.draw_fixations(picture, stimulus, shown)))
    caption = (
        "The regions' borders in yellow, over the saliency map from dark to bright. "
        f"The dots are fixations, thinned to {_MOST_DOTS} or fewer."
    )
    return gallery("Regions", caption, drawn, least_width=360)
