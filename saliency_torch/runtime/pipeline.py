"""From files to outputs, with decoding, computing and the cache all at work at the same time."""

import contextlib
import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from saliency_torch.runtime.cache import Cache
from saliency_torch.runtime.decoding import UnreadableImage
from saliency_torch.runtime.devices import Download, staging, upload
from saliency_torch.runtime.images import Stimulus, to_images
from saliency_torch.runtime.models import Runner, are_finite, lent_to, require_finite
from saliency_torch.runtime.threads import PIXELS_AT_ONCE, ahead, on_cores

BATCH_PIXELS = {"cpu": 1_000_000, "cuda": 16_000_000}
LONGEST_BATCH = {"cpu": 6, "cuda": 128}
"""Part of an image's scratch memory does not shrink with its size, and the CPU gains little from more."""


class Batch(NamedTuple):
    """A run of images of one size, with one `(B, C, h, w)` output for each request."""

    positions: range
    stimuli: list[Stimulus]
    outputs: list[Tensor]
    images: Tensor | None


class Source(NamedTuple):
    """Where a request's outputs come from: the cache if they are there under `key`, and else the runner."""

    runner: Runner
    key: str | None
    stores: bool


class _Loaded(NamedTuple):
    """An image, its row among the decoded pixels, and for each source its cache file and what that held."""

    stimulus: Stimulus
    row: int
    paths: list[Path | None]
    stored: list[np.ndarray | None]


class _Computed(NamedTuple):
    """A batch that the device may still be working on."""

    stimuli: list[Stimulus]
    outputs: list[Tensor]
    images: Tensor | None
    finite: Download | None
    to_store: list[tuple[list[Path], Download]]


