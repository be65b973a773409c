"""Saliency as rarity (Torralba, Oliva, Castelhano and Henderson, 2006)."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest

import torch
from torch import Tensor

from saliency_torch.layers.base import Layer, require, require_count
from saliency_torch.ops.color import mix_channels
from saliency_torch.ops.eager import is_tracked
from saliency_torch.ops.maps import unit_range
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.precision import matmul
from saliency_torch.ops.resample import Size, blur, size_of
from saliency_torch.ops.spectra import add_into, analyse, analyse_seamless, crop, fast_size, regrid, sum_of_squares
from saliency_torch.ops.steerable import level_size, steerable_filters

# The distance is the same in any linear colour space. In this one the covariance is well scaled.
_OPPONENT = ((0.5, 0.5, 0.5), (0.5, -0.5, 0.0), (0.25, 0.25, -0.5))

# Added to the variances, so that grey and striped images, whose covariance is singular, have a map.
_RELATIVE_RIDGE, _ABSOLUTE_RIDGE = 1e-5, 1e-12


# Bands are spectra `(B, w, n, h)`. With the w frequencies across outermost, any run of them is a block that
# matrix products and the FFT take as it is.


def _covariance(pairs: Iterable[tuple[Tensor, Tensor]]) -> Tensor:
    """The covariance `(B, n, n)` over pixels of two sets of zero-mean bands, from pairs of their blocks."""
    parts = [matmul(torch.view_as_real(a).flatten(3), torch.view_as_real(b).flatten(3).mT) for a, b in pairs]
    # By Parseval's theorem. Each frequency across but the first stands for itself and its mirror image.
    return 2 * torch.cat(parts, 1).sum(1, dtype=torch.float64) - parts[0][:, 0]


def _combine(matrix: Tensor, bands: Tensor) -> Tensor:
    """Mix bands by a real `(B, n, n)` matrix."""
    parts = torch.view_as_real(bands)
    return torch.view_as_complex(matmul(matrix[:, None].to(parts.dtype), parts.flatten(3)).view(parts.shape))


def _block_length(like: Tensor, bands: int) -> int:
    return piece_length(like, 24 * len(like) * bands * like.shape[-1])


def _bands(colours: Tensor, filters: Tensor, step: int) -> Iterator[Tensor]:
    """Blocks of the bands of spectra `(B, 3, w, h)` under filters `(orientations, w, h)`."""
    for block, some in zip(colours.transpose(1, 2).split(step, 1), filters.transpose(0, 1).split(step), strict=True):
        yield (block.contiguous()[:, :, :, None] * some.contiguous()[:, None]).flatten(2, 3)


def _whitened_bands(colours: Tensor, filters: Tensor, coarser: Tensor | None, shared: Size) -> Iterator[Tensor]:
    """One scale's bands in blocks, less what the whitened `coarser` ones, of size `shared`, predict; whitened."""
    step = _block_length(colours, 3 * len(filters))
    lows = () if coarser is None else coarser.split(step, 1)
    if lows:
        slopes = _covariance(zip(_bands(crop(colours, shared), crop(filters, shared), step), lows, strict=True))

    def residuals() -> Iterator[Tensor]:
        for block, low in zip_longest(_bands(colours, filters, step), lows):
            if low is not None:
                add_into(block.transpose(1, 2), _combine(-slopes, low).transpose(1, 2))
            yield block

    # Making a block again is as quick as fetching it from main memory, unless autograd keeps it anyway.
    kept = list(residuals()) if is_tracked(colours) or step >= colours.shape[2] else None
    covariance = _covariance((x, x) for x in kept or residuals())
    identity = torch.eye(covariance.shape[1], dtype=covariance.dtype, device=covariance.device)
    ridge = identity * (_RELATIVE_RIDGE * covariance + _ABSOLUTE_RIDGE)
    whitening = torch.linalg.solve_triangular(torch.linalg.cholesky_ex(covariance + ridge).L, identity, upper=False)
    return (_combine(whitening, block) for block in kept or residuals())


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
        grid of the next finer scale holds each term without loss, as does any larger one that
        the FFT is quicker at.
        """
        size = size_of(images)
        spectrum = (analyse if self.wrap else analyse_seamless)(
            mix_channels(images - images[..., :1, :1].detach(), _OPPONENT)
        )
        spectrum[..., 0, 0] = 0
        white, total = None, None
        for scale in reversed(range(self.scales)):
            filters = steerable_filters(spectrum, size, self.scales, self.orientations, scale)
            colours, grid = crop(spectrum, level_size(size, scale)), size
            blocks: Iterable[Tensor] = _whitened_bands(colours, filters, white, level_size(size, scale + 1))
            if scale:
                white, grid = join(blocks, colours.shape[2], 1), fast_size(level_size(size, scale - 1))
                blocks = white.split(_block_length(white, 2 * white.shape[2]), 1)
            squares = sum_of_squares(blocks, colours.shape[2], grid)
            total = squares if total is None else squares + regrid(total, grid)
        assert total is not None
        return total
