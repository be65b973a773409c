"""Saliency as rarity (Torralba, Oliva, Castelhano and Henderson, 2006)."""

import torch
from torch import Tensor

from saliency_torch.checks import require, require_count
from saliency_torch.layers.base import Layer
from saliency_torch.ops.band_statistics import band_covariance, band_energy
from saliency_torch.ops.color import mix_channels
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.resample import blur, size_of
from saliency_torch.ops.spectra import analyse, analyse_seamless, fast_size, regrid
from saliency_torch.ops.steerable import filter_phase, level_size

# The distance is the same in any linear colour space. In this one the covariance is well scaled.
_OPPONENT = ((0.5, 0.5, 0.5), (0.5, -0.5, 0.0), (0.25, 0.25, -0.5))

# Added to the variances, so that grey and striped images, whose covariance is singular, have a map.
_RELATIVE_RIDGE = 1e-5
_ABSOLUTE_RIDGE = 1e-12

# Below this shorter side, the bands nearly predict one another, and what is left of them needs float64.
_SMALL_SIDE = 96


def _without_negative_eigenvalues(covariance: Tensor, identity: Tensor, precision: float) -> Tensor:
    """Rounding can leave a singular covariance some. Raise its variances a little, or more where that is not enough."""
    raised = torch.addcmul(covariance, covariance, identity, value=16 * precision)
    with_ridge = raised.detach().add(identity, alpha=_ABSOLUTE_RIDGE / 2)
    failed = torch.linalg.cholesky_ex(with_ridge).info.bool()
    diagonal_where_failed = identity * failed[:, None, None]
    return torch.addcmul(raised, covariance, diagonal_where_failed, value=256 * precision)


def _whitening(covariance: Tensor, scales: int, precision: float) -> list[Tensor]:
    """For each scale, from coarse to fine, its rows of the lower triangular W with Wᵀ W = Σ⁻¹.

    A scale shares frequencies with its neighbours only. So what the last scale does not predict of it
    is independent of all the coarser ones, and is whitened alone.
    """
    identity = torch.eye(covariance.shape[1], dtype=covariance.dtype, device=covariance.device)
    covariance = _without_negative_eigenvalues(covariance, identity, precision)
    whitenings: list[Tensor] = []
    for bands, with_all_bands in zip(identity.chunk(scales), covariance.chunk(scales, 1), strict=True):
        residual = bands.expand(len(covariance), -1, -1)
        if whitenings:
            slopes = with_all_bands @ whitenings[-1].mT
            residual = torch.baddbmm(residual, slopes, whitenings[-1], alpha=-1)
        own = residual @ covariance @ residual.mT
        ridges = _RELATIVE_RIDGE * own + _ABSOLUTE_RIDGE
        diagonal = identity[: len(bands), : len(bands)]
        factor = torch.linalg.cholesky_ex(own.addcmul(ridges, diagonal)).L
        whitenings.append(torch.linalg.solve_triangular(factor, residual, upper=False))
    return whitenings


class Torralba(Layer):
    """How improbable each pixel's local features L are under one Gaussian fitted to the image.

    L holds the steerable pyramid's responses for three colours, 72 by default. Since
    p(L) ∝ exp(−d²/2) with d² = (L − μ)ᵀ Σ⁻¹ (L − μ), saliency is the distance d, smoothed.

    Args:
        scales: octaves of the pyramid.
        orientations: bands in each octave.
        blur: the smoothing Gaussian's sigma, as a share of the longer side; 0 for none.
        wrap: let opposite borders meet, as the pyramid does. That makes the image's frame salient.

    Returns:
        Called on images `(B, 3, H, W)` in 0–1, maps `(B, 1, H, W)` in 0–1.

    Example:
        >>> Torralba()(torch.rand(1, 3, 60, 80)).shape
        torch.Size([1, 1, 60, 80])
    """

    scratch_bytes_per_pixel = 320
    spreads_nan = True

    def __init__(self, scales: int = 4, orientations: int = 6, blur: float = 0.03, wrap: bool = False) -> None:
        super().__init__()
        require(0 <= blur <= 1, "`blur` in 0–1", blur)
        self.scales = require_count("scales", scales)
        self.orientations = require_count("orientations", orientations)
        self.blur = blur
        self.wrap = wrap

    def compute(self, images: Tensor) -> Tensor:
        squared = self._squared_distance(images).clamp(min=0)
        distance = (squared + 1e-6).sqrt()  # The root's slope is infinite at zero.
        sigma_px = self.blur * max(size_of(images))
        return unit_range(blur(distance, sigma_px), flat_below=1e-3)

    def _spectra(self, images: Tensor) -> Tensor:
        """Those of the three colours, with the phase that all oriented filters share."""
        colours = mix_channels(images - images[..., :1, :1].detach(), _OPPONENT)
        spectra = analyse(colours) if self.wrap else analyse_seamless(colours)
        return torch.view_as_real(spectra * filter_phase(self.scales, self.orientations, 0))

    def _squared_distance(self, images: Tensor) -> Tensor:
        """d² = |W L|² at every pixel, exactly, without ever holding the 72 responses at full size.

        L runs from coarse to fine and W is triangular, so a scale's rows of W L have no frequency
        above that scale's. Squaring doubles the frequencies, so the grid of the next finer scale
        holds their squares without loss, as does any larger one that the FFT is quicker at.
        """
        size = size_of(images)
        spectra = self._spectra(images)
        is_small = min(size) < _SMALL_SIDE
        measured = spectra.double() if is_small else spectra
        covariance = band_covariance(measured, size=size, scales=self.scales, orientations=self.orientations)
        # Float64 images get the same allowance for rounding, and so the same map.
        precision = torch.finfo(torch.float64 if is_small else torch.float32).eps
        rows_by_scale = _whitening(covariance, self.scales, precision)
        whitening = torch.cat(rows_by_scale, 1).to(images.dtype)

        coarse_to_fine = reversed(range(self.scales))
        total = None
        for scale, rows in zip(coarse_to_fine, whitening.chunk(self.scales, 1), strict=True):
            weights = rows.unflatten(2, (self.scales, 3, self.orientations))
            weights = weights[:, :, : self.scales - scale]  # Those of finer scales are zero.
            grid = fast_size(level_size(size, scale - 1)) if scale else size
            energy = band_energy(spectra, weights, size=size, scales=self.scales, grid=grid)
            total = energy if total is None else energy + regrid(total, grid)
        assert total is not None
        return total
