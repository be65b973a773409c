"""What was read, before anyone trusts a result."""

from typing import Any

import numpy as np
import pandas as pd

from saliency_torch.checks import require_count
from saliency_torch.data.assemble import keep_readable
from saliency_torch.data.dataset import Dataset
from saliency_torch.objects import Regions
from saliency_torch.report import charts, pictures
from saliency_torch.report.page import Report, Table, gallery
from saliency_torch.studies.results import Results

_PATHS_SHOWN = 3


def _distributions(dataset: Dataset) -> list[charts.Draw]:
    degree = dataset.pixels_per_degree

    def places(axes: Any) -> None:
        counts = np.histogram2d(dataset.scored.unit_y, dataset.scored.unit_x, 32, [(0, 1), (0, 1)])[0]
        axes.figure.colorbar(axes.imshow(counts, extent=(0, 1, 1, 0), aspect="auto"), ax=axes, label="Fixations")
        axes.set(xlabel="x (share of the width)", ylabel="y (share of the height)")

    def lengths(axes: Any) -> None:
        axes.hist(dataset.saccades.length / (degree or 1), 40, color=pictures.PALETTE[0])
        axes.set(xlabel=f"Saccade length ({'degrees' if degree else 'screen pixels'})", ylabel="Saccades")

    return [places, lengths]


def inspect_data(dataset: Dataset, shown: int = 12) -> Results:
    """Counts, what was dropped and why, and scanpaths and outlines on `shown` of the images."""
    dataset = dataset.replace(stimuli=keep_readable(list(dataset.stimuli), dataset.log))
    report, fixations = Report.about("What was read", dataset), dataset.fixations
    counts = "; ".join(f"{what[0].lower()}{what[1:]}: {count:,}" for what, count in dataset.summary().items())
    report.findings = [f"Read: {counts}.", *(f"Left out: {what}: {n:,}." for what, n in dataset.log.dropped.items())]
    report.findings += dataset.log.notes
    drawn: list[tuple[str, Any]] = []
    rows = dataset.slices(fixations)
    for image in np.unique(np.linspace(0, len(rows) - 1, require_count("shown", shown)).round().astype(int)):
        stimulus, own = dataset.stimuli[image], fixations[rows[image]]
        picture, outlines = pictures.thumbnail(stimulus), dataset.outlines.get(stimulus.name, ())
        if outlines:
            picture = pictures.draw_outlines(picture, Regions([[outline.shape for outline in outlines]], stimulus.size))
        some = np.roll(own.observer.unique(), -_PATHS_SHOWN * len(drawn))[:_PATHS_SHOWN]
        caption = f"{stimulus.name} ({stimulus.size[1]}×{stimulus.size[0]})"
        caption += f"; observers {', '.join(some)}" * bool(len(some))
        caption += f"; {len(outlines)} objects, such as {outlines[0].label}" if outlines else ""
        drawn.append((caption, pictures.draw_fixations(picture, stimulus, own[own.observer.isin(some)], paths=True)))
    caption = "Fixations should sit on things worth looking at. Lines are saccades, and hollow dots are not scored."
    report.figures.append(gallery("Scanpaths and outlines", caption, drawn, least_width=400))
    names = np.array([stimulus.name for stimulus in dataset.stimuli], object)
    tables = {"fixations": fixations.assign(image=names[fixations.image])}
    if len(fixations):
        caption = "Fixations usually gather around the centre. A cloud that is off to one side points to data.screen."
        report.figures.append(charts.chart("All fixations", caption, _distributions(dataset), (4.2, 3), 2))
        by_observer = dataset.scored.groupby("observer").agg(images=("image", "nunique"), fixations=("x", "size"))
        by_observer["saccades"] = dataset.saccades.observer.value_counts().reindex(by_observer.index, fill_value=0)
        if dataset.groups:
            by_observer["group"] = pd.Series(dataset.groups)
        report.tables.append(Table("Observers", "", by_observer.reindex(dataset.observers).reset_index()))
    return Results(lambda: report, tables)
