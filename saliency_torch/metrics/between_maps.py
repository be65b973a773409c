"""Metrics that compare maps `(B, 1, H, W)` with fixation maps of that shape, giving `(B,)`."""

import torch
from torch import Tensor

from saliency_torch.metrics.inputs import EPSILON, as_distribution, in_pieces, pixels_of, standardise
from saliency_torch.ops.kernels.choice import op
from saliency_torch.ops.kernels.forms import Call, call
from saliency_torch.ops.kernels.trial import Draw


def _example(draw: Draw, **settings: float) -> Call:
    maps = draw(2, 1500) + 0.1
    return call(maps, maps + draw(2, 1500) - 0.5, **settings)


def _same_precision(maps: Tensor, targets: Tensor, **_: float) -> bool:
    return maps.dtype == targets.dtype


@op(kernel="comparisons", example=_example, suits=_same_precision)
def _correlation(maps: Tensor, targets: Tensor) -> Tensor:
    (a, scale_a), (b, scale_b) = standardise(maps), standardise(targets)
    return (a * b).mean(1) * scale_a[:, 0] * scale_b[:, 0]


@op(kernel="comparisons", example=_example, suits=_same_precision)
def _overlap(maps: Tensor, targets: Tensor) -> Tensor:
    return torch.minimum(as_distribution(maps), as_distribution(targets)).sum(1)


@op(kernel="comparisons", example=lambda draw: _example(draw, epsilon=EPSILON), suits=_same_precision)
def _divergence(maps: Tensor, targets: Tensor, *, epsilon: float) -> Tensor:
    p, q = as_distribution(maps), as_distribution(targets)
    return (q * (q / (p + epsilon) + epsilon).log()).sum(1)


for _comparison in (_correlation, _overlap, _divergence):
    _comparison.short_cut(autograd_follows=True)(in_pieces(_comparison.definition, copies=6))


def cc(maps: Tensor, targets: Tensor) -> Tensor:
    """Pearson's correlation; 0 where either is flat. Higher is better."""
    return _correlation(pixels_of(maps), pixels_of(targets, maps)).to(maps.dtype)


def sim(maps: Tensor, targets: Tensor) -> Tensor:
    """Similarity: the overlap of the two, each scaled to sum to 1. Higher is better.

    >>> sim(torch.tensor([[[[1.0, 1.0]]]]), torch.tensor([[[[0.0, 3.0]]]]))
    tensor([0.5000])
    """
    return _overlap(pixels_of(maps), pixels_of(targets, maps)).to(maps.dtype)


def kl(maps: Tensor, targets: Tensor) -> Tensor:
    """KL(targets ‖ maps) in nats, each scaled to sum to 1. Lower is better.

    `maps` should be densities, since a zero under the target's mass dominates the sum.
    """
    return _divergence(pixels_of(maps), pixels_of(targets, maps), epsilon=EPSILON).to(maps.dtype)
