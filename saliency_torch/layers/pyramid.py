"""The steerable pyramid (Simoncelli and Freeman, 1995)."""

from collections.abc import Mapping

import torch
from torch import Tensor

from saliency_torch.layers.base import Layer, check_images, require, require_count
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.precision import at_least_float32
from saliency_torch.ops.resample import Size, size_of
from saliency_torch.ops.spectra import add_into, analyse, crop, synthesise
from saliency_torch.ops.steerable import level_size, steerable_filters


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

    def _filters(self, like: Tensor, size: Size, level: int) -> tuple[Tensor, Size, float]:
        """A level's filters, its size, and its gain: decimation keeps a band's sum, not its height."""
        grid = level_size(size, max(level, 0))
        filters = steerable_filters(like, size, self.scales, self.orientations, level)
        return filters, grid, size[0] * size[1] / (grid[0] * grid[1])

    def forward(self, images: Tensor) -> dict[int | str, Tensor]:
        check_images(images, channels=None)
        spectrum = analyse(at_least_float32(images).flatten(0, 1))[:, None]
        bands = {}
        for key, level in self._levels().items():
            filters, grid, gain = self._filters(spectrum, size_of(images), level)
            spectrum = crop(spectrum, grid)
            step = piece_length(spectrum, 12 * grid[0] * grid[1])
            pieces = (
                synthesise(planes * some, grid).flatten(0, 1)
                for planes in (spectrum if gain == 1 else spectrum * gain).split(max(1, step // len(filters)))
                for some in filters.split(step)
            )
            band = join(pieces, len(spectrum) * len(filters)).view(*images.shape[:2], -1, *grid)
            bands[key] = (band if isinstance(key, int) else band[:, :, 0]).to(images.dtype)
        return bands

    def reconstruct(self, bands: Mapping[int | str, Tensor]) -> Tensor:
        """The images `(B, C, H, W)` whose pyramid is `bands`. It is exact for odd sizes too."""
        require(set(bands) == set(self._levels()), f"bands with the keys {list(self._levels())}", list(bands))
        finest = bands["residual_highpass"]
        size = size_of(finest)
        for key, level in self._levels().items():
            band = at_least_float32(bands[key] if isinstance(key, int) else bands[key][:, :, None])
            filters, grid, gain = self._filters(band, size, level)
            shape = (*finest.shape[:2], len(filters), *grid)
            require(band.shape == shape, f"band {key!r} of shape {shape}", tuple(band.shape))
            part, power = (analyse(band) * filters.conj()).sum(2) / gain, filters.abs().square().sum(0)
            if level < 0:
                spectrum, total_power = part, power
            else:
                spectrum, total_power = add_into(spectrum, part), add_into(total_power, power)
        return synthesise(torch.div(spectrum, total_power), size).to(finest.dtype)
