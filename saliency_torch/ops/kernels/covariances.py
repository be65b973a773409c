"""The covariance of oriented bands: sums of the colours' cross-power times two responses. No band is stored."""

import torch
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.frequencies import by_rows
from saliency_torch.ops.kernels.launch import item_and_part, kernel, launch, plane_and_tile, power_of_two
from saliency_torch.ops.kernels.oriented import (
    COLUMNS,
    LANES,
    ROWS,
    add_scaled,
    dot,
    load_colours,
    load_triple,
    parts_of,
    place,
    response_table,
    scale_grid,
    scale_responses,
    store_colours,
    store_sums,
    tiles,
)
from saliency_torch.ops.resample import Size


@kernel()
def _sums(
    spectra, table, out, height, width, scales, parts,
    ORIENTATIONS: tl.constexpr, SLOTS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """One part of the covariances between one filter's three bands and all the bands of one scale."""
    item_part, task = item_and_part(scales * scales * ORIENTATIONS)
    item, part = item_part // parts, (item_part % parts).to(tl.int32)
    orientation = task % ORIENTATIONS
    scale, other_scale = task // ORIENTATIONS // scales, task // ORIENTATIONS % scales
    own, own_rows, own_columns = scale_responses(table, height, width, scale, ORIENTATIONS)
    others, other_rows, other_columns = scale_responses(table, height, width, other_scale, ORIENTATIONS)
    rows, columns = scale_grid(height, width, tl.maximum(scale, other_scale))

    slot = tl.arange(0, SLOTS)[:, None]
    zeros = tl.zeros((SLOTS, LANES), tl.float32)
    with_itself, with_next = (zeros, zeros, zeros), (zeros, zeros, zeros)
    for start in range(part * LANES, rows * columns, parts * LANES):
        position = start + tl.arange(0, LANES)[None, :]
        y, x = position // columns, position % columns
        index, inside = place(y, x, rows, height, width // 2 + 1)
        real, imaginary = load_colours(spectra, item, height, width, index, inside)
        index = place(y, x, rows, own_rows, own_columns)[0]
        response = tl.load(own + orientation * own_rows * own_columns + index, inside, 0.0)
        index = slot * other_rows * other_columns + place(y, x, rows, other_rows, other_columns)[0]
        products = tl.where(x == 0, 1.0, 2.0) * response * tl.load(others + index, inside & (slot < ORIENTATIONS), 0.0)
        power = (
            real[0] * real[0] + imaginary[0] * imaginary[0],
            real[1] * real[1] + imaginary[1] * imaginary[1],
            real[2] * real[2] + imaginary[2] * imaginary[2],
        )
        cross_power = (
            real[0] * real[1] + imaginary[0] * imaginary[1],
            real[1] * real[2] + imaginary[1] * imaginary[2],
            real[2] * real[0] + imaginary[2] * imaginary[0],
        )
        with_itself = add_scaled(with_itself, products, power)
        with_next = add_scaled(with_next, products, cross_power)

    bands = scales * 3 * ORIENTATIONS
    row = (scales - 1 - scale) * 3 * ORIENTATIONS + orientation
    first = out + (item_part * bands + row) * bands + (scales - 1 - other_scale) * 3 * ORIENTATIONS
    store_sums(first, (with_itself[0], with_next[0], with_next[2]), ORIENTATIONS, SLOTS)
    store_sums(first + ORIENTATIONS * bands, (with_next[0], with_itself[1], with_next[1]), ORIENTATIONS, SLOTS)
    store_sums(first + 2 * ORIENTATIONS * bands, (with_next[2], with_next[1], with_itself[2]), ORIENTATIONS, SLOTS)


@kernel()
def _gradient(
    spectra, table, slopes, out, height, width, scales,
    ORIENTATIONS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    """At each frequency, the responses reduce the symmetric `slopes` to a 3 × 3 matrix that multiplies the colours."""
    item, y, x, inside = plane_and_tile(height, width // 2 + 1, ROWS, COLUMNS)
    reached = 0  # The number of scales that hold any of the tile.
    for scale in range(scales):
        rows, columns = scale_grid(height, width, scale)
        reached += tl.max(place(y, x, height, rows, columns)[1].to(tl.int32))

    bands = scales * 3 * ORIENTATIONS
    zeros = tl.zeros((ROWS, COLUMNS), tl.float32)
    first, second, third = (zeros, zeros, zeros), (zeros, zeros, zeros), (zeros, zeros, zeros)
    for pair in range(reached * reached):
        scale, other_scale = pair // reached, pair % reached
        own, own_rows, own_columns = scale_responses(table, height, width, scale, ORIENTATIONS)
        others, other_rows, other_columns = scale_responses(table, height, width, other_scale, ORIENTATIONS)
        own_index, in_own = place(y, x, height, own_rows, own_columns)
        other_index, in_other = place(y, x, height, other_rows, other_columns)
        corner = (item * bands + (scales - 1 - scale) * 3 * ORIENTATIONS) * bands
        corner += (scales - 1 - other_scale) * 3 * ORIENTATIONS
        for orientation in range(ORIENTATIONS):
            response = tl.load(own + orientation * own_rows * own_columns + own_index, in_own, 0.0)
            for other in range(ORIENTATIONS):
                product = response * tl.load(others + other * other_rows * other_columns + other_index, in_other, 0.0)
                entry = slopes + corner + orientation * bands + other
                first = add_scaled(first, product, load_triple(entry, ORIENTATIONS))
                second = add_scaled(second, product, load_triple(entry + ORIENTATIONS * bands, ORIENTATIONS))
                third = add_scaled(third, product, load_triple(entry + 2 * ORIENTATIONS * bands, ORIENTATIONS))

    index = y * (width // 2 + 1) + x
    real, imaginary = load_colours(spectra, item, height, width, index, inside)
    copies = tl.where(x == 0, 1.0, 2.0)
    by_real = (copies * dot(first, real), copies * dot(second, real), copies * dot(third, real))
    by_imaginary = (copies * dot(first, imaginary), copies * dot(second, imaginary), copies * dot(third, imaginary))
    store_colours(out, item, height, width, index, by_real, by_imaginary, inside)


def _forward(spectra: Tensor, *, size: Size, scales: int, orientations: int) -> Tensor:
    count, parts, bands = spectra.shape[0], parts_of(size), scales * 3 * orientations
    sums = spectra.new_empty(count, parts, bands, bands)
    arguments = (by_rows(spectra), response_table(spectra, size, scales, orientations), sums, *size, scales, parts)
    programs = count * parts * scales * scales * orientations
    launch(_sums, programs, *arguments, ORIENTATIONS=orientations, SLOTS=power_of_two(orientations), LANES=LANES)
    return sums.sum(1, dtype=torch.float64)


def _backward(grad: Tensor, spectra: Tensor, *, size: Size, scales: int, orientations: int) -> tuple[Tensor]:
    spectra, slopes = by_rows(spectra), (grad + grad.mT).to(spectra.dtype).contiguous()
    out = spectra.new_empty(spectra.shape)
    arguments = (spectra, response_table(spectra, size, scales, orientations), slopes, out, *size, scales)
    launch(_gradient, len(spectra) * tiles(size), *arguments, ORIENTATIONS=orientations, ROWS=ROWS, COLUMNS=COLUMNS)
    return (out.transpose(2, 3),)


band_covariance = Form(_forward, _backward)
