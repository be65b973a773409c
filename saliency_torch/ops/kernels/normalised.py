"""Rows of pixels as z-scores or as distributions, which are never stored, and reading them at fixations."""

import functools

import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, item_and_block, item_and_part, kernel, launch

PARTS = 64
"""A row is summarised in at most this many parts, which the next kernel combines."""

BLOCK = 1024

STANDARD, DISTRIBUTION = 0, 1
"""The two ways to normalise a row."""

_LEAST_VARIANCE = torch.finfo(torch.float32).tiny ** (2 / 3)
_POINTS = 256


@kernel()
def _summarise(rows, summaries, length, parts, BLOCK: tl.constexpr):
    """For each part: its size, its lowest value, Σ (x − lowest) and Σ (x − mean)².

    No sum has terms that cancel, so float32 serves whatever the values' offset.
    """
    item, part = item_and_part(parts)
    row = rows + item * length
    origin = tl.load(row + part * BLOCK)
    zeros = tl.zeros((BLOCK,), tl.float32)
    counts, shifts, lowest = zeros, zeros, zeros + origin
    for start in range(part * BLOCK, length, parts * BLOCK):
        pixel = start + tl.arange(0, BLOCK)
        value = tl.load(row + pixel, pixel < length, origin)
        counts += (pixel < length).to(tl.float32)
        shifts += value - origin
        lowest = tl.minimum(lowest, value)
    count, low = tl.sum(counts), tl.min(lowest)
    shift = tl.sum(shifts) / count

    excess, squares = zeros, zeros
    for start in range(part * BLOCK, length, parts * BLOCK):
        pixel = start + tl.arange(0, BLOCK)
        value = tl.load(row + pixel, pixel < length, low)
        deviation = tl.where(pixel < length, value - origin - shift, 0.0)
        excess += value - low
        squares += deviation * deviation
    summary = summaries + item * 4 * parts + part
    tl.store(summary, count)
    tl.store(summary + parts, low)
    tl.store(summary + 2 * parts, tl.sum(excess))
    tl.store(summary + 3 * parts, tl.sum(squares))


def summarise(rows: Tensor) -> Tensor:
    """What `scaling_of` needs to know of contiguous rows, `(B, 4, parts)`."""
    count, length = rows.shape
    parts = min(PARTS, blocks(length, 16 * BLOCK))
    summaries = rows.new_empty(count, 4, parts)
    launch(_summarise, count * parts, rows, summaries, length, parts, BLOCK=BLOCK)
    return summaries


_PARTS, _STANDARD, _FLAT_VARIANCE = tl.constexpr(PARTS), tl.constexpr(STANDARD), tl.constexpr(_LEAST_VARIANCE)


@triton.jit
def scaling_of(summaries, item, parts, way):
    """A row's `(low, offset, divisor, length)`: a value x becomes (x − low − offset) / divisor."""
    is_part = tl.arange(0, _PARTS) < parts
    summary = summaries + item * 4 * parts + tl.arange(0, _PARTS)
    counts = tl.load(summary, is_part, 0.0)
    lows = tl.load(summary + parts, is_part, float("inf"))
    low, length = tl.min(lows), tl.sum(counts)
    excesses = tl.load(summary + 2 * parts, is_part, 0.0) + counts * tl.where(is_part, lows - low, 0.0)
    excess = tl.sum(excesses)
    if way == _STANDARD:
        offset = excess / length
        between = excesses / tl.maximum(counts, 1.0) - offset
        variance = tl.sum(tl.load(summary + 3 * parts, is_part, 0.0) + counts * between * between) / length
        divisor = tl.where(variance > _FLAT_VARIANCE, tl.sqrt(variance), float("inf"))
    else:
        is_zero = (excess == 0) & (low == 0)
        is_density = (low >= 0) & (excess < float("inf"))
        offset = tl.where(is_zero, -1.0, -low)
        divisor = tl.where(is_density, excess - length * offset, float("nan"))
    return low, offset, divisor, length


@triton.jit
def normalise(value, scaling):
    return (value - scaling[0] - scaling[1]) / scaling[2]


@triton.jit
def pixel_gradient(value, slope, total, moment, scaling, way):
    """From each normalised value's `slope`, and the row's Σ slope (`total`) and Σ slope × value (`moment`)."""
    divisor, length = scaling[2], scaling[3]
    if way == _STANDARD:
        through_scaling = total + moment * normalise(value, scaling)
        gradient = slope - through_scaling / length
    else:
        gradient = slope - moment
    return gradient / divisor


@kernel()
def _read(rows, summaries, index, out, length, parts, points, way, POINTS: tl.constexpr):
    item, point, inside = item_and_block(points, POINTS)
    pixel = tl.load(index + item * points + point, inside, 0)
    value = normalise(tl.load(rows + item * length + pixel), scaling_of(summaries, item, parts, way))
    tl.store(out + item * points + point, value, inside)


@kernel()
def _read_gradient(
    rows, summaries, index, grad, out, at_points, length, parts, points, way,
    POINTS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Every pixel's gradient through the scaling, and `at_points`, what the pixels that were read have besides."""
    item, part = item_and_part(parts)
    scaling = scaling_of(summaries, item, parts, way)
    totals, moments = tl.zeros((POINTS,), tl.float32), tl.zeros((POINTS,), tl.float32)
    for start in range(0, points, POINTS):
        point = start + tl.arange(0, POINTS)
        slope = tl.load(grad + item * points + point, point < points, 0.0)
        read = tl.load(rows + item * length + tl.load(index + item * points + point, point < points, 0))
        totals += slope
        moments += slope * normalise(read, scaling)
        tl.store(at_points + item * points + point, slope / scaling[2], (point < points) & (part == 0))
    total, moment = tl.sum(totals), tl.sum(moments)

    for start in range(part * BLOCK, length, parts * BLOCK):
        pixel = start + tl.arange(0, BLOCK)
        value = tl.load(rows + item * length + pixel, pixel < length, 0.0)
        gradient = pixel_gradient(value, tl.zeros_like(value), total, moment, scaling, way)
        tl.store(out + item * length + pixel, gradient, pixel < length)


def _forward(way: int, rows: Tensor, index: Tensor) -> Tensor:
    rows, index = rows.contiguous(), index.contiguous()
    summaries, out = summarise(rows), rows.new_empty(index.shape)
    count, points = index.shape
    sizes = (rows.shape[1], summaries.shape[2], points)
    launch(_read, count * blocks(points, _POINTS), rows, summaries, index, out, *sizes, way, POINTS=_POINTS)
    return out


def _backward(way: int, grad: Tensor, rows: Tensor, index: Tensor) -> tuple[Tensor]:
    grad, rows, index = grad.contiguous(), rows.contiguous(), index.contiguous()
    summaries, out, at_points = summarise(rows), torch.empty_like(rows), torch.empty_like(grad)
    count, _, parts = summaries.shape
    arguments = (rows, summaries, index, grad, out, at_points, rows.shape[1], parts, index.shape[1], way)
    launch(_read_gradient, count * parts, *arguments, POINTS=_POINTS, BLOCK=BLOCK)
    return (out.scatter_add_(1, index, at_points),)


z_scores_at = Form(functools.partial(_forward, STANDARD), functools.partial(_backward, STANDARD))
shares_at = Form(functools.partial(_forward, DISTRIBUTION), functools.partial(_backward, DISTRIBUTION))
