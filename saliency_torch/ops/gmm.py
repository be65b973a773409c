"""Fitting full-covariance Gaussian mixtures to Lab colours, one for each image of a batch.

A colour x is extended to z = (1, x). A component is kept as its *moments* M: the sum of zzᵀ over its points, each
weighted by its share in the component. The first entry of M is the mass m. With M = LLᵀ, and up to a constant,

    log(weight × density) = 3 log m − log det L − m zᵀM⁻¹z / 2.

Both M and this logarithm are linear in the ten distinct entries of zzᵀ, the *monomials*. So an EM step is two
matrix products and a softmax. That form cancels large terms, and so it is worked in float64.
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

_MONOMIAL_AT = (
    (0, 1, 2, 3),
    (1, 4, 5, 6),
    (2, 5, 7, 8),
    (3, 6, 8, 9),
)
"""Which monomial each entry of zzᵀ is. In order they are 1, L, a, b, L², La, Lb, a², ab and b²."""

_LEAST_MASS = 1e-30
"""Keeps a component with no points finite, with a weight too small to win any."""

_FAR = 1e12
"""A squared distance beyond that of any two colours."""


class Mixture(NamedTuple):
    """Each image's Gaussian mixture of Lab colours, as a layer's `fit` returns it and its `forward` takes it.

    Attributes:
        weights: `(B, K)`, which sum to 1. All three are float64.
        means: `(B, K, 3)`.
        covariances: `(B, K, 3, 3)`.

    Example:
        >>> from saliency_torch import ColorClusters
        >>> ColorClusters(components=4).fit(torch.rand(2, 3, 20, 30)).means.shape
        torch.Size([2, 4, 3])
    """

    weights: Tensor
    means: Tensor
    covariances: Tensor


def _monomials(points: Tensor) -> Tensor:
    """`(B, 3, N)` to `(B, 10, N)` in float64."""
    points = points.double()
    monomials = [torch.ones_like(points[:, :1]), points]
    for axis in range(3):
        coordinate = points[:, axis : axis + 1]
        monomials.append(coordinate * points[:, axis:])
    return torch.cat(monomials, 1)


def _draw_candidates(points: Tensor, weights: Tensor, quantiles: Tensor) -> Tensor:
    """The points `(B, CANDIDATES, 3)` at `quantiles` of the distribution with these `weights` `(B, N)`."""
    cumulative = weights.cumsum(-1)
    total = cumulative[:, -1:]
    drawn = torch.searchsorted(cumulative, quantiles * total)
    drawn.clamp_(max=points.shape[-1] - 1)
    return points.take_along_dim(drawn[:, None], 2).mT


def _seeds(points: Tensor, count: int) -> Tensor:
    """Greedy k-means++ with fixed quantiles in place of random draws: `(B, 3, N)` to `(B, K, 3)`."""
    ranks = torch.arange(CANDIDATES, device=points.device, dtype=points.dtype)
    quantiles = (ranks + 0.5) / CANDIDATES
    to_nearest_seed = torch.full_like(points[:, :1], _FAR)
    seeds = []
    for _ in range(count):
        candidates = _draw_candidates(points, to_nearest_seed[:, 0], quantiles)
        offsets = points[:, None] - candidates[..., None]
        to_candidate = offsets.square_().sum(2)

        # The best candidate leaves the least sum of squared distances to the nearest seed.
        with_candidate = to_candidate.minimum(to_nearest_seed)
        best = with_candidate.sum(-1, keepdim=True).argmin(1, keepdim=True)
        to_nearest_seed = with_candidate.take_along_dim(best, 1)
        seeds.append(candidates.take_along_dim(best, 1))
    return torch.cat(seeds, 1)


def _kmeans(monomials: Tensor, count: int) -> Tensor:
    """Each point's membership `(B, K, N)`: 1 in its cluster, and 0 in the others."""
    extended = monomials[:, :4]
    points = monomials[:, 1:4]
    centres = _seeds(points, count)
    for _ in range(KMEANS_STEPS):
        # The nearest centre c has the highest c·x − |c|² / 2.
        squared_lengths = centres.square().sum(-1, keepdim=True)
        closeness = torch.baddbmm(squared_lengths, centres, points, beta=-0.5)
        nearest = closeness.max(1, keepdim=True).indices
        members = torch.zeros_like(closeness).scatter_(1, nearest, 1)

        sums = torch.bmm(members, extended.mT)
        size, total = sums.split([1, 3], -1)
        centres = torch.where(size > 0, total / size, centres)
    return members


def _entries_of_monomials() -> np.ndarray:
    """`(10, 16)`: 1 where a monomial is that entry of the flattened zzᵀ."""
    return np.eye(10)[:, np.ravel(_MONOMIAL_AT)]


