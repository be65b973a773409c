"""Turning a saliency map into a density of fixations."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from saliency_torch.metrics.inputs import locate
from saliency_torch.models.center import center_at
from saliency_torch.models.grid import cell_centres, cell_of
from saliency_torch.models.newton import minimise, softmax_terms
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.resample import size_of

_KNOTS = 24
_KNOT_SPACING = 0.5
"""In natural-log units. The knots thus reach from the floor to about 1,600 times a map's mean."""

_FLOOR = 0.01
"""What is added to a map before its logarithm, as a share of its mean."""

_SAMPLES_PER_SIDE = 40
"""The fit normalises each image's density over this many evenly spaced pixels in each direction."""

SAMPLES = _SAMPLES_PER_SIDE**2

_SMOOTHNESS = 10
"""How strongly neighbouring rises are drawn together. This decides the rises that no pixel reaches."""


def _above_minimum(maps: Tensor) -> tuple[Tensor, Tensor]:
    """Each map's pixels less their minimum `(B, H × W)`, and the mean `(B, 1)` of that."""
    pixels = maps.flatten(1)
    heights = pixels - pixels.amin(1, keepdim=True)
    return heights, heights.mean(1, keepdim=True)


def _levels(heights: Tensor, mean: Tensor) -> Tensor:
    """Each value's place among the knots, which are evenly spaced in the log of its ratio to the mean."""
    floor = (mean * _FLOOR).clamp(min=torch.finfo(mean.dtype).tiny)  # A flat map has a mean of zero.
    ratio = (heights / floor).add_(1)
    return ratio.log().div_(_KNOT_SPACING).clamp_(max=_KNOTS)  # `log1p` takes ten times as long.


def _sample_points(like: Tensor) -> Tensor:
    """Where the evenly spaced pixels are, as `(S, 2)` shares of an image's sides."""
    return cell_centres(like.new_empty(_SAMPLES_PER_SIDE, _SAMPLES_PER_SIDE), (1, 1))


def read_levels(maps: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    """All that a fit needs of maps `(B, 1, H, W)`: their levels at evenly spaced pixels and at points `(B, N, 2)`."""
    heights, mean = _above_minimum(maps)
    sampled = cell_of(_sample_points(maps), size_of(maps), (1, 1))
    fixated, _ = locate(maps, points, None)
    return _levels(heights[:, sampled], mean), _levels(heights.gather(1, fixated), mean)


def _features(levels: Tensor, unit_points: Tensor, center: Tensor) -> Tensor:
    """The terms `(..., N, knots + 1)` of log p, for levels `(..., N)` at points `(N, 2)` in 0–1."""
    knots = torch.arange(_KNOTS, device=levels.device)
    ramps = (levels[..., None] - knots).clamp_(0, 1)
    log_prior = center_at(center, unit_points).log().expand_as(levels)
    return torch.cat([ramps, log_prior[..., None]], -1)


def _penalty() -> Tensor:
    """The precision of the Gaussian prior on the weights."""
    identity = torch.eye(_KNOTS + 1, dtype=torch.float64)
    rise_differences = identity[:_KNOTS].diff(dim=0)
    return _SMOOTHNESS * rise_differences.T @ rise_differences + identity


class Calibration(NamedTuple):
    """log p = f(map) + γ log center, normalised over the image.

    The map is scaled to 0–1 and divided by its mean; f is rising and piecewise linear in the log
    of that ratio plus 0.01, so a zero is just the lowest value. f and γ ≥ 0 maximise the
    likelihood of fixations on other images. `weights` holds f's rises and then γ.
    """

    weights: Tensor

    @staticmethod
    def fit(sampled: Tensor, counts: Tensor, fixated: Tensor, unit_points: Tensor, center: Tensor) -> "Calibration":
        """Fit to the fixations on some images, which may differ in size.

        Args:
            sampled: `read_levels` of the images' maps at evenly spaced pixels, `(B, S)`.
            counts: how many fixations each image has, `(B,)`.
            fixated: `read_levels` at the fixations of all these images, `(N,)`.
            unit_points: those fixations `(N, 2)`, as shares of their image's sides.
            center: from `fit_center`.
        """
        features = _features(sampled, _sample_points(sampled), center)
        observed = _features(fixated, unit_points, center).sum(0, dtype=torch.float64).cpu()
        penalty = _penalty()
        length = piece_length(features, 4 * features[0].nbytes)
        pieces = list(zip(features.split(length), counts.split(length), strict=True))

        def objective(weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            # Only the sums over pixels are worth a GPU. Newton's steps in 25 weights are quicker on the CPU.
            on_device = weights.to(features)
            terms = [softmax_terms(piece @ on_device, piece, piece_counts) for piece, piece_counts in pieces]
            normalisers, expectations, hessians = zip(*terms, strict=True)
            normaliser = torch.stack(normalisers).sum(0).cpu()
            expected = torch.stack(expectations).sum(0).cpu()
            hessian = torch.stack(hessians).sum(0).cpu()

            pull = penalty @ weights
            value = normaliser - weights @ observed + weights @ pull / 2
            return value, expected - observed + pull, hessian + penalty

        center_alone = torch.zeros(_KNOTS + 1)
        center_alone[-1] = 1
        weights, _ = minimise(objective, center_alone, non_negative=True)
        return Calibration(weights.to(features))

    def _logits(self, levels: Tensor, log_center: Tensor) -> Tensor:
        """log p before it is normalised."""
        rises = self.weights[:-1]
        gamma = self.weights[-1]

        # f is a straight line from each knot to the next.
        ends = torch.arange(1, _KNOTS + 1, device=rises.device)
        intercepts = rises.cumsum(0) - rises * ends
        knots = levels.detach().int().clamp_(max=_KNOTS - 1).flatten()
        slope = rises.index_select(0, knots).view_as(levels)
        logits = intercepts.index_select(0, knots).view_as(levels).addcmul_(slope, levels)
        return logits.addcmul_(gamma, log_center)

    def density(self, maps: Tensor, log_center: Tensor) -> Tensor:
        """Maps `(B, 1, H, W)` and the log of the centre density at that size to densities that sum to 1."""
        logits = self._logits(_levels(*_above_minimum(maps)), log_center.flatten(1))
        return logits.softmax(1).view_as(maps)

    def at_fixations(
        self, sampled: Tensor, counts: Tensor, fixated: Tensor, unit_points: Tensor, center: Tensor
    ) -> Tensor:
        """The density `(N,)` at fixations that are given as to `fit`, as a multiple of the uniform density."""
        at_samples = self._logits(sampled, center_at(center, _sample_points(sampled)).log())
        normalisers = at_samples.logsumexp(1) - math.log(SAMPLES)
        logits = self._logits(fixated, center_at(center, unit_points).log())
        return (logits - normalisers.repeat_interleave(counts, output_size=len(logits))).exp()
