"""How well do models predict fixations, beside a centre bias and the other observers?"""

import functools

import torch

from saliency_torch.checks import require_choice, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.metrics import HIGHER_IS_BETTER
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.evaluate.analysis import analyse
from saliency_torch.studies.evaluate.fit import fit_models
from saliency_torch.studies.evaluate.names import Models, name_models
from saliency_torch.studies.evaluate.report import write_report
from saliency_torch.studies.previews import Previews
from saliency_torch.studies.results import Results
from saliency_torch.studies.scoring.baselines import Baselines


@torch.no_grad()
def evaluate(
    dataset: Dataset,
    model: Models,
    workspace: Workspace | None = None,
    seed: int = 0,
    folds: int = 5,
    metric: str = "nss",
    name: str | None = None,
    refit: bool = False,
) -> Results:
    """Score one model or several with all seven metrics, beside the baselines `center` and `human`.

    `ceiling`, the other observers mixed with the best of the models, is scored by its information gain.

    Args:
        dataset: with fixations on two or more images.
        model: a layer or a `MapFolder`, a list of them, or a dict of them by name. An `nn.Sequential` or any
            other module is one model. Each gets the numbers that it would get alone.
        workspace: the device and the cache.
        seed: decides the folds, the halves of the observers and the negatives of shuffled AUC.
        folds: of images. Whatever is fitted for one fold sees only the others.
        metric: gives the headline score, and picks the best and worst images.
        name: a single model's name in the results. By default it is that of its class.
        refit: train a deep model's readout anew for every fold.

    Returns:
        The tables `scores` (a row for each trial, model and metric), `fixation_scores` (a row a fixation) and
        `tests` (each model against the baselines and the other models). The headline is the first model's.

    Example:
        >>> import saliency_torch as st
        >>> from saliency_torch.data import simulate
        >>> results = evaluate(simulate(images=4, people=3), [st.GBVS(), st.IttiKoch()])
        >>> results.scores.model.unique().tolist()
        ['gbvs', 'itti_koch', 'center', 'human', 'ceiling']
    """
    require_choice("metric", metric, tuple(HIGHER_IS_BETTER))
    folds = require_count("folds", folds, 2)
    models = name_models(model, name)
    dataset.require_fixations(images=2)

    baselines = Baselines(dataset, workspace or Workspace(), folds, seed)
    fitted = fit_models(models, baselines, refit)
    evaluation = analyse(baselines, fitted, metric)
    previews = Previews.of(dataset, fitted[evaluation.headline.model].maps.batch)
    describe = functools.partial(write_report, evaluation)
    return Results(describe, dict(evaluation.tables), headline=evaluation.headline, previews=previews)