@constant
def _maximisation_tables(covariance_floor: float) -> tuple[np.ndarray, np.ndarray]:
    """An empty component's sums of monomials `(10,)`, and the matrix `(10, 16)` from such sums to moments."""
    empty = np.zeros(10)
    empty[0] = _LEAST_MASS

    # The floor times the mass is added to the colours' second moments, and so the floor to their variances.
    floor = np.diag([0, covariance_floor, covariance_floor, covariance_floor])
    to_moments = _entries_of_monomials()
    to_moments[0] += floor.ravel()
    return empty, to_moments


def _maximise(shares: Tensor, monomials: Tensor, covariance_floor: float) -> Tensor:
    """The M step: from each point's shares in the components `(B, K, N)` to their moments `(B × K, 4, 4)`."""
    empty, to_moments = _maximisation_tables(monomials, covariance_floor)
    sums = torch.baddbmm(empty, shares, monomials.mT)
    moments = sums.view(-1, 10) @ to_moments
    return moments.view(-1, 4, 4)


@constant
def _expectation_tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The matrices to the monomials' coefficients from m M⁻¹ and from log diag L, and the identity."""
    from_precision = _entries_of_monomials().T / -2

    # The first entry of L is √m, so 3 log m − log det L = 5 log L₀ − log L₁ − log L₂ − log L₃.
    from_log_diagonal = np.zeros((4, 10))
    from_log_diagonal[:, 0] = [5, -1, -1, -1]
    return from_precision, from_log_diagonal, np.eye(4)


def _expect(moments: Tensor, monomials: Tensor) -> Tensor:
    """The E step: from the components' moments `(B × K, 4, 4)` to each point's shares in them `(B, K, N)`."""
    from_precision, from_log_diagonal, identity = _expectation_tables(monomials)
    factor = torch.linalg.cholesky_ex(moments).L
    inverse_factor = torch.linalg.solve_triangular(factor, identity, upper=False)
    inverse = torch.bmm(inverse_factor.mT, inverse_factor)
    mass = moments[:, 0, :1]
    precision = inverse.view(-1, 16).mul_(mass)

    log_diagonal = factor.diagonal(dim1=1, dim2=2).log()
    coefficients = torch.addmm(log_diagonal @ from_log_diagonal, precision, from_precision)
    log_joints = torch.bmm(coefficients.view(len(monomials), -1, 10), monomials)
    return log_joints.softmax(1)


def _to_mixture(moments: Tensor, points: int) -> Mixture:
    """The mixtures whose components have the moments `(B, K, 4, 4)` over this many points."""
    mass = moments[..., 0, 0]
    averages = moments / mass[..., None, None]
    mean_as_column = averages[..., 1:, :1]
    mean_as_row = averages[..., :1, 1:]
    covariances = averages[..., 1:, 1:] - mean_as_column * mean_as_row
    return Mixture(mass / points, averages[..., 0, 1:], covariances)


def subsample_length(points: int) -> int:
    """How many of the points k-means and the first three quarters of the EM steps see."""
    return min(points, max(points // 4, 1024))


def _fit_points(points: Tensor, components: int, steps: int, covariance_floor: float) -> Mixture:
    """Fit to `(B, 3, N)` points."""
    count = points.shape[-1]
    whole = _monomials(points)
    subsample = whole[..., : subsample_length(count)].contiguous()
    steps_on_subsample = 3 * steps // 4

    shares = _kmeans(subsample, components)
    moments = _maximise(shares, subsample, covariance_floor)
    for step in range(steps):
        monomials = subsample if step < steps_on_subsample else whole
        shares = _expect(moments, monomials)
        moments = _maximise(shares, monomials, covariance_floor)
    return _to_mixture(moments.unflatten(0, (-1, components)), count)


@op(
    kernel="gmm",
    example=lambda draw: call(draw(2, 3, 200), components=3, steps=4, covariance_floor=0.1),
    suits=lambda colours, components, **_: components <= MOST_COMPONENTS,
)
def _fit_colours(colours: Tensor, *, components: int, steps: int, covariance_floor: float) -> tuple[Tensor, ...]:
    bytes_each = 24 * components * colours.shape[2]
    mixtures = []
    for piece in colours.split(piece_length(colours, bytes_each)):
        points = rgb_to_lab(piece.double())
        mixtures.append(_fit_points(points, components, steps, covariance_floor))
    by_field = zip(*mixtures, strict=True)
    return tuple(join(parts, len(colours)) for parts in by_field)


def fit_mixture(colours: Tensor, components: int, steps: int, covariance_floor: float) -> Mixture:
    """Fit mixtures in Lab, by k-means and then EM, with nothing random and no gradient.

    Args:
        colours: RGB `(B, 3, N)`. Only the last quarter of the steps sees them all, so any leading run of them
            should be a fair sample.
        components: Gaussians in each mixture.
        steps: EM steps.
        covariance_floor: added to each covariance's diagonal.

    Returns:
        One mixture for each row of `colours`.
    """
    fields = _fit_colours(colours.detach(), components=components, steps=steps, covariance_floor=covariance_floor)
    return Mixture(*fields)
