"""How few images does it take to learn where one person looks next?"""

import functools
from collections.abc import Sequence

import torch
from torch import nn

from saliency_torch.checks import require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.models.grid import GRID_CELLS
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.personalize.analysis import analyse
from saliency_torch.studies.personalize.features import choose_layers
from saliency_torch.studies.personalize.fit import fit_models, usable_saccades
from saliency_torch.studies.personalize.report import write_report
from saliency_torch.studies.results import Headline, Results, file_name


@torch.no_grad()
def personalize(
    dataset: Dataset,
    workspace: Workspace | None = None,
    seed: int = 0,
    features: str | Sequence[nn.Module] = "auto",
    repeats: int = 5,
    cells: int = GRID_CELLS,
) -> Results:
    """Treat each observer in turn as new: learn the population from the others, and adapt to them.

    Everything is fitted on three quarters of the images, and scored on the rest. With more than 16
    observers, they are left out of the population in 16 folds.

    Args:
        dataset: with saccades of two or more observers, on four or more images.
        workspace: where to compute and cache.
        seed: of the test images, the folds, the alternatives and the calibrations.
        features: `deep`, `classical`, `auto` (deep if installed), or any layers.
        repeats: random draws of the calibration images, whose scores are averaged.
        cells: of the grid, along the longer side.

    Returns:
        The tables `scores`, `tests`, `profiles` and `reliability`, and as `GazeModel`s the models `personal_ID`
        for each observer and `population`. The headline is the gain in bits after ten calibration images.

    Example:
        >>> from saliency_torch.data import simulate
        >>> results = personalize(simulate(images=8, people=2), Workspace(progress=False), features=[nn.Identity()])
        >>> list(results.models)
        ['personal_1', 'personal_2', 'population']
    """
    require_count("repeats", repeats)
    require_count("cells", cells, 4)
    dataset.require_fixations(images=4)
    workspace = workspace or Workspace()

    split = usable_saccades(dataset, seed)
    fits = fit_models(dataset, split, choose_layers(features), repeats, cells, workspace, seed)
    analysis = analyse(dataset, split, fits, workspace, seed)

    models = {}
    for observer, fit in fits.by_observer.items():
        models[f"personal_{file_name(dataset, observer)}"] = fits.predictors.model(fit.posterior)
    models["population"] = fits.predictors.model(fits.population)
    headline = Headline("personal_10", "ig", analysis.means["ig"].personal_10.mean())
    return Results(functools.partial(write_report, analysis), analysis.tables(), models, headline)
