"""Object-based saliency (Dziemianko, Clarke and Keller, 2013). Scores are `(B, K)`, and higher is more salient."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.checks import check_images, require
from saliency_torch.layers import Liu, Torralba
from saliency_torch.layers.color_clusters import ColorLabels
from saliency_torch.objects.pooling import histograms, pool
from saliency_torch.objects.regions import Regions
from saliency_torch.ops.color import cell_histograms, chi_squared
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import at_least_float32, matmul
from saliency_torch.ops.resample import Size, size_of

_BOX_CELLS = 200
"""Cells along the longer side of the grid on which boxes' histograms are counted."""

_BOX_CELL_PX = 4
_BINS = 4
_BISECTIONS = 20


def _outer_boxes(boxes: Tensor, size: Size) -> Tensor:
    """Grow `(B, K, 4)` boxes about their centres until twice their area is on the image, by bisection."""
    start, end = boxes.chunk(2, -1)
    sides = end - start
    wanted_area = 2 * sides.prod(-1, keepdim=True)
    extent = boxes.new_tensor(size[::-1])
    too_little = torch.zeros_like(wanted_area)
    too_much = torch.full_like(wanted_area, 4.0)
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
    return chi_squared(inner - surround, inner + surround) * has_surround


def box_contrast(images: Tensor, regions: Regions) -> Tensor:
    """χ² between the RGB histograms of each object's box and of a surround of equal area.

    At the image's edge the surround widens on the other sides. A box that fills the image gets 0.
    """
    outer_boxes = _outer_boxes(regions.boxes, regions.size)
    step = piece_length(images, 4 * _BINS**3 * _BOX_CELLS**2)
    pieces = []
    for start in range(0, len(images), step):
        piece = slice(start, start + step)
        most = max(1, *regions.counts[piece])
        distances = _surround_distance(images[piece], regions.boxes[piece, :most], outer_boxes[piece, :most])
        pieces.append(F.pad(distances, (0, regions.shape[1] - most)))
    return torch.cat(pieces)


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
    image = torch.arange(len(labels), device=labels.device)[:, None]
    cell = image * components + labels.flatten(1)
    counts = cell.flatten().bincount(minlength=len(labels) * components)
    whole = counts.view(-1, 1, components).clamp(min=1) / regions.image_area
    return torch.xlogy(own, own / whole).sum(-1)


def center_bias(regions: Regions) -> Tensor:
    """Minus each object's area times its distance from the image's centre, as shares of the image."""
    height, width = regions.size
    distance = torch.hypot(regions.centroids[..., 0] - width / 2, regions.centroids[..., 1] - height / 2)
    return -distance / max(height, width) * regions.areas / regions.image_area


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
        scores = liu.combine(*features.unbind(-1))
        if model == "liu_sum":
            scores = scores * regions.areas
    elif model == "color_histogram":
        clusters = ColorLabels()
        scores = color_divergence(clusters(images).long(), regions, clusters.components)
    else:
        require(model == "center_bias", "converted_*, liu, liu_sum, color_histogram or center_bias", model)
        scores = center_bias(regions)
    return torch.where(regions.mask, scores, 0).to(images.dtype), regions.mask
