"""Fitting the deep model's readout to a data set."""

import numpy as np

from saliency_torch.data.dataset import Dataset
from saliency_torch.layers.base import require
from saliency_torch.layers.deep import DeepSaliency
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.evaluate import evaluate
from saliency_torch.studies.held_out import HeldOutDeep
from saliency_torch.studies.results import Results


def train(
    dataset: Dataset, model: DeepSaliency, workspace: Workspace | None = None, seed: int = 0, folds: int = 5
) -> Results:
    """Train a new readout on all images, for `model`'s backbone, and cross-validate that training."""
    require(isinstance(model, DeepSaliency), "model=deep", type(model).__name__)
    workspace = workspace or Workspace()
    results = evaluate(dataset, model, workspace, seed, folds, metric="ig", refit=True)
    results.models = {"deep": HeldOutDeep(model, dataset, workspace, seed).train(np.ones(len(dataset.stimuli), bool))}
    results.report.findings.append(
        "Each score is from a readout trained on the other folds of images. The saved one, models/deep.safetensors, "
        f"was trained on all {len(dataset.stimuli)}; use it with model=deep model.weights=FILE."
    )
    return results
