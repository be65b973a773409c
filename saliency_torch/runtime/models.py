"""Calling a model on a batch, and leaving it as it was found."""

import contextlib
import itertools
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from saliency_torch.layers.faces import FaceMap
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import resize, size_of
from saliency_torch.runtime.devices import is_out_of_memory, upload
from saliency_torch.runtime.images import Stimulus
from saliency_torch.storage import PathLike


class MapSource(Protocol):
    """Stands in for a layer, with maps that are already made."""

    path: PathLike

    def read(self, stimulus: Stimulus) -> Tensor:
        """The image's map, `(1, h, w)`."""


Model = nn.Module | MapSource


class Request(NamedTuple):
    """A model's output: at the image's size if `cells` is 0, at that longer side if positive, as it comes if None."""

    model: Model
    cells: int | None = 0


def model_name(model: Model) -> str:
    """A model's class name in snake case, as in `scores.csv`."""
    if not isinstance(model, nn.Module):
        return Path(str(model.path)).resolve().name
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", type(model).__name__).lower()
    return "deep" if words == "deep_saliency" else words


def one_map(maps: Tensor, model: Model) -> Tensor:
    """Return `(B, C, H, W)` if C is 1."""
    if maps.shape[1] != 1:
        raise ValueError(f"expected {model_name(model)} to return one map an image, got {maps.shape[1]}")
    return maps


def are_finite(maps: Tensor) -> Tensor:
    """Whether each image's output is free of NaN and infinity, `(B,)`."""
    return maps.sum((1, 2, 3), dtype=torch.float32).isfinite()


def require_finite(finite: np.ndarray, model: Model, stimuli: Sequence[Stimulus]) -> None:
    """Name the first image for which `are_finite` is false."""
    if not finite.all():
        raise ValueError(f"{model_name(model)} gives NaN or infinity for {stimuli[int(finite.argmin())].name}.")


@contextlib.contextmanager
def lent_to(device: torch.device, model: Model) -> Iterator[None]:
    """Have a module on `device`, and then back where it was."""
    tensors = itertools.chain(model.parameters(), model.buffers()) if isinstance(model, nn.Module) else ()
    homes = {tensor.device for tensor in tensors}
    try:
        yield
    finally:
        if isinstance(model, nn.Module) and len(homes) == 1 and device not in homes:
            model.to(homes.pop())


@contextlib.contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Have a module in evaluation mode, and then each of its parts in the mode that it had."""
    modes = [(part, part.training) for part in model.modules()]
    was_training = model.training
    model.eval()
    try:
        yield
    finally:
        model.train(was_training)
        for part, mode in modes:
            part.training = mode


def _known_faces(stimuli: Sequence[Stimulus], device: torch.device) -> Tensor:
    boxes = [np.reshape(np.asarray(stimulus.faces, np.float32), (-1, 4)) for stimulus in stimuli]
    most = max(1, *map(len, boxes))
    return upload([np.pad(own, ((0, most - len(own)), (0, 0))) for own in boxes], device)


def _call(request: Request, stimuli: Sequence[Stimulus], images: Tensor) -> Tensor:
    model, cells = request
    size = fit_size(size_of(images), cells) if cells else size_of(images)
    if not isinstance(model, nn.Module):
        ready = (upload([model.read(stimulus).numpy()], images.device) for stimulus in stimuli)
        maps = torch.cat([resize(map_, size, "linear") for map_ in ready])
    elif isinstance(model, FaceMap) and all(stimulus.faces is not None for stimulus in stimuli):
        maps = model(images, _known_faces(stimuli, images.device))
    else:
        maps = model(images)
    if not isinstance(maps, Tensor) or maps.ndim not in (3, 4) or len(maps) != len(images):
        got = tuple(maps.shape) if isinstance(maps, Tensor) else type(maps).__name__
        raise ValueError(f"expected {model_name(model)} to return maps of shape (B, 1, H, W), got {got}")
    maps = (maps if maps.ndim == 4 else maps[:, None]).float()
    return maps if cells is None else resize(maps, size, "linear")


class Runner:
    """Gives one request's outputs, in shorter batches from the moment that memory runs out.

    Args:
        shared: the model is one of this package's that has no weights and no training mode. It is then
            neither moved nor switched, and several threads may call it.
    """

    def __init__(self, request: Request, shared: bool = False) -> None:
        self.request, self.shared = request, shared
        self._most_pixels = float("inf")

    @torch.no_grad()
    def __call__(self, stimuli: Sequence[Stimulus], images: Tensor) -> Tensor:
        """The outputs `(B, C, h, w)` in float32."""
        model = self.request.model
        if self.shared or not isinstance(model, nn.Module):
            return self._in_pieces(stimuli, images)
        with evaluating(model.to(images.device)):
            return self._in_pieces(stimuli, images)

    def _in_pieces(self, stimuli: Sequence[Stimulus], images: Tensor) -> Tensor:
        height, width = size_of(images)
        while True:
            length = int(min(len(images), max(1, self._most_pixels / (height * width))))
            try:
                return self._joined(stimuli, images, length)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
            # Only here, past the handler, are the failed attempt's tensors free.
            if length == 1:
                raise MemoryError(
                    f"{model_name(self.request.model)} runs out of memory on {images.device}, even with one image of "
                    f"{width}×{height} at a time ({stimuli[0].name}). Reduce the images, or use another device."
                )
            self._most_pixels = length // 2 * height * width

    def _joined(self, stimuli: Sequence[Stimulus], images: Tensor, length: int) -> Tensor:
        pieces = [slice(start, start + length) for start in range(0, len(images), length)]
        outputs = [_call(self.request, stimuli[piece], self._input(images[piece])) for piece in pieces]
        return outputs[0] if len(outputs) == 1 else torch.cat(outputs)

    def _input(self, images: Tensor) -> Tensor:
        """A user's module gets a copy: it may normalise in place, and other models need the same images."""
        return images if self.shared else images.clone()
