"""Turning a saliency map into a density of fixations."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.metrics.inputs import as_distribution, locate
from saliency_torch.models.grid import cell_centres
from saliency_torch.models.newton import minimise, softmax_terms
from saliency_torch.ops.maps import unit_range

_KNOTS, _STEP, _FLOOR = 24, 0.5, 0.01
_LATTICE = 40


def _position(maps: Tensor) -> Tensor:
    """Each pixel's place among the knots, which are evenly spaced in the log of its ratio to the mean."""
    ratio = as_distribution(unit_range(maps, 0).flatten(1)) * (maps[0].numel() / _FLOOR)
    return ((ratio + 1).log() / _STEP).clamp(max=_KNOTS)  # `log1p` takes ten times as long.


class Example(NamedTuple):
    """What calibration keeps of one image: `_position` and the place (in 0–1) of a lattice and of the fixations."""

    lattice: Tensor
    lattice_points: Tensor
    fixated: Tensor
    fixated_points: Tensor

    @staticmethod
    def of(map_: Tensor, points: Tensor) -> "Example":
        """From a map `(1, 1, H, W)` and fixations `(N, 2)`."""
        extent = points.new_tensor(map_.shape[:-3:-1])
        lattice = cell_centres(points.new_empty(_LATTICE, _LATTICE), (1, 1))
        values = _position(map_)[0, locate(map_, torch.cat([lattice * extent, points])[None], None)[0][0]]
        return Example(values[: len(lattice)], lattice, values[len(lattice) :], points / extent)


class Calibration(NamedTuple):
    """log p = f(map) + γ log center, normalised over the image.

    The map is scaled to 0–1 and divided by its mean; f is rising and piecewise linear in the log
    of that ratio plus 0.01, so a zero is just the lowest value. f and γ ≥ 0 maximise the
    likelihood of fixations on other images. `weights` holds f's rises and then γ.
    """

    weights: Tensor

    @staticmethod
    def fit(examples: Sequence[Example], center: Tensor) -> "Calibration":
        """Fit to other images' examples. `center` is from `fit_center`."""

        def features(position: Tensor, points: Tensor) -> Tensor:
            ramps = (position[..., None] - torch.arange(_KNOTS, device=position.device)).clamp(0, 1)
            at = F.grid_sample(
                center[None, None], 2 * points[None, None] - 1, padding_mode="border", align_corners=False
            )
            return torch.cat([ramps, (at.flatten() * center.numel()).log().expand_as(position)[..., None]], -1)

        lattice = features(torch.stack([example.lattice for example in examples]), examples[0].lattice_points)
        observed = features(*(torch.cat(parts) for parts in list(zip(*examples, strict=True))[2:])).double().sum(0)
        counts = lattice.new_tensor([len(example.fixated) for example in examples])
        # Neighbouring rises are drawn together, which decides those that no pixel reaches.
        differences = torch.eye(_KNOTS + 1).to(observed).diff(dim=0)[:-1]
        penalty = 10 * differences.T @ differences + torch.eye(_KNOTS + 1).to(observed)

        def objective(weights: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            total, expected, hessian = softmax_terms(lattice @ weights.to(lattice), lattice, counts)
            pull = penalty @ weights
            return total + weights @ (pull / 2 - observed), expected - observed + pull, hessian + penalty

        start = F.one_hot(torch.tensor(_KNOTS)).to(observed)
        return Calibration(minimise(objective, start, non_negative=True)[0].float())

    def density(self, maps: Tensor, center: Tensor) -> Tensor:
        """Maps `(B, 1, H, W)` and the centre density at that size to densities that sum to 1."""
        position, rises = _position(maps), self.weights[:-1]
        knot = position.detach().int().clamp(max=_KNOTS - 1).flatten()
        intercepts = rises.cumsum(0) - rises * torch.arange(1, _KNOTS + 1, device=rises.device)
        slope, intercept = (table.index_select(0, knot).view_as(position) for table in (rises, intercepts))
        logits = torch.addcmul(intercept, slope, position) + self.weights[-1] * center.flatten(1).log()
        return logits.softmax(1).view_as(maps)
