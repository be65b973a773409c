"""Exact equilibria of the two Markov chains in graph-based visual saliency.

Every cell of a map is a node, and edges fall off with distance as K(i, j) = exp(−‖i − j‖² / 2σ²).
Both chains are reversible, so their equilibria have closed forms and nothing is iterated.
"""

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import size_of
from saliency_torch.ops.row_sums import row_sums


@constant
def _falloff(n: int, sigma: float) -> np.ndarray:
    """K along one axis of `n` cells, `(n, n)`. On the grid it is the product of the two axes'."""
    distances = np.subtract.outer(np.arange(n), np.arange(n))
    return np.exp(-0.5 * (distances / sigma) ** 2)


def _falloffs(maps: Tensor, sigma: float) -> tuple[Tensor, Tensor]:
    """K down and across `(..., h, w)` maps."""
    height, width = size_of(maps)
    return _falloff(maps, height, sigma), _falloff(maps, width, sigma)


def _distribution(mass: Tensor) -> Tensor:
    """Each `(h, w)` plane scaled to sum to 1. One without mass is uniform."""
    total = mass.sum((-2, -1), keepdim=True)
    cells = mass.shape[-2] * mass.shape[-1]
    is_empty = total <= 0
    shares = mass / torch.where(is_empty, 1, total)
    return torch.where(is_empty, 1 / cells, shares)


@op(kernel="markov", example=lambda draw: call(draw(3, 7, 19), sigma=3.0))
def _degree_shares(values: Tensor, *, sigma: float) -> tuple[Tensor, Tensor]:
    """Each node's share of the total degree in `(N, h, w)` maps, and its degree Σⱼ K(i, j) |Fᵢ − Fⱼ|."""
    edges = torch.kron(*_falloffs(values, sigma))

    def degrees_of(nodes: Tensor) -> Tensor:
        differences = nodes[:, :, None] - nodes[:, None, :]
        return (differences.abs() * edges).sum(2)

    pieces = values.flatten(1).split(piece_length(values, 12 * edges.numel()))
    degree = join(map(degrees_of, pieces), len(values)).view(values.shape)
    return _distribution(degree), degree.detach()


@constant
def _column_pairs(width: int) -> np.ndarray:
    """The pairs in which each column comes first, and then those in which each comes second."""
    pairs = np.arange(width**2).reshape(width, width)
    return np.concatenate([pairs, pairs.T])


def _sum_row_pairs(values: Tensor, grad: Tensor | None, down: Tensor, across: Tensor) -> Tensor:
    """See `_pair_sums`. Each pair of rows is visited once and serves both of them."""
    count, height, width = values.shape
    # With the maps innermost, the pairs of cells in two given columns are one row of a table. There are
    # two leading groups of maps, so that two threads each keep their own in cache.
    groups = 2 - count % 2
    each = count // groups

    def maps_innermost(maps: Tensor) -> Tensor:
        grouped = maps.reshape(groups, each, height, width)
        return grouped.transpose(1, 3).flatten(2).contiguous()

    features = maps_innermost(values)
    slopes = None if grad is None else maps_innermost(grad)
    pairs = _column_pairs(values, int(width))
    weights_by_distance = down[0, :, None, None] * across.repeat(2, 1)
    sums = torch.zeros_like(features)
    for distance, weights in enumerate(weights_by_distance):
        upper = slice((height - distance) * each)
        lower = slice(distance * each, None)
        terms = features[:, :, None, upper] - features[:, None, :, lower]
        if slopes is None:
            terms.abs_()
        else:
            pair_slopes = slopes[:, :, None, upper] + slopes[:, None, :, lower]
            terms.sign_().mul_(pair_slopes)

        for_upper, for_lower = row_sums(terms.flatten(1, 2), pairs, weights).chunk(2, 1)
        sums[..., upper].add_(for_upper)
        if distance > 0:
            sign_for_lower = 1 if slopes is None else -1
            sums[..., lower].add_(for_lower, alpha=sign_for_lower)
    sums = sums.view(groups, width, height, each)
    return sums.transpose(1, 3).reshape(values.shape)


def _pair_sums(values: Tensor, grad: Tensor | None, sigma: float) -> Tensor:
    """Σⱼ K(i, j) |Fᵢ − Fⱼ| for `(N, h, w)` maps; or, given `grad`, Σⱼ K(i, j) sign(Fᵢ − Fⱼ) (gᵢ + gⱼ)."""
    count, height, width = values.shape
    down, across = _falloffs(values, sigma)
    step = piece_length(values, 16 * height * width * width)

    def sum_piece(start: int) -> Tensor:
        piece = slice(start, start + step)
        own_grad = None if grad is None else grad[piece]
        return _sum_row_pairs(values[piece], own_grad, down, across)

    return join(map(sum_piece, range(0, count, step)), count)


def _shares_backward(grad: Tensor, values: Tensor, degree: Tensor, *, sigma: float) -> tuple[Tensor]:
    total = degree.sum((1, 2), keepdim=True)
    total = torch.where(total > 0, total, torch.inf)
    mean_grad = (grad * degree).sum((1, 2), keepdim=True) / total
    return (_pair_sums(values, (grad - mean_grad) / total, sigma),)


@_degree_shares.short_cut(backward=_shares_backward, any_device=True)
def _shares_by_rows(values: Tensor, *, sigma: float) -> tuple[Tensor, Tensor]:
    """This never holds the (hw)² edges, in either direction."""
    degree = _pair_sums(values, None, sigma)
    return _distribution(degree), degree


def dissimilarity_equilibrium(values: Tensor, sigma_cells: float) -> Tensor:
    """GBVS's activation: the equilibrium of the chain with weights |Fᵢ − Fⱼ| K(i, j).

    It gathers at cells that differ from their neighbourhood. The weights are symmetric, so it is each node's
    share of the total degree.

    Args:
        values: feature maps F, `(..., h, w)`. The work grows with the square of their area.
        sigma_cells: the reach σ of K.

    Returns:
        `(..., h, w)`, each summing to 1. It is uniform for a constant map.

    Example:
        >>> dissimilarity_equilibrium(torch.tensor([[0.0, 1.0, 0.0]]), 1.0)
        tensor([[0.2500, 0.5000, 0.2500]])
    """
    shares, _ = _degree_shares(values.reshape(-1, *size_of(values)), sigma=float(sigma_cells))
    return shares.view(values.shape)


def concentration_equilibrium(activation: Tensor, sigma_cells: float) -> Tensor:
    """GBVS's normalisation: the equilibrium of the chain with weights Aⱼ K(i, j), which is proportional to A ⊙ KA.

    It concentrates the activation on its peaks.

    Args:
        activation: maps A without negative values, `(..., h, w)`.
        sigma_cells: the reach σ of K.

    Returns:
        `(..., h, w)`, each summing to 1.

    Example:
        >>> concentration_equilibrium(torch.tensor([[1.0, 3.0]]), 0.1)
        tensor([[0.1000, 0.9000]])
    """
    down, across = _falloffs(activation, sigma_cells)
    nearby = matmul(down, matmul(activation, across))
    return _distribution(activation * nearby)
