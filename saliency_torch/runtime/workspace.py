"""Where an experiment computes: its device, its cache, and passes over its images."""

import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from saliency_torch.runtime.cache import Cache
from saliency_torch.runtime.devices import start_device
from saliency_torch.runtime.images import Stimulus, order_by_size, readable
from saliency_torch.runtime.keys import environment, key_of, layer_key
from saliency_torch.runtime.models import (
    Model,
    Request,
    Runner,
    model_name,
    one_map,
)
from saliency_torch.runtime.pipeline import BATCH_PIXELS, Batch, Pipeline, Source, pixels_in, stored_dtype
from saliency_torch.runtime.readers import Budget, Reader
from saliency_torch.runtime.threads import on_cores
from saliency_torch.storage import PathLike

__all__ = ["Batch", "Model", "Reader", "Request", "Workspace", "model_name", "one_map"]

_SMALLEST_TASK_PIXELS = 250_000
"""Studies batch small images, so their tasks need about this much however small an image is."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


class Workspace:
    """Where an experiment computes, and where it keeps features.

    Args:
        device: `auto`, `cpu`, `cuda` or `cuda:N`.
        cache: a folder for features. Without one, the costly ones are kept as long as this object.
        progress: show progress bars.
    """

    def __init__(
        self, device: str | torch.device = "auto", cache: PathLike | None = None, progress: bool = True
    ) -> None:
        self.device, self.progress = start_device(device), progress
        self._cache_lasts = cache is not None
        if cache is None:
            cache = tempfile.mkdtemp(prefix="saliency-torch-")
            weakref.finalize(self, shutil.rmtree, cache, ignore_errors=True)
        self.cache = Cache(Path(str(cache)).expanduser())
        self._budget = Budget(self.device)
        self._largest_image = 0

    def track(self, items: Iterable[_Item], total: int, label: str, unit: str = "image") -> Iterable[_Item]:
        """`items`, with a progress bar."""
        return tqdm(items, label, total, leave=False, disable=not self.progress, unit=unit, mininterval=0.5)

    def track_batches(self, batches: Iterable[Batch], total: int, label: str) -> Iterator[Batch]:
        """`batches`, with a progress bar that counts their `total` images."""
        with tqdm(None, label, total, leave=False, disable=not self.progress, unit="image", mininterval=0.5) as bar:
            for batch in batches:
                yield batch
                bar.update(len(batch.stimuli))

    def _source(self, request: Request, store: bool | None) -> Source:
        model, cells = request
        key = layer_key(model)
        if key is None or not isinstance(model, nn.Module):
            return Source(Runner(request), key=None, stores=False)
        is_classical = all(type(part).__module__.startswith("saliency_torch.") for part in model.modules())
        runner = Runner(request, shared=is_classical and not [*model.parameters(), *model.buffers()])
        if store is None:
            # A GPU makes a classical layer's full-size map many times faster than a disk takes it.
            pays = self._cache_lasts and (cells != 0 or self.device.type == "cpu")
            store = pays or not runner.shared
        if not store and not self._cache_lasts:
            return Source(runner, key=None, stores=False)
        return Source(runner, key_of(key, cells, environment(self.device)), store)

    def stream(
        self,
        requests: Sequence[Request],
        stimuli: Iterable[Stimulus],
        images: bool = False,
        unreadable: list[str] | None = None,
        store: bool | None = None,
    ) -> Iterator[Batch]:
        """Every request's outputs, in order, in runs of one image size. Each image is decoded at most once.

        Args:
            images: give each batch its decoded images.
            unreadable: files that fail are named here and left out. Without it they are an error.
            store: whether new outputs go to the cache. By default, where that pays.
        """
        sources = [self._source(request, store) for request in requests]
        whole = readable(stimuli, unreadable)
        self.expect(whole)
        yield from Pipeline(sources, self.cache, self.device, images, unreadable).run(whole)

    def batches(
        self, stimuli: Iterable[Stimulus], unreadable: list[str] | None = None
    ) -> Iterator[tuple[list[Stimulus], Tensor]]:
        """Runs of images of one size, on the device. Files that fail go to `unreadable`, if it is given."""
        for batch in self.stream([], stimuli, images=True, unreadable=unreadable):
            assert batch.images is not None
            yield batch.stimuli, batch.images

    def hold(self) -> Reader:
        """An empty `Reader`, for a study to fill."""
        return self._budget.new_reader()

    def readers(self, requests: Sequence[Request], stimuli: Sequence[Stimulus]) -> list[Reader]:
        """One pass of `stream`, whose outputs are held for work that returns to them."""
        readers = [self.hold() for _ in requests]
        order = order_by_size(stimuli)
        batches = self.stream(requests, [stimuli[position] for position in order])
        label = ", ".join(model_name(request.model) for request in requests)
        for batch in self.track_batches(batches, len(stimuli), label):
            positions = [order[index] for index in batch.positions]
            for reader, request, output in zip(readers, requests, batch.outputs, strict=True):
                reader.put(positions, output.to(stored_dtype(request.model)))
        return readers

    def expect(self, stimuli: Iterable[Stimulus]) -> None:
        """Have `map` allow for the memory that these images take. A pass over images does this itself."""
        self._largest_image = max([self._largest_image, *(pixels_in([stimulus]) for stimulus in stimuli)])

    def map(self, function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
        """`map`, in order and without gradients. On the CPU, several threads call `function` at once.

        An item that is not a `Batch` is taken to need the memory of the largest image that is expected.
        """

        def work(item: _Item) -> _Result:
            with torch.no_grad():
                return function(item)

        def pixels(item: _Item) -> int:
            if isinstance(item, Batch):
                return 2 * pixels_in(item.stimuli)  # It holds outputs, and its stream is at work too.
            return max(self._largest_image or BATCH_PIXELS["cpu"], _SMALLEST_TASK_PIXELS)

        return on_cores(work, items, pixels) if self.device.type == "cpu" else map(work, items)

    def remember(self, key: tuple[object, ...], compute: Callable[[], np.ndarray]) -> np.ndarray:
        """`compute()`, cached under a key of plain values or arrays. The package's code and the device count too."""
        hashed = key_of(key, environment(self.device))
        if hashed is None:
            return compute()
        path = self.cache.path(hashed)
        if (array := self.cache.load(path)) is None:
            self.cache.save(path, array := compute())
        return array
