"""All that fitting and scoring a ring model need to know of each saccade.

A ring model is linear, so a map's mean and variance follow from the features' second moments in
each ring. A constant is appended to the features, which puts the first moments among the second
and lets a model have no image features at all. Weights here are `(rings, features + 1)`, flattened.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.models.grid import cell_centres, cell_of, draw_cells, offsets
from saliency_torch.models.rings import ring_of
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, size_of

_AWAY = 0.04
"""Negative samples lie at least this share of the longer side from the trial's fixations."""


@dataclass(frozen=True)
class RingSums:
    """One row a saccade.

    Attributes:
        moments: `(S, rings, pairs)`: the upper triangle of the features' products, summed over each
            ring around the saccade's start and divided by the number of cells.
        samples: `(S, 1 + negatives, features + 1)`: at the landing cell, then at the negatives.
        sample_rings: `(S, 1 + negatives)`.
    """

    moments: Tensor
    samples: Tensor
    sample_rings: Tensor

    @staticmethod
    def of_image(
        features: Tensor,
        size: Size,
        starts: Tensor,
        ends: Tensor,
        trials: Tensor,
        edges: Tensor,
        negatives: int,
        generator: torch.Generator,
    ) -> "RingSums":
        """From one image's features `(F, h, w)` and its saccades `(S, 2)`, numbered by trial `(S,)` from 0."""
        values = F.pad(unit_range(features).flatten(1), (0, 0, 0, 1), value=1.0).T
        first, second = torch.triu_indices(values.shape[1], values.shape[1], device=values.device)
        products, centres = values[:, first] * values[:, second] / len(values), cell_centres(features, size)
        cells = cell_of(ends, size_of(features), size)[:, None]
        if negatives:
            near = (torch.hypot(*offsets(centres, ends)) < _AWAY * max(size)).float()
            fixated = torch.zeros_like(near).index_add_(0, trials, near)[trials] > 0
            cells = torch.cat([cells, draw_cells(-30.0 * fixated, negatives, generator)], 1)
        rings = torch.arange(len(edges) + 1, device=values.device)[:, None]
        pieces = starts.split(piece_length(values, 8 * len(rings) * len(values)))
        moments = (matmul((ring_of(centres, piece, edges)[:, None] == rings).float(), products) for piece in pieces)
        return RingSums(join(moments, len(starts)), values[cells], ring_of(centres[cells], starts, edges))

    @staticmethod
    def concatenate(parts: Iterable["RingSums"], length: int) -> "RingSums":
        """The `length` rows of all `parts`, of which only one is held at a time."""
        whole, start = None, 0
        for part in parts:
            tensors = vars(part).values()
            whole = whole or RingSums(*(tensor.new_empty(length, *tensor.shape[1:]) for tensor in tensors))
            for target, tensor in zip(vars(whole).values(), tensors, strict=True):
                target[start : start + len(tensor)] = tensor
            start += len(part.moments)
        assert whole is not None and start == length
        return whole

    def add_up(self, rows: Tensor, equations: Callable[[Tensor], tuple[Tensor, Tensor]]) -> tuple[Tensor, Tensor]:
        """The sum of `equations` over pieces of `rows`, so that memory does not grow with them."""
        pieces = rows.split(piece_length(self.moments, 16 * self.moments[0].numel()))
        grams, targets = zip(*map(equations, pieces), strict=True)
        return torch.stack(grams).sum(0), torch.stack(targets).sum(0)

    @property
    def shape(self) -> tuple[int, int]:
        """Rings, and features with the constant."""
        return self.moments.shape[1], self.samples.shape[2]

    def _pairs(self) -> Tensor:
        return torch.triu_indices(self.shape[1], self.shape[1], device=self.moments.device)

    def _means(self, moments: Tensor) -> Tensor:
        return moments[..., self._pairs()[1] == self.shape[1] - 1].flatten(1).double()

    def design(self, rows: Tensor, samples: slice = slice(None)) -> Tensor:
        """The paper's sample matrix `(rows, samples, weights)`: each sample's features in its ring's columns."""
        ring = F.one_hot(self.sample_rings[rows, samples], self.shape[0])
        return (ring[..., None] * self.samples[rows, samples, None].double()).flatten(2)

    def centred_equations(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Over `rows`, the sums of the features' covariance on the map, and of landing less mean features."""
        moments, (first, second) = self.moments[rows], self._pairs()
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
        moments, (first, second) = self.moments[rows].double(), self._pairs()
        by_ring = weights.unflatten(1, self.shape)
        products = by_ring[..., first] * by_ring[..., second] * (1 + (first != second))
        mean, square = self._means(moments) @ weights.T, moments.flatten(1) @ products.flatten(1).T
        variance, excess = square - mean.square(), self.design(rows, slice(1))[:, 0] @ weights.T - mean
        return torch.where(variance > 1e-5 * square, excess * variance.rsqrt(), 0)
