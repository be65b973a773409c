"""The two baselines that every model stands beside, fitted for each fold of images on the other folds."""

import functools

import numpy as np
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.center import fit_center
from saliency_torch.models.human import CANDIDATES, OtherObservers, candidate_bytes, candidate_likelihoods
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.scoring.fixation_batches import FixationBatches
from saliency_torch.studies.scoring.image_batches import ImageBatch, ImageBatches

BASELINES = ("center", "human")
"""The baselines' names in every table."""


class Baselines:
    """Splits the images into folds, and fits the baselines for each fold on the others.

    Args:
        folds: how many.
        seed: decides the folds.

    Attributes:
        folds: each image's fold.
        fixations: the scored fixations, on the device.
        centers: each fold's centre bias, from `fit_center`.
        batches: groups the images for scoring.
        with_human: the images that have a `human` baseline, which takes two observers.
    """

    def __init__(self, dataset: Dataset, workspace: Workspace, folds: int, seed: int) -> None:
        self.dataset = dataset
        self.workspace = workspace
        self.seed = seed
        self.folds = dataset.folds(folds, seed)
        self.fixations = FixationBatches(dataset, workspace.device)
        self.with_human = np.flatnonzero(self.fixations.observer_counts > 1)

        workspace.expect(dataset.stimuli)
        self.centers = list(workspace.map(self._fit_center, range(self.folds.max() + 1)))
        self.batches = ImageBatches(dataset, workspace, self.fixations, self.folds, self.centers)

    def training_images(self, fold: int) -> np.ndarray:
        """The images that a fit for this fold may see, as positions in `dataset.stimuli`."""
        return np.flatnonzero(self.folds != fold)

    def _fit_center(self, fold: int) -> Tensor:
        rows = self.fixations.rows_of(self.training_images(fold))
        return fit_center(self.fixations.unit_points[rows], self.fixations.pictures[rows])

    @functools.cached_property
    def humans(self) -> list[OtherObservers]:
        """The `human` model's settings for each fold. They are fitted only where its scores are not cached."""
        by_fold = self._human_likelihoods()
        settings = []
        for fold in range(len(by_fold)):
            of_other_folds = np.delete(by_fold, fold, axis=0)
            settings.append(OtherObservers.best(of_other_folds.sum(0)))
        return settings

    def _human_likelihoods(self) -> np.ndarray:
        """The log-likelihood of each fold's fixations under each candidate setting, `(folds, widths, shares)`."""

        def likelihoods(batch: ImageBatch) -> tuple[int, Tensor]:
            points, mask, rows = batch.fixations
            by_image = candidate_likelihoods(points, self.fixations.observers[rows], mask, batch.center)
            return batch.kind.fold, by_image.sum(0, dtype=torch.float64)

        totals = self.centers[0].new_zeros(len(self.centers), *CANDIDATES, dtype=torch.float64)
        batches = self.batches.of(self.with_human, lambda _, fixations: candidate_bytes(fixations), "fitting human")
        for fold, total in self.workspace.map(likelihoods, batches):
            totals[fold] += total
        return totals.cpu().numpy()
