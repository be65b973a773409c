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
from saliency_torch.ops.precision import mix_planes
from saliency_torch.ops.row_sums import suits_row_sums

_KMEANS_STEPS = 10
_ROUGH_SHARE = 4
"""K-means and the first EM steps see one point in this many."""


class Mixture(NamedTuple):
    """`weights` `(B, K)`, `means` `(B, K, 3)` and `covariances` `(B, K, 3, 3)`, in float64."""

    weights: Tensor
    means: Tensor
    covariances: Tensor


@constant
def _square_from_upper() -> np.ndarray:
    """The `(6, 9)` matrix that spreads xx, xy, xz, yy, yz, zz over a symmetric 3×3 matrix."""
    return np.eye(6)[:, [0, 1, 2, 1, 3, 4, 2, 4, 5]]


def _monomials(points: Tensor) -> Tensor:
    """`(B, 3, N)` to `(B, 10, N)` in float64."""
    x = points.double()
    products = (x[:, i : i + 1] * x[:, i:] for i in range(3))
    return torch.cat([torch.ones_like(x[:, :1]), x, *products], 1)


def _log_coefficients(mixture: Mixture) -> Tensor:
    """`(B, K, 10)`: times `_monomials`, it gives log(weight × density) for each component."""
    weights, means, covariances = mixture
    adjugate = torch.linalg.cross(covariances.roll(-1, -2), covariances.roll(-2, -2))
    determinant = (covariances[..., 0, :] * adjugate[..., 0, :]).sum(-1, keepdim=True)
    precision = adjugate / determinant[..., None]
    linear = (precision * means[..., None, :]).sum(-1)
    spread = (linear * means).sum(-1, keepdim=True) + determinant.log() + 3 * math.log(2 * math.pi)
    quadratic = precision.flatten(-2) @ _square_from_upper(precision).T
    return torch.cat([weights.log()[..., None] - spread / 2, linear, quadratic / -2], -1)


def _maximise(terms: Tensor, shares: Tensor, floor: Tensor) -> Mixture:
    """The M step. A component with no points stays finite, with a weight too small to win any."""
    sums = shares @ terms.mT
    mass = sums[..., :1] + 1e-30
    moments = sums / mass
    means = moments[..., 1:4]
    second = (moments[..., 4:] @ _square_from_upper(terms)).unflatten(-1, (3, 3))
    covariances = torch.addcmul(second + floor, means[..., None], means[..., None, :], value=-1)
    return Mixture(mass[..., 0] / terms.shape[-1], means, covariances)


def _seeds(points: Tensor, count: int) -> Tensor:
    """Greedy k-means++ with fixed quantiles in place of random draws: `(B, 3, N)` to `(B, K, 3)`."""
    quantiles = (torch.arange(8, device=points.device, dtype=points.dtype) + 0.5) / 8
    nearest, seeds = torch.full_like(points[:, :1], 1e12), []
    for _ in range(count):
        cumulative = nearest[:, 0].cumsum(-1)
        drawn = torch.searchsorted(cumulative, quantiles * cumulative[:, -1:]).clamp(max=points.shape[-1] - 1)
        candidates = points.take_along_dim(drawn[:, None], 2).mT
        distances = (points[:, None] - candidates[..., None]).square().sum(2).minimum(nearest)
        best = distances.sum(-1, keepdim=True).argmin(1, keepdim=True)
        nearest = distances.take_along_dim(best, 1)
        seeds.append(candidates.take_along_dim(best, 1))
    return torch.cat(seeds, 1)


def _kmeans(terms: Tensor, count: int) -> Tensor:
    """Hard assignments `(B, K, N)`."""
    centres = _seeds(terms[:, 1:4], count)
    for _ in range(_KMEANS_STEPS):
        closeness = terms[:, :4].mT @ torch.cat([centres.square().sum(-1, keepdim=True) / -2, centres], -1).mT
        members = torch.zeros_like(closeness).scatter_(2, closeness.argmax(2, keepdim=True), 1).mT
        sums = members @ terms[:, :4].mT
        centres = torch.where(sums[..., :1] > 0, sums[..., 1:] / sums[..., :1].clamp(min=1), centres)
    return members


@torch.no_grad()
def fit_mixture(points: Tensor, components: int, steps: int, covariance_floor: float) -> Mixture:
    """Fit to `(B, 3, N)` points by k-means and `steps` of EM, with nothing random.

    Only the last quarter of the steps sees every point, so any leading run of the points should
    be a fair sample of them. `covariance_floor` is added to each covariance's diagonal.
    """
    terms = _monomials(points)
    rough = terms[..., : max(terms.shape[-1] // _ROUGH_SHARE, 1024)].contiguous()
    floor = covariance_floor * torch.eye(3, dtype=terms.dtype, device=terms.device)
    mixture = _maximise(rough, _kmeans(rough, components), floor)
    for step in range(steps):
        seen = terms if 4 * (step + 1) > 3 * steps else rough
        mixture = _maximise(seen, (_log_coefficients(mixture) @ seen).softmax(1), floor)
    return mixture


def whitening(mixture: Mixture) -> tuple[Tensor, Tensor]:
    """The form in which `log_joints` takes a mixture.

    That is the affine maps `(B, 3 × K, 4)` that whiten a point for each component, axis by axis,
    and the logs `(B, K)` of weight × peak density, less a constant.
    """
    weights, means, covariances = mixture
    identity = torch.eye(3, dtype=means.dtype, device=means.device).expand_as(covariances)
    centring = torch.cat([identity, -means[..., None]], -1)
    maps = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(covariances).L, centring, upper=False)
    return maps.transpose(1, 2).flatten(1, 2), (weights * maps.diagonal(dim1=-2, dim2=-1).prod(-1)).log()


def log_joints(points: Tensor, maps: Tensor, peaks: Tensor) -> Tensor:
    """log(weight × density) `(B, K, H, W)` of `(B, 3, H, W)` points, less a constant."""
    first, *others = mix_planes(maps.to(points.dtype), F.pad(points, (0, 0, 0, 0, 0, 1), value=1)).chunk(3, 1)
    total = torch.addcmul(peaks.to(points.dtype)[..., None, None], first, first, value=-0.5)
    for axis in others:
        total.addcmul_(axis, axis, value=-0.5)
    return total


def posteriors(log_joint: Tensor) -> Tensor:
    """The softmax over axis 1. `log_joint` is overwritten."""
    if not suits_row_sums(log_joint):
        return log_joint.softmax(1)
    # Far components are held at 10⁻¹⁸, because denormal numbers make the CPU's softmax twice as slow.
    odds = log_joint.sub_(log_joint.amax(1, keepdim=True)).clamp_(min=-41).mul_(math.log2(math.e)).exp2_()
    return odds.div_(odds.sum(1, keepdim=True))
