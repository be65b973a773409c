"""Separable resizing and blurring: products with banded matrices, by rows or in dense blocks."""

from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.constants import constant
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.row_sums import row_sums, suits_row_sums
from saliency_torch.ops.taps import Step, band

Size = tuple[int, int]

_CPU_BLOCK, _GPU_BLOCK = 64, 144
"""Input samples to a dense block of a banded matrix: fewer waste less arithmetic but cost more calls."""

_MOST_TAPS = 48
"""Longer filters do enough arithmetic for each sample to suit a matrix product."""

_band = constant(band)


@constant
def _blocks(n: int, steps: tuple[Step, ...], transposed: bool, inputs: int) -> tuple[tuple[int, np.ndarray], ...]:
    """The matrix of `steps` as dense blocks of whole rows, each with the first column that it reads."""
    index, weight = band(n, steps, transposed)
    count = max(1, min((index.max() + 1) // inputs, len(index) // 8, 16))
    blocks = []
    for columns, values in zip(np.array_split(index, count), np.array_split(weight, count), strict=True):
        start = int(columns.min())
        span = int(columns.max()) + 1 - start
        cells = np.arange(len(columns))[:, None] * span + columns - start
        blocks.append((start, np.bincount(cells.ravel(), values.ravel(), len(columns) * span).reshape(-1, span)))
    return tuple(blocks)


def _multiply(x: Tensor, n: int, steps: tuple[Step, ...], dim: int, transposed: bool) -> Tensor:
    """Filter `(N, H, W)` along `dim`, which is 1 or 2."""
    if suits_row_sums(x):
        index, weight = _band(x, n, steps, transposed)
        if index.shape[1] <= _MOST_TAPS:
            if dim == 1:
                return row_sums(x.contiguous(), index, weight)
            return row_sums(x.mT.contiguous(), index, weight).mT.contiguous()
    parts = []
    for start, block in _blocks(x, n, steps, transposed, _GPU_BLOCK if x.is_cuda else _CPU_BLOCK):
        window = x.narrow(dim, start, block.shape[1])
        parts.append(matmul(block.expand(len(x), -1, -1), window) if dim == 1 else matmul(window, block.T))
    return parts[0] if len(parts) == 1 else torch.cat(parts, dim)


class _Filter(torch.autograd.Function):
    """Spares the backward pass one image-sized gradient for every block."""

    generate_vmap_rule = True

    @staticmethod
    def forward(x: Tensor, n: int, steps: tuple[Step, ...], dim: int, transposed: bool) -> Tensor:
        return _multiply(x, n, steps, dim, transposed).detach()  # A view could not be changed in place.

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        ctx.settings = inputs[1:]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        n, steps, dim, transposed = ctx.settings
        return _multiply(grad.contiguous(), n, steps, dim, not transposed), None, None, None, None


def resample(x: Tensor, rows: tuple[Step, ...], columns: tuple[Step, ...], grows: bool = False) -> Tensor:
    """Apply the steps `rows` down and `columns` across `(..., H, W)`.

    Filtering down is the cheaper pass, so it gets the larger image: the last, if the image `grows`.
    """
    y = x.reshape(-1, *x.shape[-2:])
    apply = _Filter.apply if x.requires_grad and torch.is_grad_enabled() else _multiply
    for dim, steps in ((2, columns), (1, rows)) if grows else ((1, rows), (2, columns)):
        if steps:
            y = apply(y, int(y.shape[dim]), steps, dim, False)
    return y.reshape(*x.shape[:-2], *y.shape[-2:])


def size_of(x: Tensor) -> Size:
    """The height and width of `(..., H, W)`."""
    return int(x.shape[-2]), int(x.shape[-1])


def resize(x: Tensor, size: Size, kernel: str = "cubic") -> Tensor:
    """Resize `(..., H, W)` with antialiasing. `kernel` is `cubic`, or `linear`, which never overshoots.

    >>> resize(torch.ones(3, 48, 64), (6, 8)).shape
    torch.Size([3, 6, 8])
    """
    only_grows = size != size_of(x) and size[0] >= x.shape[-2] and size[1] >= x.shape[-1]
    if kernel == "linear" and only_grows and not suits_row_sums(x.detach(), size[1] / x.shape[-1]):
        # Growing needs no antialiasing, and torch's own kernel is the quickest but for `row_sums`.
        planes = x.reshape(1, -1, *x.shape[-2:])
        return F.interpolate(planes, size, mode="bilinear").view(*x.shape[:-2], *size)
    rows, columns = (((kernel, m),) if m != n else () for m, n in zip(size, size_of(x), strict=True))
    return resample(x, rows, columns, grows=size[0] > x.shape[-2])


def halve(x: Tensor) -> Tensor:
    """Go one level down a Gaussian pyramid of `(..., H, W)`. Odd sides are rounded down."""
    return resample(x, (("halve", None),), (("halve", None),))


def blur(x: Tensor, sigma_px: float, cut: float = 3.0) -> Tensor:
    """Blur `(..., H, W)` with a Gaussian that ends at `cut` sigmas. Edges are replicated."""
    steps = (("blur", (sigma_px, cut)),)
    return resample(x, steps, steps)
