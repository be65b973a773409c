"""The search for the box whose colours differ most from its surround's."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.color import chi_squared
from saliency_torch.ops.constants import constant
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.kernels.forms import Call
from saliency_torch.ops.kernels.trial import Draw
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.resample import Size, size_of
from saliency_torch.ops.row_sums import row_sums

Radii = tuple[int, int, int, int]
"""Cells from a centre to the edge of its box, down and across, and likewise of the surround."""


def box_area(down: np.ndarray, across: np.ndarray) -> np.ndarray:
    """The cells in a box with these radii."""
    return (2 * down + 1) * (2 * across + 1)


@constant
def corners(columns: int, shapes: tuple[Radii, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each shape reads the integral image, from its centre, and the weights of a − b and a + b: all `(S, 8)`.

    Here a is the box's histogram, and b that of the ring between the box and the surround's edge.
    """
    down, across = np.array(shapes).reshape(-1, 2, 2).transpose(2, 0, 1)[..., None]
    rows, cells = np.concatenate([-down, -down, down + 1, down + 1], 2), np.concatenate([-across, across + 1] * 2, 2)
    inner, outer = box_area(down, across).transpose(1, 0, 2)
    signs = np.array([1, -1, -1, 1])
    a, b = np.r_[signs, 0 * signs] / inner, np.r_[-signs, signs] / (outer - inner)
    return (rows * (columns + 1) + cells).reshape(-1, 8), a - b, a + b


@constant
def _candidates(grid: Size, shapes: tuple[Radii, ...]) -> tuple[np.ndarray, ...]:
    """The shape, row and column of every box whose surround is on the grid."""
    y, x = np.indices(grid)
    down, across = np.array(shapes).T[2:, :, None, None]
    return np.nonzero((down <= y) & (y < grid[0] - down) & (across <= x) & (x < grid[1] - across))


def _distances(
    integral: Tensor, mean: Tensor, shapes: tuple[Radii, ...], shape: Tensor, y: Tensor, x: Tensor
) -> Tensor:
    """χ² between box and surround for the given shapes at the given centres."""
    stride = size_of(integral)[0]
    offsets, for_difference, for_total = corners(integral, stride - 1, shapes)
    table = integral.flatten(1, 2)
    index = F.embedding(shape, offsets).add_((y * stride + x)[..., None]).clamp_(0, table.shape[1] - 1)
    difference, total = (row_sums(table, index, F.embedding(shape, w)) for w in (for_difference, for_total))
    return chi_squared(difference, total.add_(mean[:, None], alpha=2))


def _search(integral: Tensor, mean: Tensor, *, shapes: tuple[Radii, ...]) -> tuple[Tensor, Tensor]:
    count, bins = mean.shape
    rows, columns = (n - 1 for n in size_of(integral[..., 0]))
    shape, y, x = _candidates(integral, (rows, columns), shapes)
    pieces = zip(*(v.split(piece_length(integral, 16 * count * bins)) for v in (shape, y, x)), strict=True)
    every = integral.new_zeros(count, len(shapes), rows, columns)
    every[:, shape, y, x] = join((_distances(integral, mean, shapes, *piece) for piece in pieces), len(shape), 1)
    score, best = every.max(1, keepdim=True)
    return score, best


def _integrate(histograms: Tensor) -> tuple[Tensor, Tensor]:
    """The integral image of the departures from the mean, which stays accurate in float32, and that mean."""
    mean = histograms.detach().mean((1, 2))
    return F.pad(histograms - mean[:, None, None], (0, 0, 1, 0, 1, 0)).cumsum(1).cumsum(2), mean


def _example(draw: Draw) -> Call:
    return call(*_integrate(draw(2, 7, 9, 64)), shapes=((0, 1, 1, 2), (1, 1, 2, 2)))


@op(kernel="boxes", example=_example, suits=lambda integral, mean, shapes: mean.shape[1] <= 512)
def _best_boxes(integral: Tensor, mean: Tensor, *, shapes: tuple[Radii, ...]) -> tuple[Tensor, Tensor]:
    """The search has no gradient. The boxes that win it are measured again, and only they are recorded."""
    score, best = _search(integral.detach(), mean.detach(), shapes=shapes)
    rows, columns = size_of(score)
    cell = torch.arange(rows * columns, device=best.device)
    distances = _distances(integral, mean.detach(), shapes, best.flatten(1), cell // columns, cell % columns)
    return distances.view_as(score) * (score > 0), best


_best_boxes.short_cut()(_search)


def best_boxes(histograms: Tensor, shapes: tuple[Radii, ...]) -> tuple[Tensor, Tensor]:
    """Each centre's largest χ² between box and surround, and which shape has it.

    `histograms` is `(B, h, w, bins)`, and both results are `(B, 1, h, w)`. A centre with no room for any shape has 0.
    """
    return _best_boxes(*_integrate(histograms), shapes=shapes)
