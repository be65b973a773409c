"""The steerable pyramid (Simoncelli and Freeman, 1995)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from saliency_torch.checks import check_images, require, require_count
from saliency_torch.layers.base import Layer
from saliency_torch.ops.precision import at_least_float32
from saliency_torch.ops.resample import size_of
from saliency_torch.ops.spectra import add_into, analyse, synthesise
from saliency_torch.ops.steerable import level_bands, level_gain, level_size, steerable_filters


class SteerablePyramid(Layer):
    """Real, downsampled bands by scale and orientation, for any image size and number of channels.

    The result has plenoptic's keys and scaling: `"residual_highpass"` `(B, C, H, W)`; for each
    scale s from 0, `(B, C, orientations, ⌈H/2ˢ⌉, ⌈W/2ˢ⌉)`; and `"residual_lowpass"`. Borders wrap.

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
        oriented: dict[int | str, int] = {scale: scale for scale in range(self.scales)}
        return {"residual_highpass": -1, **oriented, "residual_lowpass": self.scales}

    def forward(self, images: Tensor) -> dict[int | str, Tensor]:
        check_images(images, channels=None)
        spectra = torch.view_as_real(analyse(at_least_float32(images).flatten(0, 1)))
        size, bands = size_of(images), {}
        for key, level in self._levels().items():
            band = level_bands(spectra, size=size, scales=self.scales, orientations=self.orientations, level=level)
            band = band.unflatten(0, images.shape[:2])
            bands[key] = (band if isinstance(key, int) else band[:, :, 0]).to(images.dtype)
        return bands

    def reconstruct(self, bands: Mapping[int | str, Tensor]) -> Tensor:
        """The images `(B, C, H, W)` whose pyramid is `bands`. It is exact for odd sizes too."""
        require(set(bands) == set(self._levels()), f"bands with the keys {list(self._levels())}", list(bands))
        finest = bands["residual_highpass"]
        size = size_of(finest)
        for key, level in self._levels().items():
            band = at_least_float32(bands[key] if isinstance(key, int) else bands[key][:, :, None])
            filters = steerable_filters(band, size, self.scales, self.orientations, level)
            shape = (*finest.shape[:2], len(filters), *level_size(size, level))
            require(band.shape == shape, f"band {key!r} of shape {shape}", tuple(band.shape))
            part = (analyse(band) * filters.conj()).sum(2) / level_gain(size, level)
            power = filters.abs().square().sum(0)
            if level < 0:
                spectrum, total_power = part, power
            else:
                spectrum, total_power = add_into(spectrum, part), add_into(total_power, power)
        return synthesise(torch.div(spectrum, total_power), size).to(finest.dtype)
