"""The likelihood of saccades as choices among a few places."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.models.newton import Derivatives, softmax_terms
from saliency_torch.models.row_store import RowStore
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul

ALTERNATIVES = 31

_TILE = 32
"""Subsets of any length are cut into tiles of this many saccades, which then make one batch."""


def _tiles(subsets: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """The subsets' rows `(tiles, _TILE)`, padded with −1, and the subset `(tiles,)` that each tile belongs to."""
    counts = [-(-len(rows) // _TILE) for rows in subsets]
    tiles = np.full(sum(counts) * _TILE, -1)
    start = 0
    for rows, count in zip(subsets, counts, strict=True):
        tiles[start : start + len(rows)] = rows
        start += count * _TILE
    owners = np.repeat(np.arange(len(subsets)), counts)
    return torch.from_numpy(tiles).view(-1, _TILE), torch.from_numpy(owners)


class Choices(NamedTuple):
    """Saccades as choices among a few places: the landing, then alternatives drawn from a rough model.

    Taking the rough model's logits off makes the likelihood of these small sets a consistent
    stand-in for that of the whole image (McFadden, 1978), at a hundredth of the cost.

    The sums over saccades are taken on the device of `terms`. Weights and results are on the CPU,
    in float64. Where there are fewer weights than terms, the last terms have the weight zero.

    Attributes:
        terms: `(S, 1 + ALTERNATIVES, terms)`, each place's less the landing's.
        rough: the rough model's weights.
    """

    terms: RowStore
    rough: Tensor

    def _beyond_rough(self, weights: Tensor) -> Tensor:
        padded = F.pad(weights, (0, len(self.rough) - weights.shape[1]))
        return (padded - self.rough).to(self.terms.device, self.terms.dtype)

    def _saccades_at_once(self) -> int:
        return piece_length(torch.empty(0, device=self.terms.device), 16 * self.terms.shape[1:].numel())

    def surprise(self, weights: Tensor, subsets: Sequence[np.ndarray]) -> Derivatives:
        """The negative log-likelihood of each of K subsets of the saccades, under its own weights `(K, P)`."""
        count, free = weights.shape
        device = self.terms.device
        beyond = self._beyond_rough(weights)
        totals = [torch.zeros(count, *[free] * order, dtype=torch.float64, device=device) for order in range(3)]
        tiles, owners = (part.to(device) for part in _tiles(subsets))
        step = max(1, self._saccades_at_once() // _TILE)
        for start in range(0, len(tiles), step):
            rows, owner = tiles[start : start + step], owners[start : start + step]
            terms = self.terms[rows.flatten().clamp(min=0)].unflatten(0, rows.shape)
            logits = matmul(beyond[owner, None], terms.flatten(1, 2).mT).view(terms.shape[:3])
            for total, part in zip(totals, softmax_terms(logits, terms[..., :free], rows >= 0), strict=True):
                total.index_put_((owner,), part, accumulate=True)  # Unlike index_add_, it is repeatable on a GPU.
        value, gradient, hessian = (total.cpu() for total in totals)
        return value, gradient, hessian

    def surprise_outside(self, weights: Tensor, folds: Tensor, left_out: list[int]) -> tuple[Tensor, Tensor]:
        """The negative log-likelihoods `(K,)` of the saccades outside K folds, and their gradients, in one pass.

        Args:
            weights: `(K, P)`.
            folds: `(S,)`, each saccade's fold.
            left_out: the K folds.
        """
        device = self.terms.device
        beyond = self._beyond_rough(weights)
        value = torch.zeros(len(beyond), dtype=torch.float64, device=device)
        gradient = torch.zeros_like(beyond, dtype=torch.float64)
        excluded = torch.tensor(left_out, device=device)[:, None]
        for rows in torch.arange(len(folds), device=device).split(self._saccades_at_once()):
            terms = self.terms[rows].flatten(0, 1)
            counts = folds[rows] != excluded
            logits = matmul(beyond, terms.T).unflatten(1, (len(rows), -1))
            log_probability = logits.log_softmax(2)
            value -= (log_probability[..., 0] * counts).sum(1, dtype=torch.float64)
            mass = log_probability.exp_().mul_(counts[..., None])
            gradient += matmul(mass.flatten(1), terms)
        return value.cpu(), gradient[:, : weights.shape[1]].cpu()
