"""The spectra of mixtures of oriented bands, two to a complex plane.

At each frequency a mixture is Σ gain × colour, where a colour's gain is Σ weight × response. `weights` are
`(B, K, levels, 3, orientations)` for the `levels` coarsest scales, and K is even.
"""

import torch.nn.functional as F
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops import band_statistics
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.frequencies import (
    as_complex_memory,
    by_rows,
    load_complex,
    negated,
    row_on,
    store_complex,
)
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
from saliency_torch.ops.steerable import level_size


@triton.jit
def _levels_reached(y, x, grid_height, height, width, scales, levels):
    """How many of the mixed scales, from the finest, hold any of a tile."""
    reached = 0
    for scale in range(scales - levels, scales):
        rows, columns = scale_grid(height, width, scale)
        reached += tl.max(place(y, x, grid_height, rows, columns)[1].to(tl.int32))
    return reached


@triton.jit
def _gains(weights, table, y, x, grid_height, height, width, scales, levels, reached, ORIENTATIONS: tl.constexpr):
    """The colours' gains on a tile, for the two mixtures from `weights` on."""
    zeros = tl.zeros((y + x).shape, tl.float32)
    even, odd = (zeros, zeros, zeros), (zeros, zeros, zeros)
    for scale in range(scales - levels, scales - levels + reached):
        responses, rows, columns = scale_responses(table, height, width, scale, ORIENTATIONS)
        index, is_held = place(y, x, grid_height, rows, columns)
        for orientation in tl.static_range(ORIENTATIONS):
            response = tl.load(responses + orientation * rows * columns + index, is_held, 0.0)
            weight = weights + (scales - 1 - scale) * 3 * ORIENTATIONS + orientation
            even = add_scaled(even, response, load_triple(weight, ORIENTATIONS))
            odd = add_scaled(odd, response, load_triple(weight + levels * 3 * ORIENTATIONS, ORIENTATIONS))
    return even, odd


@triton.jit
def _both_places(y, x, grid_height, grid_width):
    """A frequency's index in a whole spectrum, its opposite's, and whether the half spectrum lacks the opposite."""
    return y * grid_width + x, negated(y, grid_height) * grid_width + grid_width - x, (x > 0) & (2 * x < grid_width)


@triton.jit
def _unpair(plane, y, x, inside, grid_height, grid_width):
    """The gradient of a pair's two half spectra, as the even one's real and imaginary parts, then the odd one's."""
    own, opposite, has_opposite = _both_places(y, x, grid_height, grid_width)
    real, imaginary = load_complex(plane, own, inside)
    far_real, far_imaginary = load_complex(plane, opposite, inside & has_opposite)
    return real + far_real, imaginary - far_imaginary, imaginary + far_imaginary, far_real - real


