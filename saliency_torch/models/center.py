"""Where people look in images in general."""

from torch import Tensor

from saliency_torch.models.grid import cell_of
from saliency_torch.ops.maps import gaussian_profiles, pixel_centres
from saliency_torch.ops.resample import Size, resize

_CELLS = 64
_FOLDS = 5
_WIDTHS = (1.0, 1.5, 2.0, 3.0, 4.0, 6.0, 8.0, 12.0, 16.0, 32.0)
_UNIFORM_SHARES = (0.003, 0.01, 0.03, 0.1, 0.3, 0.9)


def _smooth(counts: Tensor, width: float) -> Tensor:
    centres = pixel_centres(_CELLS, counts)[:, None].expand(-1, 2)
    kernel = gaussian_profiles(centres, width, (_CELLS, _CELLS))[0]
    kernel = kernel / kernel.sum(1, keepdim=True)
    return kernel.T @ (counts / counts.sum((-2, -1), keepdim=True).clamp(min=1)) @ kernel


def fit_center(unit_points: Tensor, images: Tensor) -> Tensor:
    """A density `(64, 64)` over shares of an image's sides, from points `(N, 2)` in 0–1.

    It is a kernel density mixed with a uniform one. The kernel's width and the mix are
    cross-validated over `images` `(N,)`, each point's image. One image alone gives a broad kernel.
    """
    fold = images.unique(return_inverse=True)[1] % _FOLDS
    cells = fold * _CELLS**2 + cell_of(unit_points, (_CELLS, _CELLS), (1, 1))
    counts = cells.bincount(minlength=_FOLDS * _CELLS**2).view(_FOLDS, _CELLS, _CELLS).double()

    def mixed(density: Tensor, share: float) -> Tensor:
        return (1 - share) * density + share / _CELLS**2

    held_out = {width: _smooth(counts.sum(0) - counts, width) for width in reversed(_WIDTHS)}
    width, share = max(
        ((width, share) for width in held_out for share in _UNIFORM_SHARES),
        key=lambda choice: float((counts * mixed(held_out[choice[0]], choice[1]).log()).sum()),
    )
    return mixed(_smooth(counts.sum(0), width), share).float()


def center_density(center: Tensor, size: Size) -> Tensor:
    """`fit_center`'s result as a density over the pixels of an image, `(1, 1, H, W)`."""
    density = resize(center, size, "linear")
    return (density / density.sum())[None, None]
