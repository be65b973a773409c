"""Predicting an observer from the other observers of the same image.

Everything here takes a batch of images of one size: `points` `(B, N, 2)` in pixels, their `observers` and padding
`mask` `(B, N)`, and `center`, the centre density `(1, 1, H, W)`. The padding comes last in each row.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch.models.grid import cell_of
from saliency_torch.models.lattice import Lattice
from saliency_torch.ops.constants import constant
from saliency_torch.ops.maps import gaussian_profiles
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, size_of

_WIDTHS = tuple(0.004 * 2 ** (step / 3) for step in range(16))
"""The candidate kernels, as shares of the image's longer side."""

_CENTER_SHARES = (0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 0.95)

CANDIDATES = len(_WIDTHS), len(_CENTER_SHARES)

_TUNING_FIXATIONS = 200
"""At most this many of an image's fixations are predicted to choose among the candidates."""

_LEAST_EXPONENT = -50
"""Tails are cut here, before they become denormal, which is slow on many CPUs."""


class OtherObservers(NamedTuple):
    """The settings of the `human` model: a kernel density of the others' fixations, mixed with the centre density.

    Attributes:
        width: the kernel's sigma as a share of the image's longer side.
        center_share: the centre density's weight in the mix.
    """

    width: float
    center_share: float

    @staticmethod
    def best(likelihoods: np.ndarray) -> "OtherObservers":
        """The candidate with the highest sum of `candidate_likelihoods` over the training images."""
        width, share = divmod(int(likelihoods.argmax()), len(_CENTER_SHARES))
        return OtherObservers(_WIDTHS[width], _CENTER_SHARES[share])

    def sigma_px(self, size: Size) -> float:
        """The kernel's sigma on an image of this size. It is at least half a pixel."""
        return _sigma_px(self.width, size)


def _sigma_px(width: float, size: Size) -> float:
    return max(width * max(size), 0.5)


def read_center(center: Tensor, points: Tensor) -> Tensor:
    """The centre density at the pixels that `(..., 2)` points lie in."""
    size = size_of(center)
    return center.take(cell_of(points, size, size))


def _squared_distances(targets: Tensor, points: Tensor) -> Tensor:
    """From the centre of the pixel under each target `(B, K, 2)` to each point `(B, N, 2)`, as `(B, K, N)`."""
    pixel_centres = targets.floor() + 0.5
    across = pixel_centres[:, :, None, 0] - points[:, None, :, 0]
    down = pixel_centres[:, :, None, 1] - points[:, None, :, 1]
    return across.square() + down.square()


@constant
def _candidates(size: Size) -> tuple[Tensor, Tensor]:
    """The candidate sigmas in pixels and the candidate shares, each as a column."""
    sigmas = [[_sigma_px(width, size)] for width in _WIDTHS]
    shares = [[share] for share in _CENTER_SHARES]
    return torch.tensor(sigmas), torch.tensor(shares)


def _mass_between(positions: Tensor, sigma: Tensor, length: int) -> Tensor:
    """How much of a normal distribution around each position lies between 0 and `length`."""
    return torch.special.ndtr((length - positions) / sigma) - torch.special.ndtr(-positions / sigma)


def candidate_bytes(fixations: int) -> int:
    """The scratch memory of `candidate_likelihoods` for an image with this many fixations."""
    return 4 * (len(_WIDTHS) + 4) * min(fixations, _TUNING_FIXATIONS) * fixations


