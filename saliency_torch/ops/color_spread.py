"""How widely each component of a colour mixture is spread over its image."""

import functools

import torch
from torch import Tensor

from saliency_torch.ops.kernels import op
from saliency_torch.ops.maps import pixel_centres, unit_range
from saliency_torch.ops.pieces import join
from saliency_torch.ops.posteriors import example_pixels, fits_registers, posterior_strips
from saliency_torch.ops.resample import size_of
from saliency_torch.ops.row_sums import mix_rows


def _one_minus_scaled(values: Tensor, alive: Tensor) -> Tensor:
    """1 less `(B, K)` values scaled to 0–1 over the living components; 0 for the others."""
    highest = torch.where(alive, values, 0).amax(1, keepdim=True)
    values = torch.where(alive, values, highest)
    return 1 - unit_range(values[:, None])[:, 0]


def _mean_and_variance(marginal: Tensor, positions: Tensor, mass: Tensor) -> tuple[Tensor, Tensor]:
    """Those of each component's position along one axis, `(B, K)`, from its mass at each place `(B, K, n)`."""
    mean = (marginal * positions).sum(2) / mass
    deviations = positions - mean[..., None]
    variance = (marginal * deviations.square()).sum(2) / mass
    return mean, variance


def _total_distances(strips: list[Tensor], y: Tensor, x: Tensor) -> Tensor:
    """Σ p(c | pixel) × the pixel's distance from the centre, `(B, K)`."""
    rows_each = strips[0].shape[1]
    distances = torch.hypot(y[:, None, None], x).split(rows_each)
    totals = []
    for strip, distance in zip(strips, distances, strict=True):
        totals.append((strip * distance).sum((1, 3)))
    return torch.stack(totals).sum(0)


def _weigh(strip: Tensor, weights: Tensor) -> Tensor:
    """The sum `(B, 1, rows, W)` of posteriors `(B, rows, K, W)` under `weights` `(B, K)`."""
    count, rows, _, width = strip.shape
    for_each_row = weights[:, None].repeat_interleave(rows, 0)
    sums = mix_rows(strip.flatten(0, 1), for_each_row)
    return sums.view(count, 1, rows, width)


@op(kernel="color_spread", example=functools.partial(example_pixels, center_weighted=True), suits=fits_registers)
def gathered_colours(images: Tensor, mixture: Tensor, *, center_weighted: bool) -> tuple[Tensor, Tensor]:
    """Σ p(c | pixel) (1 − V(c)), where V is the variance of a component's positions, scaled to 0–1.

    Returns that `(B, 1, H, W)`, and `(B, K, 5)`: each component's mass, mean y and x, variance, and mean distance
    from the centre (0 unless `center_weighted`). Positions are from the centre, in units of the longer side.
    """
    height, width = size_of(images)
    y = (pixel_centres(height, images) - height / 2) / max(height, width)
    x = (pixel_centres(width, images) - width / 2) / max(height, width)

    strips = list(posterior_strips(images, mixture))
    by_row = torch.cat([strip.sum(3) for strip in strips], 1).mT
    by_column = torch.stack([strip.sum(1) for strip in strips]).sum(0)
    mass = by_row.sum(2).clamp(min=0.25)  # In pixels. The floor keeps an empty component's mean finite.
    alive = mass > 0.5

    mean_y, variance_y = _mean_and_variance(by_row, y, mass)
    mean_x, variance_x = _mean_and_variance(by_column, x, mass)
    variance = variance_y + variance_x
    weights = _one_minus_scaled(variance, alive)
    distance = torch.zeros_like(mass)
    if center_weighted:
        distance = _total_distances(strips, y, x) / mass
        weights = weights * _one_minus_scaled(distance, alive)

    weighted = (_weigh(strip, weights) for strip in strips)
    summary = torch.stack([mass, mean_y, mean_x, variance, distance], 2)
    return join(weighted, height, dim=2), summary.detach()
