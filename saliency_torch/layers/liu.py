"""The salient-object features of Liu et al. (2011), summed."""

from collections.abc import Sequence

import torch
from torch import Tensor

from saliency_torch.checks import require
from saliency_torch.layers.base import Layer
from saliency_torch.layers.center_surround import CenterSurroundHistogram
from saliency_torch.layers.color_spatial import ColorSpatialDistribution
from saliency_torch.layers.contrast import MultiscaleContrast
from saliency_torch.ops.gmm import Mixture


class Liu(Layer):
    """The weighted mean of multiscale contrast, centre–surround histogram and colour distribution.

    The gradient holds fixed what the three features hold fixed.

    Args:
        weights: of the three features, in that order.
        contrast, center_surround, color_distribution: the features, where their defaults do not suit.

    >>> Liu()(torch.rand(1, 3, 20, 30)).shape
    torch.Size([1, 1, 20, 30])
    """

    def __init__(
        self,
        weights: Sequence[float] = (0.24, 0.54, 0.22),
        contrast: MultiscaleContrast | None = None,
        center_surround: CenterSurroundHistogram | None = None,
        color_distribution: ColorSpatialDistribution | None = None,
    ) -> None:
        super().__init__()
        require(len(weights) == 3 and min(weights) >= 0 < sum(weights), "three weights from 0", weights)
        self.weights = tuple(weights)
        self.contrast = contrast or MultiscaleContrast()
        self.center_surround = center_surround or CenterSurroundHistogram()
        self.color_distribution = color_distribution or ColorSpatialDistribution()

    def fit(self, images: Tensor) -> Mixture:
        """The colour mixtures of `(B, 3, H, W)` images."""
        return self.color_distribution.fit(images)

    def _features(self, images: Tensor, mixture: Mixture | None) -> tuple[Tensor, Tensor, Tensor]:
        return self.contrast(images), self.center_surround(images), self.color_distribution(images, mixture)

    def features(self, images: Tensor, mixture: Mixture | None = None) -> Tensor:
        """The three maps, `(B, 3, H, W)`."""
        return torch.cat(self._features(images, mixture), 1)

    def combine(self, first: Tensor, second: Tensor, third: Tensor) -> Tensor:
        """The weighted mean of the three features' values."""
        a, b, c = (weight / sum(self.weights) for weight in self.weights)
        return (a * first).add_(second, alpha=b).add_(third, alpha=c)

    def forward(self, images: Tensor, mixture: Mixture | None = None) -> Tensor:
        """`(B, 3, H, W)` to `(B, 1, H, W)` in 0–1."""
        return self.combine(*self._features(images, mixture)).clamp_(max=1)
