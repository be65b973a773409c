"""Separable resizing and blurring: products with banded matrices."""

import operator

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.row_sums import row_sums
from saliency_torch.ops.taps import Step, band, length_after

Size = tuple[int, int]
Steps = tuple[Step, ...]

HALVE: Steps = (("halve", None),)

_CPU_BLOCK = 64
_GPU_BLOCK = 144
"""Input samples to a dense block of a banded matrix: fewer waste less arithmetic but cost more calls."""

_LEAST_BLOCK_ROWS = 8
_MOST_BLOCKS = 16

_MOST_TAPS = 48
"""Longer filters do enough arithmetic for each sample to suit a matrix product."""

_LEAST_VALUES = 2**14
"""Below this, one matrix product is quicker than setting up `row_sums`."""

_band = constant(band)


def size_of(x: Tensor) -> Size:
    """The height and width of `(..., H, W)`. Filters are built for one size, so a compiler must fix it here."""
    return operator.index(x.shape[-2]), operator.index(x.shape[-1])


@constant
def _blocks(n: int, steps: Steps, transposed: bool, inputs: int) -> tuple[tuple[int, np.ndarray], ...]:
    """The matrix of `steps` as dense blocks of whole rows, each with the first column that it reads."""
    index, weight = band(n, steps, transposed)
    by_inputs = (index.max() + 1) // inputs
    by_outputs = len(index) // _LEAST_BLOCK_ROWS
    count = max(1, min(by_inputs, by_outputs, _MOST_BLOCKS))

    blocks = []
    for columns, values in zip(np.array_split(index, count), np.array_split(weight, count), strict=True):
        start = int(columns.min())
        span = int(columns.max()) + 1 - start
        rows = np.arange(len(columns))[:, None]
        cells = rows * span + columns - start
        dense = np.bincount(cells.ravel(), values.ravel(), minlength=len(columns) * span)
        blocks.append((start, dense.reshape(-1, span)))
    return tuple(blocks)


def _multiply_blocks(planes: Tensor, dim: int, n: int, steps: Steps, transposed: bool) -> Tensor:
    """Filter `(N, H, W)` along `dim`, which is 1 or 2."""
    inputs = _CPU_BLOCK if planes.is_cpu else _GPU_BLOCK
    parts = []
    for start, block in _blocks(planes, n, steps, transposed, inputs):
        window = planes.narrow(dim, start, block.shape[1])
        if dim == 1:
            for_each_plane = block.expand(planes.shape[0], -1, -1)
            parts.append(matmul(for_each_plane, window))
        else:
            parts.append(matmul(window, block.T))
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim)


def passes(size: Size, rows: Steps, columns: Steps, transposed: bool) -> list[tuple[int, int, Steps]]:
    """The dimension, the length before filtering and the steps of each pass over `(N, H, W)`, in order.

    Filtering down is the cheaper pass, so it gets the larger image: the last, if the image grows.
    """
    both = [(1, size[0], rows), (2, size[1], columns)]
    grows = length_after(size[0], rows) > size[0]
    if grows != transposed:
        both.reverse()
    return [(dim, n, steps) for dim, n, steps in both if steps]


def _transpose(grad: Tensor, *, size: Size, rows: Steps, columns: Steps, transposed: bool) -> Tensor:
    return filter_planes(grad, size=size, rows=rows, columns=columns, transposed=not transposed)


@op(
    kernel="filters",
    example=lambda draw: call(draw(2, 21, 48), size=(21, 48), rows=HALVE, columns=HALVE, transposed=False),
    transpose=_transpose,
)
def filter_planes(planes: Tensor, *, size: Size, rows: Steps, columns: Steps, transposed: bool) -> Tensor:
    """Apply to `(N, H, W)` the filters that `rows` and `columns` make for planes of `size`, or their transposes."""
    for dim, n, steps in passes(size, rows, columns, transposed):
        planes = _multiply_blocks(planes, dim, n, steps, transposed)
    return planes


