"""Declaring and launching Triton kernels, and the device functions that many of them share."""

import inspect
from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl

from saliency_torch.ops.kernels.records import Launch, record


def kernel(*aligned: str) -> Callable[[Callable[..., None]], Any]:
    """`triton.jit`, compiled once for all image sizes.

    Triton otherwise compiles again, for about a second, whenever an argument starts or stops being a multiple
    of 16. It may still do so for the arguments named in `aligned`, which lets it use wide loads on them.
    """

    def decorate(function: Callable[..., None]) -> Any:
        parameters = inspect.signature(function).parameters.values()
        general = [p.name for p in parameters if p.annotation is p.empty and p.name not in aligned]
        return triton.jit(function, do_not_specialize=general)

    return decorate


def launch(kernel: Any, programs: int, *arguments: Any, warps: int = 4, **constants: Any) -> None:
    """Run `programs` copies of a kernel on the device of its first argument. On meta tensors nothing runs."""
    record(Launch(kernel, arguments, constants, warps))
    first = arguments[0]
    if not first.is_meta:
        with torch.cuda.device(first.get_device()):
            kernel[(programs,)](*arguments, num_warps=warps, **constants)


def blocks(length: int, block: int) -> int:
    """How many blocks cover a length. `triton.cdiv` takes microseconds to say the same."""
    return -(-length // block)


def power_of_two(n: int) -> int:
    """The least power of two from `n` on, which every side of a tile must be."""
    return 1 << (n - 1).bit_length()


@triton.jit
def item_and_part(parts):
    """Which item of the batch this program works on, and which of its `parts`. Grids have one axis."""
    program = tl.program_id(0)
    return (program // parts).to(tl.int64), program % parts


@triton.jit
def item_and_block(length, BLOCK: tl.constexpr):
    """This program's item, its block of positions in 0–`length`, and which of them exist."""
    item, block = item_and_part(tl.cdiv(length, BLOCK))
    position = block * BLOCK + tl.arange(0, BLOCK)
    return item, position, position < length


@triton.jit
def tile_at(tile, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """The rows `(ROWS, 1)` and columns `(1, COLUMNS)` of a plane's tile, counted along the rows."""
    across = tl.cdiv(width, COLUMNS)
    y = (tile // across) * ROWS + tl.arange(0, ROWS)
    x = (tile % across) * COLUMNS + tl.arange(0, COLUMNS)
    return y[:, None], x[None, :]


@triton.jit
def plane_and_tile(height, width, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """This program's plane, the rows and columns of its tile, and which of its pixels exist."""
    plane, tile = item_and_part(tl.cdiv(height, ROWS) * tl.cdiv(width, COLUMNS))
    y, x = tile_at(tile, width, ROWS, COLUMNS)
    return plane, y, x, (y < height) & (x < width)


@triton.jit
def sign(x):
    return tl.where(x > 0, 1.0, tl.where(x < 0, -1.0, 0.0))
