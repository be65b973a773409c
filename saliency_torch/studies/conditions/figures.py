"""The figures of the levels' means, their heat maps and the time course."""

import functools
import itertools
from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.report import pictures
from saliency_torch.report.charts import Draw, chart, short
from saliency_torch.report.intervals import estimate_chart
from saliency_torch.report.page import Figure
from saliency_torch.report.words import ALPHA, capitalised, is_reliable, model_label
from saliency_torch.studies.conditions import places
from saliency_torch.studies.conditions.analysis import Analysis, Comparison
from saliency_torch.studies.conditions.design import Design, Pair

_MOST_DIFFERENCES = 9
_MOST_EXAMPLE_LEVELS = 4
_MAP_INCHES = (3.2, 2.6)
_MARKERS = "osD^v"

_EVEN = 1 / places.CELLS**2
"""Each cell's share of the fixations if they were spread evenly. Heat maps are drawn in multiples of it."""

_TIME_AXES = {"order": "Fixation number", "onset": "Time from the image's appearance (ms)"}


def _name(design: Design, level: str) -> str:
    return short(design.label(level))


def _name_difference(design: Design, pair: Pair) -> str:
    return f"{_name(design, pair.first)}\nless {_name(design, pair.second)}"


def _draw_map(values: np.ndarray, title: str, limit: float, outlined: np.ndarray | None, axes: Any) -> None:
    """A heat map, or with a mask of the `outlined` cells a signed one."""
    colours = {"cmap": "inferno", "vmin": 0} if outlined is None else {"cmap": "RdBu_r", "vmin": -limit / _EVEN}
    drawn = axes.imshow(values / _EVEN, vmax=limit / _EVEN, aspect="auto", interpolation="bilinear", **colours)
    if outlined is not None and outlined.any():
        cells = np.arange(-1, places.CELLS + 1)  # A margin closes the lines at the image's edges.
        axes.contour(cells, cells, np.pad(outlined, 1).astype(float), [0.5], colors="black", linewidths=1.2)
    axes.set_axis_off()
    axes.set_title(title, fontsize=9)
    axes.figure.colorbar(drawn, ax=axes, label="× even looking")


def _reliable_cells(analysis: Analysis, pair: Pair) -> np.ndarray:
    """The cells of a pair's clusters that pass the correction which its largest cluster passed."""
    cells = np.zeros((places.CELLS, places.CELLS), bool)
    test = analysis.tested.tests.get(Comparison(places.METRIC, pair))
    if test is not None and is_reliable(test):
        for cluster in analysis.tested.places.differences[pair].clusters:
            if cluster.p * test.p_corrected / test.p < ALPHA:
                cells |= cluster.cells
    return cells


def _heat_maps(analysis: Analysis) -> Figure:
    by_level = analysis.tested.places.by_level
    limit = max(own.max() for own in by_level.values())
    panels = [
        functools.partial(_draw_map, own, _name(analysis.design, level), limit, None) for level, own in by_level.items()
    ]
    caption = "The mean of each level's trials, with every image stretched over the same frame."
    return chart("Heat maps", caption, panels, _MAP_INCHES, columns=3)


def _differences(analysis: Analysis) -> list[Figure]:
    design = analysis.design
    compared = analysis.tested.places
    pairs = sorted(compared.differences, key=lambda pair: compared.tests[pair].p)[:_MOST_DIFFERENCES]
    if not pairs:
        return []
    step = design.rows.value.std() if design.continuous else 1
    effects = {pair: compared.differences[pair].effect * step for pair in design.pairs if pair in pairs}
    limit = max(np.abs(effect).max() for effect in effects.values()) or _EVEN

    panels = []
    for pair, effect in effects.items():
        title = (
            f"{short(design.by)} higher by {step:.3g} (one SD)" if design.continuous else _name_difference(design, pair)
        )
        panels.append(functools.partial(_draw_map, effect, title, limit, _reliable_cells(analysis, pair)))
    caption = (
        "Red is more looking, and blue less. A black line surrounds any cluster that holds over observers and images "
        "after correction: the test shows that the maps differ, and not exactly where. Rarely fixated places are white."
    )
    if len(compared.differences) > len(pairs):
        caption += f" These are the {len(pairs)} pairs with the smallest p."
    return [chart("Differences of the heat maps", caption, panels, _MAP_INCHES, columns=3)]


