"""A frozen pretrained vision transformer as a source of features."""

import hashlib
import math
import sys
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from saliency_torch.checks import require, require_count
from saliency_torch.layers.base import Layer
from saliency_torch.ops.constants import constant
from saliency_torch.ops.convolution import keep_float32
from saliency_torch.ops.resample import Size, resize, size_of

DEFAULT_BACKBONE = "facebook/dinov2-small"
DEFAULT_PATCHES = 33 * 44

_DEPTHS = (1 / 2, 2 / 3, 5 / 6, 1)
"""The blocks whose tokens are used, as shares of the network's depth."""


@constant
def _imagenet_statistics() -> np.ndarray:
    """The mean and the standard deviation of each channel, by which the backbone's images were scaled."""
    return np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]


def call_like(module: nn.Module, x: Tensor, **options: Any) -> Any:
    """`module(x)`, with the weights on the device and in the dtype of `x`. The module is not changed."""
    first = next(module.parameters())
    if (first.device, first.dtype) == (x.device, x.dtype):
        return module(x, **options)
    weights = {name: value.to(x.device, x.dtype) for name, value in module.named_parameters()}
    return torch.func.functional_call(module, weights, (x,), options)


def _load(name: str) -> Any:
    try:
        from transformers import AutoModel
    except ImportError as error:
        raise ModuleNotFoundError(
            "The deep model needs the transformers package. In the project's folder, run: "
            f'{sys.executable} -m pip install ".[deep]"'
        ) from error
    options: dict[str, Any] = {"use_safetensors": True, "trust_remote_code": False, "dtype": torch.float32}
    try:
        with torch.random.fork_rng(devices=[]), torch.inference_mode(False):
            return AutoModel.from_pretrained(name, **options).eval().requires_grad_(False)
    except (OSError, ValueError) as error:
        raise OSError(
            f"The backbone {name!r} is neither a model folder nor reachable on huggingface.co. "
            "Download its config.json and model.safetensors to a folder, and give that as `backbone`."
        ) from error


class Backbone(Layer):
    """The normalised patch tokens of four blocks of a DINOv2-style transformer, `(B, channels, h, w)`.

    Args:
        name: a model on the Hugging Face hub, or a folder that holds one.
        patches: every image is resized to about this many patches, keeping its proportions.
    """

    cache_dtype = torch.float16

    def __init__(self, name: str = DEFAULT_BACKBONE, patches: int = DEFAULT_PATCHES) -> None:
        super().__init__()
        self.name = str(name)
        self.patches = require_count("patches", patches)
        self.network = _load(self.name)
        keep_float32(self.network)
        config = self.network.config
        require(hasattr(config, "patch_size") and hasattr(config, "hidden_size"), "a vision transformer", name)
        self.channels = len(_DEPTHS) * config.hidden_size

    def identity(self) -> str:
        """A hash of the weights, the same wherever they came from."""
        hashes = []
        for parameter in self.network.parameters():
            values = parameter.detach().float().cpu().numpy()
            hashes.append(hashlib.sha256(values.tobytes()).digest())
        return hashlib.sha256(b"".join(sorted(hashes))).hexdigest()

    def train(self, mode: bool = True) -> "Backbone":
        """The network is frozen, and so always in evaluation mode."""
        return super().train(False)

    def scratch_bytes(self, height: int, width: int) -> int:
        return super().scratch_bytes(height, width) + 64 * self.patches * self.channels

    def _grid(self, size: Size) -> Size:
        """The rows and columns of patches for an image of this size."""
        height, width = size
        rows = round(math.sqrt(self.patches * height / width))
        rows = min(max(1, rows), self.patches)
        return rows, max(1, round(self.patches / rows))

    def compute(self, images: Tensor) -> Tensor:
        config = self.network.config
        rows, columns = self._grid(size_of(images))
        mean, deviation = _imagenet_statistics(images)
        resized = resize(images, (rows * config.patch_size, columns * config.patch_size))
        states = call_like(self.network, (resized - mean) / deviation, output_hidden_states=True).hidden_states

        normalised = []
        for depth in _DEPTHS:
            block = math.ceil(depth * config.num_hidden_layers)
            patch_tokens = states[block][:, -rows * columns :]  # The class token, and any registers, come first.
            normalised.append(F.layer_norm(patch_tokens, patch_tokens.shape[-1:]))
        return torch.cat(normalised, -1).mT.unflatten(2, (rows, columns))
