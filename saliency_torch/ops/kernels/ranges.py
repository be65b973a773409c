"""Scaling planes to 0–1, with the last pass of a filter before it computed twice in place of being stored."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.filters import COLUMNS, ROWS, all_but_last_pass, filter_planes, filtered_tile
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, item_and_block, item_and_part, kernel, launch, tile_at
from saliency_torch.ops.resample import Steps, size_of

_PARTS = 128
"""A plane is summarised in at most this many parts, which the next kernel combines."""

_BLOCK = 1024


@triton.jit
def _range(summary, parts, flat_below, PARTS: tl.constexpr):
    """A plane's lowest and highest value, and the divisor that scales it, from those of its parts."""
    part = tl.arange(0, PARTS)
    low = tl.min(tl.load(summary + part, part < parts, float("inf")))
    high = tl.max(tl.load(summary + parts + part, part < parts, float("-inf")))
    return low, high, tl.where(high - low > flat_below, high - low, float("inf"))


@kernel()
def _scale(
    planes, summaries, out, parts, flat_below, height, width, new_height, new_width,
    first_row, row_weights, row_taps, first_column, column_weights, column_taps,
    DOWN: tl.constexpr, ACROSS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr, PARTS: tl.constexpr,
    WRITES: tl.constexpr,
):  # fmt: skip
    """Finds each part's extremes, or, in the second launch, `WRITES` the scaled plane."""
    plane, part = item_and_part(parts)
    summary = summaries + plane * 2 * parts
    if WRITES:
        low, _, divisor = _range(summary, parts, flat_below, PARTS)
    lowest = tl.full((ROWS, COLUMNS), float("inf"), tl.float32)
    highest = -lowest
    for tile in range(part, tl.cdiv(new_height, ROWS) * tl.cdiv(new_width, COLUMNS), parts):
        y, x = tile_at(tile, new_width, ROWS, COLUMNS)
        inside = (y < new_height) & (x < new_width)
        values = filtered_tile(
            planes + plane * height * width, y, x, inside, height, width, new_height, new_width,
            first_row, row_weights, row_taps, first_column, column_weights, column_taps, DOWN, ACROSS,
        )  # fmt: skip
        if WRITES:
            scaled = tl.div_rn(values - low, divisor)  # Rounded exactly, so that the highest value becomes 1.
            scaled = tl.clamp(scaled, 0.0, 1.0, tl.PropagateNan.ALL)  # The two launches need not round alike.
            tl.store(out + plane * new_height * new_width + (y * new_width + x), scaled, inside)
        else:
            lowest = tl.where(inside, tl.minimum(lowest, values), lowest)
            highest = tl.where(inside, tl.maximum(highest, values), highest)
    if not WRITES:
        tl.store(summary + part, tl.min(lowest))
        tl.store(summary + parts + part, tl.max(highest))


def _forward(planes: Tensor, *, rows: Steps, columns: Steps, flat_below: float) -> Tensor:
    planes, last = all_but_last_pass(planes, rows, columns)
    count, (height, width) = planes.shape[0], last.new_size(planes)
    tiles = blocks(height, ROWS) * blocks(width, COLUMNS)
    parts = blocks(tiles, blocks(tiles, _PARTS))
    summaries, out = planes.new_empty(count, 2, parts), planes.new_empty(count, height, width)
    arguments = (parts, float(flat_below), *last.arguments(planes))
    launch(_scale, count * parts, planes, summaries, None, *arguments, PARTS=_PARTS, WRITES=False, **last.constants())
    launch(_scale, count * parts, planes, summaries, out, *arguments, PARTS=_PARTS, WRITES=True, **last.constants())
    return out


