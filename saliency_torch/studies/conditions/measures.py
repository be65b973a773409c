"""What is measured in each trial."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.studies.conditions.agreement import measure_agreement
from saliency_torch.studies.conditions.design import Design, Pair
from saliency_torch.studies.conditions.fit import Content

_LONGEST_RUN = 50

_SHORT_TRIALS = 0.1
"""The share of a level's trials that may be shorter than the run over which spread is measured."""


class Measure(NamedTuple):
    """How a report speaks of a measure.

    Attributes:
        title: its name in a sentence.
        unit: written after a number; empty if it has none.
        more, less: the words for a higher and a lower value.
    """

    title: str
    unit: str
    more: str = "higher"
    less: str = "lower"

    @property
    def heading(self) -> str:
        """Its name with its unit."""
        return f"{self.title} ({self.unit})" if self.unit else self.title


class Measured(NamedTuple):
    """The measures of `design.rows`.

    Attributes:
        values: a column a measure. What the data lacks is NaN.
        tested: the same, but with agreement's pseudo-values.
        measures: by their columns.
        separation: as in `Agreement`.
        run: spread is measured among this many consecutive fixations.
    """

    values: pd.DataFrame
    tested: pd.DataFrame
    measures: dict[str, Measure]
    separation: dict[Pair, pd.DataFrame]
    run: int


def describe_measures(dataset: Dataset, labels: Iterable[str]) -> dict[str, Measure]:
    """Every measure, by its column, for the labels of the regions that are measured."""
    length_unit = "deg" if dataset.pixels_per_degree else "px"
    return {
        "fixations": Measure("number of fixations", ""),
        "duration": Measure("fixation duration", "ms", "longer", "shorter"),
        "amplitude": Measure("saccade amplitude", length_unit, "longer", "shorter"),
        "eccentricity": Measure("distance from the centre", length_unit, "larger", "smaller"),
        "horizontal": Measure("horizontal position", length_unit, "further right", "further left"),
        "vertical": Measure("vertical position", length_unit, "further down", "further up"),
        "spread": Measure("spread of fixations", length_unit, "wider", "narrower"),
        "nss": Measure("saliency at fixations (NSS)", ""),
        "ig": Measure("information gain", "bits"),
        "agreement": Measure("agreement with other observers", ""),
        "faces": Measure("share of fixations on faces", ""),
        **{f"region_{label}": Measure(f"share of fixations on {label!r}", "") for label in labels},
    }


def _run_length(design: Design) -> int:
    """A number of consecutive fixations that nearly all trials of every level have."""
    orders = design.fixations.groupby("row").order
    lengths = orders.max() - orders.min() + 1
    shortest = lengths.groupby(design.rows.level).quantile(_SHORT_TRIALS, "lower").min()
    return int(np.clip(shortest, 2, _LONGEST_RUN))


def _spread(design: Design, points: np.ndarray, run: int) -> np.ndarray:
    """For each row, the mean distance between two of `run` consecutive fixations, which lie at `points` `(N, 2)`.

    Gaze wanders, so over a whole trial the mean distance would grow with the trial's length. Among `run` fixations
    there are `run` − 1 pairs that are one step apart, `run` − 2 that are two, and so on. Every trial's pairs are
    weighted in those proportions.
    """
    fixations = design.fixations
    rows = fixations.row.to_numpy()
    places = rows * (fixations.order.max() + run) + fixations.order.to_numpy()
    index = pd.Index(places)
    totals = np.zeros(len(design.rows))
    weights = np.zeros(len(design.rows))
    for steps in range(1, run):
        later = index.get_indexer(places + steps)
        earlier = np.flatnonzero(later >= 0)
        distances = np.hypot(*(points[later[earlier]] - points[earlier]).T)
        pairs = np.bincount(rows[earlier], minlength=len(totals))
        totals += (run - steps) * np.bincount(rows[earlier], distances, len(totals)) / pairs.clip(min=1)
        weights += (run - steps) * (pairs > 0)
    return totals / np.where(weights > 0, weights, np.nan)


def measure_trials(dataset: Dataset, design: Design, content: Content) -> Measured:
    """Every measure of every row. Lengths are on the screen: in degrees if those are known, and else in pixels."""
    pixels_per_unit = dataset.pixels_per_degree or 1.0
    fixations = design.fixations
    centres = np.array([stimulus.size[::-1] for stimulus in dataset.stimuli])[fixations.image] / 2
    zooms = np.array([stimulus.zoom for stimulus in dataset.stimuli])[fixations.image]
    offsets = (fixations[["x", "y"]] - centres) * zooms[:, None] / pixels_per_unit
    amplitudes = dataset.saccades.length.set_axis(np.flatnonzero(dataset.scored.follows)) / pixels_per_unit

    run = _run_length(design)
    agreement = measure_agreement(dataset, design)
    values = {
        "fixations": fixations.groupby("row").size(),
        "duration": design.mean_by_row(fixations.duration),
        "amplitude": design.mean_by_row(amplitudes),
        "eccentricity": design.mean_by_row(np.hypot(offsets.x, offsets.y)),
        "horizontal": design.mean_by_row(offsets.x),
        "vertical": design.mean_by_row(offsets.y),
        "spread": _spread(design, offsets.to_numpy(), run),
        "nss": design.mean_by_row(content.saliency.nss),
        "ig": design.mean_by_row(content.saliency.ig),
        "agreement": agreement.values,
        "faces": design.mean_by_row(content.on_face),
    }
    for label, is_inside in content.on_region.items():
        values[f"region_{label}"] = design.mean_by_row(is_inside)

    measures = describe_measures(dataset, content.on_region.columns)
    table = pd.DataFrame(values, design.rows.index)
    return Measured(table, table.assign(agreement=agreement.pseudo_values), measures, agreement.separation, run)
