"""Saccades on a batch of images."""

from typing import NamedTuple

from torch import Tensor


class Saccades(NamedTuple):
    """One row a saccade, in the order of the images.

    Attributes:
        images: `(S,)`, each saccade's place in the batch.
        starts, ends: `(S, 2)`, points on that image.
    """

    images: Tensor
    starts: Tensor
    ends: Tensor

    def take(self, rows: slice) -> "Saccades":
        """The saccades in a run of rows."""
        return Saccades(self.images[rows], self.starts[rows], self.ends[rows])
