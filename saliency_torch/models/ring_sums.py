"""All that fitting and scoring a ring model need to know of each saccade.

A ring model is linear, so a map's mean and variance follow from the features' second moments in
each ring. A constant is appended to the features, which puts the first moments among the second
and lets a model have no image features at all. Weights here are `(rings, features + 1)`, flattened.
"""

from collections.abc import Callable, Iterable

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.models.grid import cell_centres, cell_of, draw_cells, offsets
from saliency_torch.models.rings import ring_of
from saliency_torch.models.row_store import RowStore
from saliency_torch.models.saccades import Saccades
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, size_of

_AWAY = 0.04
"""Negative samples lie at least this share of the longer side from the trial's fixations."""


def draw_negatives(features: Tensor, size: Size, ends: Tensor, trials: Tensor, uniform: Tensor) -> Tensor:
    """Cells `(S, negatives)` away from where a trial's saccades ended.

    Args:
        features: `(..., h, w)`, which give the grid.
        ends: `(S, 2)`.
        trials: `(S,)`, each saccade's trial. A trial's saccades are consecutive.
        uniform: `(S, negatives)` in 0–1, which decide the draws.
    """
    distance = torch.hypot(*offsets(cell_centres(features, size), ends))
    near = (distance < _AWAY * max(size)).float()
    from_zero = (trials.diff(prepend=trials[:1]) != 0).cumsum(0)
    fixated = torch.zeros_like(near).index_add_(0, from_zero, near)[from_zero] > 0
    return draw_cells(-30.0 * fixated, uniform)


def _ring_masks(places: Tensor, gaze: Tensor, edges: Tensor) -> Tensor:
    """`ring_of` as `(S, rings, N)` ones and zeros. Each ring is a disc less the disc before it."""
    across, down = offsets(places, gaze)
    squared = (across.square() + down.square())[:, None]
    radii = F.pad(F.pad(edges, (1, 0)), (0, 1), value=torch.inf)
    discs = squared.new_empty(len(gaze), len(radii), len(places))
    return torch.lt(squared, radii.square()[:, None], out=discs).diff(dim=1)


