"""What every layer does around its own arithmetic."""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

from torch import Tensor, nn

from saliency_torch.checks import check_images
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.precision import at_least_float32, no_autocast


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
