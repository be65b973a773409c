"""A Gaussian mixture of each image's colours."""

import math

import numpy as np
import torch
from torch import Tensor

from saliency_torch.checks import check_images, require, require_count, require_positive
from saliency_torch.layers.base import Layer
from saliency_torch.layers.values import check_finite, check_range
from saliency_torch.ops.constants import constant
from saliency_torch.ops.gmm import Mixture, fit_mixture
from saliency_torch.ops.posteriors import likeliest_components, posteriors, whitening
from saliency_torch.ops.precision import at_least_float32
from saliency_torch.ops.resample import size_of


@constant
def _spread_sample(pixels: int, count: int) -> np.ndarray:
    """Distinct pixels, a golden-ratio stride apart, so that any leading run covers the image evenly."""
    stride = round(pixels * (math.sqrt(5) - 1) / 2)
    while math.gcd(stride, pixels) != 1:
        stride += 1
    return np.arange(min(count, pixels), dtype=np.int64) * stride % pixels


class ColorClusters(Layer):
    """Each pixel's posterior over the components of a full-covariance mixture in CIE Lab.

    Every image has its own mixture, and a batch is fitted at once. EM runs on an even sample of
    the pixels, from the same start and for the same number of steps for every image. The gradient
    holds the mixture fixed.

    Args:
        components: Gaussians in the mixture. Those that an image has no colours for get no pixels.
        steps: EM steps.
        samples: pixels that the mixture is fitted to. All pixels are assigned.
        covariance_floor: added to each variance, in squared Lab units.

    Returns:
        Called on images `(B, 3, H, W)` in 0–1, posteriors `(B, components, H, W)` that sum to 1 at each pixel.

    Example:
        >>> ColorClusters(components=4)(torch.rand(2, 3, 20, 30)).shape
        torch.Size([2, 4, 20, 30])
    """

    scratch_bytes_per_pixel = 128

    def __init__(
        self, components: int = 15, steps: int = 60, samples: int = 16384, covariance_floor: float = 0.1
    ) -> None:
        super().__init__()
        require_positive("covariance_floor", covariance_floor)
        self.components = require_count("components", components)
        self.steps = require_count("steps", steps)
        self.samples = require_count("samples", samples)
        self.covariance_floor = covariance_floor

    def fit(self, images: Tensor) -> Mixture:
        """The mixtures of `(B, 3, H, W)` images."""
        check_images(images)
        check_range(self, images)
        height, width = size_of(images)
        pixels = images.detach().flatten(2).expand(-1, 3, -1)
        positions = _spread_sample(images, height * width, self.samples)
        sample = at_least_float32(pixels.gather(2, positions.expand(len(images), 3, -1)))
        check_finite(images, witness=sample)
        return fit_mixture(sample, self.components, self.steps, self.covariance_floor)

    def whitening(self, images: Tensor, mixture: Mixture | None) -> Tensor:
        """The form in which `compute` takes a mixture; fitted here if none is given."""
        check_images(images)
        if mixture is None:
            mixture = self.fit(images)
        shape = (len(images), self.components)
        require(mixture.weights.shape == shape, f"a `mixture` with weights {shape}", tuple(mixture.weights.shape))
        parts = (part.detach().to(images.device, torch.float64) for part in mixture)
        dtype = torch.promote_types(images.dtype, torch.float32)
        return whitening(*parts).to(dtype)

    def forward(self, images: Tensor, mixture: Mixture | None = None) -> Tensor:
        """The posteriors under `mixture`, as `fit` gives it; by default, under each image's own."""
        return super().forward(images, self.whitening(images, mixture))

    def compute(self, images: Tensor, whitening: Tensor) -> Tensor:
        return posteriors(images, whitening)


class ColorLabels(ColorClusters):
    """Each pixel's likeliest component, as floats `(B, 1, H, W)`. It has no gradient."""

    cache_dtype = torch.float16

    def compute(self, images: Tensor, whitening: Tensor) -> Tensor:
        return likeliest_components(images.detach(), whitening)
