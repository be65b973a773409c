"""Running layers over many images: decoding ahead, batching, and caching."""

import itertools
import re
import shutil
import tempfile
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from saliency_torch.layers.faces import FaceMap
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import resize, size_of
from saliency_torch.runtime.cache import Cache, layer_key
from saliency_torch.runtime.images import Stimulus, UnreadableImage, in_threads, to_images
from saliency_torch.storage import PathLike


class MapSource(Protocol):
    """Stands in for a layer, with maps that are already made."""

    path: PathLike

    def read(self, stimulus: Stimulus) -> Tensor:
        """The image's map, `(1, h, w)`."""


Model = nn.Module | MapSource
_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Request(NamedTuple):
    """A model's output: at the image's size if `cells` is 0, at that longer side if positive, as it comes if None."""

    model: Model
    cells: int | None = 0


class Batch(NamedTuple):
    """A run of images of one size, with one `(B, C, h, w)` output for each request."""

    positions: range
    stimuli: list[Stimulus]
    outputs: list[Tensor]
    images: Tensor | None


class Reader:
    """One request's outputs, by the image's position."""

    def __init__(self, outputs: list[Tensor]) -> None:
        self._outputs = outputs

    def __call__(self, position: int) -> Tensor:
        """One image's output, `(C, h, w)`."""
        return self._outputs[position]

    def batch(self, positions: Sequence[int]) -> Tensor:
        """The outputs `(B, C, h, w)` of images of one size."""
        return torch.stack([self(position) for position in positions])


_BATCH_PIXELS = {"cpu": 2_000_000, "cuda": 16_000_000}


def choose_device(name: str | torch.device, job: int = 0) -> torch.device:
    """`auto`, `cpu`, `cuda` or `cuda:N`. The jobs of a sweep take the visible GPUs in turn."""
    name = str(name)
    kind, _, number = name.partition(":")
    if name not in ("auto", "cpu", "cuda") and not (kind == "cuda" and number.isdecimal()):
        raise ValueError(f"expected device to be auto, cpu, cuda or cuda:N, got {name!r}")
    count = 0 if name == "cpu" else torch.cuda.device_count()
    if kind == "cuda" and int(number or 0) >= count:
        raise ValueError(f"device={name} was asked for, but torch finds {count or 'no'} GPUs. Use device=auto.")
    return torch.device("cuda", int(number or job % count)) if count else torch.device("cpu")


def model_name(model: Model) -> str:
    """A model's class name in snake case, as in `scores.csv`."""
    if not isinstance(model, nn.Module):
        return Path(str(model.path)).resolve().name
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", type(model).__name__).lower()
    return "deep" if words == "deep_saliency" else words


