"""Fitting the deep model's readout to a data set."""

import functools

import numpy as np
import torch

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.layers.deep import DeepSaliency
from saliency_torch.runtime.workspace import Workspace, model_name
from saliency_torch.studies.evaluate.analysis import analyse
from saliency_torch.studies.evaluate.fit import fit_models
from saliency_torch.studies.previews import Previews
from saliency_torch.studies.results import Results
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.train.report import write_report


@torch.no_grad()
def train(
    dataset: Dataset, model: DeepSaliency, workspace: Workspace | None = None, seed: int = 0, folds: int = 5
) -> Results:
    """Train a new readout for the deep model on all images, and cross-validate that training.

    Args:
        dataset: with fixations on two or more images.
        model: gives the backbone. It is not changed.
        workspace: the device and the cache.
        seed: decides the folds and the training.
        folds: of images. Each is scored by a readout that was trained on the others.

    Returns:
        The tables of `evaluate`, with the gain as the headline. `models["deep"]` was trained on all images.

    Example:
        >>> trained = train(dataset, st.DeepSaliency()).models["deep"]  # doctest: +SKIP
    """
    require(isinstance(model, DeepSaliency), "`model` to be the deep model", type(model).__name__)
    folds = require_count("folds", folds, 2)
    dataset.require_fixations(images=2)

    name = model_name(model)
    baselines = Baselines(dataset, workspace or Workspace(), folds, seed)
    fitted = fit_models({name: model}, baselines, refit=True)
    evaluation = analyse(baselines, fitted, metric="ig")

    deep = fitted[name].maps.deep
    assert deep is not None
    trained = deep.train(np.ones(len(dataset.stimuli), bool))
    describe = functools.partial(write_report, evaluation)
    previews = Previews.of(dataset, fitted[name].maps.batch)
    return Results(describe, dict(evaluation.tables), {"deep": trained}, evaluation.headline, previews)
