"""Scoring each observer's gaze models on their test saccades."""

import math

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.gaze_terms import Scene
from saliency_torch.models.grid import cell_of
from saliency_torch.models.saccades import Saccades
from saliency_torch.ops.precision import matmul
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.personalize.fit import GazeFits
from saliency_torch.studies.personalize.population import MODELS
from saliency_torch.studies.personalize.recognition import line_ups
from saliency_torch.studies.results import trial_scores
from saliency_torch.studies.scoring.saccade_batches import SaccadeBatch

METRICS = ("ig", "nss")
"""In the order that `gain_and_nss` gives them."""

_TINY = 1e-30
"""Keeps a logarithm or a quotient finite where float32 underflows."""


def gain_and_nss(scene: Scene, saccades: Saccades, edges_px: Tensor, weights: Tensor) -> Tensor:
    """Each saccade's bits over the centre prior and its NSS, `(S, K, 2)`, under its own K models `(S, K, P)`."""
    cells = len(scene.centres)
    landing = cell_of(saccades.ends, scene.grid, scene.size)
    design = scene.design(saccades.images, saccades.starts, edges_px)
    density = matmul(weights, design).softmax(2)
    at_landing = density.take_along_dim(landing[:, None, None], 2)[..., 0]

    # A scene's first term is the log of the centre prior over a uniform density.
    center_at_landing = scene.terms[0, 0, landing, None].exp() / cells
    gain = (at_landing.clamp(min=_TINY) / center_at_landing).log2()

    mean = 1 / cells
    deviation = torch.linalg.vector_norm(density.sub_(mean), dim=2) / math.sqrt(cells)
    nss = (at_landing - mean) / deviation.clamp(min=_TINY)
    return torch.stack([gain, nss], 2)


def _stack_models(fits: GazeFits, seed: int) -> tuple[Tensor, list[int]]:
    """All the weights `(observers, K, P)` that each observer is scored under, and the lengths of K's parts.

    There is a part for the repeats of each of `MODELS`, and a last one for the full models of the line-up.
    """
    observers = list(fits.by_observer.values())
    parts = [torch.stack([fit.weights[name] for fit in observers]) for name in MODELS]
    full_models = torch.stack([fit.posterior.mean for fit in observers])
    parts.append(full_models[torch.from_numpy(line_ups(len(observers), seed))])
    return torch.cat(parts, 1).float(), [part.shape[1] for part in parts]


def score_models(
    dataset: Dataset, test: pd.DataFrame, fits: GazeFits, workspace: Workspace, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """`scores.csv`, and each saccade's gain `(S, line-up)` under its observer's full model and then others'."""
    device = workspace.device
    predictors = fits.predictors
    weights, part_lengths = _stack_models(fits, seed)
    weights = weights.to(device)
    _, model_count, term_count = weights.shape
    observers = pd.Index(list(fits.by_observer)).get_indexer(test.observer_index)
    observer_of_row = torch.from_numpy(observers).to(device)

    def score(batch: SaccadeBatch) -> tuple[Tensor, Tensor]:
        scene = predictors.scene(batch.images)
        batch_observers = observer_of_row[batch.rows]
        scores = []
        for rows in scene.pieces(len(batch.rows), planes=2 * (model_count + term_count)):
            saccades = batch.saccades.take(rows)
            scores.append(gain_and_nss(scene, saccades, predictors.knots_px, weights[batch_observers[rows]]))
        *by_model, in_line_up = torch.cat(scores).split(part_lengths, 1)
        over_repeats = torch.stack([repeats.mean(1) for repeats in by_model], 1)
        return over_repeats, in_line_up[..., METRICS.index("ig")]

    saccade_scores = torch.empty(len(test), len(MODELS), len(METRICS), device=device)
    line_up_gains = torch.empty(len(test), part_lengths[-1], device=device)
    batches = predictors.features.batches(test)
    scored = workspace.track(workspace.map(score, batches), len(batches), "scoring", "batch")
    for batch, (batch_scores, batch_gains) in zip(batches, scored, strict=True):
        saccade_scores[batch.rows] = batch_scores
        line_up_gains[batch.rows] = batch_gains

    on_cpu = saccade_scores.cpu().numpy()
    values = {}
    for model, metric in np.ndindex(len(MODELS), len(METRICS)):
        values[MODELS[model], METRICS[metric]] = on_cpu[:, model, metric]
    return trial_scores(dataset, test, values), line_up_gains.cpu().numpy()
