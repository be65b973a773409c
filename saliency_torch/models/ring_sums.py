"""All that fitting and scoring a ring model need to know of each saccade.

A ring model is linear, so a map's mean and variance follow from the features' second moments in
each ring. A constant is appended to the features, which puts the first moments among the second
and lets a model have no image features at all. Weights here are `(rings, features + 1)`, flattened.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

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

_NEGATIVES_DISTANCE = 0.04
"""Negative samples lie at least this share of the longer side from the trial's fixations."""

_FIXATED_LOGIT = -30.0
"""Rules a cell out as a negative. It is finite, so that a trial which covers the whole image still gets some."""

_FLAT_SHARE = 1e-5
"""A map whose variance is below this share of its mean square is flat but for rounding, and has an NSS of 0."""

Equations = tuple[Tensor, Tensor]
"""The normal equations of least squares: AᵀA `(weights, weights)` and Aᵀb `(weights,)`."""


class RingRows(NamedTuple):
    """What is kept of each of S saccades.

    Attributes:
        moments: `(S, rings, pairs)`: the upper triangle of the features' products, summed over each
            ring around the saccade's start and divided by the number of cells.
        samples: `(S, 1 + negatives, features + 1)`: at the landing cell, then at the negatives.
        sample_rings: `(S, 1 + negatives)`, the ring that each sample lies in.
    """

    moments: Tensor
    samples: Tensor
    sample_rings: Tensor


def draw_negatives(features: Tensor, size: Size, ends: Tensor, trials: Tensor, uniform: Tensor) -> Tensor:
    """Cells `(S, negatives)` away from where a trial's saccades ended.

    Args:
        features: `(..., h, w)`, which give the grid.
        size: of the images.
        ends: `(S, 2)`.
        trials: `(S,)`, each saccade's trial. A trial's saccades are consecutive.
        uniform: `(S, negatives)` in 0–1, which decide the draws.
    """
    distance = torch.hypot(*offsets(cell_centres(features, size), ends))
    is_near = (distance < _NEGATIVES_DISTANCE * max(size)).float()
    starts_trial = trials.diff(prepend=trials[:1]) != 0
    trial_numbers = starts_trial.cumsum(0)
    near_in_trial = torch.zeros_like(is_near).index_add_(0, trial_numbers, is_near)
    is_fixated = near_in_trial[trial_numbers] > 0
    return draw_cells(_FIXATED_LOGIT * is_fixated, uniform)


def _ring_masks(places: Tensor, gaze: Tensor, edges: Tensor) -> Tensor:
    """`ring_of` as `(S, rings, N)` ones and zeros. Each ring is a disc less the disc before it."""
    across, down = offsets(places, gaze)
    squared_distances = (across.square() + down.square())[:, None]
    radii = F.pad(edges, (1, 0), value=0.0)
    radii = F.pad(radii, (0, 1), value=torch.inf)
    discs = squared_distances.new_empty(len(gaze), len(radii), len(places))
    torch.lt(squared_distances, radii.square()[:, None], out=discs)
    return discs.diff(dim=1)


def sum_rings(
    features: Tensor, size: Size, saccades: Saccades, max_per_image: int, edges: Tensor, negatives: Tensor | None = None
) -> RingRows:
    """The moments and samples of the saccades on a batch of images.

    Args:
        features: `(B, F, h, w)`.
        size: of the images.
        saccades: in the order of the images.
        max_per_image: the most saccades that any one of the images has.
        edges: the rings' radii on the images.
        negatives: cells `(S, negatives)`, from `draw_negatives`.
    """
    images, starts, ends = saccades
    centres = cell_centres(features, size)
    values = unit_range(features).flatten(2)
    values = F.pad(values, (0, 0, 0, 1), value=1.0)  # The constant.
    first, second = torch.triu_indices(values.shape[1], values.shape[1], device=values.device)
    products = values.index_select(1, first).mul_(values.index_select(1, second)).div_(len(centres))

    # Each image's saccades are padded to one number, so that one product sums the rings of all images.
    first_on_image = torch.searchsorted(images, images)
    slots = torch.arange(len(images), device=images.device) - first_on_image
    padded_starts = starts.new_zeros(len(features), max_per_image, 2).index_put_((images, slots), starts)
    rings = len(edges) + 1
    saccade_bytes, _ = scratch_bytes(features, edges)
    slots_at_once = piece_length(values, len(features) * saccade_bytes)
    padded_moments = []
    for piece in padded_starts.split(slots_at_once, 1):
        masks = _ring_masks(centres, piece.flatten(0, 1), edges).view(len(features), -1, len(centres))
        padded_moments.append(matmul(masks, products.mT).unflatten(1, (-1, rings)))

    cells = cell_of(ends, size_of(features), size)[:, None]
    if negatives is not None:
        cells = torch.cat([cells, negatives], 1)
    return RingRows(
        moments=torch.cat(padded_moments, 1)[images, slots],
        samples=values[images[:, None], :, cells],
        sample_rings=ring_of(centres[cells], starts, edges),
    )


