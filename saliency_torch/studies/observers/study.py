"""Do these people look at pictures differently, and in what? (Ye, Sugano and Sato, 2013)"""

import functools
from collections.abc import Sequence

import torch
from torch import nn

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.models.grid import GRID_CELLS
from saliency_torch.models.ring_fits import ExactFit, Fit
from saliency_torch.models.rings import default_features
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.observers.analysis import analyse
from saliency_torch.studies.observers.fit import Settings, fit_models
from saliency_torch.studies.observers.plans import ModelKey
from saliency_torch.studies.observers.report import write_report
from saliency_torch.studies.results import Headline, Results, file_name
from saliency_torch.studies.scoring.saccade_split import split_saccades


@torch.no_grad()
def study_observers(
    dataset: Dataset,
    fit: Fit | None = None,
    workspace: Workspace | None = None,
    seed: int = 0,
    features: Sequence[nn.Module] | None = None,
    rings: int = 6,
    subsets: int = 10,
    generic_share: float = 0.2,
    alpha: float = 0.05,
    cells: int = GRID_CELLS,
) -> Results:
    """Fit personal and generic ring models on three quarters of the images, and test how observers differ.

    An analysis that there is too little data for is skipped, and the report says what it needs.

    Args:
        dataset: with saccades. If its observers have a column `group`, the groups are compared too.
        fit: `ExactFit()` (the default), `SampledFit()` or `SVMFit()`.
        workspace: where to compute and cache.
        seed: of the test images, the subsets, the samples and the permutations.
        features: any layers; by default the paper's ten features.
        rings: around the current fixation, each with equally many training saccades.
        subsets: of the images, for the MANOVA.
        generic_share: of the other observers' trials that train a generic model.
        alpha: the level for the report's findings, and for the MANOVA's dimensions.
        cells: of the grid, along the longer side.

    Returns:
        The tables `scores`, `tests`, `weights`, `face_scores`, `profiles` and, if groups were compared, `groups`.
        As `RingModel`s, the models `pooled` and `personal_ID` for each observer.
        The headline is the personal models' NSS.

    Example:
        >>> from saliency_torch.data import simulate
        >>> results = study_observers(simulate(images=8, people=2), workspace=Workspace(progress=False), rings=2)
        >>> list(results.models)
        ['pooled', 'personal_1', 'personal_2']
    """
    require_count("rings", rings)
    require_count("subsets", subsets, 2)
    require_count("cells", cells, 4)
    require(0 < generic_share <= 1, "`generic_share` to be above 0 and at most 1", generic_share)
    require(0 < alpha < 1, "`alpha` to be between 0 and 1", alpha)
    dataset.require_fixations(images=1)
    settings = Settings(fit or ExactFit(), rings, subsets, generic_share, alpha, cells, seed)

    split = split_saccades(dataset, seed)
    fits = fit_models(dataset, split, features or default_features(), settings, workspace or Workspace())
    analysis = analyse(dataset, split, fits, settings)

    models = {"pooled": fits.model(ModelKey("pooled"))}
    for observer in fits.observers_with("personal"):
        models[f"personal_{file_name(dataset, observer)}"] = fits.model(ModelKey("personal", observer))
    headline = None
    if "personal" in analysis.nss:
        headline = Headline("personal", "nss", analysis.nss.personal.mean())
    return Results(functools.partial(write_report, analysis), analysis.tables(), models, headline)
