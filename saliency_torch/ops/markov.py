"""Exact equilibria of the two Markov chains in graph-based visual saliency.

Every cell of a map is a node, and edges fall off with distance as K(i, j) = exp(−‖i − j‖² / 2σ²).
Both chains are reversible, so their equilibria have closed forms and nothing is iterated.
"""

import functools
import importlib
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.constants import constant, untraced
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.row_sums import row_sums


@constant
def _falloff(n: int, sigma: float) -> np.ndarray:
    return np.exp(-0.5 * (np.subtract.outer(np.arange(n), np.arange(n)) / sigma) ** 2)


@constant
def _column_pairs(width: int) -> np.ndarray:
    """The pairs in which each column comes first, and then those in which each comes second."""
    pairs = np.arange(width**2).reshape(width, width)
    return np.concatenate([pairs, pairs.T])


def _sum_row_pairs(values: Tensor, grad: Tensor | None, down: Tensor, across: Tensor) -> Tensor:
    """`_pair_sums` in plain torch. Each pair of rows is visited once and serves both of them."""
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


@functools.cache
def _load_kernel(device: torch.device) -> Callable[..., Tensor] | None:
    try:
        kernel = importlib.import_module("saliency_torch.ops.markov_triton").pair_sums
        one = torch.ones(1, 1, 1, device=device)
        kernel(one, None, one[0], one[0])
    except Exception as error:  # Triton fails in many ways: not installed, no C compiler, an old GPU.
        warnings.warn(f"Triton is not usable, so GBVS takes a slower path: {error}", stacklevel=2)
        return None
    return kernel


def _has_kernel(device: torch.device) -> bool:
    return device.type == "cuda" and torch.cuda.is_available() and _load_kernel(device) is not None


def _pair_sums(values: Tensor, grad: Tensor | None, sigma: float) -> Tensor:
    """Σⱼ K(i, j) |Fᵢ − Fⱼ| for `(N, h, w)` maps; or, given `grad`, Σⱼ K(i, j) sign(Fᵢ − Fⱼ) (gᵢ + gⱼ)."""
    count, height, width = values.shape
    down, across = _falloff(values, int(height), sigma), _falloff(values, int(width), sigma)
    if untraced(_has_kernel, values.device) and (type(values) is Tensor or torch.compiler.is_dynamo_compiling()):
        from saliency_torch.ops.markov_triton import pair_sums

        return pair_sums(values, grad, down, across)
    step = piece_length(values, 16 * height * width * width)
    parts = (slice(start, start + step) for start in range(0, count, step))
    return join((_sum_row_pairs(values[p], None if grad is None else grad[p], down, across) for p in parts), count)


class _Degree(torch.autograd.Function):
    """The weighted degree of every node, without keeping the (hw)² edges for the backward pass."""

    @staticmethod
    def forward(values: Tensor, sigma: float) -> Tensor:
        return _pair_sums(values, None, sigma)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Tensor, float], output: Tensor) -> None:
        ctx.save_for_backward(inputs[0])
        ctx.sigma = inputs[1]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:  # type: ignore[override]
        return _pair_sums(ctx.saved_tensors[0].detach(), grad, ctx.sigma), None


def _distribution(mass: Tensor) -> Tensor:
    total = mass.sum((-2, -1), keepdim=True)
    cells = mass.shape[-2] * mass.shape[-1]
    return torch.where(total > 0, mass / torch.where(total > 0, total, 1), 1 / cells)


def dissimilarity_equilibrium(values: Tensor, sigma_cells: float) -> Tensor:
    """The equilibrium `(..., h, w)` of the chain with weights |Fᵢ − Fⱼ| K(i, j).

    The weights are symmetric, so it is each node's share of the total degree. It is uniform for
    a constant map.
    """
    degree = _Degree.apply(values.reshape(-1, *values.shape[-2:]), sigma_cells)
    return _distribution(degree.view(values.shape))


def concentration_equilibrium(activation: Tensor, sigma_cells: float) -> Tensor:
    """The equilibrium `(..., h, w)` of the chain with weights Aⱼ K(i, j): proportional to A ⊙ KA."""
    down, across = (_falloff(activation, int(n), sigma_cells) for n in activation.shape[-2:])
    return _distribution(activation * matmul(down, matmul(activation, across)))
