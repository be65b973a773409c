"""The two baselines that every model stands beside, fitted for each fold of images on the other folds."""

import functools
import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.center import center_density, fit_center
from saliency_torch.models.human import CANDIDATES, HumanMaps, OtherObservers, candidate_bytes, candidate_likelihoods
from saliency_torch.models.lattice import Lattice, cells_to_separate
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.resample import Size
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.scoring.fixation_batches import FixationBatches, Fixations, Trials

_DEGREE_IF_UNKNOWN = 0.03
"""A degree as a share of the image's longer side, where the data does not say."""


class ImageKind(NamedTuple):
    """What the images of a batch have in common.

    Attributes:
        size: their height and width.
        fold: which of the fitted baselines serve them.
        degree_px: one degree of visual angle, in their pixels.
    """

    size: Size
    fold: int
    degree_px: float


_BytesEach = Callable[[ImageKind, int], int]


class ImageBatch(NamedTuple):
    """Images of one kind.

    Attributes:
        images: their positions in `dataset.stimuli`.
        fixations: a row for each image.
        center: the centre density `(1, 1, H, W)` of their fold.
        log_center: its logarithm.
    """

    kind: ImageKind
    images: np.ndarray
    fixations: Fixations
    center: Tensor
    log_center: Tensor


class HumanTrials(NamedTuple):
    """What the others predict for T trials: the density on a lattice `(T, S)` and at the fixations `(T, K)`."""

    trials: Trials
    samples: Tensor
    values: Tensor


class Baselines:
    """Splits the images into folds, and fits the baselines for each fold on the others.

    Attributes:
        folds: each image's fold.
        centers: each fold's centre bias, from `fit_center`.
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

    def _fit_center(self, fold: int) -> Tensor:
        rows = self.fixations.rows_of(np.flatnonzero(self.folds != fold))
        return fit_center(self.fixations.unit_points[rows], self.fixations.images[rows])

    def _kind_of(self, image: int) -> ImageKind:
        stimulus = self.dataset.stimuli[image]
        if self.dataset.pixels_per_degree:
            degree_px = self.dataset.pixels_per_degree / stimulus.zoom
        else:
            degree_px = _DEGREE_IF_UNKNOWN * max(stimulus.size)
        return ImageKind(stimulus.size, int(self.folds[image]), max(degree_px, 0.5))

    def _plan(self, images: Iterable[int], bytes_each: _BytesEach) -> Iterator[tuple[ImageKind, np.ndarray]]:
        counts = self.fixations.fixation_counts
        by_kind = defaultdict(list)
        for image in sorted(images, key=lambda image: -counts[image]):
            by_kind[self._kind_of(image)].append(image)

        for kind in sorted(by_kind):
            waiting = np.array(by_kind[kind])
            while len(waiting):
                # The first image has the most fixations, and the others are padded to match it.
                length = piece_length(self.fixations.points, bytes_each(kind, int(counts[waiting[0]])))
                yield kind, waiting[:length]
                waiting = waiting[length:]

    def batches(self, images: Iterable[int], bytes_each: _BytesEach, label: str) -> Iterator[ImageBatch]:
        """These images in batches that suit the device's memory. Like images go together, whatever their order.

        Args:
            images: positions in `dataset.stimuli`.
            bytes_each: the work's scratch memory for one image, from its kind and its number of fixations.
            label: for the progress bar.
        """
        plan = list(self._plan(images, bytes_each))
        tracked = self.workspace.track(plan, len(plan), label, "batch")
        for kind, run in itertools.groupby(tracked, operator.itemgetter(0)):
            center = center_density(self.centers[kind.fold], kind.size)
            log_center = center.log()
            for _, batch in run:
                yield ImageBatch(kind, batch, self.fixations.of_images(batch), center, log_center)

    @functools.cached_property
    def humans(self) -> list[OtherObservers]:
        """The `human` model's settings for each fold."""

        def likelihoods(batch: ImageBatch) -> tuple[int, Tensor]:
            points, mask, rows = batch.fixations
            by_image = candidate_likelihoods(points, self.fixations.observers[rows], mask, batch.center)
            return batch.kind.fold, by_image.sum(0, dtype=torch.float64)

        folds = range(len(self.centers))
        totals = self.centers[0].new_zeros(len(folds), *CANDIDATES, dtype=torch.float64)
        batches = self.batches(self.with_human, lambda _, fixations: candidate_bytes(fixations), "fitting human")
        for fold, total in self.workspace.map(likelihoods, batches):
            totals[fold] += total
        by_fold = totals.cpu().numpy()
        return [OtherObservers.best(np.delete(by_fold, fold, axis=0).sum(0)) for fold in folds]

    @functools.cached_property
    def _least_cells(self) -> int:
        longest_side = max(max(stimulus.size) for stimulus in self.dataset.stimuli)
        return cells_to_separate(self.dataset.scored[["unit_x", "unit_y"]].to_numpy(), longest_side)

    def lattice(self, kind: ImageKind) -> Lattice:
        """A lattice that resolves both baselines, the fixation map and the crowded places of the data."""
        sigma_px = self.humans[kind.fold].sigma_px(kind.size)
        return Lattice.resolving(min(sigma_px, kind.degree_px), kind.size, self._least_cells)

    def lattice_batches(self, images: Iterable[int], label: str) -> Iterator[ImageBatch]:
        """`batches` for work on the `lattice`."""

        def bytes_each(kind: ImageKind, fixations: int) -> int:
            rows, columns = self.lattice(kind).shape
            return 24 * rows * columns + 12 * fixations * (rows + columns)

        return self.batches(images, bytes_each, label)

    def human_maps_of(self, batch: ImageBatch) -> HumanMaps:
        """The `human` model on a batch of images."""
        points, mask, rows = batch.fixations
        settings, observers = self.humans[batch.kind.fold], self.fixations.observers[rows]
        return HumanMaps(settings, points, observers, mask, batch.center, self.lattice(batch.kind))

    def predict_trials(self, batch: ImageBatch, maps: HumanMaps) -> Iterator[HumanTrials]:
        """Every trial of a batch as the other observers predict it, some at a time."""
        rows, columns = maps.lattice.shape
        profiles = self.fixations.longest_trial * (rows + columns)
        at_most = piece_length(batch.center, 16 * rows * columns + 8 * profiles)
        first_rows = batch.fixations.rows[:, :1]
        for trials in self.fixations.of_trials(batch.images, at_most):
            own = trials.fixations.rows - first_rows[trials.images]
            yield HumanTrials(trials, *maps.leave_one_out(trials.images, own, trials.fixations.mask))
