"""`regions.csv`: how each region was looked at in each trial."""

import numpy as np
import pandas as pd

from saliency_torch.data.dataset import Dataset
from saliency_torch.data.levels import own_columns
from saliency_torch.report.spreadsheets import MISSING_TEXT
from saliency_torch.studies.evaluate.names import unused_name
from saliency_torch.studies.regions.layout import Layout
from saliency_torch.studies.results import points_of

COLUMNS = [
    *("observer", "image", "trial", "region", "label", "area", "eccentricity", "saliency"),
    *("fixated", "fixations", "dwell", "latency", "free_area", "typical_saliency"),
]
"""What `regions.csv` has before the user's own columns."""


def assign_fixations(dataset: Dataset, layouts: dict[int, Layout]) -> pd.DataFrame:
    """The scored fixations on images with regions, each with the smallest `region` that holds it, or 0."""
    fixations = dataset.scored
    slices = dataset.slices(fixations)
    regions = np.zeros(len(fixations), int)
    for image, layout in layouts.items():
        points = points_of(fixations[slices[image]], layout.regions.start.device)
        regions[slices[image]] = layout.regions.smallest_at(points[None])[0].cpu().numpy() + 1
    return fixations.assign(region=regions)[fixations.image.isin(layouts)]


def tabulate_looking(dataset: Dataset, regions: pd.DataFrame, fixations: pd.DataFrame) -> pd.DataFrame:
    """A row for each region in each trial that has one of the `fixations`.

    Args:
        regions: from `measure_regions`.
        fixations: from `assign_fixations`.

    Returns:
        `COLUMNS`, with `trial_index` and `picture`.
    """
    by_region = fixations.groupby(["trial_index", "region"])
    looking = pd.DataFrame(
        {
            "fixations": by_region.size(),
            "dwell": by_region.duration.sum(skipna=False),
            "latency": by_region.onset.first(skipna=False),
        }
    )
    by_trial = fixations.groupby("trial_index")
    trials = by_trial[["observer", "image", "trial"]].first().assign(has_durations=by_trial.duration.count() > 0)

    rows = trials.reset_index().merge(regions, on="image").join(looking, on=["trial_index", "region"])
    is_fixated = rows.fixations.notna()
    names = pd.Index([stimulus.name for stimulus in dataset.stimuli], dtype=str)
    rows = rows.assign(
        picture=dataset.pictures[rows.image],
        image=names.take(rows.image),
        fixated=is_fixated.astype(int),
        fixations=rows.fixations.fillna(0).astype(int),
        dwell=rows.dwell.mask(rows.has_durations & ~is_fixated, 0.0),
    )
    return rows[[*COLUMNS, "trial_index", "picture"]]


def with_own_columns(dataset: Dataset, rows: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """The content of `regions.csv`, and the new name of each own column that had the name of one of `COLUMNS`."""
    trials = dataset.table("trials")
    own = trials[own_columns(trials)].take(rows.trial_index).set_axis(rows.index)
    renamed = {name: unused_name(f"{name}_own", own.columns) for name in own if name in COLUMNS}
    table = pd.concat([rows[COLUMNS], own.rename(columns=renamed)], axis=1)
    table.attrs[MISSING_TEXT] = "NA"  # R would take an empty cell of text for a level of its factor.
    return table, renamed