@kernel("planes", "grad", "pixels")
def _summarise(planes, grad, summaries, pixels, parts, BLOCK: tl.constexpr):
    """For each part: its extremes, how many pixels have each, Σ grad, and Σ grad × (value − the first value)."""
    plane, part = item_and_part(parts)
    origin = tl.load(planes + plane * pixels)
    zeros = tl.zeros((BLOCK,), tl.float32)
    lowest, highest = zeros + float("inf"), zeros - float("inf")
    at_lowest, at_highest, total, moment = zeros, zeros, zeros, zeros
    for block in range(part, tl.cdiv(pixels, BLOCK), parts):
        pixel = block * BLOCK + tl.arange(0, BLOCK)
        inside = pixel < pixels
        value = tl.load(planes + plane * pixels + pixel, inside, 0.0)
        weight = tl.load(grad + plane * pixels + pixel, inside, 0.0)
        lower, higher = inside & (value < lowest), inside & (value > highest)
        at_lowest = tl.where(lower, 1.0, at_lowest + (inside & (value == lowest)).to(tl.float32))
        at_highest = tl.where(higher, 1.0, at_highest + (inside & (value == highest)).to(tl.float32))
        lowest, highest = tl.where(lower, value, lowest), tl.where(higher, value, highest)
        total += weight
        moment += weight * (value - origin)
    low, high = tl.min(lowest), tl.max(highest)
    summary = summaries + plane * 6 * parts + part
    tl.store(summary, low)
    tl.store(summary + parts, high)
    tl.store(summary + 2 * parts, tl.sum(tl.where(lowest == low, at_lowest, 0.0)))
    tl.store(summary + 3 * parts, tl.sum(tl.where(highest == high, at_highest, 0.0)))
    tl.store(summary + 4 * parts, tl.sum(total))
    tl.store(summary + 5 * parts, tl.sum(moment))


@kernel("planes", "grad", "out", "pixels")
def _gradient(planes, grad, summaries, out, pixels, parts, flat_below, BLOCK: tl.constexpr, PARTS: tl.constexpr):
    """Besides its own gradient, each pixel at an extreme has an equal share of that extreme's."""
    plane, pixel, inside = item_and_block(pixels, BLOCK)
    low, high, divisor = _range(summaries + plane * 6 * parts, parts, flat_below, PARTS)
    is_part = tl.arange(0, PARTS) < parts
    summary = summaries + plane * 6 * parts + tl.arange(0, PARTS)
    at_low = tl.sum(tl.load(summary + 2 * parts, is_part & (tl.load(summary, is_part, 0.0) == low), 0.0))
    at_high = tl.sum(tl.load(summary + 3 * parts, is_part & (tl.load(summary + parts, is_part, 0.0) == high), 0.0))
    total = tl.sum(tl.load(summary + 4 * parts, is_part, 0.0))
    moment = tl.sum(tl.load(summary + 5 * parts, is_part, 0.0))
    through_high = (moment + (tl.load(planes + plane * pixels) - low) * total) / divisor  # Σ grad × result

    value = tl.load(planes + plane * pixels + pixel, inside, 0.0)
    gradient = tl.load(grad + plane * pixels + pixel, inside, 0.0)
    gradient -= tl.where(value == low, (total - through_high) / at_low, 0.0)
    gradient -= tl.where(value == high, through_high / at_high, 0.0)
    tl.store(out + plane * pixels + pixel, gradient / divisor, inside)


def _backward(grad: Tensor, planes: Tensor, *, rows: Steps, columns: Steps, flat_below: float) -> tuple[Tensor]:
    filters = {"size": size_of(planes), "rows": rows, "columns": columns}
    filtered, grad = filter_planes.forward(planes, transposed=False, **filters), grad.contiguous()
    count, pixels = filtered.shape[0], filtered.shape[1] * filtered.shape[2]
    parts = min(_PARTS, blocks(pixels, 8 * _BLOCK))
    summaries, out = planes.new_empty(count, 6, parts), torch.empty_like(filtered)
    launch(_summarise, count * parts, filtered, grad, summaries, pixels, parts, BLOCK=_BLOCK)
    arguments = (filtered, grad, summaries, out, pixels, parts, float(flat_below))
    launch(_gradient, count * blocks(pixels, 4 * _BLOCK), *arguments, BLOCK=4 * _BLOCK, PARTS=_PARTS)
    return (filter_planes.forward(out, transposed=True, **filters),)


scale_planes = Form(_forward, _backward)


@kernel()
def _vary(planes, out, pixels, least, BLOCK: tl.constexpr):
    plane = tl.program_id(0).to(tl.int64)
    lowest = tl.full((BLOCK,), float("inf"), tl.float32)
    highest = -lowest
    for start in range(0, pixels, BLOCK):
        value = tl.load(planes + plane * pixels + tl.minimum(start + tl.arange(0, BLOCK), pixels - 1))
        lowest, highest = tl.minimum(lowest, value), tl.maximum(highest, value)
    tl.store(out + plane, tl.max(highest) - tl.min(lowest) > least)


def _find_varying(planes: Tensor, *, least: float) -> Tensor:
    out = planes.new_empty(*planes.shape[:-2], 1, 1, dtype=torch.bool)
    launch(
        _vary, out.numel(), planes.contiguous(), out, planes.shape[-2] * planes.shape[-1], float(least), BLOCK=_BLOCK
    )
    return out


planes_vary = Form(_find_varying)
