"""Fitting the weights of a softmax over places, for one observer and for a population.

Weights and their covariances are small, so they stay on the CPU, in float64.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch.models.gaze_choices import Choices
from saliency_torch.models.newton import Derivatives, minimise_each

_VAGUE_VARIANCE = 4.0
"""The variance of every weight before any data. It only keeps small fits finite."""

_FITS_AT_ONCE = 256
_EM_STEPS = 30


class Gaussian(NamedTuple):
    """A prior or a posterior over the weights, with a `mean` `(P,)` and a `covariance` `(P, P)`."""

    mean: Tensor
    covariance: Tensor

    @staticmethod
    def vague(mean: Tensor) -> "Gaussian":
        """A prior that says almost nothing."""
        return Gaussian(mean.double(), _VAGUE_VARIANCE * torch.eye(len(mean), dtype=torch.float64))

    def _with_prior(self, weights: Tensor, loss: Derivatives) -> Derivatives:
        """The negative log-posterior at weights `(K, P)`, from the negative log-likelihood there."""
        precision = self.covariance.inverse()
        deviation = weights - self.mean
        prior_gradient = deviation @ precision
        prior_value = (prior_gradient * deviation).sum(1) / 2
        value, gradient, hessian = loss
        return value + prior_value, gradient + prior_gradient, hessian + precision

    def update(self, choices: Choices, start: Tensor | None = None) -> "Gaussian":
        """The posterior after all these saccades, by Laplace's approximation. The search begins at `start`."""
        return self.update_each(choices, [np.arange(len(choices.terms))], start)[0]

    def update_each(
        self, choices: Choices, subsets: Sequence[np.ndarray], start: Tensor | None = None
    ) -> list["Gaussian"]:
        """The posterior after each subset of the saccades alone."""
        if start is None:
            start = self.mean
        posteriors = []
        for first in range(0, len(subsets), _FITS_AT_ONCE):
            posteriors += self._update_together(choices, subsets[first : first + _FITS_AT_ONCE], start)
        return posteriors

    def _update_together(self, choices: Choices, subsets: Sequence[np.ndarray], start: Tensor) -> list["Gaussian"]:
        def objective(weights: Tensor, problems: list[int]) -> Derivatives:
            unsolved = [subsets[problem] for problem in problems]
            return self._with_prior(weights, choices.loss(weights, unsolved))

        modes, hessians = minimise_each(objective, start.expand(len(subsets), -1))
        return list(map(Gaussian, modes, hessians.inverse()))

    def modes_without(self, choices: Choices, folds: np.ndarray, pooled: Tensor) -> Tensor:
        """For each fold, the posterior's mode `(folds, P)` after the saccades outside it.

        These modes lie near `pooled`, the mode after all saccades, so the Hessians there serve for every
        step. A step of all folds together then costs about as much as a step of one.

        Args:
            folds: `(S,)`, each saccade's fold, counted from 0.
        """
        inside = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
        start = pooled.expand(len(inside), -1)
        _, _, hessians_inside = choices.loss(start, inside)
        hessians_outside = hessians_inside.sum(0) - hessians_inside
        on_device = torch.from_numpy(folds).to(choices.terms.device)

        def objective(weights: Tensor, problems: list[int]) -> Derivatives:
            value, gradient = choices.loss_outside(weights, on_device, problems)
            return self._with_prior(weights, (value, gradient, hessians_outside[problems]))

        modes, _ = minimise_each(objective, start)
        return modes


class _Shares(NamedTuple):
    """How much of each of three estimates goes into the population's covariance."""

    observed: float
    independent: float
    isotropic: float


_CANDIDATE_SHARES = [
    _Shares(observed, independent, isotropic)
    for observed in (0, 0.2, 0.4, 0.7)
    for independent in (0, 0.1, 0.3, 1)
    for isotropic in (0.01, 0.05, 0.15, 0.4)
]
"""The isotropic share is never zero, which keeps the covariance invertible."""


def _independent_covariance(deviations: Tensor, noise: Tensor) -> Tensor:
    """The diagonal covariance of true weights behind noisy estimates, by EM."""
    variances = deviations.square().mean(0) + 1e-8
    for _ in range(_EM_STEPS):
        gain = variances[:, None] * (variances.diag() + noise).inverse()
        shrunk = (gain @ deviations[..., None])[..., 0]
        uncertainty = variances * (1 - gain.diagonal(dim1=1, dim2=2))
        variances = (shrunk.square() + uncertainty).mean(0)
    return variances.diag()


def _deviance(deviations: Tensor, covariances: Tensor) -> float:
    """Twice the negative log-likelihood of `(N, P)` deviations under their `(N, P, P)`, less a constant."""
    factors = torch.linalg.cholesky(covariances)
    whitened = torch.linalg.solve_triangular(factors, deviations[..., None], upper=False)
    return float(whitened.square().sum() + 2 * factors.diagonal(dim1=1, dim2=2).log().sum())


def population_covariance(observers: Sequence[Gaussian]) -> Tensor:
    """How a new observer's weights may differ from the population's.

    A few observers cannot fix a full covariance, so three estimates are mixed: the observers'
    own covariance, independent weights, and equal spread in every direction that changes the
    prediction equally. The mix is the one that best predicts each observer from the others.

    Args:
        observers: each one's posterior under a vague prior. Its covariance is the noise of that estimate.

    Returns:
        The covariance `(P, P)`.
    """
    means = torch.stack([observer.mean for observer in observers])
    noise = torch.stack([observer.covariance for observer in observers])
    count, terms = means.shape
    precision = noise.inverse().mean(0)
    isotropic = precision.inverse()
    if count < 3:
        return isotropic
    centred = means - means.mean(0)
    scatter = centred.T @ centred
    independent = _independent_covariance(centred, noise)

    # Each observer's deviation from the others' mean, and the others' covariance.
    deviations = centred * count / (count - 1)
    among_others = (scatter - deviations[:, :, None] * centred[:, None]) / (count - 2)
    variance_over_noise = ((deviations @ precision) * deviations).sum(1).mean() / terms

    def mix(shares: _Shares, observed: Tensor) -> Tensor:
        simple = shares.independent * independent + shares.isotropic * variance_over_noise * isotropic
        return simple.add(observed, alpha=shares.observed)

    def held_out_deviance(shares: _Shares) -> float:
        return _deviance(deviations, mix(shares, among_others).add_(noise))

    best = min(_CANDIDATE_SHARES, key=held_out_deviance)
    return mix(best, scatter / (count - 1))
