"""The scores of `center` and `human`."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.metrics.inputs import standardise
from saliency_torch.models.human import read_center
from saliency_torch.ops.sorting import argsort
from saliency_torch.studies.scoring.baseline_maps import BaselineMaps, HumanPrediction
from saliency_torch.studies.scoring.baselines import BASELINES, Baselines
from saliency_torch.studies.scoring.image_batches import ImageBatch
from saliency_torch.studies.scoring.model_scores import (
    AT_FIXATIONS,
    MAP_METRICS,
    BatchScores,
    Scores,
    collect,
    score_fixations,
    score_maps,
)
from saliency_torch.studies.scoring.negatives import Negatives


def _areas_under_roc(samples: Tensor, values: Tensor, negative_counts: Tensor) -> tuple[Tensor, Tensor]:
    """The AUC and shuffled AUC of values `(V, K)`, among samples `(V, S)` that each stand for some negatives."""
    order = argsort(samples)
    ordered = samples.gather(1, order)
    below = torch.searchsorted(ordered, values)
    up_to = torch.searchsorted(ordered, values, right=True)
    auc = (below + up_to) / (2 * samples.shape[1])

    negatives_before = F.pad(negative_counts.gather(1, order).cumsum(1), (1, 0))
    negatives_below = negatives_before.gather(1, below)
    negatives_up_to = negatives_before.gather(1, up_to)
    sauc = (negatives_below + negatives_up_to) / (2 * negatives_before[:, -1:])
    return auc, sauc


def _score_viewings(predicted: HumanPrediction, negative_counts: Tensor, center: Tensor) -> Tensor:
    """`AT_FIXATIONS` `(V, K, 5)` of the other observers' densities."""
    viewings, samples, values = predicted
    _, scale = standardise(samples)
    nss = (values - samples.mean(1, keepdim=True)) * scale
    auc, sauc = _areas_under_roc(samples, values, negative_counts.index_select(0, viewings.images))
    gain = (values / read_center(center, viewings.fixations.points)).log2()
    return torch.stack([nss, auc, sauc, gain, values], -1)


def _score_center(baselines: Baselines, baseline_maps: BaselineMaps, negatives: Negatives) -> Scores:
    def score(batch: ImageBatch) -> BatchScores:
        points, mask, _ = batch.fixations
        lattice = baseline_maps.lattice(batch.kind)
        fixation_maps = lattice.gaussians(points, batch.kind.degree_px, mask)
        center = lattice.sample(batch.center).expand_as(fixation_maps)
        by_fixation = score_fixations(batch, batch.center, batch.center, negatives)
        return BatchScores(batch, by_fixation, score_maps(center, center, fixation_maps))

    batches = baseline_maps.batches(range(len(baselines.folds)), "center")
    return collect(baselines, baselines.workspace.map(score, batches))


def _score_human(baselines: Baselines, baseline_maps: BaselineMaps, negatives: Negatives) -> Scores:
    in_first_half = baselines.fixations.split_observers(baselines.seed)

    def score(batch: ImageBatch) -> BatchScores:
        points, mask, rows = batch.fixations
        maps = baseline_maps.human(batch)
        negative_counts = negatives.counts(batch, maps.lattice)

        # Each image's row ends in a spare place, which takes the viewings' padding.
        by_fixation = points.new_zeros(len(points), points.shape[1] + 1, len(AT_FIXATIONS))
        for predicted in baseline_maps.predict_viewings(batch, maps):
            images, own = predicted.viewings
            places = torch.where(own.mask, own.rows - rows[images, :1], -1)
            by_fixation[images[:, None], places] = _score_viewings(predicted, negative_counts, batch.center)

        # Each half of the observers predicts the other half's fixation map.
        first = mask & in_first_half[rows]
        second = mask & ~first
        halves = []
        for predictors, predicted_half in ((first, second), (second, first)):
            density = maps.predicted_by(predictors)
            fixation_maps = maps.lattice.gaussians(points, batch.kind.degree_px, predicted_half)
            halves.append(score_maps(density, density, fixation_maps))
        return BatchScores(batch, by_fixation[:, :-1], (halves[0] + halves[1]) / 2)

    batches = baseline_maps.batches(baselines.with_human, "human")
    return collect(baselines, baselines.workspace.map(score, batches))


def score_baselines(baselines: Baselines, negatives: Negatives) -> dict[str, Scores]:
    """The scores of `center` and `human`. They do not depend on the model, so a sweep shares them through the cache."""

    def compute() -> np.ndarray:
        """A flat row for each baseline, since the cache keeps one array."""
        baseline_maps = BaselineMaps(baselines)
        center = _score_center(baselines, baseline_maps, negatives)
        human = _score_human(baselines, baseline_maps, negatives)
        return np.stack([np.concatenate(center, axis=None), np.concatenate(human, axis=None)])

    key = "baselines", baselines.dataset.digest, baselines.folds, baselines.seed
    scores = {}
    for name, flat in zip(BASELINES, baselines.workspace.remember(key, compute), strict=True):
        by_fixation, by_image = np.split(flat, [len(AT_FIXATIONS) * len(baselines.fixations.points)])
        scores[name] = Scores(by_fixation.reshape(-1, len(AT_FIXATIONS)), by_image.reshape(-1, len(MAP_METRICS)))
    return scores
