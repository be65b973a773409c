"""Checking the metrics' arguments, and reading maps at fixations."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.kernels.tensors import has_values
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
    if like is not None:
        has_its_size = maps.shape[1:] == like.shape[1:]
        if not has_its_size or len(maps) not in (1, len(like)):
            raise ValueError(f"expected maps of shape {tuple(like.shape)}, got {tuple(maps.shape)}")
    return at_least_float32(maps).flatten(1)


@op(kernel="points", example=lambda draw: call(12 * draw(2, 30, 2) - 1, size=(7, 9)))
def _pixel_index(points: Tensor, *, size: Size) -> tuple[Tensor, Tensor]:
    height, width = size
    x, y = points.unbind(-1)
    within_width = (x >= 0) & (x < width)
    within_height = (y >= 0) & (y < height)
    on_image = within_width & within_height
    index = y.long() * width + x.long()
    return torch.where(on_image, index, 0), on_image


def locate(maps: Tensor, points: Tensor, mask: Tensor | None) -> tuple[Tensor, Tensor]:
    """Each point's flat pixel index `(B, N)`, and whether it is unmasked and on the image."""
    expected = f"a tensor of points of shape ({len(maps)}, N, 2)"
    if not isinstance(points, Tensor):
        raise ValueError(f"expected {expected}, got {type(points).__name__}")
    if points.ndim != 3 or points.shape[::2] != (len(maps), 2):
        raise ValueError(f"expected {expected}, got {tuple(points.shape)}")

    # In a narrower dtype, the image's width and height could overflow.
    points = at_least_float32(points.detach().to(maps.device))
    index, on_image = _pixel_index(points, size=size_of(maps))
    if mask is None:
        return index, on_image
    if mask.shape != on_image.shape or mask.dtype != torch.bool:
        raise ValueError(f"expected a bool mask {tuple(on_image.shape)}, got {mask.dtype} {tuple(mask.shape)}")
    return index, on_image & mask.to(maps.device)


def check_on_image(name: str, maps: Tensor, valid: Tensor, mask: Tensor | None) -> None:
    """On the CPU, refuse the points `name` if some in the `mask` are not `valid`, as `locate` found them."""
    if not (valid.is_cpu and has_values(valid)):
        return
    unmasked = valid.numel() if mask is None else int(mask.count_nonzero())
    off_image = unmasked - int(valid.count_nonzero())
    if off_image:
        height, width = size_of(maps)
        raise ValueError(
            f"expected `{name}` as (x, y) in the maps' pixels, with 0 ≤ x < {width} and 0 ≤ y < {height}, got "
            f"{off_image} of {unmasked} that are off the image or NaN. Convert them, or leave them out with a mask."
        )


def check_densities(scores: Tensor, **arguments: Tensor) -> None:
    """On the CPU, refuse `arguments` with negative values. They are read only if their `scores` hold a NaN."""
    if not (scores.is_cpu and has_values(scores) and scores.isnan().any()):
        return
    for name, maps in arguments.items():
        if (maps < 0).any():
            raise ValueError(
                f"expected `{name}` to be densities, got negative values. Pass the exp() of a log-density or the "
                "softmax of logits, and clamp(min=0) what cubic resizing has left below zero."
            )


def raise_to_zero(maps: Tensor) -> Tensor:
    """Maps `(B, 1, H, W)`, each less its minimum if that is negative. So pysaliency prepares any map for SIM."""
    lowest = maps.amin((1, 2, 3), keepdim=True)
    return maps - lowest.clamp(max=0)


def in_pieces(function: Callable[..., Tensor], copies: int = 1) -> Callable[..., Tensor]:
    """Have a function of `(B or 1, n)` tensors take a few rows at a time, so that its `copies` stay in cache."""

    def by_pieces(*tensors: Tensor, **settings: float) -> Tensor:
        count = len(tensors[0])
        longest_row = max(tensor.shape[1] for tensor in tensors)
        step = piece_length(tensors[0], 4 * copies * longest_row)
        if count <= step:
            return function(*tensors, **settings)

        piece_count = math.ceil(count / step)
        splits = []
        for tensor in tensors:
            is_shared = len(tensor) != count
            splits.append((tensor,) * piece_count if is_shared else tensor.split(step))
        results = [function(*pieces, **settings) for pieces in zip(*splits, strict=True)]
        return torch.cat(results)

    return by_pieces


def standardise(pixels: Tensor) -> tuple[Tensor, Tensor]:
    """Rows less their means, and one over their standard deviations `(B, 1)`: 0 for a flat row."""
    shifted = pixels - pixels[:, :1].detach()  # This makes a flat row exactly zero.
    centred = shifted.sub_(shifted.mean(1, keepdim=True))
    variance = centred.square().mean(1, keepdim=True)
    least_variance = torch.finfo(variance.dtype).tiny ** (2 / 3)  # Below it, the gradient overflows.
    varies = variance > least_variance
    scale = torch.where(varies, variance, 1).rsqrt() * varies
    return centred, scale


def as_distribution(pixels: Tensor, index: Tensor | None = None) -> Tensor:
    """Rows scaled to sum to 1, or their values at `index`.

    A row of zeros is uniform. A row with a negative or infinite value is no density, and becomes NaN.
    """
    total = pixels.sum(1, keepdim=True)
    lowest = pixels.detach().amin(1, keepdim=True)
    is_density = (lowest >= 0) & (total < torch.inf)
    offset = (total == 0).to(total.dtype)
    divisor = torch.where(is_density, total + pixels.shape[1] * offset, torch.nan)

    values = pixels
    if index is not None:
        values = pixels.expand(len(index), -1).gather(1, index)
    return (values + offset).div_(divisor)
