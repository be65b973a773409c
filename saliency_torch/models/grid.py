"""The grid of cells on which models of the next fixation are fitted."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from saliency_torch.checks import require
from saliency_torch.layers.values import check_finite, check_range
from saliency_torch.ops.maps import fit_size, pixel_centres
from saliency_torch.ops.precision import at_least_float32
from saliency_torch.ops.resample import Size, resize, size_of

GRID_CELLS = 64
"""Cells along an image's longer side: 48×64 for 4:3."""


def features_on_grid(layers: Sequence[nn.Module] | nn.ModuleList, images: Tensor, cells: int) -> Tensor:
    """All the layers' maps, `(B, F, h, w)`."""
    for layer in layers:  # A user's module checks nothing itself.
        check_range(layer, images)
    check_finite(images, witness=images)
    grid = fit_size(size_of(images), cells)
    return torch.cat([resize(at_least_float32(layer(images)), grid, "linear") for layer in layers], 1)


def cell_centres(features: Tensor, size: Sequence[float]) -> Tensor:
    """The (x, y) `(h × w, 2)` of each cell of `(..., h, w)`, on an image of this height and width."""
    y, x = (pixel_centres(n, features) * side / n for n, side in zip(size_of(features), size, strict=True))
    return torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).view(-1, 2)


def cell_of(points: Tensor, grid: Size, size: Sequence[float]) -> Tensor:
    """The flat index of the cell that each (x, y) lies in."""
    x, y = ((points[..., 1 - i] * (grid[i] / size[i])).long().clamp(0, grid[i] - 1) for i in (1, 0))
    return y * grid[1] + x


def offsets(places: Tensor, gaze: Tensor) -> tuple[Tensor, Tensor]:
    """How far right of and below each gaze point `(S, 2)` the places `(N, 2)` are: two `(S, N)`."""
    return places[..., 0] - gaze[:, :1], places[..., 1] - gaze[:, 1:]


def check_gaze(gaze: Tensor, images: Tensor) -> Tensor:
    """One (x, y) for each image, on the images' device."""
    gaze = torch.as_tensor(gaze)
    require(gaze.shape == (len(images), 2), f"gaze points of shape ({len(images)}, 2)", tuple(gaze.shape))
    return gaze.to(at_least_float32(images[:0]))


def draw_cells(logits: Tensor, uniform: Tensor) -> Tensor:
    """Draws `(S, N)` from each row's softmax, one for each of the `uniform` numbers `(S, N)` in 0–1."""
    cumulative = logits.softmax(1).cumsum(1)
    draws = uniform.to(cumulative) * cumulative[:, -1:]
    return torch.searchsorted(cumulative, draws).clamp(max=logits.shape[1] - 1)
