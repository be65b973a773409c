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
    return np.exp(-0.5 * (np.subtract.outer(np.arange(n), np.arange(n)) / sigma) ** 2)


def _distribution(mass: Tensor) -> Tensor:
    total = mass.sum((-2, -1), keepdim=True)
    cells = mass.shape[-2] * mass.shape[-1]
    return torch.where(total > 0, mass / torch.where(total > 0, total, 1), 1 / cells)


@op(kernel="markov", example=lambda draw: call(draw(3, 7, 19), sigma=3.0))
def _degree_shares(values: Tensor, *, sigma: float) -> tuple[Tensor, Tensor]:
    """Each node's share of the total degree in `(N, h, w)` maps, and its degree Σⱼ K(i, j) |Fᵢ − Fⱼ|."""
    down, across = (_falloff(values, n, sigma) for n in size_of(values))
    edges = torch.kron(down, across)
    nodes = values.flatten(1).split(piece_length(values, 12 * edges.numel()))
    degrees = (((f[:, :, None] - f[:, None, :]).abs() * edges).sum(2) for f in nodes)
    degree = join(degrees, len(values)).view(values.shape)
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
    f, g = (
        x.reshape(groups, each, height, width).transpose(1, 3).flatten(2).contiguous()
        for x in (values, values if grad is None else grad)
    )
    pairs, sums = _column_pairs(values, int(width)), torch.zeros_like(f)
    for distance, weights in enumerate(down[0, :, None, None] * across.repeat(2, 1)):
        upper, lower = slice((height - distance) * each), slice(distance * each, None)
        terms = f[:, :, None, upper] - f[:, None, :, lower]
        terms = terms.abs_() if grad is None else terms.sign_().mul_(g[:, :, None, upper] + g[:, None, :, lower])
        for_upper, for_lower = row_sums(terms.flatten(1, 2), pairs, weights).chunk(2, 1)
        sums[..., upper].add_(for_upper)
        if distance:
            sums[..., lower].add_(for_lower, alpha=1 if grad is None else -1)
    return sums.view(groups, width, height, each).transpose(1, 3).reshape(values.shape)


def _pair_sums(values: Tensor, grad: Tensor | None, sigma: float) -> Tensor:
    """Σⱼ K(i, j) |Fᵢ − Fⱼ| for `(N, h, w)` maps; or, given `grad`, Σⱼ K(i, j) sign(Fᵢ − Fⱼ) (gᵢ + gⱼ)."""
    count, height, width = values.shape
    down, across = _falloff(values, height, sigma), _falloff(values, width, sigma)
    step = piece_length(values, 16 * height * width * width)
    parts = (slice(start, start + step) for start in range(0, count, step))
    return join((_sum_row_pairs(values[p], None if grad is None else grad[p], down, across) for p in parts), count)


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
    """The equilibrium `(..., h, w)` of the chain with weights |Fᵢ − Fⱼ| K(i, j).

    The weights are symmetric, so it is each node's share of the total degree. It is uniform for
    a constant map.
    """
    shares, _ = _degree_shares(values.reshape(-1, *size_of(values)), sigma=float(sigma_cells))
    return shares.view(values.shape)


def concentration_equilibrium(activation: Tensor, sigma_cells: float) -> Tensor:
    """The equilibrium `(..., h, w)` of the chain with weights Aⱼ K(i, j): proportional to A ⊙ KA."""
    down, across = (_falloff(activation, n, sigma_cells) for n in size_of(activation))
    return _distribution(activation * matmul(down, matmul(activation, across)))
