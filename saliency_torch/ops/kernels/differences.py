"""Squared differences, with the enlarging of the coarser map done in the same pass."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.filters import COLUMNS, ROWS, Pass, all_but_last_pass, filter_planes, filtered_tile
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, kernel, launch, plane_and_tile
from saliency_torch.ops.resample import resizing, size_of


def _programs(fine: Tensor) -> int:
    count, channels, height, width = fine.shape
    return count * channels * blocks(height, ROWS) * blocks(width, COLUMNS)


def _start_enlarging(coarse: Tensor, fine: Tensor, method: str) -> tuple[Tensor, Pass]:
    return all_but_last_pass(coarse.flatten(0, 1), *resizing(size_of(coarse), size_of(fine), method))


def _enlarging_gradient(grad: Tensor, coarse: Tensor, method: str) -> Tensor:
    rows, columns = resizing(size_of(coarse), size_of(grad), method)
    planes = filter_planes.forward(
        grad.flatten(0, 1), size=size_of(coarse), rows=rows, columns=columns, transposed=True
    )
    return planes.view(coarse.shape)


@kernel()
def _difference(
    centres, surrounds, grad, out, height, width, new_height, new_width,
    first_row, row_weights, row_taps, first_column, column_weights, column_taps,
    DOWN: tl.constexpr, ACROSS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """Writes the square or, given `grad`, the gradient of the centre."""
    plane, y, x, inside = plane_and_tile(new_height, new_width, ROWS, COLUMNS)
    pixel = plane * new_height * new_width + (y * new_width + x)
    difference = tl.load(centres + pixel, inside, 0.0) - filtered_tile(
        surrounds + plane * height * width, y, x, inside, height, width, new_height, new_width,
        first_row, row_weights, row_taps, first_column, column_weights, column_taps, DOWN, ACROSS,
    )  # fmt: skip
    factor = difference if grad is None else 2 * tl.load(grad + pixel, inside, 0.0)
    tl.store(out + pixel, factor * difference, inside)


def _run_difference(centre: Tensor, surround: Tensor, grad: Tensor | None = None) -> Tensor:
    planes, last = _start_enlarging(surround, centre, "cubic")
    centre = centre.contiguous()
    out = torch.empty_like(centre)
    launch(_difference, _programs(centre), centre, planes, grad, out, *last.arguments(planes), **last.constants())
    return out


def _difference_backward(grad: Tensor, centre: Tensor, surround: Tensor) -> tuple[Tensor, Tensor]:
    to_centre = _run_difference(centre, surround, grad.contiguous())
    return to_centre, -_enlarging_gradient(to_centre, surround, "cubic")


squared_difference = Form(_run_difference, _difference_backward)


@triton.jit
def _clamp(position, length):
    return tl.minimum(tl.maximum(position, 0), length - 1)


@kernel()
def _contrast(
    intensity, coarser, out, height, width, new_height, new_width,
    first_row, row_weights, row_taps, first_column, column_weights, column_taps,
    DOWN: tl.constexpr, ACROSS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, RADIUS: tl.constexpr,
):  # fmt: skip
    plane, y, x, inside = plane_and_tile(new_height, new_width, ROWS, COLUMNS)
    if coarser is None:
        total = tl.zeros((ROWS, COLUMNS), tl.float32)
    else:
        total = filtered_tile(
            coarser + plane * height * width, y, x, inside, height, width, new_height, new_width,
            first_row, row_weights, row_taps, first_column, column_weights, column_taps, DOWN, ACROSS,
        )  # fmt: skip
    source = intensity + plane * new_height * new_width
    own = tl.load(source + (y * new_width + x), inside, 0.0)
    for down in range(-RADIUS, RADIUS + 1):
        row = source + _clamp(y + down, new_height) * new_width
        for across in tl.static_range(-RADIUS, RADIUS + 1):
            difference = tl.load(row + _clamp(x + across, new_width)) - own
            total += difference * difference
    tl.store(out + plane * new_height * new_width + (y * new_width + x), total, inside)


@triton.jit
def _times_seen(own, other, length, RADIUS: tl.constexpr):
    """How often position `other` has `own` as a neighbour along one axis: beyond an edge, it has copies."""
    lowest = tl.where(own == 0, -RADIUS, own - other)
    highest = tl.where(own == length - 1, RADIUS, own - other)
    return tl.where((other >= 0) & (other < length), highest - lowest + 1, 0).to(tl.float32)


@kernel()
def _contrast_gradient(
    intensity, grad, out, height, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr, RADIUS: tl.constexpr
):
    plane, y, x, inside = plane_and_tile(height, width, ROWS, COLUMNS)
    source, given = intensity + plane * height * width, grad + plane * height * width
    own = tl.load(source + (y * width + x), inside, 0.0)
    own_grad = tl.load(given + (y * width + x), inside, 0.0)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for down in range(-RADIUS, RADIUS + 1):
        row = _clamp(y + down, height) * width
        times_down = _times_seen(y, y + down, height, RADIUS)
        for across in tl.static_range(-RADIUS, RADIUS + 1):
            other = row + _clamp(x + across, width)
            times = times_down * _times_seen(x, x + across, width, RADIUS)
            total += (own - tl.load(source + other)) * (own_grad + times * tl.load(given + other))
    tl.store(out + plane * height * width + (y * width + x), 2 * total, inside)


def _contrast_forward(intensity: Tensor, coarser: Tensor | None = None, *, radius: int) -> Tensor:
    intensity = intensity.contiguous()
    out = torch.empty_like(intensity)
    planes, last = None, Pass()
    if coarser is not None:
        planes, last = _start_enlarging(coarser, intensity, "linear")
    arguments = last.arguments(intensity.flatten(0, 1) if planes is None else planes)
    launch(_contrast, _programs(intensity), intensity, planes, out, *arguments, RADIUS=radius, **last.constants())
    return out


def _contrast_backward(grad: Tensor, intensity: Tensor, *coarser: Tensor, radius: int) -> tuple[Tensor, ...]:
    grad, intensity = grad.contiguous(), intensity.contiguous()
    out = torch.empty_like(intensity)
    arguments = (intensity, grad, out, *size_of(intensity))
    launch(_contrast_gradient, _programs(intensity), *arguments, ROWS=ROWS, COLUMNS=COLUMNS, RADIUS=radius)
    return out, *(_enlarging_gradient(grad, coarse, "linear") for coarse in coarser)


local_contrast = Form(_contrast_forward, _contrast_backward)
