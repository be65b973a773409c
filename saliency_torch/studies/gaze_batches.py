"""Cutting a table of saccades into batches of images."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd
import torch

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.saccades import Saccades
from saliency_torch.ops.pieces import piece_length
from saliency_torch.studies.results import points_of

SACCADE_COLUMNS = ["image", "who", "from_x", "from_y", "x", "y", "length"]
"""All that the gaze model needs of `dataset.saccades`."""

_MOST_IMAGES = 64


class SaccadeBatch(NamedTuple):
    """Images of one size and zoom, and all their saccades.

    Attributes:
        images: positions in the data set.
        rows: of the table.
        most: saccades that one of the images has.
    """

    images: list[int]
    rows: slice
    saccades: Saccades
    most: int


class SaccadeTable:
    """Some rows of `dataset.saccades`, copied to the device once."""

    def __init__(self, dataset: Dataset, rows: pd.DataFrame, device: torch.device) -> None:
        self._stimuli = dataset.stimuli
        self._slices = dataset.slices(rows)
        self._counts = [own.stop - own.start for own in self._slices]
        self._saccades = Saccades(
            torch.from_numpy(pd.factorize(rows.image)[0]).to(device),
            points_of(rows, device, ("from_x", "from_y")),
            points_of(rows, device),
        )

    def batches(self, saccade_bytes: int, image_bytes: int, images: range | None = None) -> Iterator[SaccadeBatch]:
        """The saccades on `images`, by default all. Images without any are passed over.

        A batch has as many images as fit the device, if each saccade and each image needs so many bytes,
        and every image has as many saccades as the fullest.
        """
        images = range(len(self._stimuli)) if images is None else images
        viewed = (image for image in images if self._counts[image])
        for _, alike in itertools.groupby(viewed, lambda image: (self._stimuli[image].size, self._stimuli[image].zoom)):
            batch: list[int] = []
            for image in alike:
                bytes_each = image_bytes + saccade_bytes * self._most([*batch, image])
                if len(batch) >= min(_MOST_IMAGES, piece_length(self._saccades.starts, bytes_each)):
                    yield self._batch(batch)
                    batch = []
                batch.append(image)
            yield self._batch(batch)

    def _most(self, images: list[int]) -> int:
        return max(self._counts[image] for image in images)

    def _batch(self, images: list[int]) -> SaccadeBatch:
        rows = slice(self._slices[images[0]].start, self._slices[images[-1]].stop)
        saccades = self._saccades.take(rows)
        saccades = saccades._replace(images=saccades.images - saccades.images[0])
        return SaccadeBatch(images, rows, saccades, self._most(images))