def runs_of(stimuli: Iterable[Stimulus], device: torch.device) -> Iterator[list[Stimulus]]:
    """Consecutive images that can share a batch."""

    def kind(stimulus: Stimulus) -> tuple[tuple[int, int], np.dtype, bool]:
        return stimulus.size, stimulus.header.dtype, stimulus.faces is None

    pixels = BATCH_PIXELS[device.type]
    if device.type == "cpu":
        pixels = min(pixels, PIXELS_AT_ONCE // torch.get_num_threads())  # A batch for each core.
    for ((height, width), _, _), alike in itertools.groupby(stimuli, kind):
        length = min(LONGEST_BATCH[device.type], max(1, pixels // (height * width)))
        while run := list(itertools.islice(alike, length)):
            yield run


def pixels_in(stimuli: Sequence[Stimulus]) -> int:
    """The number of pixels in a run."""
    height, width = stimuli[0].size
    return len(stimuli) * height * width


def _rows(tensor: Tensor, rows: list[int]) -> Tensor:
    return tensor if len(rows) == len(tensor) else torch.stack([tensor[row] for row in rows])


class Pipeline:
    """One pass over images.

    Args:
        keep_images: hand on the decoded images too.
        unreadable: files that fail to decode are named here and left out. Without it they are an error.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        cache: Cache,
        device: torch.device,
        keep_images: bool,
        unreadable: list[str] | None = None,
    ) -> None:
        self.sources, self.cache, self.device = sources, cache, device
        self.keep_images, self.unreadable = keep_images, unreadable

    def run(self, stimuli: Iterable[Stimulus]) -> Iterator[Batch]:
        """The batches in order. Their positions count the images that were not left out."""
        runs = runs_of(stimuli, self.device)
        if self.device.type == "cpu" and all(source.runner.shared for source in self.sources):
            results = on_cores(self._start_to_finish, runs, pixels_in)
        else:
            results = self._in_stages(runs)
        start = 0
        for result in results:
            if result.stimuli:
                yield Batch(range(start, start + len(result.stimuli)), result.stimuli, result.outputs, result.images)
                start += len(result.stimuli)

    def _start_to_finish(self, run: list[Stimulus]) -> _Computed:
        """On the CPU, one thread takes a batch through every step, while other threads do the same."""
        pixels = self._room_for(run)
        loaded = [self._load(stimulus, row, pixels.numpy()) for row, stimulus in enumerate(run)]
        result = self._compute(loaded, pixels)
        self._check(result)
        self._store(result.to_store)
        return result

    def _in_stages(self, runs: Iterable[list[Stimulus]]) -> Iterator[_Computed]:
        """Only the caller's thread computes. Others decode later batches, and store earlier ones.

        A GPU is given the next batch before this one is checked, so it never runs dry while the host waits.
        """
        on_gpu = self.device.type == "cuda"
        with ThreadPoolExecutor(torch.get_num_threads()) as pool, contextlib.ExitStack() as loans:
            for source in self.sources:
                loans.enter_context(lent_to(self.device, source.runner.request.model))

            def start_loading(run: list[Stimulus]) -> tuple[Iterator[_Loaded | None], Tensor]:
                pixels = self._room_for(run)
                return pool.map(self._load, run, itertools.count(), itertools.repeat(pixels.numpy())), pixels

            loading = ahead(map(start_loading, runs), 2)
            computed = (self._compute(loaded, pixels) for loaded, pixels in loading)
            storing: deque[Future[None]] = deque()
            for result in ahead(computed, 1 if on_gpu else 0):
                self._check(result)
                if result.to_store:
                    storing.append(pool.submit(self._store, result.to_store))
                if len(storing) > 2:
                    storing.popleft().result()
                yield result
            for stored in storing:
                stored.result()

    def _room_for(self, run: list[Stimulus]) -> Tensor:
        return staging((len(run), *run[0].size, 4), run[0].header.dtype, self.device)

    def _load(self, stimulus: Stimulus, row: int, pixels: np.ndarray) -> _Loaded | None:
        """Look an image up in the cache, and decode it into its row of `pixels` if that is still needed."""
        try:
            content = stimulus.read()
            faces = None if stimulus.faces is None else np.asarray(stimulus.faces).tolist()
            paths = [self.cache.path(key, stimulus.digest, faces) if key else None for _, key, _ in self.sources]
            stored = [self.cache.load(path) if path else None for path in paths]
            if self.keep_images or any(array is None for array in stored):
                stimulus.decode_into(content, pixels[row])
        except UnreadableImage as error:
            if self.unreadable is None:
                raise
            self.unreadable.append(str(error))
            return None
        return _Loaded(stimulus, row, paths, stored)

    def _compute(self, loading: Iterable[_Loaded | None], pixels: Tensor) -> _Computed:
        loaded = [image for image in loading if image is not None]
        stimuli = [image.stimulus for image in loaded]
        if not loaded:
            return _Computed([], [], None, None, [])
        images = None
        if self.keep_images or any(array is None for image in loaded for array in image.stored):
            on_device = pixels.to(self.device, non_blocking=True)
            images = to_images(_rows(on_device, [image.row for image in loaded])[..., :3])
        to_store: list[tuple[list[Path], Download]] = []
        outputs = [self._output(index, loaded, images, to_store) for index in range(len(self.sources))]
        finite = Download(torch.stack([are_finite(output) for output in outputs])) if outputs else None
        return _Computed(stimuli, outputs, images if self.keep_images else None, finite, to_store)

    def _output(
        self, index: int, loaded: list[_Loaded], images: Tensor | None, to_store: list[tuple[list[Path], Download]]
    ) -> Tensor:
        """One source's outputs for a batch. Those that are new and worth keeping are added to `to_store`."""
        runner, _, stores = self.sources[index]
        stored = [array for image in loaded if (array := image.stored[index]) is not None]
        missing = [row for row, image in enumerate(loaded) if image.stored[index] is None]
        if images is None or not missing:
            return upload(stored, self.device).float()
        fresh = runner([loaded[row].stimulus for row in missing], _rows(images, missing))
        fresh = fresh.to(stored_dtype(runner.request.model))
        is_stack_of_full_maps = runner.request.cells == 0 and fresh.shape[1] > 1  # Slower to read than to make.
        if stores and not is_stack_of_full_maps:
            paths = [path for row in missing if (path := loaded[row].paths[index])]
            to_store.append((paths, Download(fresh.clone())))  # The caller may change its own before this is written.
        if stored:
            old, new = iter(upload(stored, self.device)), iter(fresh)
            fresh = torch.stack([next(new if image.stored[index] is None else old) for image in loaded])
        return fresh.float()

    def _check(self, result: _Computed) -> None:
        if result.finite is not None:
            for source, finite in zip(self.sources, result.finite.array(), strict=True):
                require_finite(finite, source.runner.request.model, result.stimuli)

    def _store(self, to_store: list[tuple[list[Path], Download]]) -> None:
        for paths, outputs in to_store:
            for path, output in zip(paths, outputs.array(), strict=True):
                self.cache.save(path, output)


def stored_dtype(model: object) -> torch.dtype:
    """The precision that a model's outputs are kept in. Fresh ones are rounded to it too."""
    return getattr(model, "cache_dtype", torch.float32) if isinstance(model, nn.Module) else torch.float32
