"""A data set's images in batches that share a size and a fold, and that suit the device's memory."""

import itertools
import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.center import center_density
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.resample import Size
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.scoring.fixation_batches import FixationBatches, Fixations

_DEGREE_IF_UNKNOWN = 0.03
"""A degree as a share of the image's longer side, where the data does not say."""

_LEAST_DEGREE_PX = 0.5
"""A narrower Gaussian could fall between the pixels' centres."""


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


BytesEach = Callable[[ImageKind, int], int]
"""Some work's scratch memory for one image, from its kind and its number of fixations."""


def degree_in_pixels(dataset: Dataset, image: int) -> float:
    """One degree of visual angle in an image's own pixels, or what stands for it where the data does not say."""
    stimulus = dataset.stimuli[image]
    if dataset.pixels_per_degree:
        degree_px = dataset.pixels_per_degree / stimulus.zoom
    else:
        degree_px = _DEGREE_IF_UNKNOWN * max(stimulus.size)
    return max(degree_px, _LEAST_DEGREE_PX)


def _kinds(dataset: Dataset, folds: np.ndarray) -> list[ImageKind]:
    return [
        ImageKind(dataset.stimuli[image].size, fold, degree_in_pixels(dataset, image))
        for image, fold in enumerate(folds.tolist())
    ]


class ImageBatches:
    """Groups images for work that needs their fixations and their fold's centre density.

    Args:
        folds: each image's fold.
        centers: each fold's centre bias, from `fit_center`.
    """

    def __init__(
        self,
        dataset: Dataset,
        workspace: Workspace,
        fixations: FixationBatches,
        folds: np.ndarray,
        centers: Sequence[Tensor],
    ) -> None:
        self._kinds = _kinds(dataset, folds)
        self._workspace = workspace
        self._fixations = fixations
        self._centers = centers

    def of(self, images: Iterable[int], bytes_each: BytesEach, label: str) -> Iterator[ImageBatch]:
        """These images in batches. Like images go together, whatever their order.

        Args:
            images: positions in `dataset.stimuli`.
            bytes_each: decides how many images a batch holds.
            label: for the progress bar.
        """
        plan = list(self._plan(images, bytes_each))
        tracked = self._workspace.track(plan, len(plan), label, "batch")
        for kind, run in itertools.groupby(tracked, operator.itemgetter(0)):
            center = center_density(self._centers[kind.fold], kind.size)
            log_center = center.log()
            for _, batch in run:
                yield ImageBatch(kind, batch, self._fixations.of_images(batch), center, log_center)

    def _plan(self, images: Iterable[int], bytes_each: BytesEach) -> Iterator[tuple[ImageKind, np.ndarray]]:
        counts = self._fixations.fixation_counts
        by_kind = defaultdict(list)
        for image in sorted(images, key=lambda image: -counts[image]):
            by_kind[self._kinds[image]].append(image)

        for kind in sorted(by_kind):
            waiting = np.array(by_kind[kind])
            while len(waiting):
                # The first image has the most fixations, and the others are padded to match it.
                most_fixations = int(counts[waiting[0]])
                length = piece_length(self._fixations.points, bytes_each(kind, most_fixations))
                yield kind, waiting[:length]
                waiting = waiting[length:]
