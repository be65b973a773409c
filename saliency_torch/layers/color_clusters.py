"""A Gaussian mixture of each image's colours."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import torch
from torch import Tensor

from saliency_torch.layers.base import Layer, check_images, require, require_count
from saliency_torch.ops.color import rgb_to_lab
from saliency_torch.ops.constants import constant
from saliency_torch.ops.gmm import Mixture, fit_mixture, log_joints, posteriors, whitening
from saliency_torch.ops.pieces import join, piece_length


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

    >>> ColorClusters(components=4)(torch.rand(2, 3, 20, 30)).shape
    torch.Size([2, 4, 20, 30])
    """

    scratch_bytes_per_pixel = 128

    def __init__(
        self, components: int = 15, steps: int = 60, samples: int = 16384, covariance_floor: float = 0.1
    ) -> None:
        super().__init__()
        require(covariance_floor > 0, "a positive covariance_floor", covariance_floor)
        self.components, self.steps = require_count("components", components), require_count("steps", steps)
        self.samples, self.covariance_floor = require_count("samples", samples), covariance_floor

    def fit(self, images: Tensor) -> Mixture:
        """The mixtures of `(B, 3, H, W)` images."""
        check_images(images)
        pixels = images.detach().flatten(2).expand(-1, 3, -1)
        sample = pixels.gather(2, _spread_sample(images, int(pixels.shape[2]), self.samples).expand(len(images), 3, -1))
        step = piece_length(images, 24 * self.components * sample.shape[2])
        fits = [
            fit_mixture(rgb_to_lab(piece.double()), self.components, self.steps, self.covariance_floor)
            for piece in sample.split(step)
        ]
        return Mixture(*(torch.cat(parts) for parts in zip(*fits, strict=True)))

    def whitening(self, images: Tensor, mixture: Mixture | None) -> tuple[Tensor, Tensor]:
        """The form in which `strips` takes a mixture; fitted here if none is given."""
        check_images(images)
        mixture = self.fit(images) if mixture is None else mixture
        shape = (len(images), self.components)
        require(mixture.weights.shape == shape, f"a mixture with weights {shape}", tuple(mixture.weights.shape))
        return whitening(Mixture(*(part.detach().to(images.device, torch.float64) for part in mixture)))

    def strips(
        self, images: Tensor, maps: Tensor, peaks: Tensor, finish: Callable[[Tensor], Tensor] = posteriors
    ) -> Iterator[Tensor]:
        """The posteriors `(B, rows, components, W)` of float32 or float64 images, some rows at a time.

        `finish` makes them from their unnormalised logs. With rows outermost, each of the CPU's
        threads keeps the same pixels from one operation to the next.
        """
        count, width = len(images), images.shape[3]
        step = piece_length(images, count * width * (64 + 20 * self.components))
        for strip in images.transpose(1, 2).split(step, 1):
            for_rows = (x.to(images.dtype).repeat_interleave(strip.shape[1], 0) for x in (maps, peaks))
            yield finish(log_joints(rgb_to_lab(strip.flatten(0, 1)), *for_rows)).unflatten(0, (count, -1))

    def _assign(self, images: Tensor, maps: Tensor, peaks: Tensor, finish: Callable[[Tensor], Tensor]) -> Tensor:
        strips = (strip.transpose(1, 2) for strip in self.strips(images, maps, peaks, finish))
        return join(strips, images.shape[2], 2).contiguous()

    def forward(self, images: Tensor, mixture: Mixture | None = None) -> Tensor:
        """`(B, 3, H, W)` to `(B, components, H, W)`, which sums to 1 over the components."""
        return self._run(partial(self._assign, finish=posteriors), images, *self.whitening(images, mixture))


class ColorLabels(ColorClusters):
    """Each pixel's likeliest component, as floats `(B, 1, H, W)`. It has no gradient."""

    cache_dtype = torch.float16

    def forward(self, images: Tensor, mixture: Mixture | None = None) -> Tensor:
        likeliest = partial(self._assign, finish=lambda log_joint: log_joint.max(1, keepdim=True).indices)
        return self._run(likeliest, images.detach(), *self.whitening(images, mixture))
