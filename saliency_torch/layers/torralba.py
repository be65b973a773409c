"""Saliency as rarity (Torralba, Oliva, Castelhano and Henderson, 2006)."""

import torch
from torch import Tensor

from saliency_torch.layers.base import Layer, require, require_count
from saliency_torch.ops.color import mix_channels
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, blur, size_of
from saliency_torch.ops.spectra import add_into, analyse, analyse_seamless, crop, synthesise
from saliency_torch.ops.steerable import level_size, steerable_filters

# The distance is the same in any linear colour space. In this one the covariance is well scaled.
_OPPONENT = ((0.5, 0.5, 0.5), (0.5, -0.5, 0.0), (0.25, 0.25, -0.5))

# Added to the variances, so that grey and striped images, whose covariance is singular, have a map.
_RELATIVE_RIDGE, _ABSOLUTE_RIDGE = 1e-5, 1e-12


def _covariance(a: Tensor, b: Tensor) -> Tensor:
    """The covariance `(B, n, n)` over pixels of zero-mean planes, from their half spectra (Parseval)."""
    rows_a, rows_b = (torch.view_as_real(x).flatten(3).transpose(1, 2) for x in (a, b))
    # Each column but the first stands for itself and its mirror image.
    by_row = 2 * matmul(rows_a, rows_b.mT) - matmul(rows_a[..., :2], rows_b[..., :2].mT)
    return by_row.sum(1, dtype=torch.float64)


def _combine(matrix: Tensor, spectra: Tensor) -> Tensor:
    """Mix the planes of `(B, n, h, w)` spectra by a real `(B, m, n)` matrix."""
    parts = torch.view_as_real(spectra)
    return torch.view_as_complex(matmul(matrix.to(parts.dtype), parts.flatten(2)).unflatten(2, parts.shape[2:]))


def _whitening(spectra: Tensor) -> Tensor:
    covariance = _covariance(spectra, spectra)
    identity = torch.eye(spectra.shape[1], dtype=covariance.dtype, device=covariance.device)
    ridge = identity * (_RELATIVE_RIDGE * covariance + _ABSOLUTE_RIDGE)
    return torch.linalg.solve_triangular(torch.linalg.cholesky_ex(covariance + ridge).L, identity, upper=False)


def _sum_of_squares(spectra: Tensor, size: Size) -> Tensor:
    total = spectra.real.new_zeros(len(spectra), *size)
    for some in spectra.split(piece_length(spectra, 12 * total.numel()), 1):
        for plane in synthesise(some, size).unbind(1):
            total.addcmul_(plane, plane)
    return total[:, None]


class Torralba(Layer):
    """How improbable each pixel's local features L are under one Gaussian fitted to the image.

    L holds the steerable pyramid's responses for three colours, 72 by default. Since
    p(L) ∝ exp(−d²/2) with d² = (L − μ)ᵀ Σ⁻¹ (L − μ), saliency is the distance d, smoothed.

    Args:
        scales: octaves of the pyramid.
        orientations: bands in each octave.
        blur: the smoothing Gaussian's sigma, as a share of the longer side; 0 for none.
        wrap: let opposite borders meet, as the pyramid does. That makes the image's frame salient.

    >>> Torralba()(torch.rand(1, 3, 60, 80)).shape
    torch.Size([1, 1, 60, 80])
    """

    scratch_bytes_per_pixel = 320

    def __init__(self, scales: int = 4, orientations: int = 6, blur: float = 0.03, wrap: bool = False) -> None:
        super().__init__()
        require(0 <= blur <= 1, "blur in 0–1", blur)
        self.scales = require_count("scales", scales)
        self.orientations = require_count("orientations", orientations)
        self.blur, self.wrap = blur, wrap

    def forward(self, images: Tensor) -> Tensor:
        """`(B, 3, H, W)` to `(B, 1, H, W)` in 0–1."""
        return self._run(self._map, images)

    def _map(self, images: Tensor) -> Tensor:
        distance = (self._squared_distance(images).clamp(min=0) + 1e-6).sqrt()
        return unit_range(blur(distance, self.blur * max(size_of(images))), 1e-3)

    def _squared_distance(self, images: Tensor) -> Tensor:
        """d² at every pixel, exactly, without ever holding the 72 responses at full size.

        Scales are whitened from coarse to fine, as spectra. A scale shares frequencies with its
        neighbours only, so removing what the last one predicts leaves it independent of all the
        coarser ones, and d² is a sum over scales. Squaring doubles a band's frequencies, so the
        grid of the next finer scale holds each term without loss.
        """
        size = size_of(images)
        colours = mix_channels(images - images[..., :1, :1].detach(), _OPPONENT)
        spectrum = analyse(colours) if self.wrap else analyse_seamless(colours)
        spectrum[..., 0, 0] = 0
        white, total = None, None
        for scale in reversed(range(self.scales)):
            filters = steerable_filters(spectrum, size, self.scales, self.orientations, scale)
            bands = (crop(spectrum, level_size(size, scale))[:, :, None] * filters).flatten(1, 2)
            if white is not None:
                predicted = _covariance(crop(bands, level_size(size, scale + 1)).clone(), white)
                bands = add_into(bands, _combine(-predicted, white))
            white = _combine(_whitening(bands), bands)
            grid = level_size(size, max(scale - 1, 0))
            squares = _sum_of_squares(white, grid)
            if total is not None and size_of(total) != grid:
                total = synthesise(analyse(total), grid)
            total = squares if total is None else squares + total
        assert total is not None
        return total
