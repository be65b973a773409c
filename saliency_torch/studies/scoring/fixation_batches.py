"""A data set's scored fixations on the device, as padded batches of images or of viewings.

A viewing is all of one observer's fixations on one image. It spans several trials if they saw the image more than
once, and it is what the `human` baseline leaves out.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.runtime import devices
from saliency_torch.studies.results import column_of, points_of


class Fixations(NamedTuple):
    """The fixations of some images or viewings, padded to one length.

    Attributes:
        points: `(B, K, 2)` in pixels. The padding comes last, and repeats a real point.
        mask: `(B, K)`, false for the padding.
        rows: `(B, K)`, each point's row in `dataset.scored`.
    """

    points: Tensor
    mask: Tensor
    rows: Tensor


class Viewings(NamedTuple):
    """Some viewings of a batch of images.

    Attributes:
        images: `(V,)`, each viewing's image as a position in the batch.
        fixations: `(V, K)`.
    """

    images: Tensor
    fixations: Fixations


def upload(array: np.ndarray, device: torch.device) -> Tensor:
    """An array on the device, without waiting for the work that is queued there."""
    return devices.upload([array], device)[0]


def put_by_row(table: Tensor, fixations: Fixations, values: Tensor) -> None:
    """Write `(B, K, ...)` values into their rows of a table that ends in a spare row, which takes the padding."""
    table[torch.where(fixations.mask, fixations.rows, len(table) - 1)] = values


class FixationBatches:
    """Who looked where in each image. Batches are laid out on the host, so that making one never waits for a GPU.

    Attributes:
        points, unit_points: `(N, 2)` for the rows of `dataset.scored`, in pixels and as shares of the image's sides.
        images, observers: `(N,)`, as positions in `dataset.stimuli` and `dataset.observers`.
        pictures: `(N,)`, a number that an image shares with its copies.
        fixation_counts, observer_counts: how many each image has.
        longest_viewing: the most fixations that an observer has on an image.
    """

    def __init__(self, dataset: Dataset, device: torch.device) -> None:
        rows = dataset.scored
        self.device = device
        self.points = points_of(rows, device)
        self.unit_points = points_of(rows, device, ("unit_x", "unit_y"))
        self.images = column_of(rows, "image", device)
        self.observers = column_of(rows, "observer_index", device)

        images = rows.image.to_numpy()
        self.fixation_counts = np.bincount(images, minlength=len(dataset.stimuli))
        self._first_row = _starts(self.fixation_counts)

        self._picture_of_image = dataset.pictures
        pictures = dataset.pictures[images]
        self.pictures = upload(pictures, device)
        self._rows_by_picture = np.argsort(pictures, kind="stable")
        self._picture_lengths = np.bincount(pictures)
        self._picture_starts = _starts(self._picture_lengths)

        # Viewings are numbered by image, and then by observer.
        keys = images * len(dataset.observers) + rows.observer_index.to_numpy()
        viewings, self._viewing_of_row = np.unique(keys, return_inverse=True)
        self._viewing_lengths = np.bincount(self._viewing_of_row)
        self._rows_by_viewing = np.argsort(keys, kind="stable")
        self._viewing_starts = _starts(self._viewing_lengths)
        self.longest_viewing = int(self._viewing_lengths.max())
        self.observer_counts = np.bincount(viewings // len(dataset.observers), minlength=len(dataset.stimuli))
        self._first_viewing = _starts(self.observer_counts)

    def rows_of(self, images: Sequence[int] | np.ndarray) -> Tensor:
        """The rows of `dataset.scored` that belong to these images, one image after another."""
        chosen = np.asarray(images)
        counts = self.fixation_counts[chosen]
        shifts = self._first_row[chosen] - _starts(counts)
        return upload(np.arange(counts.sum()) + shifts.repeat(counts), self.device)

    def of_images(self, images: Sequence[int] | np.ndarray) -> Fixations:
        """A row for each image, with all of its fixations in the order of `dataset.scored`."""
        chosen = np.asarray(images)
        rows, mask = _padded_ranges(self._first_row[chosen], self.fixation_counts[chosen])
        return self._fixations(rows, mask)

    def spaced_rows(self, at_most: int) -> tuple[np.ndarray, np.ndarray]:
        """For each image, `at_most` evenly spaced rows of `dataset.scored`, padded with its first, and their mask."""
        spacing = np.ceil(self.fixation_counts / at_most).astype(int)
        counts = np.ceil(self.fixation_counts / spacing).astype(int)
        steps, mask = _padded_ranges(np.zeros_like(counts), counts)
        return self._first_row[:, None] + spacing[:, None] * steps, mask

    def of_pictures(self, images: Sequence[int] | np.ndarray) -> Fixations:
        """A row for each image, with the fixations on it and on its copies, each in its own image's pixels."""
        pictures = self._picture_of_image[np.asarray(images)]
        index, mask = _padded_ranges(self._picture_starts[pictures], self._picture_lengths[pictures])
        return self._fixations(self._rows_by_picture[index], mask)

    def of_viewings(self, images: Sequence[int] | np.ndarray, at_most: int) -> Iterator[Viewings]:
        """The viewings of these images, `at_most` at a time. Those of like length go together, to spare padding."""
        chosen = np.asarray(images)
        viewings, is_viewing = _padded_ranges(self._first_viewing[chosen], self.observer_counts[chosen])
        positions, _ = is_viewing.nonzero()
        viewings = viewings[is_viewing]
        by_length = self._viewing_lengths[viewings].argsort(kind="stable")
        for start in range(0, len(viewings), at_most):
            piece = by_length[start : start + at_most]
            own = viewings[piece]
            index, mask = _padded_ranges(self._viewing_starts[own], self._viewing_lengths[own])
            fixations = self._fixations(self._rows_by_viewing[index], mask)
            yield Viewings(upload(positions[piece], self.device), fixations)

    def split_observers(self, seed: int) -> Tensor:
        """A mask `(N,)` of the rows that a random half of their image's observers made."""
        generator = torch.Generator().manual_seed(seed)
        is_chosen = np.zeros(len(self._viewing_lengths), bool)
        for first, count in zip(self._first_viewing.tolist(), self.observer_counts.tolist(), strict=True):
            shuffled = torch.randperm(count, generator=generator).numpy()
            is_chosen[first + shuffled[::2]] = True
        return upload(is_chosen[self._viewing_of_row], self.device)

    def _fixations(self, rows: np.ndarray, mask: np.ndarray) -> Fixations:
        on_device = upload(rows, self.device)
        return Fixations(self.points[on_device], upload(mask, self.device), on_device)


def _starts(lengths: np.ndarray) -> np.ndarray:
    """Where each of some consecutive ranges starts."""
    return lengths.cumsum() - lengths


def _padded_ranges(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row of indices for each range, padded with its first, and their mask."""
    steps = np.arange(lengths.max())
    mask = steps < lengths[:, None]
    return starts[:, None] + steps * mask, mask
