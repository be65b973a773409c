"""The two baselines that every model stands beside, fitted for each fold of images on the other folds."""

import functools
from typing import NamedTuple

import numpy as np
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.center import center_at, fit_center
from saliency_torch.models.human import TUNING_FIXATIONS, WIDTHS, OtherObservers, candidate_bytes, candidate_densities
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.scoring.fixation_batches import FixationBatches, upload
from saliency_torch.studies.scoring.image_batches import ImageBatch, ImageBatches

BASELINES = ("center", "human")
"""The baselines' names in every table."""

CEILING = "ceiling"
"""The name of the other observers mixed with a run's best model."""


class Tuning(NamedTuple):
    """The fixations by which a kernel for the other observers is chosen.

    Attributes:
        images, rows: each one's position in `dataset.stimuli` and in `dataset.scored`, `(T,)`.
        densities: `candidate_densities` there, `(T, widths)`.
    """

    images: np.ndarray
    rows: np.ndarray
    densities: np.ndarray

    def on(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `rows` and `densities` of some images."""
        is_chosen = np.isin(self.images, images)
        return self.rows[is_chosen], self.densities[is_chosen]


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

        def fit(fold: int) -> OtherObservers:
            rows, densities = tuning.on(self.training_images(fold))
            others = upload(densities, self.fixations.device)
            return OtherObservers.fit(others, self.center_at(fold, rows))

        tuning = self.tuning
        return list(self.workspace.map(fit, range(len(self.centers))))

    def center_at(self, fold: int, rows: np.ndarray) -> Tensor:
        """A fold's centre bias at any rows of `dataset.scored`, as a multiple of the uniform density."""
        unit_points = self.fixations.unit_points[upload(rows, self.fixations.device)]
        return center_at(self.centers[fold], unit_points)

    @functools.cached_property
    def tuning(self) -> Tuning:
        """It depends on no model, so a sweep shares it through the cache."""
        device = self.fixations.device
        rows, mask = self.fixations.spaced_rows(TUNING_FIXATIONS)
        mask &= (self.fixations.observer_counts > 1)[:, None]
        positions = rows - rows[:, :1]

        def predict(batch: ImageBatch) -> tuple[np.ndarray, Tensor]:
            points, is_fixation, batch_rows = batch.fixations
            targets = upload(positions[batch.images, : points.shape[1]], device)
            observers = self.fixations.observers[batch_rows]
            return batch.images, candidate_densities(points, observers, is_fixation, targets, batch.kind.size)

        def compute() -> np.ndarray:
            table = self.fixations.points.new_empty(*rows.shape, len(WIDTHS))
            batches = self.batches.of(self.with_human, lambda _, count: candidate_bytes(count), "fitting human")
            for images, densities in self.workspace.map(predict, batches):
                table[upload(images, device), : densities.shape[1]] = densities
            return table.cpu().numpy()[mask]

        images, _ = mask.nonzero()
        return Tuning(images, rows[mask], self.workspace.remember(("tuning", self.dataset.digest, self.folds), compute))