@kernel()
def _pair(
    spectra, weights, table, out, height, width, scales, levels, pairs, grid_height, grid_width,
    ORIENTATIONS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    item, y, x, inside = plane_and_tile(grid_height, grid_width // 2 + 1, ROWS, COLUMNS)
    reached = _levels_reached(y, x, grid_height, height, width, scales, levels)
    rows, columns = scale_grid(height, width, scales - levels)
    index = place(y, x, grid_height, height, width // 2 + 1)[0]
    real, imaginary = load_colours(spectra, item, height, width, index, place(y, x, grid_height, rows, columns)[1])
    own, opposite, has_opposite = _both_places(y, x, grid_height, grid_width)
    for pair in range(pairs):
        first = weights + (item * pairs + pair) * 2 * levels * 3 * ORIENTATIONS
        even, odd = _gains(first, table, y, x, grid_height, height, width, scales, levels, reached, ORIENTATIONS)
        even_real, even_imaginary = dot(even, real), dot(even, imaginary)
        odd_real, odd_imaginary = dot(odd, real), dot(odd, imaginary)
        plane = out + (item * pairs + pair) * 2 * grid_height * grid_width
        store_complex(plane, own, even_real - odd_imaginary, odd_real + even_imaginary, inside)
        store_complex(plane, opposite, even_real + odd_imaginary, odd_real - even_imaginary, inside & has_opposite)


@kernel()
def _colour_gradient(
    grad, weights, table, out, height, width, scales, levels, pairs, grid_height, grid_width,
    ORIENTATIONS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    item, y, x, inside = plane_and_tile(height, width // 2 + 1, ROWS, COLUMNS)
    reached = _levels_reached(y, x, height, height, width, scales, levels)
    rows, columns = scale_grid(height, width, scales - levels)
    is_held = place(y, x, height, rows, columns)[1]
    grid_y = row_on(y, height, grid_height)[0]
    zeros = tl.zeros((ROWS, COLUMNS), tl.float32)
    real, imaginary = (zeros, zeros, zeros), (zeros, zeros, zeros)
    for pair in range(tl.where(reached > 0, pairs, 0)):
        first = weights + (item * pairs + pair) * 2 * levels * 3 * ORIENTATIONS
        even, odd = _gains(first, table, y, x, height, height, width, scales, levels, reached, ORIENTATIONS)
        plane = grad + (item * pairs + pair) * 2 * grid_height * grid_width
        even_real, even_imaginary, odd_real, odd_imaginary = _unpair(plane, grid_y, x, is_held, grid_height, grid_width)
        real = add_scaled(add_scaled(real, even_real, even), odd_real, odd)
        imaginary = add_scaled(add_scaled(imaginary, even_imaginary, even), odd_imaginary, odd)
    store_colours(out, item, height, width, y * (width // 2 + 1) + x, real, imaginary, inside)


@kernel()
def _weight_gradient(
    grad, spectra, table, out, height, width, scales, levels, pairs, grid_height, grid_width, parts,
    ORIENTATIONS: tl.constexpr, SLOTS: tl.constexpr, LANES: tl.constexpr,
):  # fmt: skip
    """One part of the gradient of one pair's weights on one scale."""
    item_part, task = item_and_part(pairs * levels)
    item, part = item_part // parts, (item_part % parts).to(tl.int32)
    pair, level = task // levels, task % levels
    responses, rows, columns = scale_responses(table, height, width, scales - 1 - level, ORIENTATIONS)
    plane = grad + (item * pairs + pair) * 2 * grid_height * grid_width

    slot = tl.arange(0, SLOTS)[:, None]
    zeros = tl.zeros((SLOTS, LANES), tl.float32)
    even, odd = (zeros, zeros, zeros), (zeros, zeros, zeros)
    for start in range(part * LANES, rows * columns, parts * LANES):
        position = start + tl.arange(0, LANES)[None, :]
        y, x = position // columns, position % columns
        index, inside = place(y, x, rows, height, width // 2 + 1)
        real, imaginary = load_colours(spectra, item, height, width, index, inside)
        grid_y = row_on(y, rows, grid_height)[0]
        even_real, even_imaginary, odd_real, odd_imaginary = _unpair(plane, grid_y, x, inside, grid_height, grid_width)
        response = tl.load(responses + slot * rows * columns + position, inside & (slot < ORIENTATIONS), 0.0)
        even = add_scaled(even, response, _correlate(real, imaginary, even_real, even_imaginary))
        odd = add_scaled(odd, response, _correlate(real, imaginary, odd_real, odd_imaginary))

    first = out + ((item_part * pairs + pair) * 2 * levels + level) * 3 * ORIENTATIONS
    store_sums(first, even, ORIENTATIONS, SLOTS)
    store_sums(first + levels * 3 * ORIENTATIONS, odd, ORIENTATIONS, SLOTS)


@triton.jit
def _correlate(real, imaginary, other_real, other_imaginary):
    """Re(colour × conjugate of the other), for each colour."""
    return (
        real[0] * other_real + imaginary[0] * other_imaginary,
        real[1] * other_real + imaginary[1] * other_imaginary,
        real[2] * other_real + imaginary[2] * other_imaginary,
    )


def _in_pairs(weights: Tensor) -> Tensor:
    if weights.shape[1] % 2:
        weights = F.pad(weights, (0, 0, 0, 0, 0, 0, 0, 1))
    return weights.contiguous()


def _forward(spectra: Tensor, weights: Tensor, *, size: Size, scales: int, grid: Size) -> Tensor:
    weights = _in_pairs(weights)
    count, mixtures, levels, _, orientations = weights.shape
    table = response_table(spectra, size, scales, orientations)
    out = spectra.new_empty(count, mixtures // 2, *grid, 2)
    arguments = (by_rows(spectra), weights, table, out, *size, scales, levels, mixtures // 2, *grid)
    launch(_pair, count * tiles(grid), *arguments, ORIENTATIONS=orientations, ROWS=ROWS, COLUMNS=COLUMNS)
    return out


def _backward(
    grad: Tensor, spectra: Tensor, weights: Tensor, *, size: Size, scales: int, grid: Size
) -> tuple[Tensor, Tensor]:
    grad, spectra, padded = as_complex_memory(grad), by_rows(spectra), _in_pairs(weights)
    count, mixtures, levels, _, orientations = padded.shape
    table = response_table(spectra, size, scales, orientations)
    sizes = (*size, scales, levels, mixtures // 2, *grid)

    by_colour = spectra.new_empty(spectra.shape)
    constants = {"ORIENTATIONS": orientations, "ROWS": ROWS, "COLUMNS": COLUMNS}
    launch(_colour_gradient, count * tiles(size), grad, padded, table, by_colour, *sizes, **constants)

    parts = parts_of(level_size(size, scales - levels))
    by_weight = padded.new_empty(count, parts, *padded.shape[1:])
    constants = {"ORIENTATIONS": orientations, "SLOTS": power_of_two(orientations), "LANES": LANES}
    programs = count * parts * (mixtures // 2) * levels
    launch(_weight_gradient, programs, grad, spectra, table, by_weight, *sizes, parts, **constants)
    return by_colour.transpose(2, 3), by_weight.sum(1)[:, : weights.shape[1]]


paired_mixtures = Form(_forward, _backward)

band_energy = Form(band_statistics.band_energy.definition, autograd_follows=True)
"""Its definition is a transform between two ops that have kernels."""