def scratch_bytes(features: Tensor, edges: Tensor) -> tuple[int, int]:
    """About the memory that `sum_rings` needs for each saccade, and for each image."""
    _, count, height, width = features.shape
    cells = height * width
    saccade_bytes = 8 * (len(edges) + 4) * cells  # The distances, discs and rings.
    image_bytes = 4 * (count + 2) ** 2 * cells  # The products of pairs of features.
    return saccade_bytes, image_bytes


class RingSums:
    """The `RingRows` of all saccades, and the equations and scores that follow from them. Methods take row numbers.

    Args:
        pieces: from `sum_rings`.
        order: the row number of each saccade of the pieces.

    Attributes:
        shape: rings, and features with the constant.
    """

    def __init__(self, pieces: Iterable[RingRows], order: Tensor) -> None:
        self.moments = RowStore(order)
        self.samples = RowStore(order)
        self.sample_rings = RowStore(order)
        for moments, samples, sample_rings in pieces:
            self.moments.append(moments)
            self.samples.append(samples)
            self.sample_rings.append(sample_rings)
        self.device = self.moments.device
        self.shape = self.moments.shape[1], self.samples.shape[2]
        self._pairs = torch.triu_indices(self.shape[1], self.shape[1], device=self.device)
        constant = self.shape[1] - 1
        self._pairs_with_constant = (self._pairs[1] == constant).nonzero()[:, 0]

    def pieces(self, rows: Tensor) -> tuple[Tensor, ...]:
        """`rows` in runs that fit the cache."""
        return rows.split(piece_length(self._pairs, 16 * self.moments.shape[1:].numel()))

    def add_up(self, rows: Tensor, equations: Callable[[Tensor], Equations]) -> Equations:
        """The sum of `equations` over pieces of `rows`, so that memory does not grow with them."""
        first, *rest = self.pieces(rows)
        gram, target = equations(first)
        for more_gram, more_target in map(equations, rest):
            gram += more_gram
            target += more_target
        return gram, target

    def _means(self, moments: Tensor) -> Tensor:
        """The mean `(S, weights)` over the map of each weight's feature, which is zero outside its ring."""
        return moments[..., self._pairs_with_constant].flatten(1).double()

    def design(self, rows: Tensor, samples: slice = slice(None)) -> Tensor:
        """The paper's sample matrix `(rows, samples, weights)`: each sample's features in its ring's columns."""
        in_ring = F.one_hot(self.sample_rings[rows][:, samples], self.shape[0])
        values = self.samples[rows][:, samples].double()
        return (in_ring[..., :, None] * values[..., None, :]).flatten(2)

    def _landings(self, rows: Tensor) -> Tensor:
        """The design's rows `(rows, weights)` for the landings alone."""
        return self.design(rows, slice(1))[:, 0]

    def centred_equations(self, rows: Tensor) -> Equations:
        """Over `rows`, the sums of the features' covariance on the map, and of landing less mean features."""
        moments = self.moments[rows]
        totals = moments.sum(0, dtype=torch.float64)

        # No cell is in two rings, so the products of different rings' features are zero.
        first, second = self._pairs
        blocks = totals.new_zeros(*self.shape, self.shape[1])
        blocks[:, first, second] = totals
        blocks[:, second, first] = totals

        means = self._means(moments)
        covariance = torch.block_diag(*blocks) - means.T @ means
        return covariance, (self._landings(rows) - means).sum(0)

    def sample_equations(self, rows: Tensor) -> Equations:
        """Over `rows`, the normal equations of the samples, labelled 1 at the landing and 0 elsewhere."""
        design = self.design(rows)
        samples = design.flatten(0, 1)
        return samples.T @ samples, design[:, 0].sum(0)

    def nss(self, rows: Tensor, weights: Tensor) -> Tensor:
        """`(rows, K)`: each of K models' z-scored map for the saccade's start, read where it landed."""
        first, second = self._pairs
        by_ring = weights.unflatten(1, self.shape)
        uses = torch.where(first == second, 1, 2)  # A pair off the diagonal stands for its mirror image too.
        products = by_ring[..., first] * by_ring[..., second] * uses

        scores = []
        for piece in self.pieces(rows):
            moments = self.moments[piece].double()
            mean = self._means(moments) @ weights.T
            mean_square = moments.flatten(1) @ products.flatten(1).T
            variance = mean_square - mean.square()
            at_landing = self._landings(piece) @ weights.T
            z_scores = (at_landing - mean) * variance.rsqrt()
            scores.append(torch.where(variance > _FLAT_SHARE * mean_square, z_scores, 0))
        return torch.cat(scores)
