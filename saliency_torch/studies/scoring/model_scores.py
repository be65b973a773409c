"""Scoring a model's maps with all seven metrics, a batch of images at a time."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch import metrics
from saliency_torch.models.calibration import SAMPLES, Calibration, read_levels
from saliency_torch.models.fixation_map import fixation_maps
from saliency_torch.models.lattice import Lattice
from saliency_torch.studies.scoring.baselines import Baselines, ImageBatch, ImageKind
from saliency_torch.studies.scoring.fixation_batches import put_by_row, upload
from saliency_torch.studies.scoring.held_out import HeldOutMaps

FIXATION_METRICS = ("nss", "auc", "sauc", "ig")
MAP_METRICS = ("cc", "sim", "kl")

_MOST_NEGATIVES = 100_000
_MOST_CALIBRATION_IMAGES = 300


class Scores(NamedTuple):
    """One model's scores. NaN is not scored.

    Attributes:
        by_fixation: `FIXATION_METRICS` for each row of `dataset.scored`, `(N, 4)`.
        by_image: `MAP_METRICS` for each image, `(images, 3)`.
    """

    by_fixation: np.ndarray
    by_image: np.ndarray


class BatchScores(NamedTuple):
    """A batch's `FIXATION_METRICS` `(B, K, 4)` and `MAP_METRICS` `(B, 3)`."""

    batch: ImageBatch
    by_fixation: Tensor
    by_image: Tensor


def collect(baselines: Baselines, parts: Iterable[BatchScores]) -> Scores:
    """Put the batches' scores in the data's order. They stay on the device until all are there."""
    points = baselines.fixations.points
    by_fixation = points.new_full((len(points) + 1, len(FIXATION_METRICS)), torch.nan)
    by_image = points.new_full((len(baselines.folds), len(MAP_METRICS)), torch.nan)
    for part in parts:
        put_by_row(by_fixation, part.batch.fixations, part.by_fixation)
        by_image[upload(part.batch.images, points.device)] = part.by_image
    return Scores(by_fixation[:-1].cpu().numpy(), by_image.cpu().numpy())


class Negatives:
    """What shuffled AUC ranks an image's fixations against: those on the other images, from one seeded pool."""

    def __init__(self, baselines: Baselines) -> None:
        fixations = baselines.fixations
        generator = torch.Generator().manual_seed(baselines.seed)
        shuffled = torch.randperm(len(fixations.points), generator=generator).numpy()
        is_pooled = np.zeros(len(shuffled), bool)
        is_pooled[shuffled[:_MOST_NEGATIVES]] = True
        self._is_pooled = upload(is_pooled, fixations.device)
        self._unit_points = fixations.unit_points

        # A map is read quickest from top to bottom, and at points whose x and y each lie together in memory.
        pooled = np.flatnonzero(is_pooled)
        from_top = pooled[baselines.dataset.scored.unit_y.to_numpy()[pooled].argsort()]
        self._pool = fixations.unit_points[upload(from_top, fixations.device)].T.contiguous().T

    def _split(self, batch: ImageBatch) -> tuple[Tensor, Tensor, Tensor]:
        """In a batch's pixels: the pool `(M, 2)`, its own fixations `(B, K, 2)`, and which are in the pool."""
        height, width = batch.kind.size
        extent = upload(np.array([width, height], np.float32), self._pool.device)
        _, mask, rows = batch.fixations
        return self._pool * extent, self._unit_points[rows] * extent, mask & self._is_pooled[rows]

    def sauc(self, batch: ImageBatch, maps: Tensor) -> Tensor:
        """Each fixation's shuffled AUC `(B, K)`, on each image's map or on one map `(1, 1, H, W)` for all."""
        pool, own, is_pooled = self._split(batch)
        points = batch.fixations.points
        against_pool = metrics.sauc(maps, points.view(len(maps), -1, 2), pool[None], per_fixation=True)
        each_map = maps.expand(len(points), -1, -1, -1)
        against_own = metrics.sauc(each_map, points, own, negatives_mask=is_pooled, per_fixation=True)

        # The area is a mean over the negatives, so an image's own fixations can be taken out of it.
        own_count = is_pooled.sum(1, keepdim=True)
        own_total = torch.where(own_count > 0, own_count * against_own.double(), 0)
        pool_total = len(pool) * against_pool.view_as(against_own).double()
        other_count = len(pool) - own_count
        areas = ((pool_total - own_total) / other_count).clamp(0, 1)
        return torch.where(other_count > 0, areas, torch.nan).float()

    def counts(self, batch: ImageBatch, lattice: Lattice) -> Tensor:
        """How many of each image's negatives lie in each cell of a lattice, `(B, S)`."""
        pool, own, is_pooled = self._split(batch)
        rows, columns = lattice.shape
        counts = pool.new_zeros(rows * columns).index_add_(0, lattice.cell_of(pool), pool.new_ones(len(pool)))
        return counts.repeat(len(own), 1).scatter_add_(1, lattice.cell_of(own), -is_pooled.float())


