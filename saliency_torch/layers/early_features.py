"""The feature channels that GBVS and Itti–Koch share, as the GBVS toolbox defines them.

| Channel | Maps | Content |
|---|---|---|
| D | 3 | Derrington–Krauskopf–Lennie colour |
| C | 2 | Blue–yellow and red–green opponency |
| I | 1 | The brightest of red, green and blue |
| O | 4 | Gabor responses at 0°, 45°, 90° and 135° |
"""

from collections.abc import Callable, Iterable

import numpy as np
import torch
from torch import Tensor

from saliency_torch.layers.base import require
from saliency_torch.ops.color import mix_channels
from saliency_torch.ops.constants import constant
from saliency_torch.ops.maps import fade_border
from saliency_torch.ops.resample import Size, resample, size_of
from saliency_torch.ops.spectra import pad_for_convolution

MAPS_PER_CHANNEL = {"D": 3, "C": 2, "I": 1, "O": 4}

FLAT_BELOW = 1e-5
"""A feature whose range is below this is constant. Both methods would blow its rounding noise up."""

_GABOR_RADIUS = 13

# Linear light from each primary of the toolbox's display, at the 8-bit values 0, 15, ... 255.
_DISPLAY_RESPONSE = (
    (249, 260, 286, 334, 483, 790, 1175, 1723, 2461, 3366, 4307, 5211, 5965, 6685, 7276, 7991, 8877, 9943),
    (76, 88, 117, 168, 351, 691, 1119, 1716, 2493, 3446, 4407, 5317, 6107, 6784, 7391, 8053, 8899, 9990),
    (423, 432, 460, 524, 734, 1082, 1536, 2167, 2956, 3880, 4759, 5555, 6238, 6901, 7494, 8200, 9026, 10009),
)
_DKL = (
    (0.41344905, 1.34250254, 0.26043090),
    (0.63343584, -0.37023899, -0.26560490),
    (-0.17077249, -0.52776567, 0.69564477),
)


@constant
def _dkl_tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    light = np.array(_DISPLAY_RESPONSE) / 10_000
    lowest = np.array(_DKL).clip(max=0).sum(1)
    return light[None, :, :-1], np.diff(light)[None], lowest[:, None, None]


def _dkl(planes: Tensor) -> Tensor:
    """Each axis starts at its lowest possible value, so that log-ratios are defined."""
    start, slope, lowest = _dkl_tables(planes)
    position = (planes[:, :3].flatten(2) * 17 - 1 / 30).clamp(0, 17)
    knot = position.detach().long().clamp(0, 16)
    start, slope = (table.expand(len(planes), -1, -1).gather(2, knot) for table in (start, slope))
    light = torch.addcmul(start, slope, position - knot)
    return mix_channels(light, _DKL).unflatten(2, size_of(planes)) - lowest


def _opponency(planes: Tensor) -> Tensor:
    red, green, blue, brightest = planes.unbind(1)
    contrast = torch.stack([blue - red.minimum(green), red - green], 1).abs()
    return contrast / torch.where(brightest > 1e-10, brightest, torch.inf)[:, None]


@constant
def _gabor_spectra(size: Size) -> np.ndarray:
    y, x = np.mgrid[-_GABOR_RADIUS : _GABOR_RADIUS + 1, -_GABOR_RADIUS : _GABOR_RADIUS + 1]
    angle = np.radians([0, 45, 90, 135])[:, None, None]
    phase = np.array([0, np.pi / 2])[:, None, None, None]
    along, across = y * np.cos(angle) - x * np.sin(angle), y * np.sin(angle) + x * np.cos(angle)
    kernels = np.cos(2 * along + phase) * np.exp(-(along**2) / 8 - across**2 / 32)
    kernels -= kernels.mean((2, 3), keepdims=True)
    kernels /= np.linalg.norm(kernels, axis=(2, 3), keepdims=True)
    return np.fft.rfft2(kernels.reshape(8, *x.shape), size, norm="forward")


def _orientation(planes: Tensor) -> Tensor:
    (height, width), shift = size_of(planes), 2 * _GABOR_RADIUS
    # The kernels ignore a constant. Taking one off keeps the FFT's rounding out of flat images.
    padded = pad_for_convolution(planes[:, 3:] - planes[:, 3:, :1, :1].detach(), _GABOR_RADIUS)
    spectra = torch.fft.rfft2(padded) * _gabor_spectra(padded, size_of(padded))
    responses = torch.fft.irfft2(spectra, size_of(padded), norm="forward")
    even, odd = responses[..., shift : shift + height, shift : shift + width].abs().chunk(2, 1)
    return fade_border(even + odd, _GABOR_RADIUS)


_CHANNELS: dict[str, Callable[[Tensor], Tensor]] = {
    "D": _dkl,
    "C": _opponency,
    "I": lambda planes: planes[:, 3:],
    "O": _orientation,
}


def check_channels(channels: str) -> str:
    """Return `channels` if it names each of some of D, C, I and O once."""
    valid = isinstance(channels, str) and 0 < len(channels) == len(set(channels) & set(_CHANNELS))
    require(valid, "channels to be distinct letters from 'DCIO'", channels)
    return channels


def _halvings(size: Size, wanted: int) -> int:
    """The toolbox stops halving at a side of 10."""
    return sum(min(size) >> done > 10 for done in range(wanted))


def early_features(images: Tensor, channels: str, levels: Iterable[int]) -> tuple[list[Tensor], Tensor]:
    """The features `(B, maps, h, w)` at each of the rising pyramid `levels`, and which maps count.

    The second result is `(B, maps, 1, 1)`: 0 for the colour maps of a grey image, which the
    toolbox leaves out, and otherwise 1.
    """
    parts, done = [images, images.amax(1, keepdim=True)], 0
    features: list[Tensor] = []
    for level in levels:
        steps = (("halve", None),) * _halvings(size_of(parts[0]), level - done)
        # Joined only after the first pass, which spares a copy at full size.
        planes = resample(torch.cat([resample(part, steps, ()) for part in parts], 1), (), steps)
        if not features:
            has_colour = (planes[:, :3] - planes[:, 3:]).amin((1, 2, 3), keepdim=True) < -FLAT_BELOW
        parts, done = [planes], level
        features.append(torch.cat([_CHANNELS[channel](planes) for channel in channels], 1))
    counts = [(has_colour | (channel in "IO")).expand(-1, MAPS_PER_CHANNEL[channel], 1, 1) for channel in channels]
    return features, torch.cat(counts, 1).to(images.dtype)


def sum_by_channel(maps: Tensor, channels: str) -> Tensor:
    """`(B, maps, ...)` to `(B, channels, ...)`."""
    return torch.stack([part.sum(1) for part in maps.split([MAPS_PER_CHANNEL[c] for c in channels], 1)], 1)
