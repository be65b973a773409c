"""Full-covariance Gaussian mixtures of three-dimensional points, one for each item of a batch.

A Gaussian's log-density is linear in the ten monomials (1, x, xxᵀ), so an EM step is two matrix
products and a softmax. That form cancels large terms, and so it is worked in float64. Points are
assigned by whitening them for each component, which is accurate in float32.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.eager import allows_short_cuts
from saliency_torch.ops.precision import matmul

_KMEANS_STEPS = 10
_ROUGH_SHARE = 4
"""K-means and the first EM steps see one point in this many."""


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
    """The linear parts of an EM step: see `fit_mixture`."""
    square = np.eye(10)[:, [0, 1, 2, 3, 1, 4, 5, 6, 2, 5, 7, 8, 3, 6, 8, 9]]
    floored = square.copy()
    floored[0, [5, 10, 15]] = covariance_floor
    one = np.eye(10)[0]
    return 1e-30 * one, floored, square.T / -2, np.outer([5.0, -1, -1, -1], one), np.eye(4)


def _seeds(points: Tensor, count: int) -> Tensor:
    """Greedy k-means++ with fixed quantiles in place of random draws: `(B, 3, N)` to `(B, K, 3)`."""
    quantiles = (torch.arange(8, device=points.device, dtype=points.dtype) + 0.5) / 8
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
    for _ in range(_KMEANS_STEPS):
        closeness = torch.baddbmm(centres.square().sum(-1, keepdim=True), centres, points, beta=-0.5)
        members = torch.zeros_like(closeness).scatter_(1, closeness.max(1, keepdim=True).indices, 1)
        size, total = torch.bmm(members, terms[:, :4].mT).split([1, 3], -1)
        centres = torch.where(size > 0, total / size, centres)
    return members


@torch.no_grad()
def fit_mixture(points: Tensor, components: int, steps: int, covariance_floor: float) -> Mixture:
    """Fit to `(B, 3, N)` points by k-means and `steps` of EM, with nothing random.

    Only the last quarter of the steps sees every point, so any leading run of the points should
    be a fair sample of them. `covariance_floor` is added to each covariance's diagonal.

    Between steps, a component is M = LLᵀ, the sum of zzᵀ over its points, with z = (1, x) and the
    floor added. Its mass m is the first entry, and up to a constant
    log(weight × density) = 3 log m − log det L − m zᵀM⁻¹z / 2.
    """
    terms = _monomials(points)
    rough = terms[..., : max(terms.shape[-1] // _ROUGH_SHARE, 1024)].contiguous()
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

    moments = maximise(_kmeans(rough, components), rough)
    for step in range(steps):
        seen = terms if 4 * (step + 1) > 3 * steps else rough
        moments = maximise(expect(moments, seen), seen)
    moments = moments.unflatten(0, (-1, components))
    mass, moments = moments[..., 0, 0], moments / moments[..., :1, :1]
    covariances = moments[..., 1:, 1:] - moments[..., 1:, :1] * moments[..., :1, 1:]
    return Mixture(mass / terms.shape[-1], moments[..., 0, 1:], covariances)


def whitening(mixture: Mixture) -> tuple[Tensor, Tensor]:
    """The form in which `log_joints` takes a mixture.

    That is the affine maps `(B, 3 × K, 4)` that whiten a point for each component, axis by axis,
    and the logs `(B, K)` of weight × peak density, less a constant.
    """
    weights, means, covariances = mixture
    identity = torch.eye(3, dtype=means.dtype, device=means.device).expand_as(covariances)
    centring = torch.cat([identity, -means[..., None]], -1)
    maps = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(covariances).L, centring, upper=False)
    return maps.transpose(1, 2).flatten(1, 2), (weights * maps.diagonal(0, 2, 3).prod(-1)).log()


def log_joints(points: Tensor, maps: Tensor, peaks: Tensor) -> Tensor:
    """log(weight × density) `(B, K, N)` of `(B, 3, N)` points, less a constant."""
    first, *others = matmul(maps, F.pad(points, (0, 0, 0, 1), value=1)).chunk(3, 1)
    total = torch.addcmul(peaks[..., None], first, first, value=-0.5)
    for axis in others:
        total.addcmul_(axis, axis, value=-0.5)
    return total


def posteriors(log_joint: Tensor) -> Tensor:
    """The softmax over axis 1. `log_joint` is overwritten."""
    if not allows_short_cuts(log_joint):
        return log_joint.softmax(1)
    # Far components are held at 10⁻¹⁸, because denormal numbers make the CPU's softmax twice as slow.
    odds = log_joint.sub_(log_joint.amax(1, keepdim=True)).clamp_(min=-41).mul_(math.log2(math.e)).exp2_()
    return odds.div_(odds.sum(1, keepdim=True))