@filter_planes.short_cut()
def _filter_by_rows(planes: Tensor, *, size: Size, rows: Steps, columns: Steps, transposed: bool) -> Tensor:
    height, width = size
    new_height = length_after(height, rows)
    new_width = length_after(width, columns)
    new_size = (new_height, new_width)
    larger_area = max(height * width, new_height * new_width)
    if planes.shape[0] * larger_area < _LEAST_VALUES:
        only_grows = not transposed and new_height >= height and new_width >= width
        if only_grows and (rows, columns) == resizing(size, new_size, "linear"):  # That needs no antialiasing.
            return F.interpolate(planes[None], new_size, mode="bilinear")[0]
        return filter_planes.definition(planes, size=size, rows=rows, columns=columns, transposed=transposed)

    for dim, n, steps in passes(size, rows, columns, transposed):
        index, weight = _band(planes, n, steps, transposed)
        outputs, taps = index.shape
        values_after = planes.numel() * outputs // planes.shape[dim]
        is_small = max(planes.numel(), values_after) < _LEAST_VALUES
        if planes.dtype != torch.float32 or is_small or taps > _MOST_TAPS:
            planes = _multiply_blocks(planes.contiguous(), dim, n, steps, transposed)
        elif dim == 1:
            planes = row_sums(planes.contiguous(), index, weight)
        else:
            planes = row_sums(planes.mT.contiguous(), index, weight).mT.contiguous()
    return planes


def resample(x: Tensor, rows: Steps, columns: Steps) -> Tensor:
    """Apply the steps `rows` down and `columns` across `(..., H, W)`."""
    if not rows and not columns:
        return x
    if x.dtype in (torch.float16, torch.bfloat16):
        return resample(x.float(), rows, columns).to(x.dtype)
    size = size_of(x)
    planes = filter_planes(x.reshape(-1, *size), size=size, rows=rows, columns=columns, transposed=False)
    return planes.reshape(*x.shape[:-2], *planes.shape[-2:])


def resizing(old: Size, new: Size, kernel: str = "cubic") -> tuple[Steps, Steps]:
    """The steps down and across that `resize` takes."""
    rows = () if new[0] == old[0] else ((kernel, new[0]),)
    columns = () if new[1] == old[1] else ((kernel, new[1]),)
    return rows, columns


def resize(x: Tensor, size: Size, kernel: str = "cubic") -> Tensor:
    """Resize images or maps with antialiasing, as MATLAB's `imresize` does.

    Args:
        x: floats `(..., H, W)`.
        size: the new height and width.
        kernel: `cubic`, or `linear`, which never overshoots and so keeps a density free of negative values.

    Returns:
        `(..., *size)`.

    Example:
        >>> resize(torch.ones(3, 48, 64), (6, 8)).shape
        torch.Size([3, 6, 8])
    """
    height, width = size
    new_size = (operator.index(height), operator.index(width))
    rows, columns = resizing(size_of(x), new_size, kernel)
    return resample(x, rows, columns)


def halve(x: Tensor) -> Tensor:
    """Go one level down a Gaussian pyramid of `(..., H, W)`. Odd sides are rounded down."""
    return resample(x, HALVE, HALVE)


def blurring(sigma_px: float, cut: float = 3.0) -> Steps:
    """The step that `blur` takes along each axis."""
    return (("blur", (float(sigma_px), float(cut))),)


def blur(x: Tensor, sigma_px: float, cut: float = 3.0) -> Tensor:
    """Blur images or maps with a Gaussian. Edges are replicated.

    Args:
        x: floats `(..., H, W)`.
        sigma_px: the Gaussian's standard deviation; 0 for none.
        cut: the Gaussian ends at this many sigmas.

    Returns:
        The shape of `x`.

    Example:
        >>> blur(torch.tensor([[0.0, 1.0, 0.0]]), 0.5)
        tensor([[0.1065, 0.7866, 0.1065]])
    """
    steps = blurring(sigma_px, cut)
    return resample(x, steps, steps)


def fading(size: Size, width: int) -> Steps:
    """The step, for both axes, that fades the outer `width` rows and columns linearly towards zero."""
    return (("fade", min(width, size[0] // 2, size[1] // 2)),)
