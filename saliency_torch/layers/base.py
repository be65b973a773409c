"""What every layer does around its own arithmetic."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor, nn

from saliency_torch.checks import check_images
from saliency_torch.layers.values import check_finite, check_range
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.precision import at_least_float32, no_autocast


class Layer(nn.Module):
    """The base class of modules from images to maps. A subclass implements `compute`.

    Calling the layer checks the images, cuts the batch into pieces that fit in memory, and fixes the precision.
    Keep each constructor argument in an attribute of the same name, so that the layer can describe itself.

    Attributes:
        scratch_bytes_per_pixel: the memory that `compute` needs, which sets the length of a piece. With 0, the
            batch is not cut.
        spreads_nan: whether a NaN or infinite pixel always gives NaN in the result. The check for such pixels then
            reads the result, which is quicker than reading the images.

    Example:
        >>> import torch
        >>> class Brightness(Layer):
        ...     def compute(self, images):
        ...         return images.mean(1, keepdim=True)
        >>> Brightness()(torch.rand(2, 3, 30, 40)).shape
        torch.Size([2, 1, 30, 40])
    """

    scratch_bytes_per_pixel: ClassVar[int] = 32
    spreads_nan: ClassVar[bool] = False

    def compute(self, images: Tensor, *per_image: Any, **options: Any) -> Any:
        """The layer's own arithmetic. Implement this, and call the layer itself.

        Args:
            images: some of the batch, `(b, 3, H, W)` in float32 or float64, with autocast off. Do not write to them.
            per_image: the same rows of any further tensors that the layer was called with.
            options: the call's keyword arguments.

        Returns:
            A tensor with a row for each image: for a saliency model, maps `(b, 1, H, W)` in 0–1.
        """
        raise NotImplementedError(f"{type(self).__name__} must implement compute(images).")

    def forward(self, images: Tensor, *per_image: Any, **options: Any) -> Tensor:
        """Check the images, and `compute` their maps.

        Args:
            images: float RGB in 0–1, `(B, 3, H, W)`. One channel is taken as grey.
            per_image: further tensors with a row for each image, which are cut as the images are.
            options: passed on to `compute`.

        Returns:
            What `compute` gives for the whole batch, in the images' dtype.
        """
        return self._run(functools.partial(self.compute, **options), images, *per_image)

    def scratch_bytes(self, height: int, width: int) -> int:
        """The memory that `compute` needs for one image of this size."""
        return self.scratch_bytes_per_pixel * height * width

    def settings(self) -> dict[str, Any]:
        """The arguments that build this layer again."""
        _, *parameters = inspect.signature(type(self).__init__).parameters.values()
        settings = {}
        for parameter in parameters:
            if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
                settings[parameter.name] = getattr(self, parameter.name)
        return settings

    def extra_repr(self) -> str:
        plain = {name: value for name, value in self.settings().items() if not isinstance(value, nn.Module)}
        return ", ".join(f"{name}={value!r}" for name, value in plain.items())

    def _run(self, function: Callable[..., Tensor], images: Tensor, *per_image: Tensor) -> Tensor:
        """Do around `function` what `forward` does around `compute`. It serves a layer's further methods too."""
        check_images(images)
        check_range(self, images)

        def run_piece(piece: Tensor, *rows: Tensor) -> Tensor:
            rgb = at_least_float32(piece).expand(-1, 3, -1, -1)
            result = function(rgb, *rows)
            if not isinstance(result, Tensor) or result.shape[:1] != piece.shape[:1]:
                got = tuple(result.shape) if isinstance(result, Tensor) else type(result).__name__
                raise ValueError(f"expected {type(self).__name__} to compute a tensor with a row an image, got {got}")
            check_finite(piece, witness=result if self.spreads_nan else piece)
            return result.to(images.dtype)

        length = piece_length(images, self.scratch_bytes(images.shape[2], images.shape[3]))
        splits = [tensor.split(length) for tensor in (images, *per_image)]
        with no_autocast(images):
            results = (run_piece(*pieces) for pieces in zip(*splits, strict=True))
            return join(results, len(images))
