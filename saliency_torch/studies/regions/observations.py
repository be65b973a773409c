"""From a data set and a saliency model to the rows that the mixed models are fitted to."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import pandas as pd
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.objects import Regions
from saliency_torch.runtime.workspace import Model, Workspace
from saliency_torch.stats.crossed import require_both
from saliency_torch.studies.regions.by import By, read_by
from saliency_torch.studies.regions.layout import lay_out, measure_regions
from saliency_torch.studies.regions.looking import assign_fixations, tabulate_looking
from saliency_torch.studies.scoring.held_out import HeldOutMaps

_SCENES_SHOWN = 4


class Scene(NamedTuple):
    """What the report draws on an image, which is given by its position. The map is on the CPU."""

    image: int
    regions: Regions
    map: Tensor


class LeftOut(NamedTuple):
    """Counts of what has no row.

    Attributes:
        images: with no region.
        outlines: that hold no pixel of their image.
        trials_without_fixations: that have none but the one on the starting cross.
        trials_without_by: whose value of `by` is unknown, or is a level that cannot be compared.
    """

    images: int
    outlines: int
    trials_without_fixations: int
    trials_without_by: int


@dataclass(frozen=True)
class Observations:
    """How every region was looked at, and what it is like.

    Attributes:
        grid: its columns and rows, or None if the regions are outlines.
        rows: from `tabulate_looking`.
        share_on_regions: of the rows' trials' scored fixations.
        scenes: a few, from all over the data set.
        notices: what the report must say about a refitted deep model, and about the levels of `by`.
    """

    dataset: Dataset
    model: Model
    grid: tuple[int, int] | None
    by: By | None
    rows: pd.DataFrame
    share_on_regions: float
    left_out: LeftOut
    scenes: list[Scene]
    notices: list[str]

    @property
    def regions(self) -> pd.DataFrame:
        """One of the rows of each region."""
        return self.rows.drop_duplicates(["image", "region"])


def observe(
    dataset: Dataset,
    model: Model,
    workspace: Workspace,
    grid: tuple[int, int] | None,
    by_name: str | None,
    folds: int,
    seed: int,
) -> Observations:
    """A design that cannot be tested is refused before any map is made. `study_regions` describes the arguments."""
    layouts = lay_out(dataset, grid, workspace)
    on_regions = assign_fixations(dataset, layouts)
    fixations = on_regions
    by = None
    notices: list[str] = []
    if by_name is not None:
        by, notices = read_by(dataset, by_name, on_regions.trial_index)
        fixations = on_regions[by.of(on_regions).notna()]

    ids = fixations[["observer"]].assign(image=dataset.pictures[fixations.image])
    require_both(ids, "The data" if grid else "The data with outlines")

    outlines = dataset.outlines
    trials = dataset.table("trials")
    names = [dataset.stimuli[image].name for image in layouts]
    region_count = sum(len(layout.table) for layout in layouts.values())
    left_out = LeftOut(
        images=len(dataset.stimuli) - len(layouts),
        outlines=0 if grid else sum(map(len, outlines.values())) - region_count,
        trials_without_fixations=trials.image.isin(names).sum() - on_regions.trial_index.nunique(),
        trials_without_by=on_regions.trial_index.nunique() - fixations.trial_index.nunique(),
    )

    maps = HeldOutMaps(model, dataset, workspace, dataset.folds(folds, seed), seed)
    maps.prepare()
    images = fixations.image.unique().tolist()
    layouts = {image: layouts[image] for image in images}
    regions = measure_regions(layouts, lambda image: maps.batch([image]), workspace)
    shown = images[:: math.ceil(len(images) / _SCENES_SHOWN)]
    return Observations(
        dataset=dataset,
        model=model,
        grid=grid,
        by=by,
        rows=tabulate_looking(dataset, regions, fixations),
        share_on_regions=(fixations.region > 0).mean(),
        left_out=left_out,
        scenes=[Scene(image, layouts[image].regions, maps.batch([image]).cpu()) for image in shown],
        notices=[*maps.notices, *notices],
    )
