"""Does saliency predict what is looked at, beyond size and position? (Nuthmann and Einhäuser, 2015)"""

import functools
from collections.abc import Sequence

import torch

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.layers import GBVS
from saliency_torch.runtime.workspace import Model, Workspace
from saliency_torch.studies.regions.analysis import analyse
from saliency_torch.studies.regions.layout import DEFAULT_GRID
from saliency_torch.studies.regions.observations import observe
from saliency_torch.studies.regions.report import write_report
from saliency_torch.studies.results import Results


def _choose_grid(dataset: Dataset, grid: Sequence[int] | None) -> tuple[int, int] | None:
    if grid is None:
        has_outlines = any(dataset.outlines.values())
        return None if has_outlines else DEFAULT_GRID

    require(isinstance(grid, Sequence) and len(grid) == 2, "`grid` to be [columns, rows], such as [8, 6]", grid)
    columns, rows = (require_count("grid", count) for count in grid)
    require(columns * rows > 1, "`grid` to have two or more cells", grid)
    return columns, rows


@torch.no_grad()
def study_regions(
    dataset: Dataset,
    model: Model | None = None,
    workspace: Workspace | None = None,
    seed: int = 0,
    grid: Sequence[int] | None = None,
    by: str | None = None,
    folds: int = 5,
) -> Results:
    """Model whether, how long and how soon regions are looked at, from their saliency, size and eccentricity.

    A fixation counts for the smallest region that holds it. The models have random intercepts for observers, images
    and regions: a binomial one for whether a region is fixated, and linear ones for log dwell time and log latency.

    Args:
        dataset: with fixations by two or more observers on two or more pictures.
        model: gives the saliency maps; `GBVS()` by default.
        workspace: the device and the cache.
        seed, folds: matter only for a deep model that was trained on some of these images. Its readout is then
            refitted for each fold of images, on the other folds.
        grid: the columns and rows of a grid whose cells are the regions. By default the regions are the data's
            outlines, or without any, the cells of a grid of 8 by 6.
        by: a column of the observers, trials or images, with levels or continuous, that the effects may depend on.

    Returns:
        The tables `regions` (a row for each trial and region), `effects` (the models' coefficients), `tests` and
        `variances` (of the random intercepts), and the report.

    Example:
        >>> from saliency_torch.data import simulate
        >>> effects = study_regions(simulate(images=6, people=4)).tables["effects"]
        >>> effects.query("outcome == 'fixated'").term.tolist()
        ['intercept', 'saliency', 'log_area', 'eccentricity']
    """
    require_count("folds", folds, 2)
    cells = _choose_grid(dataset, grid)
    if dataset.fixations.empty:
        raise ValueError("This experiment needs fixations. Give them as `fixations`.")

    model = GBVS() if model is None else model
    observations = observe(dataset, model, workspace or Workspace(), cells, by, folds, seed)
    analysis = analyse(observations, is_grid_chosen=grid is not None)
    return Results(functools.partial(write_report, analysis), analysis.tables)
