"""Predicting an observer from the other observers of the same image."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor

from saliency_torch.ops.maps import gaussian_profiles
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, size_of

_WIDTHS = tuple(0.004 * 2 ** (step / 3) for step in range(16))
"""The candidate kernels, as shares of the image's longer side."""

_CENTER_SHARES = (0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 0.95)
_TUNING_FIXATIONS = 200


def _kernels(points: Tensor, sigma_px: Tensor | float, size: Size) -> tuple[Tensor, Tensor]:
    """The two factors of Gaussians that each put a mass of 1 on the image."""
    down, across = gaussian_profiles(points, sigma_px, size)
    return down / down.sum(-1, keepdim=True), across / across.sum(-1, keepdim=True)


def _sigma_px(width: float, size: Size) -> float:
    return max(width * max(size), 0.5)


def choice_likelihoods(points: Tensor, observers: Tensor, center: Tensor) -> Tensor:
    """For one image, the log-likelihood `(widths, shares)` of its fixations under each `OtherObservers`.

    `points` is `(N, 2)`, `observers` `(N,)` and `center` the image's centre density `(1, 1, H, W)`.
    """
    size, some = size_of(center), slice(None, None, -(-len(points) // _TUNING_FIXATIONS))
    sigma = points.new_tensor([_sigma_px(width, size) for width in _WIDTHS])[:, None, None]
    pixel, extent = points[some].long(), points.new_tensor(size[::-1])
    mass = (torch.special.ndtr((extent - points) / sigma) - torch.special.ndtr(-points / sigma)).prod(-1)
    squared = (pixel[:, None] + 0.5 - points).square().sum(-1)
    kernels = (squared / (-2 * sigma**2)).clamp(min=-50).exp() / (2 * torch.pi * sigma**2 * mass[:, None])
    others = observers[some, None] != observers
    density = (kernels * others).sum(-1) / others.sum(-1).clamp(min=1)
    share = points.new_tensor(_CENTER_SHARES)[:, None]
    mixed = (1 - share) * density[:, None] + share * center[0, 0, pixel[:, 1], pixel[:, 0]]
    return (mixed.log() * others.any(-1)).sum(-1).double()


class OtherObservers(NamedTuple):
    """A kernel density of the others' fixations, mixed with the centre density.

    `width` is the kernel's sigma as a share of the longer side.
    """

    width: float
    center_share: float

    @staticmethod
    def best(likelihoods: Tensor) -> "OtherObservers":
        """The choice with the highest sum of `choice_likelihoods` over the training images."""
        width, share = divmod(int(likelihoods.argmax()), len(_CENTER_SHARES))
        return OtherObservers(_WIDTHS[width], _CENTER_SHARES[share])

    def density(self, points: Tensor, center: Tensor) -> Tensor:
        """The density `(1, 1, H, W)` that `(N, 2)` fixations predict."""
        size = size_of(center)
        down, across = _kernels(points, _sigma_px(self.width, size), size)
        return center.lerp(matmul(down.T / len(points), across), 1 - self.center_share)

    def leave_one_out(self, points: Tensor, observers: Tensor, center: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        """Some observers `(n,)` at a time, each with the density `(n, 1, H, W)` that the others predict."""
        size = size_of(center)
        down, across = _kernels(points, _sigma_px(self.width, size), size)
        everyone = matmul(down.T, across)
        for some in observers.unique().split(piece_length(center, 8 * center.numel())):
            rows, mask = pad_by_observer(observers, some)
            others = (len(points) - mask.sum(1))[:, None, None]
            weight = (1 - self.center_share) / others.clamp(min=1) * (others > 0)
            rest = matmul((down[rows] * -mask[..., None].float()).mT, across[rows]).add_(everyone).clamp_(min=0)
            yield some, rest.mul_(weight).addcmul_(center[0], 1 - weight * others)[:, None]


def pad_by_observer(observers: Tensor, some: Tensor) -> tuple[Tensor, Tensor]:
    """The positions `(n, most)` in `observers` of each of `some`, padded, and their mask."""
    own = some[:, None] == observers
    mask, rows = own.sort(dim=1, descending=True, stable=True)
    most = int(own.sum(1).max())
    return rows[:, :most], mask[:, :most]