def sum_rings(
    features: Tensor, size: Size, saccades: Saccades, most: int, edges: Tensor, negatives: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The rows of `RingSums` for the saccades on a batch of images.

    Args:
        features: `(B, F, h, w)`.
        size: of the images.
        most: saccades that one image has.
        edges: the rings' radii on the images.
        negatives: cells `(S, negatives)`, from `draw_negatives`.
    """
    images, starts, ends = saccades
    centres = cell_centres(features, size)
    values = F.pad(unit_range(features).flatten(2), (0, 0, 0, 1), value=1.0)
    first, second = torch.triu_indices(values.shape[1], values.shape[1], device=values.device)
    products = values.index_select(1, first).mul_(values.index_select(1, second)).div_(len(centres))

    # Each image's saccades are padded to one number, so that one product sums the rings of all images.
    slots = torch.arange(len(images), device=images.device) - torch.searchsorted(images, images)
    padded = starts.new_zeros(len(features), most, 2).index_put_((images, slots), starts)
    rings = len(edges) + 1
    saccade_bytes, _ = scratch_bytes(features, edges)
    moments = []
    for piece in padded.split(piece_length(values, len(features) * saccade_bytes), 1):
        masks = _ring_masks(centres, piece.flatten(0, 1), edges).view(len(features), -1, len(centres))
        moments.append(matmul(masks, products.mT).unflatten(1, (-1, rings)))

    cells = cell_of(ends, size_of(features), size)[:, None]
    if negatives is not None:
        cells = torch.cat([cells, negatives], 1)
    samples = values[images[:, None], :, cells]
    return torch.cat(moments, 1)[images, slots], samples, ring_of(centres[cells], starts, edges)


def scratch_bytes(features: Tensor, edges: Tensor) -> tuple[int, int]:
    """About the memory that `sum_rings` needs for each saccade, and for each image."""
    _, count, height, width = features.shape
    return 8 * (len(edges) + 4) * height * width, 4 * (count + 2) ** 2 * height * width


class RingSums:
    """One row a saccade, from pieces that `sum_rings` gave for the rows in `order`. Methods take row numbers.

    Attributes:
        moments: `(S, rings, pairs)`: the upper triangle of the features' products, summed over each
            ring around the saccade's start and divided by the number of cells.
        samples: `(S, 1 + negatives, features + 1)`: at the landing cell, then at the negatives.
        sample_rings: `(S, 1 + negatives)`.
        shape: rings, and features with the constant.
    """

    def __init__(self, pieces: Iterable[tuple[Tensor, Tensor, Tensor]], order: Tensor) -> None:
        self.moments, self.samples, self.sample_rings = RowStore(order), RowStore(order), RowStore(order)
        for moments, samples, sample_rings in pieces:
            self.moments.append(moments)
            self.samples.append(samples)
            self.sample_rings.append(sample_rings)
        self.device = self.moments.device
        self.shape = self.moments.shape[1], self.samples.shape[2]
        self._pairs = torch.triu_indices(self.shape[1], self.shape[1], device=self.device)
        self._pairs_with_constant = (self._pairs[1] == self.shape[1] - 1).nonzero()[:, 0]

    def pieces(self, rows: Tensor) -> tuple[Tensor, ...]:
        """`rows` in runs that fit the cache."""
        return rows.split(piece_length(self._pairs, 16 * self.moments.shape[1:].numel()))

    def add_up(self, rows: Tensor, equations: Callable[[Tensor], tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
        """The sum of `equations` over pieces of `rows`, so that memory does not grow with them."""
        first, *rest = self.pieces(rows)
        gram, target = equations(first)
        for more_gram, more_target in map(equations, rest):
            gram += more_gram
            target += more_target
        return gram, target

    def _means(self, moments: Tensor) -> Tensor:
        return moments[..., self._pairs_with_constant].flatten(1).double()

    def design(self, rows: Tensor, samples: slice = slice(None)) -> Tensor:
        """The paper's sample matrix `(rows, samples, weights)`: each sample's features in its ring's columns."""
        ring = F.one_hot(self.sample_rings[rows][:, samples], self.shape[0])
        return (ring[..., None] * self.samples[rows][:, samples, None].double()).flatten(2)

    def centred_equations(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Over `rows`, the sums of the features' covariance on the map, and of landing less mean features."""
        moments = self.moments[rows]
        first, second = self._pairs
        blocks = moments.new_zeros(*self.shape, self.shape[1], dtype=torch.float64)
        blocks[:, first, second] = blocks[:, second, first] = moments.sum(0, dtype=torch.float64)
        means = self._means(moments)
        return torch.block_diag(*blocks) - means.T @ means, (self.design(rows, slice(1))[:, 0] - means).sum(0)

    def sample_equations(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Over `rows`, the normal equations of the samples, labelled 1 at the landing and 0 elsewhere."""
        design = self.design(rows)
        return design.flatten(0, 1).T @ design.flatten(0, 1), design[:, 0].sum(0)

    def nss(self, rows: Tensor, weights: Tensor) -> Tensor:
        """`(rows, K)`: each of K models' z-scored map for the saccade's start, read where it landed."""
        first, second = self._pairs
        by_ring = weights.unflatten(1, self.shape)
        products = by_ring[..., first] * by_ring[..., second] * (1 + (first != second))
        scores = []
        for piece in self.pieces(rows):
            moments = self.moments[piece].double()
            mean = self._means(moments) @ weights.T
            square = moments.flatten(1) @ products.flatten(1).T
            variance = square - mean.square()
            excess = self.design(piece, slice(1))[:, 0] @ weights.T - mean
            scores.append(torch.where(variance > 1e-5 * square, excess * variance.rsqrt(), 0))
        return torch.cat(scores)
