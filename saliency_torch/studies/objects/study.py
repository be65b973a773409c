"""Which objects will be looked at, and do objects predict fixations better than pixels? (Dziemianko et al., 2013)"""

import functools

import torch

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.layers import DeepSaliency, Torralba
from saliency_torch.runtime.workspace import Model, Workspace
from saliency_torch.studies.objects.analysis import analyse
from saliency_torch.studies.objects.fit import fit_models
from saliency_torch.studies.objects.report import write_report
from saliency_torch.studies.results import Results


@torch.no_grad()
def study_objects(
    dataset: Dataset,
    model: Model | None = None,
    workspace: Workspace | None = None,
    seed: int = 0,
    stop: float = 0.5,
    folds: int = 10,
    deep: DeepSaliency | bool = False,
) -> Results:
    """Rank objects and pixels by every model, and compare the models' ROC curves.

    Args:
        dataset: with fixations on two or more pictures. Without outlines, proto-objects stand in for them.
        model: whose map the converted models pool; `Torralba()` by default.
        workspace: the device and the cache.
        seed: of the folds, the training and the random order.
        stop: the share of the image at which selection ends.
        folds: of images, for what is fitted. `combined` uses at most five.
        deep: give `combined` a deep model's map too; with True, the shipped one's.

    Returns:
        The tables `scores`, `tests`, `objects`, `auc_by_rule`, `roc` and `rank_correlations`, and the report.

    Example:
        >>> results = study_objects(st.data.load_clarke("clarke"))  # doctest: +SKIP
        >>> results.tables["auc_by_rule"].groupby(["rule", "model"]).auc.mean()  # doctest: +SKIP
    """
    require(0 < stop <= 1, "`stop` to be above 0 and at most 1", stop)
    require_count("folds", folds, 2)
    dataset.require_fixations(images=2)
    if deep is True:
        deep = DeepSaliency()

    fit = fit_models(dataset, model or Torralba(), deep or None, workspace or Workspace(), folds, stop, seed)
    analysis = analyse(dataset, fit, stop)
    return Results(functools.partial(write_report, analysis), analysis.tables(), headline=analysis.headline())
