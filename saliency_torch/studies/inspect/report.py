"""The page that shows what was read."""

from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.levels import own_columns
from saliency_torch.data.paths import some_of
from saliency_torch.objects import Regions
from saliency_torch.report import charts, pictures
from saliency_torch.report.page import Figure, Report, Table, gallery

_PATHS_SHOWN = 3
"""Scanpaths on one image. More would hide each other."""


def _findings(dataset: Dataset) -> list[str]:
    counts = [f"{what.lower()}: {count:,}" for what, count in dataset.summary().items()]
    left_out = [f"Left out: {what}: {count:,}." for what, count in dataset.log.dropped.items()]
    return [f"Read: {'; '.join(counts)}.", *left_out, *dataset.log.notes]


def _draw_image(dataset: Dataset, image: int, turn: int) -> tuple[str, Image.Image]:
    """An image with its outlines and a few scanpaths, and its caption. Each `turn` shows other observers."""
    stimulus = dataset.stimuli[image]
    height, width = stimulus.size
    picture = pictures.thumbnail(stimulus)
    caption = f"{stimulus.name} ({width}×{height})"

    fixations = dataset.fixations
    fixations = fixations[fixations.image == image]
    observers = np.roll(fixations.observer.unique(), -_PATHS_SHOWN * turn)[:_PATHS_SHOWN]
    if len(observers):
        caption += f"; observers {', '.join(observers)}"

    outlines = dataset.outlines.get(stimulus.name)
    if outlines:
        regions = Regions([[outline.shape for outline in outlines]], stimulus.size)
        picture = pictures.draw_outlines(picture, regions)
        caption += f"; {len(outlines)} objects, such as {outlines[0].label}"

    paths = fixations[fixations.observer.isin(observers)]
    return caption, pictures.draw_fixations(picture, stimulus, paths, paths=True)


def _scanpaths(dataset: Dataset, shown: int) -> Figure:
    evenly_spread = np.linspace(0, len(dataset.stimuli) - 1, shown).round().astype(int)
    drawn = [_draw_image(dataset, image, turn) for turn, image in enumerate(np.unique(evenly_spread))]
    caption = "Fixations should sit on things worth looking at. Lines are saccades, and hollow dots are not scored."
    return gallery("Scanpaths and outlines", caption, drawn, least_width=400)


def _histogram(values: pd.Series, label: str, counted: str) -> charts.Draw:
    def draw(axes: Any) -> None:
        axes.hist(values, 40, color=pictures.PALETTE[0])
        axes.set(xlabel=label, ylabel=counted)

    return draw


def _distributions(dataset: Dataset) -> Figure:
    scored = dataset.scored

    def places(axes: Any) -> None:
        counts, _, _ = np.histogram2d(scored.unit_y, scored.unit_x, 32, [(0, 1), (0, 1)])
        heat_map = axes.imshow(counts, extent=(0, 1, 1, 0), aspect="auto")
        axes.figure.colorbar(heat_map, ax=axes, label="Fixations")
        axes.set(xlabel="x (share of the width)", ylabel="y (share of the height)")

    unit = "degrees" if dataset.pixels_per_degree else "screen pixels"
    histograms = [
        (dataset.saccades.length / (dataset.pixels_per_degree or 1), f"Saccade length ({unit})", "Saccades"),
        (scored.duration.dropna(), "Duration (ms)", "Fixations"),
        (scored.onset.dropna(), "Onset (ms from the image's appearance)", "Fixations"),
    ]
    panels = [places, *(_histogram(values, label, counted) for values, label, counted in histograms if len(values))]
    caption = (
        "Fixations usually gather around the centre; a cloud that is off to one side points to a wrong `screen`. "
        "Most last 100 to 500 ms."
    )
    return charts.chart("All fixations", caption, panels, (4.2, 3), 2)


def _observers(dataset: Dataset) -> Table:
    by_observer = dataset.scored.groupby("observer")
    counts = {
        "images": by_observer.image.nunique(),
        "trials": by_observer.trial_index.nunique(),
        "fixations": by_observer.size(),
        "saccades": dataset.saccades.observer.value_counts(),
    }
    table = pd.DataFrame(counts).reindex(dataset.observers).fillna(0).astype(int)
    if dataset.groups:
        table["group"] = pd.Series(dataset.groups)
    rows = table.reset_index(names="observer").rename(columns=str.capitalize)
    return Table("Observers", "What each contributes. Fixations are the scored ones.", rows, latex="observers")


def _own_columns(dataset: Dataset) -> pd.DataFrame:
    """A row for each of the user's own columns, with its level and what it holds."""
    rows = []
    for level, table in (dataset.side_tables | {"fixations": dataset.fixations}).items():
        for name in own_columns(table):
            values = table[name].dropna()
            if len(values) and pd.api.types.is_any_real_numeric_dtype(values):
                holds = f"numbers from {values.min():g} to {values.max():g}"
            else:
                holds = some_of(values.astype(str).unique().tolist(), 6)
            rows.append({"Column": name, "Of the": level, "Holds": holds, "Empty": len(table) - len(values)})
    return pd.DataFrame(rows)


def write_report(dataset: Dataset, shown: int) -> Report:
    """The counts, scanpaths on `shown` of the images, and the columns that a selection can use."""
    report = Report.about("What was read", dataset)
    report.findings = _findings(dataset)
    report.software = ["numpy", "pandas", "pillow"]
    report.figures.append(_scanpaths(dataset, shown))
    if dataset.observers:
        report.figures.append(_distributions(dataset))
        report.tables.append(_observers(dataset))
    columns = _own_columns(dataset)
    if len(columns):
        report.tables.append(Table("Your own columns", "A selection can use any of them.", columns))
    return report
