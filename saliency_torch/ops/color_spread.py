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
    return 1 - unit_range(torch.where(alive, values, highest)[:, None])[:, 0]


@op(kernel="color_spread", example=functools.partial(example_pixels, center_weighted=True), suits=fits_registers)
def gathered_colours(images: Tensor, mixture: Tensor, *, center_weighted: bool) -> tuple[Tensor, Tensor]:
    """Σ p(c | pixel) (1 − V(c)), where V is the variance of a component's positions, scaled to 0–1.

    Returns that `(B, 1, H, W)`, and `(B, K, 5)`: each component's mass, mean y and x, variance, and mean distance
    from the centre (0 unless `center_weighted`). Positions are from the centre, in units of the longer side.
    """
    strips, size = list(posterior_strips(images, mixture)), size_of(images)
    y, x = ((pixel_centres(n, images) - n / 2) / max(size) for n in size)
    by_row = torch.cat([strip.sum(3) for strip in strips], 1).mT
    by_column = torch.stack([strip.sum(1) for strip in strips]).sum(0)
    mass = by_row.sum(2).clamp(min=0.25)
    alive = mass > 0.5

    means, variance, distance = [], torch.zeros_like(mass), torch.zeros_like(mass)
    for marginal, position in ((by_row, y), (by_column, x)):
        means.append((marginal * position).sum(2) / mass)
        variance = variance + (marginal * (position - means[-1][..., None]).square()).sum(2) / mass
    weight = _one_minus_scaled(variance, alive)
    if center_weighted:
        radii = torch.hypot(y[:, None, None], x).split(strips[0].shape[1])
        totals = [(strip * radius).sum((1, 3)) for strip, radius in zip(strips, radii, strict=True)]
        distance = torch.stack(totals).sum(0) / mass
        weight = weight * _one_minus_scaled(distance, alive)

    def weigh(strip: Tensor) -> Tensor:
        for_each_row = weight[:, None].repeat_interleave(strip.shape[1], 0)
        return mix_rows(strip.flatten(0, 1), for_each_row).view(len(images), 1, -1, size[1])

    return join(map(weigh, strips), size[0], 2), torch.stack([mass, *means, variance, distance], 2).detach()
