"""Where people look in images in general."""

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.models.grid import cell_of
from saliency_torch.ops.maps import gaussian_profiles, pixel_centres
from saliency_torch.ops.resample import Size, resize

_CELLS = 64
"""The density is fitted on this many cells along each side."""

_FOLDS = 5
"""The images that the fit is given are split again, to choose among the candidates."""

_WIDTHS = (32.0, 16.0, 12.0, 8.0, 6.0, 4.0, 3.0, 2.0, 1.5, 1.0)
"""The candidate kernels' sigmas, in cells. A tie goes to the first, which is the broadest."""

_UNIFORM_SHARES = (0.003, 0.01, 0.03, 0.1, 0.3, 0.9)
"""The candidate weights of the uniform density, which keeps an unvisited place from being impossible."""


def _kernel_densities(counts: Tensor) -> Tensor:
    """Histograms `(N, 64, 64)` under each candidate kernel, as densities `(widths, N, 64, 64)`."""
    centres = pixel_centres(_CELLS, counts)[:, None].expand(-1, 2)
    sigmas = counts.new_tensor(_WIDTHS)[:, None, None, None].expand(-1, 1, 1, 2)
    kernels, _ = gaussian_profiles(centres, sigmas, (_CELLS, _CELLS))
    kernels = kernels / kernels.sum(-1, keepdim=True)
    shares = counts / counts.sum((1, 2), keepdim=True).clamp(min=1)
    return kernels.mT @ shares @ kernels


def _mix_with_uniform(density: Tensor, share: float) -> Tensor:
    return (1 - share) * density + share / _CELLS**2


def fit_center(unit_points: Tensor, images: Tensor) -> Tensor:
    """Fit the centre bias: a kernel density mixed with a uniform one.

    The kernel's width and the mix are cross-validated over the images. One image alone gives a broad kernel.

    Args:
        unit_points: fixations `(N, 2)`, as shares of their image's sides.
        images: a number for each fixation's image, `(N,)`. Copies of one picture must share it.

    Returns:
        A density `(64, 64)` over shares of an image's sides.
    """
    _, image_numbers = images.unique(return_inverse=True)
    folds = image_numbers % _FOLDS
    cells = cell_of(unit_points, (_CELLS, _CELLS), (1, 1))
    counts = torch.bincount(folds * _CELLS**2 + cells, minlength=_FOLDS * _CELLS**2)
    counts = counts.view(_FOLDS, _CELLS, _CELLS).double()
    total = counts.sum(0, keepdim=True)

    from_other_folds = _kernel_densities(total - counts).flatten(1)
    likelihoods = [_mix_with_uniform(from_other_folds, share).log() @ counts.flatten() for share in _UNIFORM_SHARES]
    best = int(torch.stack(likelihoods, 1).argmax())
    width, share = divmod(best, len(_UNIFORM_SHARES))
    density = _kernel_densities(total)[width, 0]
    return _mix_with_uniform(density, _UNIFORM_SHARES[share]).float()


def center_density(center: Tensor, size: Size) -> Tensor:
    """`fit_center`'s result as a density over the pixels of an image, `(1, 1, H, W)`."""
    density = resize(center, size, "linear")
    return (density / density.sum())[None, None]


def center_at(center: Tensor, unit_points: Tensor) -> Tensor:
    """`fit_center`'s result at points `(N, 2)` in 0–1, as a multiple of the uniform density."""
    grid = 2 * unit_points[None, None] - 1
    density = F.grid_sample(center[None, None], grid, padding_mode="border", align_corners=False)
    return density.flatten() * center.numel()
