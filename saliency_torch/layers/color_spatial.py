"""The colour spatial distribution (Liu et al., 2011)."""

from torch import Tensor

from saliency_torch.layers.base import Layer
from saliency_torch.layers.color_clusters import ColorClusters
from saliency_torch.ops.color_spread import gathered_colours
from saliency_torch.ops.gmm import Mixture
from saliency_torch.ops.maps import unit_range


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

    Returns:
        Called on images `(B, 3, H, W)` in 0–1, maps `(B, 1, H, W)` in 0–1.

    Example:
        >>> import torch
        >>> ColorSpatialDistribution()(torch.rand(1, 3, 20, 30)).shape
        torch.Size([1, 1, 20, 30])
    """

    scratch_bytes_per_pixel = 320
    spreads_nan = True

    def __init__(
        self, components: int = 6, center_weighted: bool = False, steps: int = 32, samples: int = 8192
    ) -> None:
        super().__init__()
        self.clusters = ColorClusters(components, steps, samples)
        self.components = components
        self.center_weighted = center_weighted
        self.steps = steps
        self.samples = samples

    def fit(self, images: Tensor) -> Mixture:
        """The colour mixtures of `(B, 3, H, W)` images."""
        return self.clusters.fit(images)

    def forward(self, images: Tensor, mixture: Mixture | None = None) -> Tensor:
        """The maps under `mixture`, as `fit` gives it; by default, under each image's own."""
        return super().forward(images, self.clusters.whitening(images, mixture))

    def compute(self, images: Tensor, whitening: Tensor) -> Tensor:
        saliency, _ = gathered_colours(images, whitening, center_weighted=bool(self.center_weighted))
        return unit_range(saliency, flat_below=1e-4)