def candidate_likelihoods(points: Tensor, observers: Tensor, mask: Tensor, center: Tensor) -> Tensor:
    """Each image's log-likelihood `(B, widths, shares)` of its fixations, each predicted from the other observers."""
    height, width = size_of(center)
    sigma, center_share = _candidates(points, (height, width))

    # An image with many fixations gives evenly spaced ones as targets.
    counts = mask.sum(1, keepdim=True)
    spacing = (counts + _TUNING_FIXATIONS - 1) // _TUNING_FIXATIONS
    chosen = spacing * torch.arange(min(mask.shape[1], _TUNING_FIXATIONS), device=mask.device)
    is_target = chosen < counts
    chosen = chosen * is_target
    targets = points.take_along_dim(chosen[..., None], 1)
    is_other = (observers.gather(1, chosen)[..., None] != observers[:, None]) & mask[:, None]
    other_count = is_other.sum(-1)

    x, y = points[:, None].unbind(-1)
    mass = 2 * torch.pi * sigma**2 * _mass_between(x, sigma, width) * _mass_between(y, sigma, height)
    squared = torch.where(is_other, _squared_distances(targets, points), torch.inf)
    exponents = squared[:, None] * (-0.5 / sigma**2)[..., None]
    kernels = exponents.clamp_(min=_LEAST_EXPONENT).exp_()
    density = matmul(kernels, mass.reciprocal()[..., None])[..., 0] / other_count.clamp(min=1)[:, None]

    prior = read_center(center, targets)[:, None, None]
    mixed = (1 - center_share) * density[:, :, None] + center_share * prior
    is_scored = is_target & (other_count > 0)
    return (mixed.log() * is_scored[:, None, None]).sum(-1)


class HumanMaps:
    """The `human` model's densities for a batch of images, as a probability for each pixel.

    They are given at the centres of a lattice's cells, and exactly at the fixations.
    """

    def __init__(
        self, settings: OtherObservers, points: Tensor, mask: Tensor, center: Tensor, lattice: Lattice
    ) -> None:
        self.lattice = lattice
        self._points = points
        self._mask = mask
        self._center = center
        self._center_share = settings.center_share
        self._sampled_center = lattice.sample(center)
        self._sigma_px = settings.sigma_px(lattice.size)

        # Each kernel is scaled to put a mass of 1 on the image's pixels.
        down, across = gaussian_profiles(points, self._sigma_px, lattice.size)
        self._peaks = mask / (down.sum(-1) * across.sum(-1))

        down, self._across = lattice.gaussian_profiles(points, self._sigma_px)
        self._down = down * self._peaks[..., None]
        self._everyone = matmul(self._down.mT, self._across)

    def predicted_by(self, predictors: Tensor) -> Tensor:
        """The densities `(B, 1, h, w)` from the fixations in the mask `predictors` `(B, N)`."""
        kernel_sums = matmul((self._down * predictors[..., None]).mT, self._across)
        counts = predictors.sum(1)
        return self._mix(kernel_sums, counts[:, None, None], self._sampled_center[0])[:, None]

    def leave_one_out(self, images: Tensor, own: Tensor, own_mask: Tensor) -> tuple[Tensor, Tensor]:
        """For each of T trials, the density that the other observers of its image predict.

        Args:
            images: each trial's image, as a position `(T,)` in the batch.
            own: each trial's fixations, as positions `(T, K)` among those of its image.
            own_mask: false where `own` is padding.

        Returns:
            The density on the lattice `(T, h × w)`, and at the trial's own fixations `(T, K)`.
        """
        index = images[:, None], own
        other_count = self._mask.sum(1)[images] - own_mask.sum(1)

        own_sums = matmul((self._down[index] * own_mask[..., None]).mT, self._across[index])
        kernel_sums = self._everyone.index_select(0, images).sub_(own_sums).clamp_(min=0)
        samples = self._mix(kernel_sums, other_count[:, None, None], self._sampled_center[0])

        targets = self._points[index]
        peaks = self._peaks[images]
        is_own = torch.zeros_like(peaks).scatter_add_(1, own, own_mask.to(peaks.dtype))
        exponents = _squared_distances(targets, self._points[images]) * (-0.5 / self._sigma_px**2)
        kernels = exponents.clamp_(min=_LEAST_EXPONENT).exp_()
        kernel_sums = (kernels * (peaks * (1 - is_own))[:, None]).sum(-1)
        values = self._mix(kernel_sums, other_count[:, None], read_center(self._center, targets))
        return samples.flatten(1), values

    def _mix(self, kernel_sums: Tensor, counts: Tensor, center: Tensor) -> Tensor:
        """Turn sums of `counts` kernels into the mix with the centre density, in place."""
        weight = (1 - self._center_share) / counts.clamp(min=1)
        return kernel_sums.mul_(weight).add_(center * self._center_share)
