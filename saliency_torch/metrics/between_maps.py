"""Metrics that compare maps `(B, 1, H, W)` with fixation maps of that shape, giving `(B,)`."""

import torch
from torch import Tensor

from saliency_torch.metrics.inputs import EPSILON, as_distribution, pixels_of, standardise


def cc(maps: Tensor, targets: Tensor) -> Tensor:
    """Pearson's correlation; 0 where either is flat. Higher is better."""
    (a, scale_a), (b, scale_b) = standardise(pixels_of(maps)), standardise(pixels_of(targets, maps))
    return ((a * b).mean(1) * scale_a[:, 0] * scale_b[:, 0]).to(maps.dtype)


def sim(maps: Tensor, targets: Tensor) -> Tensor:
    """Similarity: the overlap of the two, each scaled to sum to 1. Higher is better.

    >>> sim(torch.tensor([[[[1.0, 1.0]]]]), torch.tensor([[[[0.0, 3.0]]]]))
    tensor([0.5000])
    """
    p, q = as_distribution(pixels_of(maps)), as_distribution(pixels_of(targets, maps))
    return torch.minimum(p, q).sum(1).to(maps.dtype)


def kl(maps: Tensor, targets: Tensor) -> Tensor:
    """KL(targets ‖ maps) in nats, each scaled to sum to 1. Lower is better.

    `maps` should be densities, since a zero under the target's mass dominates the sum.
    """
    p, q = as_distribution(pixels_of(maps)), as_distribution(pixels_of(targets, maps))
    return (q * (q / (p + EPSILON) + EPSILON).log()).sum(1).to(maps.dtype)
