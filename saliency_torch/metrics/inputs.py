"""Checking the metrics' arguments, and reading maps at fixations."""

from collections.abc import Callable

import torch
from torch import Tensor

from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.pieces import piece_length
from saliency_torch.ops.precision import at_least_float32
from saliency_torch.ops.resample import Size, size_of

EPSILON = 2.2204e-16
"""What the MIT benchmark and pysaliency add before a logarithm."""


def pixels_of(maps: Tensor, like: Tensor | None = None) -> Tensor:
    """`(B, 1, H, W)` maps as `(B, H × W)`. With `like`, they must match it, or be one map for all."""
    if not isinstance(maps, Tensor):
        raise ValueError(f"expected maps as a torch.Tensor, got {type(maps).__name__}")
    if maps.ndim != 4 or maps.shape[1] != 1 or not maps.is_floating_point():
        raise ValueError(f"expected float maps of shape (B, 1, H, W), got {maps.dtype} {tuple(maps.shape)}")
    if like is not None and (maps.shape[1:] != like.shape[1:] or len(maps) not in (1, len(like))):
        raise ValueError(f"expected maps of shape {tuple(like.shape)}, got {tuple(maps.shape)}")
    return at_least_float32(maps).flatten(1)


@op(kernel="points", example=lambda draw: call(12 * draw(2, 30, 2) - 1, size=(7, 9)))
def _pixel_index(points: Tensor, *, size: Size) -> tuple[Tensor, Tensor]:
    height, width = size
    x, y = points.unbind(-1)
    on_image = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    return torch.where(on_image, y.long() * width + x.long(), 0), on_image


def locate(maps: Tensor, points: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each point's flat pixel index `(B, N)`, and whether it is unmasked and on the image."""
    if not isinstance(points, Tensor) or points.ndim != 3 or points.shape[::2] != (len(maps), 2):
        got = tuple(points.shape) if isinstance(points, Tensor) else type(points).__name__
        raise ValueError(f"expected a tensor of points of shape ({len(maps)}, N, 2), got {got}")
    index, valid = _pixel_index(points.detach().to(maps.device), size=size_of(maps))
    if mask is not None:
        if mask.shape != valid.shape or mask.dtype != torch.bool:
            raise ValueError(f"expected a bool mask {tuple(valid.shape)}, got {mask.dtype} {tuple(mask.shape)}")
        valid = valid & mask.to(maps.device)
    return index, valid


def reduce(scores: Tensor, valid: Tensor, per_fixation: bool, dtype: torch.dtype) -> Tensor:
    """Scores `(B, N)` with NaN where not `valid`, or their means `(B,)`, NaN where there are none."""
    if per_fixation:
        return torch.where(valid, scores, torch.nan).to(dtype)
    return (torch.where(valid, scores, 0).sum(1) / valid.sum(1)).to(dtype)


def in_pieces(function: Callable[..., Tensor], copies: int = 1) -> Callable[..., Tensor]:
    """Have a function of `(B or 1, n)` tensors take a few rows at a time, so that its `copies` stay in cache."""

    def by_pieces(*tensors: Tensor, **settings: float) -> Tensor:
        count = len(tensors[0])
        step = piece_length(tensors[0], 4 * copies * max(x.shape[1] for x in tensors))
        if count <= step:
            return function(*tensors, **settings)
        starts = range(0, count, step)
        pieces = [x.split(step) if len(x) == count else [x] * len(starts) for x in tensors]
        return torch.cat([function(*piece, **settings) for piece in zip(*pieces, strict=True)])

    return by_pieces


def standardise(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Rows less their means, and one over their standard deviations `(B, 1)`: 0 for a flat row."""
    shifted = pixels - pixels[:, :1].detach()  # This makes a flat row exactly zero.
    centred = shifted.sub_(shifted.mean(1, keepdim=True))
    variance = centred.square().mean(1, keepdim=True)
    varies = variance > torch.finfo(variance.dtype).tiny ** (2 / 3)  # Below it, the gradient overflows.
    return centred, torch.where(varies, variance, 1).rsqrt() * varies


def as_distribution(pixels: Tensor, index: Tensor | None = None) -> Tensor:
    """Rows that sum to 1, or their values at `index`.

    A row with negative values is first raised to zero, and a zero row is uniform.
    """
    count, lowest = pixels.shape[1], pixels.amin(1, keepdim=True)
    low = torch.where(lowest >= 0, 0, lowest)
    low = low - (pixels.detach().amax(1, keepdim=True) == low).to(low.dtype)
    values = pixels if index is None else pixels.expand(len(index), -1).gather(1, index)
    return (values - low).div_(pixels.sum(1, keepdim=True) - count * low)
