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


def _corner_offsets(down: np.ndarray, across: np.ndarray, stride: int) -> np.ndarray:
    """From a centre to the top left, top right, bottom left and bottom right of boxes, `(S, 4)`."""
    top = -down * stride
    bottom = (down + 1) * stride
    left = -across
    right = across + 1
    return np.stack([top + left, top + right, bottom + left, bottom + right], 1)


@constant
def corners(columns: int, shapes: tuple[Radii, ...]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each shape reads the integral image, from its centre, and the weights of a − b and a + b: all `(S, 8)`.

    Here a is the box's histogram, and b that of the ring between the box and the surround's edge.
    """
    down, across, outer_down, outer_across = np.array(shapes).T
    stride = columns + 1
    inner_corners = _corner_offsets(down, across, stride)
    outer_corners = _corner_offsets(outer_down, outer_across, stride)
    offsets = np.concatenate([inner_corners, outer_corners], 1)

    inner_sum = np.array([1, -1, -1, 1, 0, 0, 0, 0])
    outer_sum = np.array([0, 0, 0, 0, 1, -1, -1, 1])
    inner_area = box_area(down, across)[:, None]
    outer_area = box_area(outer_down, outer_across)[:, None]
    box = inner_sum / inner_area
    ring = (outer_sum - inner_sum) / (outer_area - inner_area)
    return offsets, box - ring, box + ring


@constant
def _candidates(grid: Size, shapes: tuple[Radii, ...]) -> tuple[np.ndarray, ...]:
    """The shape, row and column of every box whose surround is on the grid."""
    rows, columns = grid
    y, x = np.indices(grid)
    _, _, down, across = np.array(shapes).T[:, :, None, None]
    fits_down = (down <= y) & (y < rows - down)
    fits_across = (across <= x) & (x < columns - across)
    return np.nonzero(fits_down & fits_across)


def _distances(
    integral: Tensor, mean: Tensor, shapes: tuple[Radii, ...], shape: Tensor, y: Tensor, x: Tensor
) -> Tensor:
    """χ² between box and surround for the given shapes at the given centres."""
    stride = size_of(integral)[0]
    offsets, for_difference, for_total = corners(integral, stride - 1, shapes)
    table = integral.flatten(1, 2)
    centre = y * stride + x
    index = F.embedding(shape, offsets).add_(centre[..., None])
    index.clamp_(0, table.shape[1] - 1)

    difference = row_sums(table, index, F.embedding(shape, for_difference))
    total = row_sums(table, index, F.embedding(shape, for_total))
    total.add_(mean[:, None], alpha=2)  # The integral image lacks the mean, in both histograms.
    return chi_squared(difference, total)


def _search(integral: Tensor, mean: Tensor, *, shapes: tuple[Radii, ...]) -> tuple[Tensor, Tensor]:
    """Each centre's largest χ², and the shape that has it."""
    count, bins = mean.shape
    padded_rows, padded_columns = size_of(integral[..., 0])
    grid = (padded_rows - 1, padded_columns - 1)
    shape, y, x = _candidates(integral, grid, shapes)

    step = piece_length(integral, 16 * count * bins)
    pieces = zip(shape.split(step), y.split(step), x.split(step), strict=True)
    distances = (_distances(integral, mean, shapes, *piece) for piece in pieces)
    by_shape = integral.new_zeros(count, len(shapes), *grid)
    by_shape[:, shape, y, x] = join(distances, len(shape), dim=1)
    score, best = by_shape.max(1, keepdim=True)
    return score, best


def _integrate(histograms: Tensor) -> tuple[Tensor, Tensor]:
    """The integral image of the departures from the mean, which stays accurate in float32, and that mean."""
    mean = histograms.detach().mean((1, 2))
    departures = histograms - mean[:, None, None]
    padded = F.pad(departures, (0, 0, 1, 0, 1, 0))  # A first row and column of zeros.
    return padded.cumsum(1).cumsum(2), mean


def _example(draw: Draw) -> Call:
    histograms = draw(2, 7, 9, 64)
    shapes = ((0, 1, 1, 2), (1, 1, 2, 2))
    return call(*_integrate(histograms), shapes=shapes)


@op(kernel="boxes", example=_example, suits=lambda integral, mean, shapes: mean.shape[1] <= 512)
def _best_boxes(integral: Tensor, mean: Tensor, *, shapes: tuple[Radii, ...]) -> tuple[Tensor, Tensor]:
    """The search has no gradient. The boxes that win it are measured again, and only they are recorded."""
    score, best = _search(integral.detach(), mean.detach(), shapes=shapes)
    rows, columns = size_of(score)
    cell = torch.arange(rows * columns, device=best.device)
    y = cell // columns
    x = cell % columns
    distances = _distances(integral, mean.detach(), shapes, best.flatten(1), y, x)
    return distances.view_as(score) * (score > 0), best


_best_boxes.short_cut()(_search)


def best_boxes(histograms: Tensor, shapes: tuple[Radii, ...]) -> tuple[Tensor, Tensor]:
    """Each centre's largest χ² between box and surround, and which shape has it.

    `histograms` is `(B, h, w, bins)`, and both results are `(B, 1, h, w)`. A centre with no room for any shape has 0.
    """
    return _best_boxes(*_integrate(histograms), shapes=shapes)
