"""The box search, which reads the integral histogram and stores only each centre's best."""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.boxes import Radii, corners
from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, item_and_block, kernel, launch, power_of_two


@constant
def _radii(shapes: tuple[Radii, ...]) -> np.ndarray:
    return np.array(shapes, np.int32)


@triton.jit
def _box_sum(centre, down, across, stride, fits, BINS: tl.constexpr):
    top, bottom = centre - down * stride * BINS, centre + (down + 1) * stride * BINS
    left, right = -across * BINS, (across + 1) * BINS
    above = tl.load(top + right, fits, 0.0) - tl.load(top + left, fits, 0.0)
    return tl.load(bottom + right, fits, 0.0) - tl.load(bottom + left, fits, 0.0) - above


@triton.jit
def _difference_and_total(centre, radii, y, x, rows, columns, is_bin, BINS: tl.constexpr):
    """a − b and a + b of box and ring, less their mean. Both are 0 where the surround leaves the grid."""
    down, across, outer_down, outer_across = tl.load(radii), tl.load(radii + 1), tl.load(radii + 2), tl.load(radii + 3)
    fits = (y >= outer_down) & (y < rows - outer_down) & (x >= outer_across) & (x < columns - outer_across) & is_bin
    inner = _box_sum(centre, down, across, columns + 1, fits, BINS)
    ring = _box_sum(centre, outer_down, outer_across, columns + 1, fits, BINS) - inner
    area = (2 * down + 1) * (2 * across + 1)
    a = inner * (1.0 / area)
    b = ring * (1.0 / ((2 * outer_down + 1) * (2 * outer_across + 1) - area))
    return a - b, a + b


@triton.jit
def _centres(mean, rows, columns, BINS: tl.constexpr, PADDED: tl.constexpr, CELLS: tl.constexpr):
    image, cell, inside = item_and_block(rows * columns, CELLS)
    y, x = (cell // columns)[:, None], (cell % columns)[:, None]
    colour = tl.arange(0, PADDED)[None, :]
    table_row = (image * (rows + 1) + y) * (columns + 1) + x
    twice_mean = 2 * tl.load(mean + image * BINS + colour, colour < BINS, 0.0)
    return image * rows * columns + cell, inside, y, x, colour, table_row, twice_mean


@kernel("integral", "mean")
def _search(
    integral,
    mean,
    radii,
    scores,
    best,
    rows,
    columns,
    shapes,
    BINS: tl.constexpr,
    PADDED: tl.constexpr,
    CELLS: tl.constexpr,
):
    cell, inside, y, x, colour, table_row, twice_mean = _centres(mean, rows, columns, BINS, PADDED, CELLS)
    centre = integral + table_row * BINS + colour
    highest, winner = tl.zeros((CELLS,), tl.float32), tl.zeros((CELLS,), tl.int32)
    room = tl.max(tl.minimum(y, rows - 1 - y))
    for shape in range(shapes):
        own_radii = radii + 4 * shape
        if tl.load(own_radii + 2) <= room:  # Near the top and the bottom, most surrounds are too tall.
            difference, total = _difference_and_total(centre, own_radii, y, x, rows, columns, colour < BINS, BINS)
            distance = 0.5 * tl.sum(difference * difference / tl.maximum(total + twice_mean, 1e-5), 1)
            winner = tl.where(distance > highest, shape, winner)
            highest = tl.maximum(distance, highest)
    tl.store(scores + cell, highest, inside)
    tl.store(best + cell, winner, inside)


@kernel("integral", "mean", "terms")
def _corner_terms(
    integral, mean, radii, best, grad, offsets, for_difference, for_total, terms, targets, rows, columns,
    BINS: tl.constexpr, PADDED: tl.constexpr, CELLS: tl.constexpr,
):  # fmt: skip
    """What each centre adds to the gradient at the eight corners of its best box, and the rows that those are."""
    cell, inside, y, x, colour, table_row, twice_mean = _centres(mean, rows, columns, BINS, PADDED, CELLS)
    cell, inside = cell[:, None], inside[:, None]
    shape = tl.load(best + cell, inside, 0)
    centre = integral + table_row * BINS + colour
    difference, total = _difference_and_total(centre, radii + 4 * shape, y, x, rows, columns, colour < BINS, BINS)
    total += twice_mean
    ratio = difference / tl.maximum(total, 1e-5)
    to_difference = tl.load(grad + cell, inside, 0.0) * ratio
    to_total = tl.where(total >= 1e-5, -0.5 * to_difference * ratio, 0.0)
    outer_down, outer_across = tl.load(radii + 4 * shape + 2), tl.load(radii + 4 * shape + 3)
    fits = (y >= outer_down) & (y < rows - outer_down) & (x >= outer_across) & (x < columns - outer_across)
    for corner in tl.static_range(8):
        entry = 8 * shape + corner
        term = to_difference * tl.load(for_difference + entry) + to_total * tl.load(for_total + entry)
        tl.store(terms + (8 * cell + corner) * BINS + colour, term, inside & (colour < BINS))
        tl.store(targets + 8 * cell + corner, table_row + tl.where(fits, tl.load(offsets + entry), 0), inside)


def _sizes(bins: int) -> dict[str, int]:
    return {"BINS": bins, "PADDED": power_of_two(bins), "CELLS": min(32, 1024 // power_of_two(bins))}


def _forward(integral: Tensor, mean: Tensor, *, shapes: tuple[Radii, ...]) -> tuple[Tensor, Tensor]:
    count, rows, columns, sizes = len(mean), integral.shape[1] - 1, integral.shape[2] - 1, _sizes(mean.shape[1])
    scores = integral.new_empty(count, 1, rows, columns)
    best = torch.empty_like(scores, dtype=torch.int64)
    arguments = (
        integral.contiguous(),
        mean.contiguous(),
        _radii(mean, shapes),
        scores,
        best,
        rows,
        columns,
        len(shapes),
    )
    launch(_search, count * blocks(rows * columns, sizes["CELLS"]), *arguments, **sizes)
    return scores, best


def _backward(
    grad: Tensor, integral: Tensor, mean: Tensor, best: Tensor, *, shapes: tuple[Radii, ...]
) -> tuple[Tensor]:
    (count, _, rows, columns), bins = best.shape, mean.shape[1]
    terms, targets, sizes = grad.new_empty(8 * best.numel(), bins), best.new_empty(8 * best.numel()), _sizes(bins)
    inputs = (integral.contiguous(), mean.contiguous(), _radii(mean, shapes), best.contiguous(), grad.contiguous())
    arguments = (*inputs, *corners(mean, columns, shapes), terms, targets, rows, columns)
    launch(_corner_terms, count * blocks(rows * columns, sizes["CELLS"]), *arguments, **sizes)
    # torch's own scatter obeys `torch.use_deterministic_algorithms`, which atomics here would not.
    gradient = integral.new_zeros(integral.numel() // bins, bins).index_add_(0, targets, terms)
    return (gradient.view(integral.shape),)


best_boxes = Form(_forward, _backward)