def _draw_on_image(grey: np.ndarray, values: np.ndarray | None, title: str, limit: float, axes: Any) -> None:
    """A heat map over its image or, if it has values below zero, a difference."""
    axes.set_axis_off()
    axes.set_title(title, fontsize=8)
    if values is None:
        return
    frame = axes.imshow(grey, cmap="gray", vmin=0, vmax=255).get_extent()
    colours = {"cmap": "RdBu_r", "vmin": -limit} if values.min() < 0 else {"cmap": "inferno", "vmin": 0}
    axes.imshow(values, vmax=limit, extent=frame, alpha=0.65, interpolation="bicubic", **colours)


def _examples(analysis: Analysis) -> list[Figure]:
    design = analysis.design
    levels = design.levels[:_MOST_EXAMPLE_LEVELS]
    pair = design.pairs[0]
    panels: list[Draw] = []
    names = []
    for image, maps in analysis.tested.places.by_image.items():
        stimulus = analysis.dataset.stimuli[image]
        names.append(repr(stimulus.name))
        draw = functools.partial(_draw_on_image, np.asarray(pictures.thumbnail(stimulus).convert("L")))
        limit = max(own.max() for own in maps.values())
        panels += [functools.partial(draw, maps.get(level), f"\n{_name(design, level)}", limit) for level in levels]
        difference = maps[pair.first] - maps[pair.second] if set(pair) <= set(maps) else None
        panels.append(functools.partial(draw, difference, _name_difference(design, pair), limit / 2))
    if not panels:
        return []
    caption = (
        f"The images with the most trials in every level: {', '.join(names)}. Looking goes from dark to yellow, on one "
        "scale in a row. In the differences red is more, and blue less. Single images are not tested."
    )
    return [chart("Heat maps of single images", caption, panels, (2.4, 2.0), columns=len(levels) + 1)]


def _draw_course(points: pd.DataFrame, design: Design, along: str, axes: Any) -> None:
    for level, colour, marker in zip(design.levels, itertools.cycle(pictures.PALETTE), itertools.cycle(_MARKERS)):
        own = points[points.level == level]
        axes.fill_between(own.position, own.ci_low, own.ci_high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(own.position, own.nss, color=colour, marker=marker, markersize=3.5)
    axes.set(xlabel=_TIME_AXES[along], ylabel="NSS")
    axes.locator_params(axis="x", integer=True)
    axes.legend(axes.lines, [_name(design, level) for level in design.levels], fontsize=8)


def _time_course(analysis: Analysis) -> Figure:
    courses = analysis.time_course.groupby("along", sort=False)
    panels = [functools.partial(_draw_course, points, analysis.design, along) for along, points in courses]
    caption = (
        f"The {model_label(analysis.content.model)} map at the fixations, with 95% intervals over observers and "
        "images, for at most as long as half of the trials last. time_course.csv has the numbers."
    )
    if analysis.time_course.along.nunique() == 1:
        caption += " The data has no onsets, so there is no course by time."
    return chart("Time course of saliency", caption, panels, (4.6, 3.2), columns=2)


def _means(analysis: Analysis) -> list[Figure]:
    measures = analysis.tested.measured.measures
    of_looking = {}
    of_regions = {}
    for metric, means in analysis.tested.means.items():
        levels = [analysis.design.label(level) for level in means]
        table = pd.DataFrame([(mean.value, *mean.interval) for mean in means.values()], levels)
        if means and metric.startswith("region_"):
            of_regions[metric.removeprefix("region_")] = table
        elif means:
            of_looking[capitalised(measures[metric].heading)] = table

    what = "The fitted line at the column's lowest and highest value" if analysis.design.continuous else "Means"
    caption = (
        f"{what}, with 95% intervals over observers and images. Intervals can overlap where a test finds an effect."
    )
    charts = {"Means of the measures": of_looking, "Shares of fixations on regions": of_regions}
    return [estimate_chart(title, caption, panels) for title, panels in charts.items() if panels]


def draw_figures(analysis: Analysis) -> list[Figure]:
    """All of the report's figures, in order."""
    return [
        *_means(analysis),
        _heat_maps(analysis),
        *_differences(analysis),
        *_examples(analysis),
        _time_course(analysis),
    ]
