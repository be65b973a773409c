"""Predicting an observer from the other observers of the same image.

Everything here takes a batch of images of one size: `points` `(B, N, 2)` in pixels, their `observers` and padding
`mask` `(B, N)`, and `center`, the centre density `(1, 1, H, W)`. The padding comes last in each row.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from saliency_torch.models.grid import cell_of
from saliency_torch.models.lattice import Lattice
from saliency_torch.ops.constants import constant
from saliency_torch.ops.maps import gaussian_profiles
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, size_of

WIDTHS = tuple(0.004 * 2 ** (step / 3) for step in range(16))
"""The candidate kernels, as shares of the image's longer side."""

CENTER_SHARES = (0.01, 0.03, 0.06, 0.1, 0.15, 0.2, 0.3, 0.45, 0.6, 0.8, 0.95)
"""The candidate weights of the centre density in the mix."""

TUNING_FIXATIONS = 200
"""At most this many of an image's fixations are predicted to choose among the candidates."""

_LEAST_SIGMA_PX = 0.5
"""A narrower kernel could fall between the pixels' centres."""

_SMOOTH_SIGMA_PX = 3
"""From this width on, an integral gives a Gaussian's sum over pixels to 1e-5."""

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
    def fit(others: Tensor, center: Tensor) -> "OtherObservers":
        """The most likely candidate, from `candidate_densities` `(T, widths)` and the centre density `(T,)`."""
        if len(others) == 0:
            return UNTUNED
        likelihoods = mix_likelihoods(others, center, CENTER_SHARES)
        width, share = divmod(int(likelihoods.argmax()), len(CENTER_SHARES))
        return OtherObservers(WIDTHS[width], CENTER_SHARES[share])

    def sigma_px(self, size: Size) -> float:
        """The kernel's sigma on an image of this size. It is at least half a pixel."""
        return _sigma_px(self.width, size)


UNTUNED = OtherObservers(width=0.032, center_share=0.3)
"""For a fold whose training images have one observer each. The width is about a degree in most experiments."""


def _sigma_px(width: float, size: Size) -> float:
    return max(width * max(size), _LEAST_SIGMA_PX)


def read_center(center: Tensor, points: Tensor) -> Tensor:
    """The centre density at the pixels that `(..., 2)` points lie in."""
    size = size_of(center)
    return center.take(cell_of(points, size, size))


def _sum_kernels(points: Tensor, observers: Tensor, targets: Tensor, sigma_px: Tensor, peaks: Tensor) -> Tensor:
    """At the pixels of some fixations, the sums `(B, S, K)` of Gaussians on the other observers' fixations.

    Args:
        points, observers: all the fixations.
        targets: positions `(B, K)` among them.
        sigma_px: S widths, as a column.
        peaks: the Gaussians' heights `(B, S, N)`, with zero for the padding.
    """
    x, y = points.unbind(-1)
    scale = (-0.5 / sigma_px**2)[..., None]
    sums = []
    for piece in targets.split(piece_length(points, 2 * peaks.nbytes), 1):
        across = x.gather(1, piece).floor()[..., None] + 0.5 - x[:, None]
        down = y.gather(1, piece).floor()[..., None] + 0.5 - y[:, None]
        is_own = observers.gather(1, piece)[..., None] == observers[:, None]
        squared_distance = across.square_().addcmul_(down, down)
        squared_distance.masked_fill_(is_own, torch.inf)
        kernels = (squared_distance[:, None] * scale).clamp_(min=_LEAST_EXPONENT).exp_()
        sums.append(matmul(kernels, peaks[..., None])[..., 0])
    return torch.cat(sums, -1)


@constant
def _candidate_sigmas(size: Size) -> Tensor:
    """In pixels, as a column."""
    return torch.tensor([[_sigma_px(width, size)] for width in WIDTHS])


def _mass_between(positions: Tensor, sigma: Tensor | float, length: int) -> Tensor:
    """How much of a normal distribution around each position lies between 0 and `length`."""
    return torch.special.ndtr((length - positions) / sigma) - torch.special.ndtr(-positions / sigma)


def _pixel_sums(points: Tensor, sigma_px: float, size: Size) -> Tensor:
    """The sums `(B, N)` over an image's pixels of Gaussians with peak 1."""
    if sigma_px < _SMOOTH_SIGMA_PX:
        down, across = gaussian_profiles(points, sigma_px, size)
        return down.sum(-1) * across.sum(-1)

    # By Sheppard's correction, a value at a pixel's centre is a slightly narrower Gaussian's integral over the pixel.
    narrower = math.sqrt(sigma_px**2 - 1 / 12)
    x, y = points.unbind(-1)
    height, width = size
    return 2 * math.pi * sigma_px**2 * _mass_between(x, narrower, width) * _mass_between(y, narrower, height)


def _count_others(observers: Tensor, mask: Tensor, targets: Tensor) -> Tensor:
    """How many fixations the other observers made, for those at the positions `targets` `(B, K)`."""
    ordered = observers.masked_fill(~mask, -1).sort(1).values
    own = observers.gather(1, targets)
    own_count = torch.searchsorted(ordered, own, right=True) - torch.searchsorted(ordered, own)
    return mask.sum(1, keepdim=True) - own_count


def candidate_bytes(fixations: int) -> int:
    """The scratch memory of `candidate_densities` for an image with this many fixations."""
    return 4 * (len(WIDTHS) + 4) * min(fixations, TUNING_FIXATIONS) * fixations


