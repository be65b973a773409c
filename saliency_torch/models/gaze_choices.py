"""The likelihood of saccades as choices among a few places."""

import math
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
"""The places that each landing is compared with."""

_TILE = 32
"""Subsets of any length are cut into tiles of this many saccades, which then make one batch."""


def _tiles(subsets: Sequence[np.ndarray]) -> tuple[Tensor, Tensor]:
    """The subsets' rows `(tiles, _TILE)`, padded with −1, and the subset `(tiles,)` that each tile belongs to."""
    counts = [math.ceil(len(rows) / _TILE) for rows in subsets]
    tiles = np.full(sum(counts) * _TILE, -1)
    start = 0
    for rows, count in zip(subsets, counts, strict=True):
        tiles[start : start + len(rows)] = rows
        start += count * _TILE
    owners = np.repeat(np.arange(len(subsets)), counts)
    return torch.from_numpy(tiles).view(-1, _TILE), torch.from_numpy(owners)


class Choices(NamedTuple):
    """Saccades as choices among a few places: the landing, then alternatives drawn from a proposal.

    The proposal is any gaze model. Taking its logits off makes the likelihood of these small sets a
    consistent stand-in for that of the whole image (McFadden, 1978), at a hundredth of the cost.

    The sums over saccades are taken on the device of `terms`. Weights and results are on the CPU,
    in float64. Where there are fewer weights than terms, the last terms have the weight zero.

    Attributes:
        terms: `(S, 1 + ALTERNATIVES, terms)`, each place's less the landing's.
        proposal: the weights of the model that the alternatives were drawn from.
    """

    terms: RowStore
    proposal: Tensor

    def _corrected(self, weights: Tensor) -> Tensor:
        """Weights `(K, P)` less the proposal's, for all the terms and on their device."""
        padded = F.pad(weights, (0, len(self.proposal) - weights.shape[1]))
        return (padded - self.proposal).to(self.terms.device, self.terms.dtype)

    def _saccades_at_once(self) -> int:
        return piece_length(torch.empty(0, device=self.terms.device), 16 * self.terms.shape[1:].numel())

    def loss(self, weights: Tensor, subsets: Sequence[np.ndarray]) -> Derivatives:
        """The negative log-likelihood of each of K subsets of the saccades, under its own weights `(K, P)`."""
        count, free = weights.shape
        device = self.terms.device
        corrected = self._corrected(weights)
        value = torch.zeros(count, dtype=torch.float64, device=device)
        gradient = value.new_zeros(count, free)
        hessian = value.new_zeros(count, free, free)

        tiles, owners = _tiles(subsets)
        tiles = tiles.to(device)
        owners = owners.to(device)
        step = max(1, self._saccades_at_once() // _TILE)
        for start in range(0, len(tiles), step):
            rows = tiles[start : start + step]
            owner = owners[start : start + step]
            # The padding reads row 0, and is counted zero times.
            terms = self.terms[rows.flatten().clamp(min=0)].unflatten(0, rows.shape)
            logits = matmul(corrected[owner, None], terms.flatten(1, 2).mT).view(terms.shape[:3])
            by_tile = softmax_terms(logits, terms[..., :free], counts=rows >= 0)
            for total, part in zip((value, gradient, hessian), by_tile, strict=True):
                total.index_put_((owner,), part, accumulate=True)  # Unlike index_add_, it is repeatable on a GPU.
        return value.cpu(), gradient.cpu(), hessian.cpu()

    def loss_outside(self, weights: Tensor, folds: Tensor, left_out: list[int]) -> tuple[Tensor, Tensor]:
        """The negative log-likelihoods `(K,)` of the saccades outside K folds, and their gradients, in one pass.

        Args:
            weights: `(K, P)`.
            folds: `(S,)`, each saccade's fold.
            left_out: the K folds.
        """
        device = self.terms.device
        corrected = self._corrected(weights)
        value = torch.zeros(len(corrected), dtype=torch.float64, device=device)
        gradient = torch.zeros_like(corrected, dtype=torch.float64)
        excluded = torch.tensor(left_out, device=device)[:, None]
        for rows in torch.arange(len(folds), device=device).split(self._saccades_at_once()):
            terms = self.terms[rows].flatten(0, 1)
            is_counted = folds[rows] != excluded
            logits = matmul(corrected, terms.T).unflatten(1, (len(rows), -1))
            log_probability = logits.log_softmax(2)
            value -= (log_probability[..., 0] * is_counted).sum(1, dtype=torch.float64)
            mass = log_probability.exp_().mul_(is_counted[..., None])
            gradient += matmul(mass.flatten(1), terms)
        return value.cpu(), gradient[:, : weights.shape[1]].cpu()
