"""Metrics that compare maps `(B, 1, H, W)` with fixation maps of that shape, giving `(B,)`. NaN in, NaN out."""

import torch
from torch import Tensor

from saliency_torch.metrics.inputs import EPSILON, as_distribution, check_densities, in_pieces, pixels_of, standardise
from saliency_torch.ops.kernels.choice import op
from saliency_torch.ops.kernels.forms import Call, call
from saliency_torch.ops.kernels.trial import Draw


def _example(draw: Draw, **settings: float) -> Call:
    maps = draw(2, 1500) + 0.1
    targets = maps + draw(2, 1500) - 0.1
    return call(maps, targets, **settings)


def _same_precision(maps: Tensor, targets: Tensor, **_: float) -> bool:
    return maps.dtype == targets.dtype


@op(kernel="comparisons", example=_example, suits=_same_precision)
def _correlation(maps: Tensor, targets: Tensor) -> Tensor:
    centred_maps, map_scale = standardise(maps)
    centred_targets, target_scale = standardise(targets)
    covariance = (centred_maps * centred_targets).mean(1)
    return covariance * map_scale[:, 0] * target_scale[:, 0]


@op(kernel="comparisons", example=_example, suits=_same_precision)
def _overlap(maps: Tensor, targets: Tensor) -> Tensor:
    return torch.minimum(as_distribution(maps), as_distribution(targets)).sum(1)


@op(kernel="comparisons", example=lambda draw: _example(draw, epsilon=EPSILON), suits=_same_precision)
def _divergence(maps: Tensor, targets: Tensor, *, epsilon: float) -> Tensor:
    predicted = as_distribution(maps)
    observed = as_distribution(targets)
    ratio = observed / (predicted + epsilon)
    return (observed * (ratio + epsilon).log()).sum(1)


for _comparison in (_correlation, _overlap, _divergence):
    _comparison.short_cut(autograd_follows=True)(in_pieces(_comparison.definition, copies=6))


def cc(maps: Tensor, targets: Tensor) -> Tensor:
    """Pearson's correlation of each map with its fixation map. Higher is better.

    Args:
        maps: `(B, 1, H, W)`, in any units.
        targets: fixation maps `(B or 1, 1, H, W)`.

    Returns:
        `(B,)` from −1 to 1, and 0 where either is flat.

    Example:
        >>> cc(torch.tensor([[[[1.0, 2.0]]]]), torch.tensor([[[[3.0, 0.0]]]]))
        tensor([-1.])
    """
    scores = _correlation(pixels_of(maps), pixels_of(targets, maps))
    return scores.to(maps.dtype)


def sim(maps: Tensor, targets: Tensor) -> Tensor:
    """Similarity: the overlap of each map with its fixation map, both scaled to sum to 1. Higher is better.

    Negative values, as in a log-density, are refused on the CPU and score NaN on a GPU.

    Args:
        maps: `(B, 1, H, W)`.
        targets: fixation maps `(B or 1, 1, H, W)`.

    Returns:
        `(B,)` in 0–1.

    Example:
        >>> sim(torch.tensor([[[[1.0, 1.0]]]]), torch.tensor([[[[0.0, 3.0]]]]))
        tensor([0.5000])
    """
    scores = _overlap(pixels_of(maps), pixels_of(targets, maps))
    check_densities(scores, maps=maps, targets=targets)
    return scores.to(maps.dtype)


def kl(maps: Tensor, targets: Tensor) -> Tensor:
    """The Kullback–Leibler divergence KL(targets ‖ maps), both scaled to sum to 1. Lower is better.

    Negative values, as in a log-density, are refused on the CPU and score NaN on a GPU.

    Args:
        maps: densities `(B, 1, H, W)`. A zero under the target's mass dominates the sum.
        targets: fixation maps `(B or 1, 1, H, W)`.

    Returns:
        `(B,)` in nats.

    Example:
        >>> kl(torch.tensor([[[[1.0, 1.0]]]]), torch.tensor([[[[0.0, 3.0]]]]))
        tensor([0.6931])
    """
    scores = _divergence(pixels_of(maps), pixels_of(targets, maps), epsilon=EPSILON)
    check_densities(scores, maps=maps, targets=targets)
    return scores.to(maps.dtype)
