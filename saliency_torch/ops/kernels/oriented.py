"""Reading the oriented filters of all scales, and the three colours that they apply to, inside a kernel."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.band_statistics import oriented_responses
from saliency_torch.ops.constants import constant_like
from saliency_torch.ops.kernels.frequencies import load_complex, row_on, store_complex
from saliency_torch.ops.kernels.launch import blocks
from saliency_torch.ops.resample import Size

ROWS, COLUMNS = 8, 32
"""The tile of frequencies that a program maps."""

LANES = 128
"""The frequencies that a program adds to its sums at each step."""

_STEPS, _MOST_PARTS = 128, 128
"""A sum is cut into parts of so many steps, which are added afterwards."""


@constant_like
def response_table(like: Tensor, size: Size, scales: int, orientations: int) -> Tensor:
    """Each scale's responses `(orientations, h, w // 2 + 1)`, laid end to end from the finest."""
    by_scale = [oriented_responses(like, size, scales, orientations, scale) for scale in range(scales)]
    return torch.cat([responses.mT.flatten() for responses in by_scale])


def tiles(size: Size) -> int:
    """How many tiles cover the half spectrum of an image."""
    return blocks(size[0], ROWS) * blocks(size[1] // 2 + 1, COLUMNS)


def parts_of(size: Size) -> int:
    """In how many parts a sum over the half spectrum of an image is taken."""
    return min(_MOST_PARTS, blocks(size[0] * (size[1] // 2 + 1), _STEPS * LANES))


@triton.jit
def scale_grid(height, width, scale):
    """The rows and columns of a scale's half spectrum."""
    return ((height - 1) >> scale) + 1, (((width - 1) >> scale) + 1) // 2 + 1


@triton.jit
def scale_responses(table, height, width, scale, ORIENTATIONS: tl.constexpr):
    """Where a scale's responses start, and their rows and columns."""
    start = table
    for finer in range(scale):
        finer_rows, finer_columns = scale_grid(height, width, finer)
        start += ORIENTATIONS * finer_rows * finer_columns
    rows, columns = scale_grid(height, width, scale)
    return start, rows, columns


@triton.jit
def place(y, x, grid_height, rows, columns):
    """The index of a frequency of a grid in a half spectrum of `rows` and `columns`, and whether it has one."""
    row, is_held = row_on(y, grid_height, rows)
    return row * columns + x, is_held & (x < columns)


@triton.jit
def load_colours(spectra, item, height, width, index, mask):
    """The three colours' real parts, and their imaginary parts."""
    plane = 2 * height * (width // 2 + 1)
    real0, imaginary0 = load_complex(spectra + (3 * item) * plane, index, mask)
    real1, imaginary1 = load_complex(spectra + (3 * item + 1) * plane, index, mask)
    real2, imaginary2 = load_complex(spectra + (3 * item + 2) * plane, index, mask)
    return (real0, real1, real2), (imaginary0, imaginary1, imaginary2)


@triton.jit
def store_colours(spectra, item, height, width, index, real, imaginary, mask):
    plane = 2 * height * (width // 2 + 1)
    for colour in tl.static_range(3):
        store_complex(spectra + (3 * item + colour) * plane, index, real[colour], imaginary[colour], mask)


@triton.jit
def dot(a, b):
    """The scalar product of two triples."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@triton.jit
def add_scaled(total, factor, triple):
    return total[0] + factor * triple[0], total[1] + factor * triple[1], total[2] + factor * triple[2]


@triton.jit
def load_triple(start, stride):
    return tl.load(start), tl.load(start + stride), tl.load(start + 2 * stride)


@triton.jit
def store_sums(start, sums, ORIENTATIONS: tl.constexpr, SLOTS: tl.constexpr):
    """Store a triple of sums `(SLOTS, LANES)`, added over the lanes, as `(3, ORIENTATIONS)`."""
    orientation = tl.arange(0, SLOTS)
    for colour in tl.static_range(3):
        tl.store(start + colour * ORIENTATIONS + orientation, tl.sum(sums[colour], 1), orientation < ORIENTATIONS)
