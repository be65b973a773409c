"""Red, green, blue and the brightest of them, filtered in one read of the image."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.filters import band_tile, filter_planes, table
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, kernel, launch, plane_and_tile
from saliency_torch.ops.resample import Steps

_ROWS, _COLUMNS = 16, 32


@triton.jit
def _filter_down(image, y, x, first, weights, taps, height, new_height, width):
    """Tiles of the four planes, with the new rows and the image's own columns."""
    inside = (y < new_height) & (x < width)
    start = tl.load(first + y, y < new_height, 0)
    reds = tl.zeros(inside.shape, tl.float32)
    greens, blues, brightest = reds, reds, reds
    for tap in tl.range(taps, loop_unroll_factor=4):
        weight = tl.load(weights + tap * new_height + y, y < new_height, 0.0)
        source = image + (tl.minimum(start + tap, height - 1) * width + x)
        red = tl.load(source, inside, 0.0)
        green = tl.load(source + height * width, inside, 0.0)
        blue = tl.load(source + 2 * height * width, inside, 0.0)
        reds += weight * red
        greens += weight * green
        blues += weight * blue
        brightest += weight * tl.maximum(tl.maximum(red, green), blue)
    return reds, greens, blues, brightest


@kernel("images", "width")
def _shrink(
    images, out, height, width, new_height, new_width,
    first_row, row_weights, row_taps, first_column, column_weights, column_taps,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """Strips of `DEPTH` columns are filtered down tap by tap, and then across as a matrix product."""
    image, y, x, inside = plane_and_tile(new_height, new_width, ROWS, COLUMNS)
    source = images + image * 3 * height * width
    start = tl.load(first_column + tl.minimum(x, new_width - 1))
    reds = tl.zeros((ROWS, COLUMNS), tl.float32)
    greens, blues, brightest = reds, reds, reds
    for strip in range(tl.min(start) // 16, tl.cdiv(tl.minimum(tl.max(start) + column_taps, width), 16), DEPTH // 16):
        column = 16 * strip + tl.arange(0, DEPTH)
        down = _filter_down(source, y, column[None, :], first_row, row_weights, row_taps, height, new_height, width)
        matrix = band_tile(column_weights, start, x, column[:, None], column_taps, new_width)
        reds = tl.dot(down[0], matrix, reds, input_precision="ieee")
        greens = tl.dot(down[1], matrix, greens, input_precision="ieee")
        blues = tl.dot(down[2], matrix, blues, input_precision="ieee")
        brightest = tl.dot(down[3], matrix, brightest, input_precision="ieee")
    plane = new_height * new_width
    target = out + image * 4 * plane + (y * new_width + x)
    tl.store(target, reds, inside)
    tl.store(target + plane, greens, inside)
    tl.store(target + 2 * plane, blues, inside)
    tl.store(target + 3 * plane, brightest, inside)


@kernel("images", "grad", "out", "width")
def _gradient(
    images, grad, out, first, weights, taps, height, new_height, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr
):
    """`grad` has the image's columns, and the taps are transposed. Colours that tie share the brightest's part."""
    image, y, x, inside = plane_and_tile(height, width, ROWS, COLUMNS)
    start = tl.load(first + y, y < height, 0)
    plane = new_height * width
    reds = tl.zeros((ROWS, COLUMNS), tl.float32)
    greens, blues, brightest = reds, reds, reds
    for tap in range(taps):
        weight = tl.load(weights + tap * height + y, y < height, 0.0)
        source = grad + image * 4 * plane + (tl.minimum(start + tap, new_height - 1) * width + x)
        reds += weight * tl.load(source, inside, 0.0)
        greens += weight * tl.load(source + plane, inside, 0.0)
        blues += weight * tl.load(source + 2 * plane, inside, 0.0)
        brightest += weight * tl.load(source + 3 * plane, inside, 0.0)

    pixel = image * 3 * height * width + (y * width + x)
    red = tl.load(images + pixel, inside, 0.0)
    green = tl.load(images + pixel + height * width, inside, 0.0)
    blue = tl.load(images + pixel + 2 * height * width, inside, 0.0)
    highest = tl.maximum(tl.maximum(red, green), blue)
    ties = (red == highest).to(tl.float32) + (green == highest).to(tl.float32) + (blue == highest).to(tl.float32)
    share = brightest / ties
    tl.store(out + pixel, reds + tl.where(red == highest, share, 0.0), inside)
    tl.store(out + pixel + height * width, greens + tl.where(green == highest, share, 0.0), inside)
    tl.store(out + pixel + 2 * height * width, blues + tl.where(blue == highest, share, 0.0), inside)


def _forward(images: Tensor, *, steps: Steps) -> Tensor:
    count, _, height, width = images.shape
    down, across = table(images, height, steps), table(images, width, steps)
    (row_taps, new_height), (column_taps, new_width) = down.weights.shape, across.weights.shape
    out = images.new_empty(count, 4, new_height, new_width)
    programs = count * blocks(new_height, _ROWS) * blocks(new_width, _COLUMNS)
    arguments = (height, width, new_height, new_width, *down, row_taps, *across, column_taps)
    launch(_shrink, programs, images.contiguous(), out, *arguments, ROWS=_ROWS, COLUMNS=_COLUMNS, DEPTH=32)
    return out


def _backward(grad: Tensor, images: Tensor, *, steps: Steps) -> tuple[Tensor]:
    images, (count, _, height, width) = images.contiguous(), images.shape
    wide = filter_planes.forward(grad.flatten(0, 1), size=(height, width), rows=(), columns=steps, transposed=True)
    first, weights = table(images, height, steps, transposed=True)
    out = torch.empty_like(images)
    programs = count * blocks(height, _ROWS) * blocks(width, _COLUMNS)
    arguments = (images, wide, out, first, weights, weights.shape[0], height, grad.shape[2], width)
    launch(_gradient, programs, *arguments, ROWS=_ROWS, COLUMNS=_COLUMNS)
    return (out,)


planes_of = Form(_forward, _backward)
