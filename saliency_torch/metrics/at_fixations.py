"""Metrics that read a map at fixations. Higher is better for all of them.

A point reads the pixel that it lies in, and repeated points count each time. A map with a NaN scores NaN.

No mean leaves out a point that is unmasked but off the image: the CPU refuses it, and on a GPU, where that would
need a wait, its image scores NaN.
"""

import torch
from torch import Tensor

from saliency_torch.metrics.inputs import (
    EPSILON,
    as_distribution,
    check_densities,
    check_on_image,
    in_pieces,
    locate,
    pixels_of,
    standardise,
)
from saliency_torch.metrics.ranks import share_below
from saliency_torch.ops.kernels.choice import op
from saliency_torch.ops.kernels.forms import Call, call
from saliency_torch.ops.kernels.trial import Draw


def _example(draw: Draw) -> Call:
    pixels = draw(2, 1500) + 0.1
    index = (1500 * draw(2, 7)).long()
    return call(pixels, index)


@op(kernel="normalised", example=_example)
def _z_scores_at(pixels: Tensor, index: Tensor) -> Tensor:
    centred, scale = standardise(pixels)
    return centred.gather(1, index) * scale


_z_scores_at.short_cut(autograd_follows=True)(in_pieces(_z_scores_at.definition, copies=2))


@op(kernel="normalised", example=_example)
def _shares_at(pixels: Tensor, index: Tensor) -> Tensor:
    return as_distribution(pixels, index)


def _finish(scores: Tensor, valid: Tensor, mask: Tensor | None, maps: Tensor, per_fixation: bool) -> Tensor:
    """Scores `(B, N)` with NaN where they are not `valid`, or their means `(B,)` over the `mask`."""
    scores = torch.where(valid, scores, torch.nan)
    if per_fixation:
        return scores.to(maps.dtype)
    check_on_image("points", maps, valid, mask)
    if mask is None:
        return scores.mean(1).to(maps.dtype)
    mask = mask.to(maps.device)
    totals = torch.where(mask, scores, 0).sum(1)
    return (totals / mask.sum(1)).to(maps.dtype)


def nss(maps: Tensor, points: Tensor, mask: Tensor | None = None, *, per_fixation: bool = False) -> Tensor:
    """Normalised scanpath saliency: the z-scored map at the fixations. A flat map scores 0.

    Args:
        maps: `(B, 1, H, W)`, in any units.
        points: the fixations `(B, N, 2)`, as (x, y) in pixels.
        mask: bool `(B, N)`, false for padding and for other points to leave out.
        per_fixation: give each point's score, with NaN where it is masked or off the image.

    Returns:
        Each image's mean `(B,)`, NaN if it has no points; or with `per_fixation`, `(B, N)`.

    Example:
        >>> nss(torch.tensor([[[[0.0, 1.0]]]]), torch.tensor([[[1.5, 0.5]]]))
        tensor([1.])
    """
    pixels = pixels_of(maps)
    index, valid = locate(maps, points, mask)
    scores = _z_scores_at(pixels, index)
    return _finish(scores, valid, mask, maps, per_fixation)


def auc(maps: Tensor, points: Tensor, mask: Tensor | None = None, *, per_fixation: bool = False) -> Tensor:
    """The area under the ROC curve, with every pixel a negative and ties as half. It has no gradient.

    Args:
        maps, points, mask, per_fixation: as for `nss`.

    Returns:
        Each image's area `(B,)` in 0–1, NaN if it has no points; or with `per_fixation`, `(B, N)`.

    Example:
        >>> auc(torch.zeros(1, 1, 4, 4), torch.tensor([[[1.0, 2.0]]]))
        tensor([0.5000])
    """
    pixels = pixels_of(maps).detach()
    index, valid = locate(maps, points, mask)
    counts = index.new_full((len(pixels), 1), pixels.shape[1])
    scores = share_below(pixels.gather(1, index), pixels, counts)
    return _finish(scores, valid, mask, maps, per_fixation)


def sauc(
    maps: Tensor,
    points: Tensor,
    negatives: Tensor,
    mask: Tensor | None = None,
    negatives_mask: Tensor | None = None,
    *,
    per_fixation: bool = False,
) -> Tensor:
    """Shuffled AUC: `auc` against fixations from other images, so that a centre bias gains nothing.

    It has no gradient.

    Args:
        maps, points, mask, per_fixation: as for `nss`.
        negatives: the other fixations `(B or 1, M, 2)`, scaled to this image's size.
        negatives_mask: bool `(B or 1, M)`, false for padding. All the others must be on the image.

    Returns:
        Each image's area `(B,)` in 0–1, NaN if it has no points or no negatives; or with `per_fixation`, `(B, N)`.

    Example:
        >>> maps = torch.tensor([[[[0.0, 1.0]]]])
        >>> sauc(maps, torch.tensor([[[1.5, 0.5]]]), negatives=torch.tensor([[[0.5, 0.5], [1.5, 0.5]]]))
        tensor([0.7500])
    """
    pixels = pixels_of(maps).detach()
    index, valid = locate(maps, points, mask)
    are_shared = len(negatives) == 1
    negative_index, is_negative = locate(maps[:1] if are_shared else maps, negatives, negatives_mask)
    check_on_image("negatives", maps, is_negative, negatives_mask)

    at_negatives = pixels.gather(1, negative_index.expand(len(maps), -1))
    at_negatives = torch.where(is_negative, at_negatives, torch.inf)
    counts = is_negative.sum(1, keepdim=True)
    scores = share_below(pixels.gather(1, index), at_negatives, counts.expand(len(maps), 1))

    unmasked = negatives.shape[1] if negatives_mask is None else negatives_mask.to(maps.device).sum(1, keepdim=True)
    has_nan = pixels.amax(1, keepdim=True).isnan()
    scores = torch.where(has_nan | (counts < unmasked), torch.nan, scores)
    return _finish(scores, valid, mask, maps, per_fixation)


def ig(
    maps: Tensor, points: Tensor, baseline: Tensor, mask: Tensor | None = None, *, per_fixation: bool = False
) -> Tensor:
    """Information gain: how much likelier the fixations are under the map than under a baseline.

    Both are scaled to sum to 1, so they should be densities: one fixation on a zero costs about 35 bits.
    `models.Calibration` turns other maps into densities. Negative values, as in a log-density, are refused on the
    CPU and score NaN on a GPU.

    Args:
        maps: densities `(B, 1, H, W)`.
        points, mask, per_fixation: as for `nss`.
        baseline: densities `(B or 1, 1, H, W)`, such as the centre bias.

    Returns:
        Each image's mean `(B,)` in bits a fixation, NaN if it has no points; or with `per_fixation`, `(B, N)`.

    Example:
        >>> ig(torch.tensor([[[[0.0, 1.0]]]]), torch.tensor([[[1.5, 0.5]]]), torch.ones(1, 1, 1, 2))
        tensor([1.])
    """
    model = pixels_of(maps)
    prior = pixels_of(baseline, maps)
    index, valid = locate(maps, points, mask)
    index_in_prior = index if len(prior) == len(index) else index.reshape(1, -1)
    predicted = _shares_at(model, index) + EPSILON
    expected = _shares_at(prior, index_in_prior).view_as(predicted) + EPSILON
    scores = predicted.log2() - expected.log2()
    check_densities(scores, maps=maps, baseline=baseline)
    return _finish(scores, valid, mask, maps, per_fixation)
