"""Checks of arguments. Each raises a `ValueError` that says what was expected and what came.

A message names an argument in backticks, as Python spells it: `folds`, `check_fit=False` or
`columns={'image': NAME}`. The command rewrites those as its settings.
"""

import numbers
import operator

from torch import Tensor


def require(condition: bool, expected: str, got: object) -> None:
    """Raise unless `condition` holds."""
    if not condition:
        raise ValueError(f"expected {expected}, got {got!r}")


def require_count(name: str, value: int, least: int = 1) -> int:
    """Return the argument `name` if it is a whole number of at least `least`."""
    is_whole = isinstance(value, numbers.Integral) and not isinstance(value, bool)
    require(is_whole and value >= least, f"`{name}` to be a whole number from {least}", value)
    return int(value)


def require_positive(name: str, value: float) -> None:
    """Raise unless the argument `name` is a finite number above zero."""
    is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
    require(is_number and 0 < value < float("inf"), f"`{name}` to be a positive number", value)


def require_choice(name: str, value: object, choices: tuple[object, ...]) -> None:
    """Raise unless the argument `name` is one of `choices`."""
    listed = ", ".join(map(str, choices))
    require(value in choices, f"`{name}` to be one of {listed}", value)


def check_images(images: Tensor, channels: tuple[int, ...] | None = (3, 1)) -> None:
    """Check the shape and dtype of a batch. `layers.values` checks what it holds."""
    if not isinstance(images, Tensor):
        raise ValueError(f"expected images as a torch.Tensor, got {type(images).__name__}")
    if images.ndim != 4 or 0 in images.shape or (channels and images.shape[1] not in channels):
        raise ValueError(f"expected images of shape (B, 3, H, W), got {tuple(images.shape)}")
    if not images.is_floating_point():
        raise ValueError(f"expected float images in 0–1, got {images.dtype}; divide 8-bit images by 255")

    # Filters are built for one size. Reading it as integers gives each size its own graph under `torch.compile`.
    for side in images.shape[2:]:
        operator.index(side)
