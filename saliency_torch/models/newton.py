"""Newton's method for the convex likelihoods of log-linear models."""

from collections.abc import Callable

import torch
from torch import Tensor

from saliency_torch.ops.nnls import nnls_gram
from saliency_torch.ops.precision import matmul

Objective = Callable[[Tensor], tuple[Tensor, Tensor, Tensor]]
"""Weights to a negative log-likelihood, its gradient and its Hessian, all in float64."""


def softmax_terms(logits: Tensor, features: Tensor, counts: Tensor | float = 1.0) -> tuple[Tensor, Tensor, Tensor]:
    """Σ counts × logsumexp over `(N, M)` logits, and its derivatives in the weights of `(N, M, P)` features."""
    probability = logits.softmax(1)
    centred = features - (mean := probability[:, None] @ features)
    counts = torch.as_tensor(counts).to(logits).expand(len(logits))
    weighted = centred.mul_((probability * counts[:, None]).sqrt()[..., None]).flatten(0, 1)
    total = (counts.double() * logits.logsumexp(1).double()).sum()
    return total, counts.double() @ mean[:, 0].double(), matmul(weighted.T, weighted).double()


def minimise(objective: Objective, start: Tensor, non_negative: bool = False) -> tuple[Tensor, Tensor]:
    """The weights, to a hundredth of a nat, and the Hessian there."""
    weights = start.double()
    value, gradient, hessian = objective(weights)
    for _ in range(100):
        if non_negative:
            step = nnls_gram(hessian, hessian @ weights - gradient) - weights
        else:
            step = torch.linalg.solve(hessian, -gradient)
        while -gradient @ step > 0.01 and not (trial := objective(weights + step))[0] < value:
            step = step / 2
        if not -gradient @ step > 0.01:
            break
        weights, (value, gradient, hessian) = weights + step, trial
    return weights, hessian
