"""Newton's method for the convex likelihoods of log-linear models."""

from collections.abc import Callable

import torch
from torch import Tensor

from saliency_torch.ops.nnls import nnls_gram
from saliency_torch.ops.precision import matmul

Derivatives = tuple[Tensor, Tensor, Tensor]
"""A negative log-likelihood, its gradient and its Hessian, all in float64."""

_TOLERANCE_NATS = 0.01
"""A problem is solved once a step promises to lower its objective by no more than this."""

_MAX_STEPS = 200


def softmax_terms(logits: Tensor, features: Tensor, counts: Tensor) -> Derivatives:
    """Σ counts × logsumexp of logits `(..., N, M)`, and its derivatives in the weights of features `(..., N, M, P)`.

    The sum is over N, and `counts` is `(..., N)`.
    """
    counts = counts.to(logits)
    probability = logits.softmax(-1)
    mean = matmul(probability[..., None, :], features)
    root_mass = (probability * counts[..., None]).sqrt_()
    weighted = (features - mean).mul_(root_mass[..., None]).flatten(-3, -2)
    total = (counts * logits.logsumexp(-1).double()).sum(-1)
    gradient = (counts[..., None] * mean[..., 0, :].double()).sum(-2)
    return total, gradient, matmul(weighted.mT, weighted).double()


def _newton_steps(weights: Tensor, gradient: Tensor, hessian: Tensor, non_negative: bool) -> Tensor:
    if non_negative:
        # The minimum of the objective's quadratic approximation, over non-negative weights.
        target = (hessian @ weights[..., None])[..., 0] - gradient
        return nnls_gram(hessian, target) - weights
    return torch.linalg.solve(hessian, -gradient[..., None])[..., 0]


def minimise_each(
    objective: Callable[[Tensor, list[int]], Derivatives], start: Tensor, non_negative: bool = False
) -> tuple[Tensor, Tensor]:
    """Solve a batch of problems to a hundredth of a nat. A step that does not descend is halved.

    Args:
        objective: takes the weights `(K, P)` of the problems that are not yet solved, and their numbers.
        start: `(B, P)`.
        non_negative: keep the weights from falling below zero.

    Returns:
        The weights `(B, P)`, and the Hessians there.
    """
    weights = start.to(torch.float64, copy=True)
    value, gradient, hessian = objective(weights, list(range(len(weights))))
    step = _newton_steps(weights, gradient, hessian, non_negative)
    for _ in range(_MAX_STEPS):
        promised_decrease = -(gradient * step).sum(1)
        unsolved = (promised_decrease > _TOLERANCE_NATS).nonzero()[:, 0]
        if not len(unsolved):
            break
        new_value, new_gradient, new_hessian = objective(weights[unsolved] + step[unsolved], unsolved.tolist())
        descends = new_value < value[unsolved]

        moved = unsolved[descends]
        weights[moved] += step[moved]
        value[moved] = new_value[descends]
        gradient[moved] = new_gradient[descends]
        hessian[moved] = new_hessian[descends]
        step[moved] = _newton_steps(weights[moved], gradient[moved], hessian[moved], non_negative)

        overshot = unsolved[~descends]
        step[overshot] /= 2
    return weights, hessian


def minimise(
    objective: Callable[[Tensor], Derivatives], start: Tensor, non_negative: bool = False
) -> tuple[Tensor, Tensor]:
    """`minimise_each` for one problem, with weights `(P,)`."""

    def as_batch(weights: Tensor, _: list[int]) -> Derivatives:
        value, gradient, hessian = objective(weights[0])
        return value[None], gradient[None], hessian[None]

    weights, hessians = minimise_each(as_batch, start[None], non_negative)
    return weights[0], hessians[0]
