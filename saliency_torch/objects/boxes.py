"""How much the colours in an object's box differ from those around it."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.objects.regions import Regions
from saliency_torch.ops.color import cell_histograms, chi_squared
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import at_least_float32, matmul
from saliency_torch.ops.resample import Size, size_of

_BOX_CELLS = 200
"""Cells along the longer side of the grid on which boxes' histograms are counted."""

_BOX_CELL_PX = 4
"""A cell's histogram counts at most this many pixels along each side."""

_BINS = 4
"""Along each of red, green and blue."""

_BISECTIONS = 20

_MOST_GROWTH = 4.0
"""A surround is at most this many of its box's sides wide."""


def _outer_boxes(boxes: Tensor, size: Size) -> Tensor:
    """Grow `(B, K, 4)` boxes about their centres until twice their area is on the image, by bisection."""
    start, end = boxes.chunk(2, -1)
    sides = end - start
    wanted_area = 2 * sides.prod(-1, keepdim=True)
    extent = boxes.new_tensor(size[::-1])
    too_little = torch.zeros_like(wanted_area)
    too_much = torch.full_like(wanted_area, _MOST_GROWTH)
    for _ in range(_BISECTIONS):
        growth = (too_little + too_much) / 2
        margin = growth * sides
        outer_start = (start - margin).clamp(min=0)
        outer_end = (end + margin).minimum(extent)
        enough = (outer_end - outer_start).prod(-1, keepdim=True) > wanted_area
        too_little = torch.where(enough, too_little, growth)
        too_much = torch.where(enough, growth, too_much)
    return torch.cat([outer_start, outer_end], -1)


def _covered_shares(start_px: Tensor, end_px: Tensor, pixels: int, cells: int) -> Tensor:
    """The share `(..., cells)` of each cell along a side of `pixels` that lies between two positions `(...)`."""
    edges = torch.arange(cells, device=start_px.device)
    start = start_px[..., None] * (cells / pixels)
    end = end_px[..., None] * (cells / pixels)
    return (end - edges).clamp(0, 1) - (start - edges).clamp(0, 1)


def _grid_histograms(images: Tensor) -> Tensor:
    """The RGB histograms `(B, rows, columns, bins³)` of a grid's cells."""
    size = size_of(images)
    rows, columns = fit_size(size, min(_BOX_CELLS, max(size)))
    cell_px = min(_BOX_CELL_PX, math.ceil(max(size) / max(rows, columns)))
    return cell_histograms(at_least_float32(images).expand(-1, 3, -1, -1), (rows, columns), cell_px, _BINS)


def _box_histograms(images: Tensor, boxes: Tensor) -> Tensor:
    """The RGB histograms `(B, K, bins³)` of `(B, K, 4)` boxes, each summing to the box's area in cells."""
    height, width = size_of(images)
    cells = _grid_histograms(images)
    rows, columns = cells.shape[1:3]
    left, top, right, bottom = boxes.to(cells).unbind(-1)
    down = _covered_shares(top, bottom, height, rows)
    across = _covered_shares(left, right, width, columns)
    by_column = matmul(down, cells.flatten(2)).unflatten(2, (columns, -1))
    return matmul(across[:, :, None], by_column)[:, :, 0]


def _surround_distance(images: Tensor, inner_boxes: Tensor, outer_boxes: Tensor) -> Tensor:
    """χ² `(B, K)` between the histogram of each inner box and that of the rest of its outer box."""
    inner, outer = _box_histograms(images, torch.cat([inner_boxes, outer_boxes], 1)).chunk(2, 1)
    surround = (outer - inner).clamp(min=0)
    has_surround = surround.sum(-1) > 1e-3 * inner.sum(-1)
    inner = F.normalize(inner, p=1, dim=-1)
    surround = F.normalize(surround, p=1, dim=-1)
    return torch.where(has_surround, chi_squared(inner - surround, inner + surround), 0)


def box_contrast(images: Tensor, regions: Regions) -> Tensor:
    """χ² between the RGB histograms of each object's box and of a surround of equal area.

    At the image's edge the surround widens on the other sides. A box that fills the image gets 0.
    """
    outer_boxes = _outer_boxes(regions.boxes, regions.size)
    histogram_bytes = 4 * _BINS**3 * _BOX_CELLS**2
    step = piece_length(images, histogram_bytes)
    pieces = []
    for start in range(0, len(images), step):
        piece = slice(start, start + step)
        most_objects = max(1, *regions.counts[piece])
        unpadded = (piece, slice(most_objects))
        distances = _surround_distance(images[piece], regions.boxes[unpadded], outer_boxes[unpadded])
        pieces.append(F.pad(distances, (0, regions.shape[1] - most_objects)))
    return torch.cat(pieces)
