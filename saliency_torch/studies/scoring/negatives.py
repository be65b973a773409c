"""The negatives of shuffled AUC."""

import numpy as np
import torch
from torch import Tensor

from saliency_torch import metrics
from saliency_torch.models.lattice import Lattice
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.fixation_batches import upload
from saliency_torch.studies.scoring.image_batches import ImageBatch

MOST_NEGATIVES = 100_000
"""The size of the pool, where the data has more fixations than this."""

_LAST_INSIDE = 1 - 2**-22
"""In float32, a share of a side that is nearer to 1 can be rounded off the image."""


class Negatives:
    """What shuffled AUC ranks an image's fixations against: those on other pictures, from one seeded pool."""

    def __init__(self, baselines: Baselines) -> None:
        fixations = baselines.fixations
        generator = torch.Generator().manual_seed(baselines.seed)
        shuffled = torch.randperm(len(fixations.points), generator=generator).numpy()
        is_pooled = np.zeros(len(shuffled), bool)
        is_pooled[shuffled[:MOST_NEGATIVES]] = True
        self._is_pooled = upload(is_pooled, fixations.device)
        self._fixations = fixations

        # A map is read quickest from top to bottom, and at points whose x and y each lie together in memory.
        pooled = np.flatnonzero(is_pooled)
        unit_y = baselines.dataset.scored.unit_y.to_numpy()
        from_top = pooled[unit_y[pooled].argsort()]
        pool = fixations.unit_points[upload(from_top, fixations.device)].clamp(max=_LAST_INSIDE)
        self._pool = pool.T.contiguous().T

    def _split(self, batch: ImageBatch) -> tuple[Tensor, Tensor, Tensor]:
        """In a batch's pixels: the pool `(M, 2)`, its pictures' own fixations `(B, K, 2)`, and which are pooled."""
        height, width = batch.kind.size
        extent = upload(np.array([width, height], np.float32), self._pool.device)
        _, mask, rows = self._fixations.of_pictures(batch.images)
        own = self._fixations.unit_points[rows].clamp(max=_LAST_INSIDE)
        return self._pool * extent, own * extent, mask & self._is_pooled[rows]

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
        in_pool = pool.new_zeros(rows * columns)
        in_pool.index_add_(0, lattice.cell_of(pool), pool.new_ones(len(pool)))

        # An image's own fixations are not among its negatives.
        by_image = in_pool.repeat(len(own), 1)
        return by_image.scatter_add_(1, lattice.cell_of(own), -is_pooled.float())
