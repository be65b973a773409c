"""Colour, intensity and orientation maps, as the GBVS toolbox defines them.

They are made from *planes* `(B, 4, h, w)`: red, green, blue, and the brightest of the three at full size.

| Channel | Maps | Content |
|---|---|---|
| D | 3 | Derrington–Krauskopf–Lennie colour |
| C | 2 | Blue–yellow and red–green opponency |
| I | 1 | The brightest of red, green and blue |
| O | 4 | Gabor responses at 0°, 45°, 90° and 135° |
"""

import numpy as np
import torch
from torch import Tensor

from saliency_torch.ops import gabor
from saliency_torch.ops.color import mix_channels
from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.maps import fade_border
from saliency_torch.ops.resample import HALVE, Steps, resample, size_of

MAPS_PER_CHANNEL = {"D": 3, "C": 2, "I": 1, "O": 4}

FLAT_BELOW = 1e-5
"""A feature whose range is below this is constant. Both methods would blow its rounding noise up."""

# Linear light from each primary of the toolbox's display, at the 8-bit values 0, 15, ... 255.
DISPLAY_RESPONSE = (
    (249, 260, 286, 334, 483, 790, 1175, 1723, 2461, 3366, 4307, 5211, 5965, 6685, 7276, 7991, 8877, 9943),
    (76, 88, 117, 168, 351, 691, 1119, 1716, 2493, 3446, 4407, 5317, 6107, 6784, 7391, 8053, 8899, 9990),
    (423, 432, 460, 524, 734, 1082, 1536, 2167, 2956, 3880, 4759, 5555, 6238, 6901, 7494, 8200, 9026, 10009),
)
# From that light to luminance, red–green and blue–yellow.
DKL = (
    (0.41344905, 1.34250254, 0.26043090),
    (0.63343584, -0.37023899, -0.26560490),
    (-0.17077249, -0.52776567, 0.69564477),
)

_SEGMENTS = len(DISPLAY_RESPONSE[0]) - 1
"""The display's response is a straight line between each two measurements."""


@op(kernel="planes", example=lambda draw: call(draw(2, 3, 21, 48), steps=HALVE))
def planes_of(images: Tensor, *, steps: Steps) -> Tensor:
    """The planes of RGB images, filtered along both axes by `steps`."""
    brightest = images.amax(1, keepdim=True)
    # Joined only after the first pass, which spares a copy at full size.
    filtered_down = [resample(part, steps, ()) for part in (images, brightest)]
    return resample(torch.cat(filtered_down, 1), (), steps)


@constant
def _dkl_tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The light at the start of each primary's segments, its rise along them, and each DKL axis's lowest value."""
    light = np.array(DISPLAY_RESPONSE) / 10_000
    starts = light[None, :, :-1]
    rises = np.diff(light)[None]
    lowest = np.array(DKL).clip(max=0).sum(1)
    return starts, rises, lowest[:, None, None]


def _dkl(planes: Tensor) -> Tensor:
    """Each axis starts at its lowest possible value, so that log-ratios are defined."""
    starts, rises, lowest = _dkl_tables(planes)
    rgb = planes[:, :3].flatten(2)
    half_a_level = 1 / 30  # A segment spans 15 of the 8-bit levels.
    position = (rgb * _SEGMENTS - half_a_level).clamp(0, _SEGMENTS)
    segment = position.detach().long().clamp(0, _SEGMENTS - 1)

    start = starts.expand(len(planes), -1, -1).gather(2, segment)
    rise = rises.expand(len(planes), -1, -1).gather(2, segment)
    light = torch.addcmul(start, rise, position - segment)
    return mix_channels(light, DKL).unflatten(2, size_of(planes)) - lowest


def _opponency(planes: Tensor) -> Tensor:
    red, green, blue, brightest = planes.unbind(1)
    yellow = red.minimum(green)
    contrast = torch.stack([blue - yellow, red - green], 1).abs()
    divisor = torch.where(brightest > 1e-10, brightest, torch.inf)  # Black has no colour.
    return contrast / divisor[:, None]


def _orientation(planes: Tensor, responses: Tensor) -> Tensor:
    height, width = size_of(planes)
    start = 2 * gabor.RADIUS
    on_image = responses[:, :, start : start + height, start : start + width]
    even, odd = on_image.abs().unbind(-1)
    return fade_border(even + odd, gabor.RADIUS)


@op(kernel="early_vision", example=lambda draw: call(draw(2, 4, 9, 11), draw(2, 4, 36, 40, 2) - 0.5, channels="DCIO"))
def _channel_features(planes: Tensor, *responses: Tensor, channels: str) -> Tensor:
    maps = []
    for channel in channels:
        if channel == "D":
            maps.append(_dkl(planes))
        elif channel == "C":
            maps.append(_opponency(planes))
        elif channel == "I":
            maps.append(planes[:, 3:])
        else:
            maps.append(_orientation(planes, *responses))
    return torch.cat(maps, 1)


def features_of(planes: Tensor, channels: str) -> Tensor:
    """The maps `(B, maps, h, w)` of the channels, in their order."""
    responses = [gabor.gabor_responses(planes)] if "O" in channels else []
    return _channel_features(planes, *responses, channels=channels)


@constant
def counted_in_grey(channels: str) -> np.ndarray:
    """For each map, 1 if a grey image has it too."""
    is_counted = [float(channel in "IO") for channel in channels]
    map_counts = [MAPS_PER_CHANNEL[channel] for channel in channels]
    return np.repeat(is_counted, map_counts)


@op(
    kernel="early_vision",
    example=lambda draw: call(torch.cat([draw(1, 4, 9, 11), draw(1, 4, 9, 11) * 0]), channels="CI"),
)
def counted_maps(planes: Tensor, *, channels: str) -> Tensor:
    """`(B, maps, 1, 1)`: 0 for the colour maps of a grey image, which the toolbox leaves out, and otherwise 1."""
    below_brightest = planes[:, :3] - planes[:, 3:]
    has_colour = below_brightest.amin((1, 2, 3), keepdim=True) < -FLAT_BELOW
    in_grey = counted_in_grey(planes, channels)
    return torch.where(has_colour, 1, in_grey[:, None, None])
