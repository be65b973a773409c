"""Object-based saliency (Dziemianko, Clarke and Keller, 2013). Scores are `(B, K)`, and higher is more salient."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from saliency_torch.layers import Liu, Torralba
from saliency_torch.layers.base import check_images, require
from saliency_torch.layers.color_clusters import ColorLabels
from saliency_torch.objects.pooling import histograms, pool
from saliency_torch.objects.regions import Regions
from saliency_torch.ops.color import cell_histograms, chi_squared
from saliency_torch.ops.maps import fit_size, gaussians
from saliency_torch.ops.precision import at_least_float32, matmul
from saliency_torch.ops.resample import Size, size_of

_BOX_CELLS, _BOX_CELL_PX, _BINS = 200, 4, 4


def _outer_boxes(boxes: Tensor, size: Size) -> Tensor:
    """Grow `(B, K, 4)` boxes about their centres until twice their area is on the image, by bisection."""
    start, end = boxes.chunk(2, -1)
    extent, sides = boxes.new_tensor(size[::-1]), end - start
    low, high = torch.zeros_like(sides[..., :1]), torch.full_like(sides[..., :1], 4.0)
    for _ in range(20):
        growth = (low + high) / 2
        outer = (start - growth * sides).clamp(min=0), (end + growth * sides).minimum(extent)
        enough = (outer[1] - outer[0]).prod(-1, keepdim=True) > 2 * sides.prod(-1, keepdim=True)
        low, high = torch.where(enough, low, growth), torch.where(enough, growth, high)
    return torch.cat(outer, -1)


def box_contrast(images: Tensor, regions: Regions) -> Tensor:
    """χ² between the RGB histograms of each object's box and of a surround of equal area.

    At the image's edge the surround widens on the other sides. A box that fills the image gets 0.
    """
    size = size_of(images)
    grid = fit_size(size, min(_BOX_CELLS, max(size)))
    pixels = at_least_float32(images).expand(-1, 3, -1, -1)
    cells = cell_histograms(pixels, grid, min(_BOX_CELL_PX, -(-max(size) // max(grid))), _BINS)
    boxes = torch.cat([regions.boxes, _outer_boxes(regions.boxes, size)], 1).to(cells)

    def overlap(axis: int) -> Tensor:
        """The share of each row or column of cells that each box covers."""
        n = grid[1 - axis]
        edge = torch.arange(n, device=cells.device)
        low, high = (boxes[..., side + axis, None] * (n / size[1 - axis]) for side in (0, 2))
        return (high - edge).clamp(0, 1) - (low - edge).clamp(0, 1)

    strips = matmul(overlap(1), cells.flatten(2)).unflatten(2, (grid[1], -1))
    inner, outer = matmul(overlap(0)[:, :, None], strips)[:, :, 0].chunk(2, 1)
    surround = (outer - inner).clamp(min=0)
    has_surround = surround.sum(-1) > 1e-3 * inner.sum(-1)
    a, b = (x / x.sum(-1, keepdim=True).clamp(min=1e-12) for x in (inner, surround))
    return chi_squared(a - b, a + b) * has_surround


def liu_features(images: Tensor, regions: Regions, contrast: Tensor, color_distribution: Tensor) -> Tensor:
    """`(B, K, 3)`: two of Liu's maps averaged over each object, with `box_contrast` between them.

    Like the maps, that is scaled so that each image's highest is 1.
    """
    boxes = box_contrast(images, regions).to(contrast.dtype)
    boxes = boxes / boxes.amax(1, keepdim=True).clamp(min=1e-4)
    return torch.stack([pool(contrast, regions), boxes, pool(color_distribution, regions)], -1)


def color_divergence(labels: Tensor, regions: Regions, components: int) -> Tensor:
    """KL(object ‖ image) in nats, between histograms of colour labels `(B, 1, H, W)`."""
    own = histograms(labels, regions, components) / regions.areas.clamp(min=1)[..., None]
    offset = components * torch.arange(len(labels), device=labels.device)[:, None]
    whole = (labels.flatten(1) + offset).flatten().bincount(minlength=len(labels) * components)
    whole = whole.view(-1, 1, components).clamp(min=1) / labels[0].numel()
    return torch.xlogy(own, own / whole).sum(-1)


def center_bias(regions: Regions) -> Tensor:
    """Minus each object's area times its distance from the image's centre, as shares of the image."""
    height, width = regions.size
    distance = torch.hypot(regions.centroids[..., 0] - width / 2, regions.centroids[..., 1] - height / 2)
    return -distance / max(height, width) * regions.areas / (height * width)


def object_overlay(boxes: Tensor, size: Size, factor: float, cells: int | None = None) -> Tensor:
    """Maps `(B, 1, H, W)`: a Gaussian of equal mass on each of `Regions.boxes`, with sigmas `factor` × its sides.

    With `cells`, the maps have that many along the longer side.
    """
    grid = fit_size(size, cells) if cells else size
    start, end = (boxes * (max(grid) / max(size))).chunk(2, -1)
    sigma = (factor * (end - start)).clamp(min=0.5)
    return gaussians((start + end) / 2, sigma, grid, (end > start).all(-1) / (2 * math.pi * sigma.prod(-1)))[:, None]


def score_objects(
    images: Tensor,
    outlines: Sequence[Sequence[Any]] | Regions,
    model: str = "converted_mean",
    layer: Callable[[Tensor], Tensor] | None = None,
) -> tuple[Tensor, Tensor]:
    """A score for each object `(B, K)`, and the mask of those that are not padding.

    Args:
        images: `(B, 3, H, W)`.
        outlines: each image's objects, as `Regions` takes them.
        model: `converted_max`, `converted_mean`, `converted_median`, `converted_mode`, `liu`,
            `liu_sum`, `color_histogram` or `center_bias`.
        layer: whose map the converted models pool; `Torralba()` by default.

    >>> scores, mask = score_objects(torch.rand(1, 3, 40, 40), [[[(5, 5), (20, 8), (9, 30)]]], "liu")
    >>> scores.shape
    torch.Size([1, 1])
    """
    check_images(images)
    regions = outlines if isinstance(outlines, Regions) else Regions(outlines, size_of(images), images.device)
    fits = (regions.shape[0], regions.size) == (len(images), size_of(images))
    require(fits, f"outlines for {len(images)} images of size {size_of(images)}", (regions.shape[0], regions.size))
    if model.startswith("converted_"):
        scores = pool((layer or Torralba())(images), regions, model.removeprefix("converted_"))
    elif model in ("liu", "liu_sum"):
        liu = Liu()
        features = liu_features(images, regions, liu.contrast(images), liu.color_distribution(images))
        scores = liu.combine(*features.unbind(-1)) * (regions.areas if model == "liu_sum" else 1)
    elif model == "color_histogram":
        clusters = ColorLabels()
        scores = color_divergence(clusters(images).long(), regions, clusters.components)
    else:
        require(model == "center_bias", "converted_*, liu, liu_sum, color_histogram or center_bias", model)
        scores = center_bias(regions)
    return torch.where(regions.mask, scores, 0).to(images.dtype), regions.mask
