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

    Returns:
        Called on images `(B, 3, H, W)` in 0–1, maps `(B, 1, H, W)` in 0–1.

    Example:
        >>> Liu()(torch.rand(1, 3, 20, 30)).shape
        torch.Size([1, 1, 20, 30])
    """

    scratch_bytes_per_pixel = 0  # Each feature cuts the batch to suit itself.
    spreads_nan = True

    def __init__(
        self,
        weights: Sequence[float] = (0.24, 0.54, 0.22),
        contrast: MultiscaleContrast | None = None,
        center_surround: CenterSurroundHistogram | None = None,
        color_distribution: ColorSpatialDistribution | None = None,
    ) -> None:
        super().__init__()
        require(len(weights) == 3, "three `weights`", weights)
        require(min(weights) >= 0 and sum(weights) > 0, "`weights` from 0, not all of them 0", weights)
        self.weights = tuple(weights)
        self.contrast = contrast or MultiscaleContrast()
        self.center_surround = center_surround or CenterSurroundHistogram()
        self.color_distribution = color_distribution or ColorSpatialDistribution()

    def fit(self, images: Tensor) -> Mixture:
        """The colour mixtures of `(B, 3, H, W)` images."""
        return self.color_distribution.fit(images)

    def _features(self, images: Tensor, mixture: Mixture | None) -> tuple[Tensor, Tensor, Tensor]:
        contrast = self.contrast(images)
        center_surround = self.center_surround(images)
        color_distribution = self.color_distribution(images, mixture)
        return contrast, center_surround, color_distribution

    def features(self, images: Tensor, mixture: Mixture | None = None) -> Tensor:
        """The three maps, `(B, 3, H, W)`."""
        return torch.cat(self._features(images, mixture), 1)

    def combine(self, contrast: Tensor, center_surround: Tensor, color_distribution: Tensor) -> Tensor:
        """The weighted mean of the three features' values."""
        shares = [weight / sum(self.weights) for weight in self.weights]
        mean = shares[0] * contrast
        mean.add_(center_surround, alpha=shares[1])
        return mean.add_(color_distribution, alpha=shares[2])

    def forward(self, images: Tensor, mixture: Mixture | None = None) -> Tensor:
        """The maps under the colour `mixture`, as `fit` gives it; by default, under each image's own."""
        return super().forward(images, mixture=mixture)

    def compute(self, images: Tensor, mixture: Mixture | None = None) -> Tensor:
        features = self._features(images, mixture)
        return self.combine(*features).clamp_(max=1)
