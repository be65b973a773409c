"""Scoring a model's maps with all seven metrics, a batch of images at a time."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch import metrics
from saliency_torch.metrics.inputs import locate, raise_to_zero
from saliency_torch.models.calibration import Calibration
from saliency_torch.models.fixation_map import fixation_maps
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.fixation_batches import put_by_row, upload
from saliency_torch.studies.scoring.held_out import HeldOutMaps
from saliency_torch.studies.scoring.image_batches import ImageBatch, ImageKind
from saliency_torch.studies.scoring.negatives import MOST_NEGATIVES, Negatives

FIXATION_METRICS = ("nss", "auc", "sauc", "ig")
MAP_METRICS = ("cc", "sim", "kl")

AT_FIXATIONS = (*FIXATION_METRICS, "value")
"""What is kept for each fixation: its scores, and the map's own value there."""


class Scores(NamedTuple):
    """One model's scores. NaN is not scored.

    Attributes:
        by_fixation: `AT_FIXATIONS` for each row of `dataset.scored`, `(N, 5)`.
        by_image: `MAP_METRICS` for each image, `(images, 3)`.
    """

    by_fixation: np.ndarray
    by_image: np.ndarray

    def at_fixations(self, name: str) -> np.ndarray:
        """One of `AT_FIXATIONS`, `(N,)`."""
        return self.by_fixation[:, AT_FIXATIONS.index(name)]


class BatchScores(NamedTuple):
    """A batch's `AT_FIXATIONS` `(B, K, 5)` and `MAP_METRICS` `(B, 3)`."""

    batch: ImageBatch
    by_fixation: Tensor
    by_image: Tensor


def collect(baselines: Baselines, parts: Iterable[BatchScores]) -> Scores:
    """Put the batches' scores in the data's order. They stay on the device until all are there."""
    points = baselines.fixations.points
    by_fixation = points.new_full((len(points) + 1, len(AT_FIXATIONS)), torch.nan)
    by_image = points.new_full((len(baselines.folds), len(MAP_METRICS)), torch.nan)
    for part in parts:
        put_by_row(by_fixation, part.batch.fixations, part.by_fixation)
        by_image[upload(part.batch.images, points.device)] = part.by_image
    return Scores(by_fixation[:-1].cpu().numpy(), by_image.cpu().numpy())


def score_fixations(batch: ImageBatch, maps: Tensor, densities: Tensor, negatives: Negatives) -> Tensor:
    """`AT_FIXATIONS` `(B, K, 5)` of each image's map, or of one for all. `densities` serve the gain."""
    count, length, _ = batch.fixations.points.shape
    points = batch.fixations.points.view(len(maps), -1, 2)
    pixel_index, _ = locate(maps, points, None)
    scores = [
        metrics.nss(maps, points, per_fixation=True),
        metrics.auc(maps, points, per_fixation=True),
        negatives.sauc(batch, maps),
        metrics.ig(densities, points, batch.center, per_fixation=True),
        maps.flatten(1).gather(1, pixel_index),
    ]
    return torch.stack([score.view(count, length) for score in scores], -1)


def score_maps(maps: Tensor, densities: Tensor, targets: Tensor) -> Tensor:
    """`MAP_METRICS` `(B, 3)` against fixation maps. `densities` serve KL."""
    overlap = metrics.sim(raise_to_zero(maps), targets)  # A user's model may give z-scores or logits.
    scores = [metrics.cc(maps, targets), overlap, metrics.kl(densities, targets)]
    return torch.stack(scores, -1)


def full_size_bytes(kind: ImageKind, fixations: int) -> int:
    """The scratch memory for work on every pixel of one image's map."""
    height, width = kind.size
    for_maps = 32 * height * width
    for_gaussian_profiles = 12 * fixations * (height + width)
    for_negatives = 24 * MOST_NEGATIVES
    return for_maps + for_gaussian_profiles + for_negatives


def score_model(
    baselines: Baselines, maps: HeldOutMaps, calibrations: Sequence[Calibration] | None, negatives: Negatives
) -> Scores:
    """A model's scores, from every pixel of its maps.

    Args:
        maps: after `prepare`.
        calibrations: each fold's way from a map to a density, or None if the maps are densities already.
    """

    def score(batch: ImageBatch) -> BatchScores:
        size, fold, degree_px = batch.kind
        points, mask, _ = batch.fixations
        predicted = maps.batch(batch.images)
        densities = predicted if calibrations is None else calibrations[fold].density(predicted, batch.log_center)
        targets = fixation_maps(points, mask, degree_px, size)
        by_fixation = score_fixations(batch, predicted, densities, negatives)
        return BatchScores(batch, by_fixation, score_maps(predicted, densities, targets))

    batches = baselines.batches.of(range(len(baselines.folds)), full_size_bytes, "scoring")
    return collect(baselines, baselines.workspace.map(score, batches))
