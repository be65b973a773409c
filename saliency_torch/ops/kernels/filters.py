"""Separable filters from tables of taps."""

from typing import NamedTuple

import numpy as np
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, kernel, launch, plane_and_tile
from saliency_torch.ops.resample import Size, Steps, passes, size_of
from saliency_torch.ops.taps import band

ROWS, COLUMNS = 16, 64

_MOST_TAPS_AT_ONCE = 64
"""Both axes are filtered in one pass where an output then reads no more pixels than this."""

_MOST_READS = 24
"""A filter that reads each pixel more often than this is quicker as a matrix product."""


class Table(NamedTuple):
    """Each output's `first` input `(outputs,)`, and the `weights` `(taps, outputs)` from there on."""

    first: Tensor
    weights: Tensor


@constant
def _arrays(n: int, steps: Steps, transposed: bool) -> tuple[np.ndarray, np.ndarray]:
    index, weight = band(n, steps, transposed)
    return index[:, 0].astype(np.int32), weight.T


def table(like: Tensor, n: int, steps: Steps, transposed: bool = False) -> Table:
    """The taps of `steps` on an axis of length `n`."""
    return Table(*_arrays(like, n, steps, transposed))


@triton.jit
def _sum_across(row, x, inside, first, weights, taps, width, new_width, ACROSS: tl.constexpr):
    if ACROSS:
        start = tl.load(first + x, x < new_width, 0)
        total = tl.zeros(inside.shape, tl.float32)
        for tap in range(taps):
            weight = tl.load(weights + tap * new_width + x, x < new_width, 0.0)
            total += weight * tl.load(row + tl.minimum(start + tap, width - 1), inside, 0.0)
    else:
        total = tl.load(row + x, inside, 0.0)
    return total


@triton.jit
def filtered_tile(
    plane, y, x, inside, height, width, new_height, new_width,
    first_row, row_weights, row_taps, first_column, column_weights, column_taps,
    DOWN: tl.constexpr, ACROSS: tl.constexpr,
):  # fmt: skip
    """A tile of one filtered plane."""
    if DOWN:
        start = tl.load(first_row + y, y < new_height, 0)
        total = tl.zeros(inside.shape, tl.float32)
        for tap in range(row_taps):
            row = plane + tl.minimum(start + tap, height - 1) * width
            along = _sum_across(row, x, inside, first_column, column_weights, column_taps, width, new_width, ACROSS)
            total += tl.load(row_weights + tap * new_height + y, y < new_height, 0.0) * along
    else:
        row = plane + y * width
        total = _sum_across(row, x, inside, first_column, column_weights, column_taps, width, new_width, ACROSS)
    return total


