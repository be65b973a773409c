"""The colour spatial distribution (Liu et al., 2011)."""

import torch
from torch import Tensor

from saliency_torch.layers.base import Layer
from saliency_torch.layers.color_clusters import ColorClusters
from saliency_torch.ops.gmm import Mixture
from saliency_torch.ops.maps import pixel_centres, unit_range
from saliency_torch.ops.pieces import join
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import size_of


def _one_minus_scaled(values: Tensor, alive: Tensor) -> Tensor:
    """1 less `(B, K)` values scaled to 0–1 over the living components; 0 for the others."""
    highest = torch.where(alive, values, 0).amax(1, keepdim=True)
    return 1 - unit_range(torch.where(alive, values, highest)[:, None])[:, 0]


class ColorSpatialDistribution(Layer):
    """Colours that are gathered in one place are salient, and colours found everywhere are not.

    With V(c) the variance of colour component c's positions, scaled to 0–1 over the components,
    the map is Σ p(c | pixel) (1 − V(c)). The gradient holds fixed the mixture, and which
    components hold less than half a pixel and so are left out.

    Args:
        components: Gaussians in the colour mixture.
        center_weighted: also weigh each component by 1 − its scaled mean distance from the centre.
        steps: EM steps.
        samples: pixels that the mixture is fitted to.

    >>> ColorSpatialDistribution()(torch.rand(1, 3, 20, 30)).shape
    torch.Size([1, 1, 20, 30])
    """

    scratch_bytes_per_pixel = 320

    def __init__(
        self, components: int = 6, center_weighted: bool = False, steps: int = 32, samples: int = 8192
    ) -> None:
        super().__init__()
        self.clusters = ColorClusters(components, steps, samples)
        self.components, self.center_weighted = components, center_weighted
        self.steps, self.samples = steps, samples

    def fit(self, images: Tensor) -> Mixture:
        """The colour mixtures of `(B, 3, H, W)` images."""
        return self.clusters.fit(images)

    def forward(self, images: Tensor, mixture: Mixture | None = None) -> Tensor:
        """`(B, 3, H, W)` to `(B, 1, H, W)` in 0–1."""
        return self._run(self._map, images, *self.clusters.whitening(images, mixture))

    def _map(self, images: Tensor, maps: Tensor, peaks: Tensor) -> Tensor:
        strips, size = list(self.clusters.strips(images, maps, peaks)), size_of(images)
        y, x = ((pixel_centres(n, images) - n / 2) / max(size) for n in size)
        by_row = torch.cat([strip.sum(3) for strip in strips], 1).mT
        by_column = torch.stack([strip.sum(1) for strip in strips]).sum(0)
        mass = by_row.sum(2).clamp(min=0.25)
        variance = torch.zeros_like(mass)
        for marginal, position in ((by_row, y), (by_column, x)):
            mean = (marginal * position).sum(2) / mass
            variance = variance + (marginal * (position - mean[..., None]).square()).sum(2) / mass
        weight = _one_minus_scaled(variance, mass > 0.5)
        if self.center_weighted:
            radii = torch.hypot(y[:, None, None], x).split(strips[0].shape[1])
            totals = [(strip * radius).sum((1, 3)) for strip, radius in zip(strips, radii, strict=True)]
            weight = weight * _one_minus_scaled(torch.stack(totals).sum(0) / mass, mass > 0.5)
        rows = (matmul(weight[:, None, None], strip).transpose(1, 2) for strip in strips)
        return unit_range(join(rows, size[0], 2), 1e-4)
