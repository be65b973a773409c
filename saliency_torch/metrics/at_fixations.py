"""Metrics that read a map at fixations. Higher is better for all of them.

Each takes maps `(B, 1, H, W)`, points `(B, N, 2)` as (x, y) in pixels, and an optional bool mask
`(B, N)` for padding. A point reads the pixel that it lies in; repeated points count each time,
and points off the image are left out. The result is each image's mean `(B,)`, NaN if it has no
points; or with `per_fixation=True`, `(B, N)` with NaN at the points left out.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.metrics.inputs import EPSILON, as_distribution, locate, pixels_of, reduce, standardise
from saliency_torch.ops.sorting import sort_rows


def nss(maps: Tensor, points: Tensor, mask: Tensor | None = None, *, per_fixation: bool = False) -> Tensor:
    """Normalised scanpath saliency: the z-scored map at the fixations. A flat map scores 0.

    >>> nss(torch.tensor([[[[0.0, 1.0]]]]), torch.tensor([[[1.5, 0.5]]]))
    tensor([1.])
    """
    centred, scale = standardise(pixels_of(maps))
    index, valid = locate(maps, points, mask)
    return reduce(centred.gather(1, index) * scale, valid, per_fixation, maps.dtype)


def _share_below(values: Tensor, negatives: Tensor, count: Tensor | int) -> Tensor:
    """The share of `count` negatives below each value, with ties as half; the rest are infinite. NaN in, NaN out."""
    # Short runs are quicker to sort, and with few values it costs little to search every one.
    runs = max(1, negatives.shape[1] // max(1000, 4 * values.shape[1] ** 2))
    padding = max(1, -(-negatives.shape[1] // runs)) * runs - negatives.shape[1]
    negatives = F.pad(negatives.detach(), (0, padding), value=torch.inf) if padding else negatives
    ordered, sought = sort_rows(negatives.unflatten(1, (runs, -1))), values.detach()[:, None].repeat(1, runs, 1)
    below, up_to = (torch.searchsorted(ordered, sought, right=right).sum(1) for right in (False, True))
    has_nan = ordered[..., -1].isnan().any(1, keepdim=True) | values.isnan()
    return torch.where(has_nan, torch.nan, (below + up_to.clamp(max=count)).double() / (2 * count))


def auc(maps: Tensor, points: Tensor, mask: Tensor | None = None, *, per_fixation: bool = False) -> Tensor:
    """The area under the ROC curve, with every pixel a negative and ties as half. It has no gradient.

    >>> auc(torch.zeros(1, 1, 4, 4), torch.tensor([[[1.0, 2.0]]]))
    tensor([0.5000])
    """
    pixels = pixels_of(maps)
    index, valid = locate(maps, points, mask)
    return reduce(_share_below(pixels.gather(1, index), pixels, pixels.shape[1]), valid, per_fixation, maps.dtype)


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
    pixels = pixels_of(maps)
    index, valid = locate(maps, points, mask)
    other_index, other_valid = locate(maps[:1] if len(negatives) == 1 else maps, negatives, negatives_mask)
    others = torch.where(other_valid, pixels.gather(1, other_index.expand(len(maps), -1)), torch.inf)
    scores = _share_below(pixels.gather(1, index), others, other_valid.sum(1, keepdim=True))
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
    both = pixels_of(maps), pixels_of(baseline, maps)
    index, valid = locate(maps, points, mask)
    model, prior = ((as_distribution(x, index) + EPSILON).log2() for x in both)
    return reduce(model - prior, valid, per_fixation, maps.dtype)
