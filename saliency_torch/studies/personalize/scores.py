"""Scoring personal gaze models on the test saccades, and recognising observers by them."""

import math
from collections import defaultdict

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
from saliency_torch.studies.personalize.features import Stage
from saliency_torch.studies.personalize.population import Adapted
from saliency_torch.studies.results import trial_scores
from saliency_torch.studies.scoring.saccade_batches import SaccadeBatch

LINE_UP = 16
"""An observer is to be picked out of this many, or out of all where there are no more."""

_RECOGNITION_IMAGES = (1, 2, 5, 10, 20, 50)


def gain_and_nss(scene: Scene, saccades: Saccades, edges_px: Tensor, weights: Tensor) -> Tensor:
    """Each saccade's bits over the centre prior and its NSS, `(S, K, 2)`, under its own K models `(S, K, P)`."""
    cells = len(scene.centres)
    landing = cell_of(saccades.ends, scene.grid, scene.size)
    density = matmul(weights, scene.design(saccades.images, saccades.starts, edges_px)).softmax(2)
    hit = density.take_along_dim(landing[:, None, None], 2)[..., 0]
    center = scene.terms[0, 0, landing, None].exp() / cells
    gain = (hit.clamp(min=1e-30) / center).log2()
    deviation = torch.linalg.vector_norm(density.sub_(1 / cells), dim=2) / math.sqrt(cells)
    nss = (hit - 1 / cells) / deviation.clamp(min=1e-30)
    return torch.stack([gain, nss], 2)


def _line_ups(people: int, seed: int) -> np.ndarray:
    """For each observer, their own position and then some others'. Everyone is in equally many line-ups."""
    circle = np.random.default_rng([seed, 2]).permutation(people)
    seats = circle.argsort()[:, None] + np.arange(min(LINE_UP, people))
    return circle[seats % people]


def score_models(
    dataset: Dataset, test: pd.DataFrame, stage: Stage, fits: dict[int, Adapted], workspace: Workspace, seed: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """`scores.csv`, and each saccade's gain `(S, line-up)` under its observer's full model and then others'."""
    device = workspace.device
    draws = {name: len(weights) for name, weights in next(iter(fits.values())).weights.items()}
    own = torch.stack([torch.cat(list(fit.weights.values())) for fit in fits.values()])
    full = torch.stack([fit.posterior.mean for fit in fits.values()])
    line_ups = torch.from_numpy(_line_ups(len(fits), seed))
    models = torch.cat([own, full[line_ups]], 1).float().to(device)
    observers = torch.from_numpy(pd.Index(list(fits)).get_indexer(test.observer_index)).to(device)

    def score(batch: SaccadeBatch) -> tuple[Tensor, Tensor]:
        scene = stage.scene(batch.images)
        who = observers[batch.rows]
        pieces = scene.pieces(len(who), 2 * (models.shape[1] + models.shape[2]))
        scores = [gain_and_nss(scene, batch.saccades.take(rows), stage.knots, models[who[rows]]) for rows in pieces]
        *by_model, in_line_up = torch.cat(scores).split([*draws.values(), line_ups.shape[1]], 1)
        return torch.stack([repeats.mean(1) for repeats in by_model], 1), in_line_up[..., 0]

    means = torch.empty(len(test), len(draws), 2, device=device)
    gains = torch.empty(len(test), line_ups.shape[1], device=device)
    batches = stage.batches(test)
    scored = workspace.track(workspace.map(score, batches), len(batches), "scoring", "batch")
    for batch, result in zip(batches, scored, strict=True):
        means[batch.rows], gains[batch.rows] = result
    columns = means.cpu().numpy()
    values = {
        (name, metric): columns[:, i, j] for i, name in enumerate(draws) for j, metric in enumerate(("ig", "nss"))
    }
    return trial_scores(dataset, test, values), gains.cpu().numpy()


def recognition_rates(test: pd.DataFrame, gains: np.ndarray, seed: int) -> pd.Series:
    """By the number of test images, how often their saccades are likeliest under their own observer's model."""
    rng = np.random.default_rng(seed)
    by_trial = pd.DataFrame(gains).groupby([test.observer_index.to_numpy(), test.image.to_numpy()]).sum()
    rates = defaultdict(list)
    for _, trials in by_trial.groupby(level=0):
        for count in _RECOGNITION_IMAGES:
            if count <= len(trials):
                shuffled = rng.permutation(trials.to_numpy())[: len(trials) // count * count]
                evidence = shuffled.reshape(-1, count, gains.shape[1]).sum(1)
                rates[count].append((evidence[:, 0] > evidence[:, 1:].max(1)).mean())
    return pd.Series({count: np.mean(shares) for count, shares in rates.items()})