@kernel()
def _filter(
    planes, out, height, width, new_height, new_width,
    first_row, row_weights, row_taps, first_column, column_weights, column_taps,
    DOWN: tl.constexpr, ACROSS: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    plane, y, x, inside = plane_and_tile(new_height, new_width, ROWS, COLUMNS)
    values = filtered_tile(
        planes + plane * height * width, y, x, inside, height, width, new_height, new_width,
        first_row, row_weights, row_taps, first_column, column_weights, column_taps, DOWN, ACROSS,
    )  # fmt: skip
    tl.store(out + plane * new_height * new_width + (y * new_width + x), values, inside)


@triton.jit
def band_tile(weights, start, output, position, taps, outputs):
    """The entries of a filter's matrix for some outputs, whose first inputs are `start`, and input positions."""
    tap = position - start
    return tl.load(weights + tap * outputs + output, (tap >= 0) & (tap < taps) & (output < outputs), 0.0)


@kernel()
def _long_filter(
    planes, out, first, weights, taps, length, new_length, lines,
    DOWN: tl.constexpr, TILE: tl.constexpr, DEPTH: tl.constexpr,
):  # fmt: skip
    """One axis, as products of the band's tiles with the image's. `lines` is the length of the other axis."""
    plane, output, line, inside = plane_and_tile(new_length, lines, TILE, TILE)
    start = tl.load(first + tl.minimum(output, new_length - 1))
    source = planes + plane * length * lines
    total = tl.zeros((TILE, TILE), tl.float32)
    for offset in range(tl.min(start), tl.minimum(tl.max(start) + taps, length), DEPTH):
        position = offset + tl.arange(0, DEPTH)
        matrix = band_tile(weights, start, output, position[None, :], taps, new_length)
        pixel = position[:, None] * lines + line if DOWN else line * length + position[:, None]
        values = tl.load(source + pixel, (position[:, None] < length) & (line < lines), 0.0)
        total = tl.dot(matrix, values, total, input_precision="ieee")
    pixel = output * lines + line if DOWN else line * new_length + output
    tl.store(out + plane * new_length * lines + pixel, total, inside)


class Pass(NamedTuple):
    """What one launch does down and across `(N, H, W)`."""

    down: Table | None = None
    across: Table | None = None

    def new_size(self, planes: Tensor) -> Size:
        height = planes.shape[1] if self.down is None else self.down.first.shape[0]
        width = planes.shape[2] if self.across is None else self.across.first.shape[0]
        return height, width

    def is_long(self, planes: Tensor) -> bool:
        taps = self.down or self.across
        if taps is None or (self.down and self.across):
            return False
        count, outputs = taps.weights.shape
        inputs = planes.shape[1] if self.down else planes.shape[2]
        return count * min(inputs, outputs) > _MOST_READS * inputs

    def arguments(self, planes: Tensor) -> list[Tensor | int | None]:
        """Those of `filtered_tile`, from `height` to `column_taps`."""
        arguments: list[Tensor | int | None] = [*planes.shape[1:], *self.new_size(planes)]
        for taps in self:
            arguments += (None, None, 0) if taps is None else (*taps, taps.weights.shape[0])
        return arguments

    def constants(self) -> dict[str, int]:
        return {"DOWN": self.down is not None, "ACROSS": self.across is not None, "ROWS": ROWS, "COLUMNS": COLUMNS}

    def run(self, planes: Tensor) -> Tensor:
        count, (height, width) = planes.shape[0], self.new_size(planes)
        out = planes.new_empty(count, height, width)
        if self.is_long(planes):
            taps = self.down or self.across
            assert taps is not None
            sizes = (planes.shape[1], height, width) if self.down else (planes.shape[2], width, height)
            programs = count * blocks(height, 64) * blocks(width, 64)
            arguments = (planes, out, *taps, taps.weights.shape[0], *sizes)
            launch(_long_filter, programs, *arguments, DOWN=self.down is not None, TILE=64, DEPTH=16, warps=8)
        else:
            programs = count * blocks(height, ROWS) * blocks(width, COLUMNS)
            launch(_filter, programs, planes, out, *self.arguments(planes), **self.constants())
        return out


def plan(planes: Tensor, size: Size, rows: Steps, columns: Steps, transposed: bool) -> list[Pass]:
    """The launches that filter the planes."""
    tables = {dim: table(planes, n, steps, transposed) for dim, n, steps in passes(size, rows, columns, transposed)}
    if len(tables) == 2:
        down, across = tables[1], tables[2]
        taps = down.weights.shape[0] * across.weights.shape[0]
        enlarges_much = down.first.shape[0] > 4 * planes.shape[1]  # The first of two passes is then nearly free.
        if taps <= _MOST_TAPS_AT_ONCE and not enlarges_much:
            return [Pass(down, across)]
    return [Pass(down=taps) if dim == 1 else Pass(across=taps) for dim, taps in tables.items()]


def all_but_last_pass(planes: Tensor, rows: Steps, columns: Steps) -> tuple[Tensor, Pass]:
    """Filter the planes up to the pass that `filtered_tile` can take inside another kernel, and return that too."""
    planes = planes.contiguous()
    *earlier, last = plan(planes, size_of(planes), rows, columns, False) or [Pass()]
    for one_pass in earlier:
        planes = one_pass.run(planes)
    if last.is_long(planes):
        return last.run(planes), Pass()
    return planes, last


def _forward(planes: Tensor, *, size: Size, rows: Steps, columns: Steps, transposed: bool) -> Tensor:
    planes = planes.contiguous()
    for one_pass in plan(planes, size, rows, columns, transposed):
        planes = one_pass.run(planes)
    return planes


filter_planes = Form(_forward)
