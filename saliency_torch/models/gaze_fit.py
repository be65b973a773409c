"""Fitting the weights of a softmax over places, for one observer and for a population.

Weights and their covariances are small, so they stay on the CPU, in float64.
"""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch.models.gaze_choices import Choices
from saliency_torch.models.newton import Derivatives, minimise_each

_VAGUE = 4.0
"""The variance of every weight before any data. It only keeps small fits finite."""

_FITS_AT_ONCE = 256
_EM_STEPS = 30


class Belief(NamedTuple):
    """A Gaussian over weights."""

    mean: Tensor
    covariance: Tensor

    @staticmethod
    def vague(mean: Tensor) -> "Belief":
        """One that says almost nothing."""
        return Belief(mean.double(), _VAGUE * torch.eye(len(mean), dtype=torch.float64))

    def _with_prior(self, weights: Tensor, likelihood: Derivatives) -> Derivatives:
        """The negative log-posterior at weights `(K, P)`."""
        precision = self.covariance.inverse()
        deviation = weights - self.mean
        pull = deviation @ precision
        value, gradient, hessian = likelihood
        return value + (pull * deviation).sum(1) / 2, gradient + pull, hessian + precision

    def update(self, choices: Choices, start: Tensor | None = None) -> "Belief":
        """The posterior after all these saccades, by Laplace's approximation. The search begins at `start`."""
        return self.update_each(choices, [np.arange(len(choices.terms))], start)[0]

    def update_each(
        self, choices: Choices, subsets: Sequence[np.ndarray], start: Tensor | None = None
    ) -> list["Belief"]:
        """The posterior after each subset of the saccades alone."""
        start = self.mean if start is None else start

        def fit(batch: Sequence[np.ndarray]) -> list[Belief]:
            def objective(weights: Tensor, problems: list[int]) -> Derivatives:
                return self._with_prior(weights, choices.surprise(weights, [batch[i] for i in problems]))

            means, hessians = minimise_each(objective, start.expand(len(batch), -1))
            return list(map(Belief, means, hessians.inverse()))

        batches = (subsets[first : first + _FITS_AT_ONCE] for first in range(0, len(subsets), _FITS_AT_ONCE))
        return [posterior for batch in batches for posterior in fit(batch)]

    def modes_without(self, choices: Choices, folds: np.ndarray, pooled: Tensor) -> Tensor:
        """For each fold, the posterior's mode `(folds, P)` after the saccades outside it.

        These modes lie near `pooled`, the mode after all saccades, so the Hessians there serve for every
        step. A step of all folds together then costs about as much as a step of one.

        Args:
            folds: `(S,)`, each saccade's fold, counted from 0.
        """
        inside = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        start = pooled.expand(len(inside), -1)
        _, _, curvatures = choices.surprise(start, inside)
        hessians = curvatures.sum(0) - curvatures
        on_device = torch.from_numpy(folds).to(choices.terms.device)

        def objective(weights: Tensor, problems: list[int]) -> Derivatives:
            value, gradient = choices.surprise_outside(weights, on_device, problems)
            return self._with_prior(weights, (value, gradient, hessians[problems]))

        return minimise_each(objective, start)[0]


def _independent_spread(deviations: Tensor, noise: Tensor) -> Tensor:
    """The diagonal covariance of true weights behind noisy estimates, by EM."""
    variances = deviations.square().mean(0) + 1e-8
    for _ in range(_EM_STEPS):
        gain = variances[:, None] * (variances.diag() + noise).inverse()
        shrunk = (gain @ deviations[..., None])[..., 0]
        uncertainty = variances * (1 - gain.diagonal(dim1=1, dim2=2))
        variances = (shrunk.square() + uncertainty).mean(0)
    return variances.diag()


def _gaussian_surprise(deviations: Tensor, covariances: Tensor) -> float:
    """Twice the negative log-likelihood of `(N, P)` deviations under their `(N, P, P)`, less a constant."""
    factors = torch.linalg.cholesky(covariances)
    whitened = torch.linalg.solve_triangular(factors, deviations[..., None], upper=False)
    return float(whitened.square().sum() + 2 * factors.diagonal(dim1=1, dim2=2).log().sum())


def population_spread(observers: Sequence[Belief]) -> Tensor:
    """How a new observer's weights may differ from the population's, learned from these observers.

    A few observers cannot fix a full covariance, so three estimates are mixed: the observers'
    own covariance, independent weights, and equal spread in every direction that changes the
    prediction equally. The mix is the one that best predicts each observer from the others.
    """
    means, noise = (torch.stack(parts) for parts in zip(*observers, strict=True))
    count, weights = means.shape
    precision = noise.inverse().mean(0)
    isotropic = precision.inverse()
    if count < 3:
        return isotropic
    centred = means - means.mean(0)
    independent = _independent_spread(centred, noise)

    # Each observer's deviation from the others' mean, and the others' covariance.
    deviations = centred * count / (count - 1)
    scatter = centred.T @ centred
    observed = (scatter - deviations[:, :, None] * centred[:, None]) / (count - 2)
    excess = ((deviations @ precision) * deviations).sum(1).mean() / weights

    def mix(shares: tuple[float, float, float], full: Tensor) -> Tensor:
        return (shares[1] * independent + shares[2] * excess * isotropic).add(full, alpha=shares[0])

    candidates = itertools.product((0, 0.2, 0.4, 0.7), (0, 0.1, 0.3, 1), (0.01, 0.05, 0.15, 0.4))
    best = min(candidates, key=lambda shares: _gaussian_surprise(deviations, mix(shares, observed).add_(noise)))
    return mix(best, scatter / (count - 1))
