"""A small network from feature maps to a density of fixations."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from saliency_torch.ops.convolution import Float32Conv2d
from saliency_torch.ops.resample import blur, resize, size_of

_BLUR = 0.01
"""The density's smoothing, as a share of the longer side. It stands for the scatter of gaze."""

_CENTER_GRID = 6
"""Cells along each side of the learned centre bias."""

_UNIFORM_SHARE = 1e-4
"""So much of the density is spread evenly, which keeps its logarithm finite."""

# These let a few weights reach the range of a log-density at the common learning rate.
_OUTPUT_GAIN = 3
_CENTER_GAIN = 10


def _residual_block(units: int) -> nn.Module:
    """A 5×5 filter for each unit, and then a mix of the units."""
    return nn.Sequential(
        Float32Conv2d(units, units, 5, padding=2, groups=units),
        Float32Conv2d(units, units, 1),
        nn.GELU(),
    )


class Readout(nn.Module):
    """A per-cell layer, `blocks` residual 5×5 convolutions, and a learned centre bias.

    Args:
        channels: of the features.
        hidden: units of each layer.
        blocks: layers that look at neighbouring cells.
        upsample: the output has this many cells along each side of a feature's cell.
        seed: of the first weights.
    """

    def __init__(self, channels: int, hidden: int = 64, blocks: int = 2, upsample: int = 2, seed: int = 0) -> None:
        super().__init__()
        self.upsample = upsample
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.first = nn.Linear(channels, hidden)
            self.blocks = nn.ModuleList(_residual_block(hidden) for _ in range(blocks))
            self.last = Float32Conv2d(hidden, upsample**2, 1, bias=False)
        nn.init.zeros_(self.last.weight)
        self.center = nn.Parameter(torch.zeros(_CENTER_GRID, _CENTER_GRID))

    def forward(self, features: Tensor, keep: Tensor | None = None, with_hidden: bool = False) -> Tensor:
        """`(B, channels, h, w)` to the log-probability of each output cell, `(B, 1, h', w')`.

        `keep` `(B, channels)` scales the features, for dropout. `with_hidden` appends the last hidden layer.
        """
        weight = self.first.weight.expand(len(features), -1, -1)
        if keep is not None:
            weight = weight * keep[:, None]  # The weights are far fewer than the features' values.
        hidden = features.flatten(2).mT @ weight.mT + self.first.bias
        hidden = F.gelu(hidden).mT.unflatten(2, size_of(features))
        for block in self.blocks:
            hidden = hidden + block(hidden)
        log_density = to_log_density(F.pixel_shuffle(self.last(hidden), self.upsample), self.center)
        if not with_hidden:
            return log_density
        return torch.cat([log_density, resize(hidden, size_of(log_density), "linear")], 1)


def to_log_density(outputs: Tensor, center: Tensor) -> Tensor:
    """A readout's outputs `(B, 1, h, w)` and its coarse centre bias, one for all or one each, as a log-density."""
    rows, columns = size_of(outputs)
    logits = _OUTPUT_GAIN * outputs + _CENTER_GAIN * resize(center, (rows, columns))
    density = logits.flatten(1).softmax(1).view_as(outputs)
    smoothed = blur(density, _BLUR * max(rows, columns))
    return log_normalise((smoothed + _UNIFORM_SHARE / (rows * columns)).log())


def log_normalise(logits: Tensor) -> Tensor:
    """Shift each `(H, W)` plane so that its exponential sums to 1."""
    return logits - logits.logsumexp((-2, -1), keepdim=True)
