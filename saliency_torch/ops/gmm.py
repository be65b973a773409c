"""Fitting full-covariance Gaussian mixtures to Lab colours, one for each image of a batch.

A Gaussian's log-density is linear in the ten monomials (1, x, xxᵀ), so an EM step is two matrix
products and a softmax. That form cancels large terms, and so it is worked in float64.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops.color import rgb_to_lab
from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.pieces import join, piece_length

KMEANS_STEPS = 10
CANDIDATES = 8
"""Each seed of k-means is the best of this many points."""

MOST_COMPONENTS = 32
"""The kernels hold a mixture in registers, and leave larger ones to the definitions."""


class Mixture(NamedTuple):
    """`weights` `(B, K)`, `means` `(B, K, 3)` and `covariances` `(B, K, 3, 3)`, in float64."""

    weights: Tensor
    means: Tensor
    covariances: Tensor


def _monomials(points: Tensor) -> Tensor:
    """`(B, 3, N)` to `(B, 10, N)` in float64."""
    x = points.double()
    products = (x[:, i : i + 1] * x[:, i:] for i in range(3))
    return torch.cat([torch.ones_like(x[:, :1]), x, *products], 1)


@constant
def _tables(covariance_floor: float) -> tuple[np.ndarray, ...]:
    """The linear parts of an EM step: see `_fit_points`."""
    square = np.eye(10)[:, [0, 1, 2, 3, 1, 4, 5, 6, 2, 5, 7, 8, 3, 6, 8, 9]]
    floored = square.copy()
    floored[0, [5, 10, 15]] = covariance_floor
    one = np.eye(10)[0]
    return 1e-30 * one, floored, square.T / -2, np.outer([5.0, -1, -1, -1], one), np.eye(4)


def _seeds(points: Tensor, count: int) -> Tensor:
    """Greedy k-means++ with fixed quantiles in place of random draws: `(B, 3, N)` to `(B, K, 3)`."""
    quantiles = (torch.arange(CANDIDATES, device=points.device, dtype=points.dtype) + 0.5) / CANDIDATES
    nearest, seeds = torch.full_like(points[:, :1], 1e12), []
    for _ in range(count):
        cumulative = nearest[:, 0].cumsum(-1)
        drawn = torch.searchsorted(cumulative, quantiles * cumulative[:, -1:]).clamp_(max=points.shape[-1] - 1)
        candidates = points.take_along_dim(drawn[:, None], 2).mT
        distances = (points[:, None] - candidates[..., None]).square_().sum(2).minimum(nearest)
        best = distances.sum(-1, keepdim=True).argmin(1, keepdim=True)
        nearest = distances.take_along_dim(best, 1)
        seeds.append(candidates.take_along_dim(best, 1))
    return torch.cat(seeds, 1)


def _kmeans(terms: Tensor, count: int) -> Tensor:
    """Hard assignments `(B, K, N)`."""
    points, centres = terms[:, 1:4], _seeds(terms[:, 1:4], count)
    for _ in range(KMEANS_STEPS):
        closeness = torch.baddbmm(centres.square().sum(-1, keepdim=True), centres, points, beta=-0.5)
        members = torch.zeros_like(closeness).scatter_(1, closeness.max(1, keepdim=True).indices, 1)
        size, total = torch.bmm(members, terms[:, :4].mT).split([1, 3], -1)
        centres = torch.where(size > 0, total / size, centres)
    return members


def subsample_length(points: int) -> int:
    """How many of the points k-means and the first three quarters of the EM steps see."""
    return min(points, max(points // 4, 1024))


def _fit_points(points: Tensor, components: int, steps: int, covariance_floor: float) -> Mixture:
    """Fit to `(B, 3, N)` points.

    Between steps, a component is M = LLᵀ, the sum of zzᵀ over its points, with z = (1, x) and the
    floor added. Its mass m is the first entry, and up to a constant
    log(weight × density) = 3 log m − log det L − m zᵀM⁻¹z / 2.
    """
    terms = _monomials(points)
    subsample = terms[..., : subsample_length(terms.shape[-1])].contiguous()
    least, to_square, from_square, from_log_diagonal, identity = _tables(terms, covariance_floor)

    def maximise(shares: Tensor, seen: Tensor) -> Tensor:
        # A component with no points stays finite, with a weight too small to win any.
        return (torch.baddbmm(least, shares, seen.mT).view(-1, 10) @ to_square).view(-1, 4, 4)

    def expect(moments: Tensor, seen: Tensor) -> Tensor:
        factor = torch.linalg.cholesky_ex(moments).L
        inverse = torch.linalg.solve_triangular(factor, identity, upper=False)
        quadratic = torch.bmm(inverse.mT, inverse).view(-1, 16).mul_(moments[:, 0, :1])
        coefficients = torch.addmm(factor.diagonal(0, 1, 2).log() @ from_log_diagonal, quadratic, from_square)
        return torch.bmm(coefficients.view(-1, components, 10), seen).softmax(1)

    moments = maximise(_kmeans(subsample, components), subsample)
    for step in range(steps):
        seen = terms if 4 * (step + 1) > 3 * steps else subsample
        moments = maximise(expect(moments, seen), seen)
    moments = moments.unflatten(0, (-1, components))
    mass, moments = moments[..., 0, 0], moments / moments[..., :1, :1]
    covariances = moments[..., 1:, 1:] - moments[..., 1:, :1] * moments[..., :1, 1:]
    return Mixture(mass / terms.shape[-1], moments[..., 0, 1:], covariances)


@op(
    kernel="gmm",
    example=lambda draw: call(draw(2, 3, 200), components=3, steps=4, covariance_floor=0.1),
    suits=lambda colours, components, **_: components <= MOST_COMPONENTS,
)
def _fit_colours(colours: Tensor, *, components: int, steps: int, covariance_floor: float) -> tuple[Tensor, ...]:
    pieces = colours.split(piece_length(colours, 24 * components * colours.shape[2]))
    fits = [_fit_points(rgb_to_lab(piece.double()), components, steps, covariance_floor) for piece in pieces]
    return tuple(join(parts, len(colours)) for parts in zip(*fits, strict=True))


def fit_mixture(colours: Tensor, components: int, steps: int, covariance_floor: float) -> Mixture:
    """Fit in Lab to `(B, 3, N)` RGB colours, by k-means and `steps` of EM, with nothing random.

    Only the last quarter of the steps sees every colour, so any leading run of them should be a fair
    sample. `covariance_floor` is added to each covariance's diagonal.
    """
    return Mixture(
        *_fit_colours(colours.detach(), components=components, steps=steps, covariance_floor=covariance_floor)
    )
