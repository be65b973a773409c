"""Fitting the deep model's readout to a data set."""

import numpy as np
import torch

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.layers.deep import DeepSaliency
from saliency_torch.runtime.workspace import Workspace, model_name
from saliency_torch.studies.evaluate.study import evaluate_maps
from saliency_torch.studies.results import Results
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.held_out import HeldOutMaps


@torch.no_grad()
def train(
    dataset: Dataset, model: DeepSaliency, workspace: Workspace | None = None, seed: int = 0, folds: int = 5
) -> Results:
    """Train a new readout on all images, for `model`'s backbone, and cross-validate that training."""
    require(isinstance(model, DeepSaliency), "model=deep", type(model).__name__)
    dataset.require_fixations(images=2)
    workspace = workspace or Workspace()
    baselines = Baselines(dataset, workspace, require_count("folds", folds, 2), seed)
    maps = HeldOutMaps(model, dataset, workspace, baselines.folds, seed, refit=True)
    results = evaluate_maps(baselines, maps, model_name(model), metric="ig")
    assert maps.deep is not None
    results.models = {"deep": maps.deep.train(np.ones(len(dataset.stimuli), bool))}
    results.report.findings.append(
        "Each score is from a readout trained on the other folds of images. The saved one, models/deep.safetensors, "
        f"was trained on all {len(dataset.stimuli)}; use it with model=deep model.weights=FILE."
    )
    return results
