"""Mixing colour channels, and soft colour histograms."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.color import Matrix, matrix_tensor
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, item_and_block, kernel, launch, power_of_two, sign


@kernel("images", "out", "pixels")
def _mix(images, out, matrix, pixels, INPUTS: tl.constexpr, OUTPUTS: tl.constexpr, BLOCK: tl.constexpr):
    image, pixel, inside = item_and_block(pixels, BLOCK)
    for row in tl.static_range(OUTPUTS):
        total = tl.zeros((BLOCK,), tl.float32)
        for column in tl.static_range(INPUTS):
            channel = tl.load(images + (image * INPUTS + column) * pixels + pixel, inside, 0.0)
            total += tl.load(matrix + row * INPUTS + column) * channel
        tl.store(out + (image * OUTPUTS + row) * pixels + pixel, total, inside)


def _mix_forward(images: Tensor, *, matrix: Matrix) -> Tensor:
    count, inputs, *size = images.shape
    out, pixels = images.new_empty(count, len(matrix), *size), images.numel() // (count * inputs)
    arguments = (images.contiguous(), out, matrix_tensor(images, matrix), pixels)
    launch(_mix, count * blocks(pixels, 1024), *arguments, INPUTS=inputs, OUTPUTS=len(matrix), BLOCK=1024)
    return out


mixed_channels = Form(_mix_forward)


@triton.jit
def _offset(source, inside, level, LEVELS: tl.constexpr):
    """How far each cell's value `(1, CELLS)` lies above each bin's level `(BINS, 1)`, in levels."""
    value = tl.minimum(tl.maximum(tl.load(source, inside, 0.0), 0.0), 1.0)
    return (value * (LEVELS - 1))[None, :] - level[:, None].to(tl.float32)


@triton.jit
def _share(offset):
    return tl.maximum(1 - tl.abs(offset), 0.0)


@triton.jit
def _slope(offset, LEVELS: tl.constexpr):
    return tl.where(tl.abs(offset) < 1, -(LEVELS - 1) * sign(offset), 0.0)


@triton.jit
def _store_unless_clamped(images, out, pixel, gradient, inside):
    value = tl.load(images + pixel, inside, 0.0)
    tl.store(out + pixel, tl.where((value > 0) & (value < 1), gradient, 0.0), inside)


@kernel("histograms")
def _histograms(
    images, histograms, out, rows, columns, side, LEVELS: tl.constexpr, BINS: tl.constexpr, CELLS: tl.constexpr
):
    """Fills `histograms` or, given `out`, takes them as a gradient and writes that of the images there."""
    image, cell, inside = item_and_block(rows * columns, CELLS)
    width = columns * side
    plane = rows * side * width
    corner = image * 3 * plane + (cell // columns * width + cell % columns) * side
    colour = tl.arange(0, BINS)
    entries = histograms + (image * rows * columns + cell[None, :]) * (LEVELS * LEVELS * LEVELS) + colour[:, None]
    exists = inside[None, :] & (colour < LEVELS * LEVELS * LEVELS)[:, None]
    if out is None:
        total = tl.zeros((BINS, CELLS), tl.float32)
    else:
        grad = tl.load(entries, exists, 0.0) / (side * side)
    for sample in range(side * side):
        pixel = corner + (sample // side * width + sample % side)
        red = _offset(images + pixel, inside, colour // (LEVELS * LEVELS), LEVELS)
        green = _offset(images + pixel + plane, inside, colour // LEVELS % LEVELS, LEVELS)
        blue = _offset(images + pixel + 2 * plane, inside, colour % LEVELS, LEVELS)
        if out is None:
            total += _share(red) * _share(green) * _share(blue)
        else:
            to_red = tl.sum(grad * _share(blue) * (_slope(red, LEVELS) * _share(green)), 0)
            to_green = tl.sum(grad * _share(blue) * (_share(red) * _slope(green, LEVELS)), 0)
            to_blue = tl.sum(grad * _slope(blue, LEVELS) * (_share(red) * _share(green)), 0)
            _store_unless_clamped(images, out, pixel, to_red, inside)
            _store_unless_clamped(images, out, pixel + plane, to_green, inside)
            _store_unless_clamped(images, out, pixel + 2 * plane, to_blue, inside)
    if out is None:
        tl.store(entries, total / (side * side), exists)


def _launch_histograms(images: Tensor, histograms: Tensor, out: Tensor | None, cell_px: int, bins: int) -> None:
    count, rows, columns, colours = histograms.shape
    padded = power_of_two(colours)
    cells = min(128, max(1, (8192 if out is None else 2048) // padded))
    arguments = (images.contiguous(), histograms, out, rows, columns, cell_px)
    launch(_histograms, count * blocks(rows * columns, cells), *arguments, LEVELS=bins, BINS=padded, CELLS=cells)


def _histograms_forward(images: Tensor, *, cell_px: int, bins: int) -> Tensor:
    count, _, height, width = images.shape
    histograms = images.new_empty(count, height // cell_px, width // cell_px, bins**3)
    _launch_histograms(images, histograms, None, cell_px, bins)
    return histograms


def _histograms_backward(grad: Tensor, images: Tensor, *, cell_px: int, bins: int) -> tuple[Tensor]:
    out = torch.empty_like(images, memory_format=torch.contiguous_format)
    _launch_histograms(images, grad.contiguous(), out, cell_px, bins)
    return (out,)


soft_histograms = Form(_histograms_forward, _histograms_backward)
