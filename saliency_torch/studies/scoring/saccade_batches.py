"""Cutting a table of saccades into batches of images."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.saccades import Saccades
from saliency_torch.ops.pieces import piece_length
from saliency_torch.runtime.images import order_by_size
from saliency_torch.studies.results import points_of

_MAX_IMAGES = 64


class SaccadeBatch(NamedTuple):
    """Images of one size and zoom, and all their saccades.

    Attributes:
        images: positions in the data set.
        rows: `(S,)`, the saccades' positions in the table.
        max_per_image: the most saccades that any one of the images has.
    """

    images: list[int]
    rows: Tensor
    saccades: Saccades
    max_per_image: int


class SaccadeTable:
    """Some rows of `dataset.saccades`, copied to the device once, with the images of each size together.

    Attributes:
        image_order: all the images' positions, in the order of the batches.
        row_order: `(S,)`, the rows' positions in that order.
    """

    def __init__(self, dataset: Dataset, rows: pd.DataFrame, device: torch.device) -> None:
        self._stimuli = dataset.stimuli
        self.image_order = order_by_size(dataset.stimuli)
        images = rows.image.to_numpy()
        image_ranks = np.argsort(self.image_order)
        order = image_ranks[images].argsort(kind="stable")
        self.row_order = torch.from_numpy(order).to(device)

        counts = np.bincount(images, minlength=len(dataset.stimuli))
        stops = np.empty_like(counts)
        stops[self.image_order] = counts[self.image_order].cumsum()
        self._counts: list[int] = counts.tolist()
        self._stops: list[int] = stops.tolist()

        # Images without saccades get no number, so that those of a batch are numbered without gaps.
        image_numbers, _ = pd.factorize(images[order])
        self._saccades = Saccades(
            images=torch.from_numpy(image_numbers).to(device),
            starts=points_of(rows, device, ("from_x", "from_y"))[self.row_order],
            ends=points_of(rows, device)[self.row_order],
        )

    def batches(self, images: list[int], saccade_bytes: int, image_bytes: int) -> Iterator[SaccadeBatch]:
        """The saccades on `images`, which are a run of `image_order`. Images without any are passed over.

        A batch has as many images as fit the device, if each saccade and each image needs so many bytes,
        and every image has as many saccades as the fullest.
        """
        viewed = (image for image in images if self._counts[image])
        for _, alike in itertools.groupby(viewed, self._size_and_zoom):
            batch: list[int] = []
            for image in alike:
                bytes_each = image_bytes + saccade_bytes * self._max_count([*batch, image])
                if len(batch) >= min(_MAX_IMAGES, piece_length(self._saccades.starts, bytes_each)):
                    yield self._batch(batch)
                    batch = []
                batch.append(image)
            yield self._batch(batch)

    def _size_and_zoom(self, image: int) -> tuple[tuple[int, int], float]:
        stimulus = self._stimuli[image]
        return stimulus.size, stimulus.zoom

    def _max_count(self, images: list[int]) -> int:
        return max(self._counts[image] for image in images)

    def _batch(self, images: list[int]) -> SaccadeBatch:
        start = self._stops[images[0]] - self._counts[images[0]]
        rows = slice(start, self._stops[images[-1]])
        saccades = self._saccades.take(rows)
        saccades = saccades._replace(images=saccades.images - saccades.images[0])
        return SaccadeBatch(images, self.row_order[rows], saccades, self._max_count(images))
