"""Fitting the weights of a softmax over places, for one observer and for a population."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from saliency_torch.models.newton import minimise, softmax_terms
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul

ALTERNATIVES = 31
_VAGUE = 4.0
"""The variance of every weight before any data. It only keeps small fits finite."""


class Choices(NamedTuple):
    """Saccades as choices among a few places: the landing, then alternatives drawn from a rough model.

    Taking the rough model's logits (`offsets`) off makes the likelihood of these small sets a
    consistent stand-in for that of the whole image (McFadden, 1978), at a hundredth of the cost.
    """

    features: Tensor
    offsets: Tensor

    @staticmethod
    def concatenate(parts: Sequence["Choices"]) -> "Choices":
        """The saccades of all `parts`."""
        return Choices(*(torch.cat(tensors) for tensors in zip(*parts, strict=True)))

    def take(self, rows: Tensor) -> "Choices":
        """Some of the saccades."""
        return Choices(self.features[rows], self.offsets[rows])


class Belief(NamedTuple):
    """A Gaussian over weights."""

    mean: Tensor
    covariance: Tensor

    @staticmethod
    def vague(mean: Tensor) -> "Belief":
        """One that says almost nothing."""
        return Belief(mean.double(), _VAGUE * torch.eye(len(mean), dtype=torch.float64, device=mean.device))

    def update(self, parts: Sequence[Choices], start: Tensor | None = None) -> "Belief":
        """The posterior after these saccades, by Laplace's approximation."""
        precision = self.covariance.inverse()

        def objective(weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            gradient, hessian = precision @ (weights - self.mean), precision
            value = gradient @ (weights - self.mean) / 2
            for part in parts:
                step = piece_length(part.features, 12 * part.features.shape[1:].numel())
                for features, offsets in zip(part.features.split(step), part.offsets.split(step), strict=True):
                    logits = matmul(features, weights.to(features)) - offsets
                    total, expected, curvature = softmax_terms(logits - logits[:, :1], features)
                    value, hessian = value + total, hessian + curvature
                    gradient = gradient + expected - features[:, 0].sum(0, dtype=torch.float64)
            return value, gradient, hessian

        weights, hessian = minimise(objective, self.mean if start is None else start)
        return Belief(weights, hessian.inverse())


def _independent_spread(deviations: Tensor, noise: Tensor) -> Tensor:
    """The diagonal covariance of true weights behind noisy estimates, by EM."""
    spread = torch.diag(deviations.square().mean(0) + 1e-8)
    for _ in range(30):
        gain = spread @ (spread + noise).inverse()
        shrunk = (gain @ deviations[..., None])[..., 0]
        spread = torch.diag((shrunk.square() + (spread - gain @ spread).diagonal(dim1=1, dim2=2)).mean(0))
    return spread


def population_spread(observers: Sequence[Belief]) -> Tensor:
    """How a new observer's weights may differ from the population's, learned from these observers.

    A few observers cannot fix a full covariance, so three estimates are mixed: the observers'
    own covariance, independent weights, and equal spread in every direction that changes the
    prediction equally. The mix is the one that best predicts each observer from the others.
    """
    means, noise = (torch.stack(parts) for parts in zip(*observers, strict=True))
    count, isotropic = len(means), noise.inverse().mean(0).inverse()
    if count < 3:
        return isotropic
    independent = _independent_spread(means - means.mean(0), noise)
    others = torch.stack([means[torch.arange(count) != i] for i in range(count)])
    deviations, centred = means - others.mean(1), others - others.mean(1, keepdim=True)
    observed = centred.mT @ centred / (count - 2)
    excess = float((deviations[:, None] @ isotropic.inverse() @ deviations[..., None]).mean()) / means.shape[1]

    def mix(shares: tuple[float, float, float], full: Tensor) -> Tensor:
        return shares[0] * full + shares[1] * independent + shares[2] * excess * isotropic

    def surprise(shares: tuple[float, float, float]) -> float:
        total = mix(shares, observed) + noise
        return float((deviations * torch.linalg.solve(total, deviations)).sum() + total.logdet().sum())

    candidates = itertools.product((0, 0.2, 0.4, 0.7), (0, 0.1, 0.3, 1), (0.01, 0.05, 0.15, 0.4))
    return mix(min(candidates, key=surprise), means.T.cov())
