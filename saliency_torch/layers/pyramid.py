"""The steerable pyramid (Simoncelli and Freeman, 1995)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from saliency_torch.checks import check_images, require, require_count
from saliency_torch.layers.base import Layer
from saliency_torch.layers.values import check_finite, check_range
from saliency_torch.ops.precision import at_least_float32
from saliency_torch.ops.resample import size_of
from saliency_torch.ops.spectra import add_into, analyse, synthesise
from saliency_torch.ops.steerable import level_bands, level_gain, level_size, steerable_filters


class SteerablePyramid(Layer):
    """Real, downsampled bands by scale and orientation, for any image size and number of channels.

    Borders wrap. One or three channels are taken as an image, which must be in 0–1.

    Args:
        scales: octaves of oriented bands.
        orientations: bands in each octave.

    Returns:
        Called on images `(B, C, H, W)`, a dict with plenoptic's keys and scaling: `"residual_highpass"`
        `(B, C, H, W)`; for each scale s from 0, `(B, C, orientations, ⌈H/2ˢ⌉, ⌈W/2ˢ⌉)`; and `"residual_lowpass"`.

    Example:
        >>> pyramid = SteerablePyramid(scales=2, orientations=4)
        >>> images = torch.rand(1, 3, 31, 48)
        >>> bands = pyramid(images)
        >>> bands[1].shape
        torch.Size([1, 3, 4, 16, 24])
        >>> torch.allclose(pyramid.reconstruct(bands), images, atol=1e-5)
        True
    """

    def __init__(self, scales: int = 4, orientations: int = 6) -> None:
        super().__init__()
        self.scales = require_count("scales", scales, 0)
        self.orientations = require_count("orientations", orientations)

    def _levels(self) -> dict[int | str, int]:
        """Each key's level, as `ops.steerable` counts them."""
        oriented: dict[int | str, int] = {scale: scale for scale in range(self.scales)}
        return {"residual_highpass": -1, **oriented, "residual_lowpass": self.scales}

    def forward(self, images: Tensor) -> dict[int | str, Tensor]:  # type: ignore[override]
        """The bands of images with any number of channels, in the images' dtype."""
        check_images(images, channels=None)
        is_image = images.shape[1] in (1, 3)
        if is_image:
            check_range(self, images)
        bands = self.compute(at_least_float32(images))
        if is_image:
            check_finite(images, witness=bands["residual_lowpass"])
        return {key: band.to(images.dtype) for key, band in bands.items()}

    def compute(self, images: Tensor) -> dict[int | str, Tensor]:
        size = size_of(images)
        spectra = torch.view_as_real(analyse(images.flatten(0, 1)))
        bands = {}
        for key, level in self._levels().items():
            band = level_bands(spectra, size=size, scales=self.scales, orientations=self.orientations, level=level)
            band = band.unflatten(0, images.shape[:2])
            is_oriented = isinstance(key, int)
            bands[key] = band if is_oriented else band[:, :, 0]
        return bands

    def reconstruct(self, bands: Mapping[int | str, Tensor]) -> Tensor:
        """The images `(B, C, H, W)` whose pyramid is `bands`. It is exact for odd sizes too."""
        levels = self._levels()
        require(set(bands) == set(levels), f"`bands` with the keys {list(levels)}", list(bands))
        finest = bands["residual_highpass"]
        size = size_of(finest)
        for key, level in levels.items():
            band = at_least_float32(bands[key])
            if not isinstance(key, int):
                band = band[:, :, None]
            filters = steerable_filters(band, size, self.scales, self.orientations, level)
            shape = (*finest.shape[:2], len(filters), *level_size(size, level))
            require(band.shape == shape, f"band {key!r} of shape {shape}", tuple(band.shape))

            filtered = analyse(band) * filters.conj()
            part = filtered.sum(2) / level_gain(size, level)
            power = filters.abs().square().sum(0)
            if level < 0:
                spectrum = part
                total_power = power
            else:
                spectrum = add_into(spectrum, part)
                total_power = add_into(total_power, power)
        images = synthesise(torch.div(spectrum, total_power), size)
        return images.to(finest.dtype)