class Workspace:
    """Where an experiment computes, and where it keeps features.

    Args:
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        cache: a folder for features. Without one, they are kept only as long as this object.
        progress: show progress bars.
    """

    def __init__(
        self, device: str | torch.device = "auto", cache: PathLike | None = None, progress: bool = True
    ) -> None:
        self.device, self.progress = choose_device(device), progress
        self._scratch = tempfile.mkdtemp(prefix="saliency-torch-")
        weakref.finalize(self, shutil.rmtree, self._scratch, ignore_errors=True)
        self.cache = Cache(Path(self._scratch if cache is None else str(cache)).expanduser())
        self._temporary_keys: weakref.WeakKeyDictionary[nn.Module, str] = weakref.WeakKeyDictionary()

    def track(self, items: Iterable[_Item], total: int, label: str, unit: str = "image") -> Iterable[_Item]:
        """`items`, with a progress bar."""
        return tqdm(items, label, total, leave=False, disable=not self.progress, unit=unit, mininterval=0.5)

    def batches(
        self, stimuli: Iterable[Stimulus], unreadable: list[str] | None = None
    ) -> Iterator[tuple[list[Stimulus], Tensor]]:
        """Runs of images of one size, on the device. Files that fail go to `unreadable`, if it is given."""
        on_gpu = self.device.type == "cuda"
        copying, computing = (
            (torch.cuda.Stream(self.device), torch.cuda.current_stream(self.device)) if on_gpu else (None, None)
        )

        def decode(stimulus: Stimulus) -> tuple[Stimulus, Tensor | None]:
            try:
                pixels = torch.from_numpy(stimulus.pixels())
            except UnreadableImage as error:
                if unreadable is None:
                    raise
                unreadable.append(str(error))
                return stimulus, None
            if computing is not None:
                # Only this thread waits for the copy, and on its own stream, so the GPU goes on computing.
                with torch.cuda.stream(copying):
                    pixels = pixels.to(self.device)
                pixels.record_stream(computing)
            return stimulus, pixels

        decoded = ((stimulus, pixels) for stimulus, pixels in in_threads(decode, stimuli) if pixels is not None)
        for (shape, _), run in itertools.groupby(decoded, lambda item: (item[1].shape, item[1].dtype)):
            length = min(64, max(1, _BATCH_PIXELS[self.device.type] // (shape[0] * shape[1])))
            while batch := list(itertools.islice(run, length)):
                yield [stimulus for stimulus, _ in batch], to_images(torch.stack([pixels for _, pixels in batch]))

    @torch.no_grad()
    def apply(self, model: Model, stimuli: Sequence[Stimulus], images: Tensor, cells: int | None = 0) -> Tensor:
        """A model's output `(B, C, h, w)` for a batch.

        It is resized to the image if `cells` is 0, to that longer side if positive, and not at all if None.
        """
        size = fit_size(size_of(images), cells) if cells else size_of(images)
        if not isinstance(model, nn.Module):
            maps = torch.stack([resize(model.read(s).to(self.device), size, "linear") for s in stimuli])
        elif isinstance(model, FaceMap) and all(s.faces is not None for s in stimuli):
            maps = model(images, nn.utils.rnn.pad_sequence([torch.as_tensor(s.faces) for s in stimuli], True))
        else:
            maps = model.to(self.device).eval()(images)
        if not isinstance(maps, Tensor) or maps.ndim not in (3, 4) or len(maps) != len(images):
            got = tuple(maps.shape) if isinstance(maps, Tensor) else type(maps).__name__
            raise ValueError(f"expected {model_name(model)} to return maps of shape (B, 1, H, W), got {got}")
        maps = (maps if maps.ndim == 4 else maps[:, None]).float()
        if not (finite := maps.sum((1, 2, 3)).isfinite()).all():
            raise ValueError(
                f"{model_name(model)} gives NaN or infinity for {stimuli[int(finite.int().argmin())].name}."
            )
        return maps if cells is None else resize(maps, size, "linear")

    def stream(self, requests: Sequence[Request], stimuli: Sequence[Stimulus], images: bool = False) -> Iterator[Batch]:
        """Every request's outputs, in order, in runs of one image size. Each image is decoded at most once."""
        start = 0
        for run, decoded in self.batches(stimuli):
            outputs = [self.apply(model, run, decoded, cells) for model, cells in requests]
            yield Batch(range(start, start + len(run)), run, outputs, decoded if images else None)
            start += len(run)

    def readers(self, requests: Sequence[Request], stimuli: Sequence[Stimulus]) -> list[Reader]:
        """One pass of `stream`, whose outputs are held for work that returns to them."""
        held: list[list[Tensor]] = [[] for _ in requests]
        for batch in self.stream(requests, stimuli):
            for outputs, output in zip(held, batch.outputs, strict=True):
                outputs.extend(output)
        return [Reader(outputs) for outputs in held]

    def map(self, function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        """`map`, in order and without gradients."""
        return map(torch.no_grad()(function), items)

    def _compute(self, model: Model, stimuli: Iterable[Stimulus], cells: int | None) -> Iterator[Tensor]:
        for batch, images in self.batches(stimuli):
            yield from self.apply(model, batch, images, cells).to(getattr(model, "cache_dtype", torch.float32))

    def _paths(self, model: nn.Module, stimuli: Sequence[Stimulus], cells: int | None) -> list[Path]:
        key, cache = layer_key(model), self.cache
        if key is None:
            key, cache = self._temporary_keys.setdefault(model, uuid.uuid4().hex), Cache(Path(self._scratch))
        boxes = (None if s.faces is None else s.faces.tolist() for s in stimuli)
        return [cache.path(key, self.device.type, cells, s.digest, b) for s, b in zip(stimuli, boxes, strict=True)]

    def _fetch(self, path: Path, fresh: Iterator[Tensor], may_be_stored: bool = True) -> Tensor:
        if may_be_stored and (stored := self.cache.load(path)) is not None:
            return torch.from_numpy(stored).to(self.device).float()
        self.cache.save(path, (result := next(fresh)).cpu().numpy())
        return result.float()

    def features(self, model: Model, stimuli: Sequence[Stimulus], cells: int | None = 0) -> Iterator[Tensor]:
        """`apply` for each image in turn, `(C, h, w)`, from the cache where it is there."""
        if not isinstance(model, nn.Module):
            yield from self.track(self._compute(model, stimuli, cells), len(stimuli), "reading maps")
            return
        paths = self._paths(model, stimuli, cells)
        missing = [not path.exists() for path in paths]
        fresh = self._compute(model, itertools.compress(stimuli, missing), cells)
        for i in self.track(range(len(paths)), len(paths), model_name(model)):
            yield self._fetch(
                paths[i], fresh if missing[i] else self._compute(model, [stimuli[i]], cells), not missing[i]
            )

    def reader(self, model: nn.Module, stimuli: Sequence[Stimulus], cells: int | None = 0) -> Callable[[int], Tensor]:
        """`features` by position, for work that returns to images in any order without holding them all."""
        paths = self._paths(model, stimuli, cells)
        for _ in self.features(model, [s for s, path in zip(stimuli, paths, strict=True) if not path.exists()], cells):
            pass
        return lambda i: self._fetch(paths[i], self._compute(model, [stimuli[i]], cells))

    def maps(self, model: Model, stimuli: Sequence[Stimulus]) -> Iterator[Tensor]:
        """One map `(1, 1, H, W)` for each image."""
        for planes in self.features(model, stimuli):
            yield one_map(planes[None], model)

    def remember(self, key: tuple[object, ...], compute: Callable[[], np.ndarray]) -> np.ndarray:
        """`compute()`, cached under a key of plain values."""
        path = self.cache.path(self.device.type, *key)
        if (array := self.cache.load(path)) is None:
            self.cache.save(path, array := compute())
        return array


def one_map(maps: Tensor, model: Model) -> Tensor:
    """Return `(B, C, H, W)` if C is 1."""
    if maps.shape[1] != 1:
        raise ValueError(f"expected {model_name(model)} to return one map an image, got {maps.shape[1]}")
    return maps
