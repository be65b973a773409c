"""Metrics that read a map at fixations. Higher is better for all of them.

Each takes maps `(B, 1, H, W)`, points `(B, N, 2)` as (x, y) in pixels, and an optional bool mask
`(B, N)` for padding. A point reads the pixel that it lies in; repeated points count each time,
and points off the image are left out. The result is each image's mean `(B,)`, NaN if it has no
points; or with `per_fixation=True`, `(B, N)` with NaN at the points left out.
"""

import torch
from torch import Tensor

from saliency_torch.metrics.inputs import EPSILON, as_distribution, in_pieces, locate, pixels_of, reduce, standardise
from saliency_torch.metrics.ranks import share_below
from saliency_torch.ops.kernels.choice import op
from saliency_torch.ops.kernels.forms import Call, call
from saliency_torch.ops.kernels.trial import Draw


def _example(draw: Draw) -> Call:
    return call(draw(2, 1500) - 0.2, (1500 * draw(2, 7)).long())


@op(kernel="normalised", example=_example)
def _z_scores_at(pixels: Tensor, index: Tensor) -> Tensor:
    centred, scale = standardise(pixels)
    return centred.gather(1, index) * scale


_z_scores_at.short_cut(autograd_follows=True)(in_pieces(_z_scores_at.definition, copies=2))


@op(kernel="normalised", example=_example)
def _shares_at(pixels: Tensor, index: Tensor) -> Tensor:
    return as_distribution(pixels, index)


def nss(maps: Tensor, points: Tensor, mask: Tensor | None = None, *, per_fixation: bool = False) -> Tensor:
    """Normalised scanpath saliency: the z-scored map at the fixations. A flat map scores 0.

    >>> nss(torch.tensor([[[[0.0, 1.0]]]]), torch.tensor([[[1.5, 0.5]]]))
    tensor([1.])
    """
    pixels = pixels_of(maps)
    index, valid = locate(maps, points, mask)
    return reduce(_z_scores_at(pixels, index), valid, per_fixation, maps.dtype)


def auc(maps: Tensor, points: Tensor, mask: Tensor | None = None, *, per_fixation: bool = False) -> Tensor:
    """The area under the ROC curve, with every pixel a negative and ties as half. It has no gradient.

    >>> auc(torch.zeros(1, 1, 4, 4), torch.tensor([[[1.0, 2.0]]]))
    tensor([0.5000])
    """
    pixels = pixels_of(maps).detach()
    index, valid = locate(maps, points, mask)
    counts = index.new_full((len(pixels), 1), pixels.shape[1])
    return reduce(share_below(pixels.gather(1, index), pixels, counts), valid, per_fixation, maps.dtype)


def sauc(
    maps: Tensor,
    points: Tensor,
    negatives: Tensor,
    mask: Tensor | None = None,
    negatives_mask: Tensor | None = None,
    *,
    per_fixation: bool = False,
) -> Tensor:
    """Shuffled AUC: `auc` against `negatives` `(B or 1, M, 2)`, which are fixations from other images.

    Scale those to this image's size first. It has no gradient.
    """
    pixels = pixels_of(maps).detach()
    index, valid = locate(maps, points, mask)
    other_index, other_valid = locate(maps[:1] if len(negatives) == 1 else maps, negatives, negatives_mask)
    others = torch.where(other_valid, pixels.gather(1, other_index.expand(len(maps), -1)), torch.inf)
    counts = other_valid.sum(1, keepdim=True).expand(len(maps), 1)
    scores = share_below(pixels.gather(1, index), others, counts)
    return reduce(scores, valid, per_fixation, maps.dtype)


def ig(
    maps: Tensor, points: Tensor, baseline: Tensor, mask: Tensor | None = None, *, per_fixation: bool = False
) -> Tensor:
    """Information gain over `baseline` `(B or 1, 1, H, W)`, in bits a fixation.

    Both are scaled to sum to 1, so they should be densities: one fixation on a zero costs about
    35 bits. `models.Calibration` turns other maps into densities.

    >>> ig(torch.tensor([[[[0.0, 1.0]]]]), torch.tensor([[[1.5, 0.5]]]), torch.ones(1, 1, 1, 2))
    tensor([1.])
    """
    model, prior = pixels_of(maps), pixels_of(baseline, maps)
    index, valid = locate(maps, points, mask)
    in_prior = index if len(prior) == len(index) else index.reshape(1, -1)
    predicted = _shares_at(model, index) + EPSILON
    expected = _shares_at(prior, in_prior).view_as(predicted) + EPSILON
    return reduce(predicted.log2() - expected.log2(), valid, per_fixation, maps.dtype)
