"""Refusing values that are plainly not an image, wherever that needs no wait for the GPU."""

import math
import weakref

import torch
from torch import Tensor, nn

from saliency_torch.ops.kernels.tensors import has_values

_LOWEST = -0.5
_HIGHEST = 1.5
"""Bicubic resizing overshoots 0–1 by up to 0.45, and an optimiser's step usually by much less."""

_MOST_MEAN_SHORTFALL = 0.05
"""An overshoot is small or rare. In a faint image in −1 to 1, the pixels lie further below zero on average."""

_SAMPLED_ROWS = 40
"""The CPU judges the range from about this many rows: a whole pass takes a tenth of the fastest layer's time."""

_checked_on_gpu: weakref.WeakSet[nn.Module] = weakref.WeakSet()
"""The layers that have had their first call. A layer's own attributes are its cache key, and so never change."""


def _remedy(lowest: float, highest: float) -> str:
    if lowest >= -1 and highest <= 1:
        return "For images in −1 to 1, pass (images + 1) / 2."
    if highest > 10:
        return "For images in 0–255, pass images / 255."
    return "Undo any normalisation, such as ImageNet's, or clamp an edited image to 0–1."


def require_image_values(images: Tensor) -> None:
    """Raise unless every image is finite and in 0–1, give or take an overshoot. This waits for the GPU."""
    images = images.detach()
    lowest = images.amin().item()
    highest = images.amax().item()
    if not (math.isfinite(lowest) and math.isfinite(highest)):
        raise ValueError("expected finite images in 0–1, got NaN or infinity")

    is_image = lowest >= _LOWEST and highest <= _HIGHEST
    if is_image and lowest < -_MOST_MEAN_SHORTFALL:
        shortfalls = -images.clamp(max=0).mean((1, 2, 3))
        is_image = shortfalls.amax().item() <= _MOST_MEAN_SHORTFALL
    if not is_image:
        found = f"values from {lowest:.3g} to {highest:.3g}"
        raise ValueError(f"expected images in 0–1, got {found}. {_remedy(lowest, highest)}")


def _rows_are_in_range(images: Tensor) -> bool:
    spacing = images.shape[2] // _SAMPLED_ROWS
    if spacing % 2 == 0:  # An even one could keep in step with a grating.
        spacing += 1
    rows = images.detach()[:, :, ::spacing]
    return rows.amin().item() >= -_MOST_MEAN_SHORTFALL and rows.amax().item() <= _HIGHEST


def check_range(layer: nn.Module, images: Tensor) -> None:
    """Refuse images in another range than 0–1: always on the CPU, and on a GPU until the layer has had good ones."""
    if not has_values(images):
        return
    if images.is_cpu:
        if not _rows_are_in_range(images):
            require_image_values(images)
        return

    if layer in _checked_on_gpu:
        return
    if images.is_cuda and torch.cuda.is_current_stream_capturing():
        return
    require_image_values(images)
    _checked_on_gpu.add(layer)


def check_finite(images: Tensor, witness: Tensor) -> None:
    """On the CPU, refuse images with NaN or infinity. `witness` is the images, or a result that these would spoil."""
    if not (images.is_cpu and has_values(images) and has_values(witness)):
        return
    if not math.isfinite(witness.detach().sum().item()):
        require_image_values(images)
