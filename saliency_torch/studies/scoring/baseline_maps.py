"""The fitted baselines' maps. They are smooth, so a lattice of samples stands for their pixels."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from torch import Tensor

from saliency_torch.models.human import HumanMaps
from saliency_torch.models.lattice import Lattice, cells_to_separate
from saliency_torch.ops.pieces import piece_length
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.fixation_batches import Viewings
from saliency_torch.studies.scoring.image_batches import ImageBatch, ImageKind

_BYTES_A_CELL = 24
_BYTES_A_PROFILE_STEP = 12
"""An image's scratch memory: six float32 maps, and for each fixation three Gaussian profiles along each side."""

_VIEWING_BYTES_A_CELL = 16
_VIEWING_BYTES_A_PROFILE_STEP = 8
"""The same for one viewing: four maps, and two profiles."""


class HumanPrediction(NamedTuple):
    """What the other observers predict for V viewings.

    Attributes:
        samples: the density on a lattice, `(V, S)`.
        values: the density at the viewings' fixations, `(V, K)`.
    """

    viewings: Viewings
    samples: Tensor
    values: Tensor


class BaselineMaps:
    """Gives the lattice for each batch of images, and the `human` model's densities on it."""

    def __init__(self, baselines: Baselines) -> None:
        self._batches = baselines.batches
        self._fixations = baselines.fixations
        self._humans = baselines.humans

        dataset = baselines.dataset
        longest_side = max(max(stimulus.size) for stimulus in dataset.stimuli)
        self._least_cells = cells_to_separate(dataset.scored[["unit_x", "unit_y"]].to_numpy(), longest_side)

    def lattice(self, kind: ImageKind) -> Lattice:
        """A lattice that resolves both baselines, the fixation map and the crowded places of the data."""
        sigma_px = self._humans[kind.fold].sigma_px(kind.size)
        return Lattice.resolving(min(sigma_px, kind.degree_px), kind.size, self._least_cells)

    def batches(self, images: Iterable[int], label: str) -> Iterator[ImageBatch]:
        """These images in batches for work on the `lattice`, with a labelled progress bar."""

        def bytes_each(kind: ImageKind, fixations: int) -> int:
            rows, columns = self.lattice(kind).shape
            return _BYTES_A_CELL * rows * columns + _BYTES_A_PROFILE_STEP * fixations * (rows + columns)

        return self._batches.of(images, bytes_each, label)

    def human(self, batch: ImageBatch) -> HumanMaps:
        """The `human` model on a batch of images."""
        points, mask, rows = batch.fixations
        settings = self._humans[batch.kind.fold]
        observers = self._fixations.observers[rows]
        return HumanMaps(settings, points, observers, mask, batch.center, self.lattice(batch.kind))

    def predict_viewings(self, batch: ImageBatch, maps: HumanMaps) -> Iterator[HumanPrediction]:
        """Every viewing of a batch as the other observers predict it, a few at a time."""
        rows, columns = maps.lattice.shape
        profile_steps = self._fixations.longest_viewing * (rows + columns)
        bytes_each = _VIEWING_BYTES_A_CELL * rows * columns + _VIEWING_BYTES_A_PROFILE_STEP * profile_steps
        at_most = piece_length(batch.center, bytes_each)

        first_rows = batch.fixations.rows[:, :1]
        for viewings in self._fixations.of_viewings(batch.images, at_most):
            own = viewings.fixations.rows - first_rows[viewings.images]
            samples, values = maps.leave_one_out(viewings.images, own, viewings.fixations.mask)
            yield HumanPrediction(viewings, samples, values)
