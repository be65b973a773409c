"""What every layer does around its own arithmetic."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor, nn

from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.precision import at_least_float32, no_autocast
from saliency_torch.ops.resample import size_of


def check_images(images: Tensor, channels: tuple[int, ...] | None = (3, 1)) -> None:
    """Check the shape and dtype of a batch. Values are not read, so this never waits for the GPU."""
    if not isinstance(images, Tensor):
        raise ValueError(f"expected images as a torch.Tensor, got {type(images).__name__}")
    if images.ndim != 4 or 0 in images.shape or (channels and images.shape[1] not in channels):
        raise ValueError(f"expected images of shape (B, 3, H, W), got {tuple(images.shape)}")
    if not images.is_floating_point():
        raise ValueError(f"expected float images in 0–1, got {images.dtype}; divide 8-bit images by 255")
    size_of(images)  # Filters are built for one size, so under `torch.compile` each size gets its own graph.


def require(condition: bool, expected: str, got: object) -> None:
    """Raise the `ValueError` for a wrong setting."""
    if not condition:
        raise ValueError(f"expected {expected}, got {got!r}")


def require_count(name: str, value: int, least: int = 1) -> int:
    """Return `value` if it is a whole number of at least `least`."""
    require(isinstance(value, int) and value >= least, f"{name} to be a whole number from {least}", value)
    return value


class Layer(nn.Module):
    """A module from images `(B, 3, H, W)` in 0–1 to maps. One channel is taken as grey.

    Subclasses keep each constructor argument in an attribute of the same name.
    """

    scratch_bytes_per_pixel: ClassVar[int] = 32

    def settings(self) -> dict[str, Any]:
        """The arguments that build this layer again."""
        parameters = inspect.signature(type(self).__init__).parameters.values()
        names = [p.name for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]
        return {name: getattr(self, name) for name in names[1:]}

    def extra_repr(self) -> str:
        plain = {name: value for name, value in self.settings().items() if not isinstance(value, nn.Module)}
        return ", ".join(f"{name}={value!r}" for name, value in plain.items())

    def _run(self, compute: Callable[..., Tensor], images: Tensor, *per_image: Tensor, bytes_each: int = 0) -> Tensor:
        """Call `compute` on pieces of the batch, as RGB in float32 or float64, with autocast off."""
        check_images(images)
        step = piece_length(images, bytes_each + self.scratch_bytes_per_pixel * images.shape[2] * images.shape[3])
        with no_autocast(images):
            results = (
                compute(at_least_float32(piece).expand(-1, 3, -1, -1), *rest).to(images.dtype)
                for piece, *rest in zip(*(x.split(step) for x in (images, *per_image)), strict=True)
            )
            return join(results, len(images))
