"""All of a pyramid level's feature maps in one pass."""

import functools

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops import early_vision, gabor
from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, item_and_block, kernel, launch, sign

_BLOCK = 256
_RADIUS = tl.constexpr(gabor.RADIUS)
_FLAT_BELOW = tl.constexpr(early_vision.FLAT_BELOW)


@constant
def _dkl_tables() -> tuple[np.ndarray, np.ndarray]:
    """The display's light `(3, 18)`, and each DKL axis's three weights and lowest value `(3, 4)`."""
    matrix = np.array(early_vision.DKL)
    return np.array(early_vision.DISPLAY_RESPONSE) / 10_000, np.c_[matrix, matrix.clip(max=0).sum(1)]


@triton.jit
def _light(value, response):
    """A primary's linear light, and its slope."""
    unclamped = value * 17 - 1 / 30
    position = tl.minimum(tl.maximum(unclamped, 0.0), 17.0)
    knot = tl.minimum(position.to(tl.int32), 16)
    start = tl.load(response + knot)
    slope = tl.load(response + knot + 1) - start
    return start + slope * (position - knot), tl.where(position == unclamped, 17 * slope, 0.0)


@triton.jit
def _fade(y, x, height, width):
    border = tl.minimum(tl.minimum(height // 2, width // 2), _RADIUS) + 1.0
    down = tl.minimum(tl.minimum(y + 1, height - y) / border, 1.0)
    return down * tl.minimum(tl.minimum(x + 1, width - x) / border, 1.0)


@triton.jit
def _load_planes(source, pixels, inside):
    red, green = tl.load(source, inside, 0.0), tl.load(source + pixels, inside, 0.0)
    return red, green, tl.load(source + 2 * pixels, inside, 0.0), tl.load(source + 3 * pixels, inside, 0.0)


@kernel()
def _features(
    planes, responses, out, display, dkl, maps, d_at, c_at, i_at, o_at, height, width, padded_height, padded_width,
    BLOCK: tl.constexpr,
):  # fmt: skip
    """Each `_at` is the position of a channel's first map, or −1 where it is not wanted."""
    pixels = height * width
    image, pixel, inside = item_and_block(pixels, BLOCK)
    red, green, blue, brightest = _load_planes(planes + image * 4 * pixels + pixel, pixels, inside)
    target = out + image * maps * pixels + pixel
    if d_at >= 0:
        red_light, _ = _light(red, display)
        green_light, _ = _light(green, display + 18)
        blue_light, _ = _light(blue, display + 36)
        for axis in tl.static_range(3):
            row = dkl + 4 * axis
            mixed = tl.load(row) * red_light + tl.load(row + 1) * green_light + tl.load(row + 2) * blue_light
            tl.store(target + (d_at + axis) * pixels, mixed - tl.load(row + 3), inside)
    if c_at >= 0:
        divisor = tl.where(brightest > 1e-10, brightest, float("inf"))
        tl.store(target + c_at * pixels, tl.abs(blue - tl.minimum(red, green)) / divisor, inside)
        tl.store(target + (c_at + 1) * pixels, tl.abs(red - green) / divisor, inside)
    if i_at >= 0:
        tl.store(target + i_at * pixels, brightest, inside)
    if responses is not None:
        y, x = pixel // width, pixel % width
        fade = _fade(y, x, height, width)
        for angle in tl.static_range(4):
            even = responses + 2 * (((image * 4 + angle) * padded_height + y) * padded_width + x)
            energy = tl.abs(tl.load(even, inside, 0.0)) + tl.abs(tl.load(even + 1, inside, 0.0))
            tl.store(target + (o_at + angle) * pixels, energy * fade, inside)


@kernel()
def _planes_gradient(planes, grad, out, display, dkl, maps, d_at, c_at, i_at, pixels, BLOCK: tl.constexpr):
    image, pixel, inside = item_and_block(pixels, BLOCK)
    red, green, blue, brightest = _load_planes(planes + image * 4 * pixels + pixel, pixels, inside)
    source = grad + image * maps * pixels + pixel
    to_red = tl.zeros((BLOCK,), tl.float32)
    to_green, to_blue, to_brightest = to_red, to_red, to_red
    if d_at >= 0:
        for axis in tl.static_range(3):
            given = tl.load(source + (d_at + axis) * pixels, inside, 0.0)
            to_red += tl.load(dkl + 4 * axis) * given
            to_green += tl.load(dkl + 4 * axis + 1) * given
            to_blue += tl.load(dkl + 4 * axis + 2) * given
        to_red *= _light(red, display)[1]
        to_green *= _light(green, display + 18)[1]
        to_blue *= _light(blue, display + 36)[1]
    if c_at >= 0:
        divisor = tl.where(brightest > 1e-10, brightest, float("inf"))
        blue_yellow, red_green = blue - tl.minimum(red, green), red - green
        to_blue_yellow = sign(blue_yellow) * tl.load(source + c_at * pixels, inside, 0.0) / divisor
        to_red_green = sign(red_green) * tl.load(source + (c_at + 1) * pixels, inside, 0.0) / divisor
        red_is_yellow = 0.5 - 0.5 * sign(red_green)  # Red and green share the gradient where they tie.
        to_red += to_red_green - red_is_yellow * to_blue_yellow
        to_green -= to_red_green + (1 - red_is_yellow) * to_blue_yellow
        to_blue += to_blue_yellow
        to_brightest -= (to_blue_yellow * blue_yellow + to_red_green * red_green) / divisor
    if i_at >= 0:
        to_brightest += tl.load(source + i_at * pixels, inside, 0.0)
    target = out + image * 4 * pixels + pixel
    tl.store(target, to_red, inside)
    tl.store(target + pixels, to_green, inside)
    tl.store(target + 2 * pixels, to_blue, inside)
    tl.store(target + 3 * pixels, to_brightest, inside)


@kernel()
def _responses_gradient(
    responses, grad, out, maps, o_at, height, width, padded_height, padded_width, BLOCK: tl.constexpr
):
    values = 2 * padded_height * padded_width
    plane, position, exists = item_and_block(values, BLOCK)
    y, x = position // 2 // padded_width - 2 * _RADIUS, position // 2 % padded_width - 2 * _RADIUS
    inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    given = tl.load(grad + ((plane // 4 * maps + o_at + plane % 4) * height + y) * width + x, inside, 0.0)
    response = tl.load(responses + plane * values + position, inside, 0.0)
    tl.store(out + plane * values + position, sign(response) * given * _fade(y, x, height, width), exists)


@functools.cache
def _layout(channels: str) -> tuple[int, ...]:
    """The number of maps, and the position of the first of D, C, I and O."""
    maps, first = 0, {}
    for channel in channels:
        first[channel] = maps
        maps += early_vision.MAPS_PER_CHANNEL[channel]
    return maps, *(first.get(channel, -1) for channel in "DCIO")


def _forward(planes: Tensor, responses: Tensor | None = None, *, channels: str) -> Tensor:
    (count, _, height, width), layout = planes.shape, _layout(channels)
    out = planes.new_empty(count, layout[0], height, width)
    padded_size = (0, 0)
    if responses is not None:
        padded_size, start = (responses.shape[2], responses.shape[3]), 2 * gabor.RADIUS
        responses = responses.contiguous()[:, :, start : start + height, start : start + width]
    arguments = (planes.contiguous(), responses, out, *_dkl_tables(planes), *layout, height, width, *padded_size)
    launch(_features, count * blocks(height * width, _BLOCK), *arguments, BLOCK=_BLOCK)
    return out


def _backward(grad: Tensor, planes: Tensor, responses: Tensor | None = None, *, channels: str) -> tuple[Tensor, ...]:
    grad, planes = grad.contiguous(), planes.contiguous()
    count, _, height, width = planes.shape
    maps, *colours_at, o_at = _layout(channels)
    to_planes = torch.empty_like(planes)
    arguments = (planes, grad, to_planes, *_dkl_tables(planes), maps, *colours_at, height * width)
    launch(_planes_gradient, count * blocks(height * width, _BLOCK), *arguments, BLOCK=_BLOCK)
    if responses is None:
        return (to_planes,)

    responses, padded_size = responses.contiguous(), responses.shape[2:4]
    to_responses = torch.empty_like(responses)
    programs = 4 * count * blocks(2 * padded_size[0] * padded_size[1], 1024)
    launch(
        _responses_gradient,
        programs,
        responses,
        grad,
        to_responses,
        maps,
        o_at,
        height,
        width,
        *padded_size,
        BLOCK=1024,
    )
    return to_planes, to_responses


channel_features = Form(_forward, _backward)


@kernel()
def _count(planes, in_grey, out, maps, pixels, BLOCK: tl.constexpr):
    """One program looks through an image, and stops at the first colour that it finds."""
    image = tl.program_id(0).to(tl.int64)
    start, deepest = 0, 0.0
    while (start < pixels) & (deepest >= -_FLAT_BELOW):
        pixel = start + tl.arange(0, BLOCK)
        red, green, blue, brightest = _load_planes(planes + image * 4 * pixels + pixel, pixels, pixel < pixels)
        deepest = tl.min(tl.minimum(tl.minimum(red, green), blue) - brightest)
        start += BLOCK
    position = tl.arange(0, 16)
    counted = tl.where(deepest < -_FLAT_BELOW, 1.0, tl.load(in_grey + position, position < maps, 0.0))
    tl.store(out + image * maps + position, counted, position < maps)


def _find_counted(planes: Tensor, *, channels: str) -> Tensor:
    in_grey = early_vision.counted_in_grey(planes, channels)
    (count, _, height, width), maps = planes.shape, in_grey.shape[0]
    out = planes.new_empty(count, maps, 1, 1)
    launch(_count, count, planes.contiguous(), in_grey, out, maps, height * width, BLOCK=2048, warps=8)
    return out


counted_maps = Form(_find_counted)
