"""Saliency from a pretrained backbone."""

import copy
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from saliency_torch.layers.backbone import DEFAULT_BACKBONE, DEFAULT_PATCHES, Backbone, call_like
from saliency_torch.layers.base import Layer
from saliency_torch.layers.fingerprints import Fingerprint, KnownImages, fingerprints
from saliency_torch.layers.readout import Readout, log_normalise
from saliency_torch.ops.maps import unit_range, value_range
from saliency_torch.ops.resample import Size, resize, size_of
from saliency_torch.storage import PathLike, load_tensors, save_tensors

__all__ = ["DeepFeatures", "DeepSaliency", "fingerprints", "to_size"]

SHIPPED_WEIGHTS = Path(__file__).with_name("deep_readout.safetensors")

_known_images = functools.lru_cache(maxsize=1)(KnownImages)
"""Keeps one model's fingerprints unpacked while it is asked about each image of a data set."""


def to_size(log_density: Tensor, size: Size) -> Tensor:
    """A readout's log-density over the pixels of an image."""
    return log_normalise(resize(log_density, size))


class DeepSaliency(Layer):
    """A frozen backbone and a small readout, trained by the likelihood of fixations.

    It needs the `deep` extra. The shipped readout was trained on 400 OSIE images; docs/deep.md is
    its model card. All weights are frozen, and the map is differentiable in the image.

    Args:
        backbone: a model on the Hugging Face hub, or a folder that holds one.
        weights: `shipped`, a file from `save` or from the train experiment, or None for an untrained readout.
        patches: the backbone sees each image at about this many patches; by default, as in training.

    Example:
        >>> DeepSaliency()(torch.rand(2, 3, 120, 160)).shape  # doctest: +SKIP
        torch.Size([2, 1, 120, 160])
    """

    def __init__(
        self, backbone: str | None = None, weights: PathLike | None = "shipped", patches: int | None = None
    ) -> None:
        super().__init__()
        stored: dict[str, Any] = {"backbone": DEFAULT_BACKBONE, "patches": DEFAULT_PATCHES, "trained_on": []}
        if weights == "shipped":
            weights = SHIPPED_WEIGHTS
        if weights is not None:
            stored, tensors = load_tensors(weights, "DeepSaliency")
        self.features = Backbone(backbone or stored["backbone"], patches or stored["patches"])
        self.readout = Readout(self.features.channels).requires_grad_(False)
        self.trained_on: list[str] = stored["trained_on"]
        if weights is not None:
            if stored["backbone_identity"] != self.features.identity():
                raise ValueError(
                    f"The readout was trained on the backbone {stored['backbone']!r}, and {self.features.name!r} has "
                    "other weights. Give `weights=None`, and fit a readout for it with the train experiment."
                )
            self.readout.load_state_dict(tensors)

    def settings(self) -> dict[str, Any]:
        """The readout is left out: its weights are the module's state."""
        return {"backbone": self.features.name, "weights": None, "patches": self.features.patches}

    def with_readout(self, readout: Readout, trained_on: Sequence[str]) -> "DeepSaliency":
        """A layer that shares this one's backbone. `trained_on` holds each training image's `Fingerprint.text`."""
        other = copy.copy(self)
        other._modules = {**self._modules, "readout": readout.requires_grad_(False)}
        other.trained_on = list(trained_on)
        return other

    def has_seen(self, fingerprint: Fingerprint) -> bool:
        """Whether an image, or a resized, recompressed or padded copy of it, trained the readout.

        Args:
            fingerprint: the image's, from `fingerprints`.
        """
        return fingerprint in _known_images(tuple(self.trained_on))

    def save(self, path: PathLike) -> None:
        """Store the readout, the backbone's name, and which images trained it."""
        record = {**self.settings(), "backbone_identity": self.features.identity(), "trained_on": self.trained_on}
        save_tensors(path, "DeepSaliency", record, self.readout.state_dict())

    def log_density(self, images: Tensor) -> Tensor:
        """The log-probability that a fixation lands on each pixel, `(B, 1, H, W)`."""
        return self._run(self._log_density, images)

    def compute(self, images: Tensor) -> Tensor:
        return unit_range(self._log_density(images).exp(), 0)

    def _log_density(self, images: Tensor) -> Tensor:
        has_contrast = value_range(images.detach()).amax(1, keepdim=True) > 0
        by_cell = call_like(self.readout, self.features(images))
        return to_size(torch.where(has_contrast, by_cell, 0), size_of(images))


class DeepFeatures(Layer):
    """A deep model's log-density followed by its hidden units, `(B, 65, h, w)`, as features for other models."""

    def __init__(self, deep: DeepSaliency | None = None) -> None:
        super().__init__()
        self.deep = deep or DeepSaliency()

    def from_tokens(self, tokens: Tensor) -> Tensor:
        """The same from the output of `deep.features`. The density is relative to a uniform one."""
        planes = call_like(self.deep.readout, tokens, with_hidden=True)
        log_density = planes[:, :1]
        hidden = planes[:, 1:]
        rows, columns = size_of(planes)
        return torch.cat([log_density + np.log(rows * columns), hidden], 1)

    def compute(self, images: Tensor) -> Tensor:
        return self.from_tokens(self.deep.features(images))