def score_fixations(batch: ImageBatch, maps: Tensor, densities: Tensor, negatives: Negatives) -> Tensor:
    """`FIXATION_METRICS` `(B, K, 4)` of each image's map, or of one for all. `densities` serve the gain."""
    count, length, _ = batch.fixations.points.shape
    points = batch.fixations.points.view(len(maps), -1, 2)
    scores = [
        metrics.nss(maps, points, per_fixation=True),
        metrics.auc(maps, points, per_fixation=True),
        negatives.sauc(batch, maps),
        metrics.ig(densities, points, batch.center, per_fixation=True),
    ]
    return torch.stack([score.view(count, length) for score in scores], -1)


def score_maps(maps: Tensor, densities: Tensor, targets: Tensor) -> Tensor:
    """`MAP_METRICS` `(B, 3)` against fixation maps. `densities` serve KL."""
    scores = [metrics.cc(maps, targets), metrics.sim(maps, targets), metrics.kl(densities, targets)]
    return torch.stack(scores, -1)


def _full_size_bytes(kind: ImageKind, fixations: int) -> int:
    height, width = kind.size
    return 32 * height * width + 12 * fixations * (height + width) + 24 * _MOST_NEGATIVES


def calibrate(baselines: Baselines, maps: HeldOutMaps) -> list[Calibration]:
    """For each fold, the way from a map to a density that suits the other folds."""
    fixations, workspace = baselines.fixations, baselines.workspace
    training = []
    for fold in range(len(baselines.centers)):
        others = np.flatnonzero(baselines.folds != fold)
        spacing = math.ceil(len(others) / _MOST_CALIBRATION_IMAGES)
        training.append(others[::spacing])

    def read(batch: ImageBatch) -> tuple[ImageBatch, Tensor, Tensor]:
        return batch, *read_levels(maps.batch(batch.images), batch.fixations.points)

    sampled = fixations.points.new_empty(len(baselines.folds), SAMPLES)
    fixated = fixations.points.new_empty(len(fixations.points) + 1)
    batches = baselines.batches(np.unique(np.concatenate(training)), _full_size_bytes, "calibrating")
    for batch, at_samples, at_fixations in workspace.map(read, batches):
        sampled[upload(batch.images, fixations.device)] = at_samples
        put_by_row(fixated, batch.fixations, at_fixations)

    def fit(fold: int) -> Calibration:
        images = training[fold]
        rows = fixations.rows_of(images)
        counts = upload(fixations.fixation_counts[images], fixations.device)
        at_samples = sampled[upload(images, fixations.device)]
        return Calibration.fit(at_samples, counts, fixated[rows], fixations.unit_points[rows], baselines.centers[fold])

    return list(workspace.map(fit, range(len(training))))


def score_model(baselines: Baselines, maps: HeldOutMaps, negatives: Negatives) -> Scores:
    """A model's scores, from every pixel of its maps."""
    maps.prepare()
    calibrations = None if maps.refitted else calibrate(baselines, maps)

    def score(batch: ImageBatch) -> BatchScores:
        size, fold, degree_px = batch.kind
        points, mask, _ = batch.fixations
        predicted = maps.batch(batch.images)
        densities = predicted if calibrations is None else calibrations[fold].density(predicted, batch.log_center)
        targets = fixation_maps(points, mask, degree_px, size)
        by_fixation = score_fixations(batch, predicted, densities, negatives)
        return BatchScores(batch, by_fixation, score_maps(predicted, densities, targets))

    batches = baselines.batches(range(len(baselines.folds)), _full_size_bytes, "scoring")
    return collect(baselines, baselines.workspace.map(score, batches))
