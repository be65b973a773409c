"""The object overlay of Dziemianko, Clarke and Keller (2013): a Gaussian on each object."""

import math

import torch
from torch import Tensor

from saliency_torch.ops.maps import fit_size, gaussian_profiles
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size


def _profiles(boxes: Tensor, size: Size, factor: float | Tensor) -> tuple[Tensor, Tensor]:
    """The two factors `(B, K, H)` and `(B, K, W)` of each box's Gaussian, which has a mass of 1."""
    start, end = boxes.chunk(2, -1)
    sigma_px = (factor * (end - start)).clamp(min=0.5)
    is_object = (end > start).all(-1)
    heights = torch.where(is_object, 1 / (2 * math.pi * sigma_px.prod(-1)), 0)
    down, across = gaussian_profiles((start + end) / 2, sigma_px, size)
    return down * heights[..., None], across


def object_overlay(boxes: Tensor, size: Size, factor: float | Tensor, cells: int | None = None) -> Tensor:
    """Predict fixations from outlines alone, by a Gaussian of equal mass on each object.

    Args:
        boxes: `(B, K, 4)`, as `Regions.boxes` gives them.
        size: the images' height and width.
        factor: a Gaussian's sigmas as shares of its box's sides; one number, or `(B, 1, 1)`.
        cells: make the maps with this many along the longer side, and not at the images' size.

    Returns:
        Maps `(B, 1, H, W)`.

    Example:
        >>> object_overlay(torch.tensor([[[10.0, 10, 30, 20]]]), (30, 40), 0.1).sum().round(decimals=3)
        tensor(1.)
    """
    grid = fit_size(size, cells) if cells else size
    down, across = _profiles(boxes * (max(grid) / max(size)), grid, factor)
    return matmul(down.mT, across)[:, None]


def middle_pixels(size: Size, cells: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The rows and the columns of pixels in the middle of a grid's cells, with `cells` along the longer side."""
    rows, columns = fit_size(size, cells)
    height, width = size
    down = (2 * torch.arange(rows, device=device) + 1) * height // (2 * rows)
    across = (2 * torch.arange(columns, device=device) + 1) * width // (2 * columns)
    return down, across


def sample_overlay(boxes: Tensor, size: Size, factor: float, points: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """`object_overlay` at `middle_pixels` `(B, S)` and at points `(B, N)`, without making the maps.

    `points` `(B, N, 2)` must lie on the image.
    """
    down, across = _profiles(boxes, size, factor)
    rows, columns = middle_pixels(size, min(cells, max(size)), boxes.device)
    samples = matmul(down.index_select(2, rows).mT, across.index_select(2, columns))
    for_each_object = points.long()[:, None].expand(-1, boxes.shape[1], -1, -1)
    x, y = for_each_object.unbind(-1)
    values = (down.gather(2, y) * across.gather(2, x)).sum(1)
    return samples.flatten(1), values