def candidate_densities(points: Tensor, observers: Tensor, mask: Tensor, targets: Tensor, size: Size) -> Tensor:
    """The other observers' kernel density under each candidate width, as a multiple of the uniform density.

    Args:
        targets: the positions `(B, K)` of the fixations to predict.

    Returns:
        `(B, K, widths)`.
    """
    height, width = size
    sigma = _candidate_sigmas(points, size)
    x, y = points[:, None].unbind(-1)
    mass = 2 * torch.pi * sigma**2 * _mass_between(x, sigma, width) * _mass_between(y, sigma, height)
    kernel_sums = _sum_kernels(points, observers, targets, sigma, mask[:, None] / mass)
    return kernel_sums.mT * (height * width / _count_others(observers, mask, targets))[..., None]


def others_density(points: Tensor, observers: Tensor, mask: Tensor, width: float, size: Size) -> Tensor:
    """At every fixation `(B, N)`, the probability of its pixel under the other observers' kernels of one width."""
    sigma_px = _sigma_px(width, size)
    peaks = mask / _pixel_sums(points, sigma_px, size)
    every_point = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
    kernel_sums = _sum_kernels(points, observers, every_point, points.new_full((1, 1), sigma_px), peaks[:, None])
    return kernel_sums[:, 0] / _count_others(observers, mask, every_point)


def mix_likelihoods(others: Tensor, partner: Tensor, shares: Sequence[float]) -> Tensor:
    """The log-likelihood `(widths, shares)` of T fixations under each mix of two densities.

    Args:
        others: `candidate_densities` at the fixations, `(T, widths)`.
        partner: the density that they are mixed with, in the same unit, `(T,)`.
        shares: the partner's candidate weights.
    """
    weights = others.new_tensor(shares)[:, None, None]
    totals = others.new_zeros(len(shares), len(WIDTHS), dtype=torch.float64)
    length = piece_length(others, 8 * totals.nbytes)
    for own_others, own_partner in zip(others.split(length), partner.split(length), strict=True):
        mixed = (1 - weights) * own_others.T.contiguous()
        totals += mixed.add_(weights * own_partner).log_().sum(-1)
    return totals.T


class HumanMaps:
    """The `human` model's densities for a batch of images, as a probability for each pixel.

    They are given at the centres of a lattice's cells, and exactly at the fixations.
    """

    def __init__(
        self,
        settings: OtherObservers,
        points: Tensor,
        observers: Tensor,
        mask: Tensor,
        center: Tensor,
        lattice: Lattice,
    ) -> None:
        self.lattice = lattice
        self._counts = mask.sum(1)
        self._cells = lattice.cell_of(points)
        self._center_share = settings.center_share
        self._center_on_lattice = lattice.sample(center)[0]
        self._center_at_points = read_center(center, points)
        sigma_px = settings.sigma_px(lattice.size)

        # Each kernel is scaled to put a mass of 1 on the image's pixels.
        peaks = mask / _pixel_sums(points, sigma_px, lattice.size)

        down, self._across = lattice.gaussian_profiles(points, sigma_px)
        self._down = down * peaks[..., None]
        self._everyone = matmul(self._down.mT, self._across)

        every_point = torch.arange(mask.shape[1], device=mask.device).expand_as(mask)
        sigma = points.new_full((1, 1), sigma_px)
        self._others_at_points = _sum_kernels(points, observers, every_point, sigma, peaks[:, None])[:, 0]

    def predicted_by(self, predictors: Tensor) -> Tensor:
        """The densities `(B, 1, h, w)` from the fixations in the mask `predictors` `(B, N)`."""
        kernel_sums = matmul((self._down * predictors[..., None]).mT, self._across)
        counts = predictors.sum(1)
        return self._mix(kernel_sums, counts[:, None, None], self._center_on_lattice)[:, None]

    def leave_one_out(self, images: Tensor, own: Tensor, own_mask: Tensor) -> tuple[Tensor, Tensor]:
        """For each of V viewings, the density that the other observers of its image predict.

        A viewing must hold all of one observer's fixations on the image, from every time that they saw it.

        Args:
            images: each viewing's image, as a position `(V,)` in the batch.
            own: each viewing's fixations, as positions `(V, K)` among those of its image.
            own_mask: false where `own` is padding.

        Returns:
            The density on the lattice `(V, h × w)`, and at the viewing's own fixations `(V, K)`.
        """
        index = images[:, None], own
        other_count = self._counts[images] - own_mask.sum(1)

        own_sums = matmul((self._down[index] * own_mask[..., None]).mT, self._across[index])
        kernel_sums = self._everyone.index_select(0, images).sub_(own_sums).clamp_(min=0)
        samples = self._mix(kernel_sums, other_count[:, None, None], self._center_on_lattice)

        samples = samples.flatten(1)
        if self.lattice.shape == self.lattice.size:
            # Computed apart, a value would differ from its own pixel's by rounding, and no longer tie with it.
            return samples, samples.gather(1, self._cells[index])
        return samples, self._mix(self._others_at_points[index], other_count[:, None], self._center_at_points[index])

    def _mix(self, kernel_sums: Tensor, counts: Tensor, center: Tensor) -> Tensor:
        """Turn sums of `counts` kernels into the mix with the centre density, in place."""
        weight = (1 - self._center_share) / counts.clamp(min=1)
        return kernel_sums.mul_(weight).add_(center * self._center_share)
