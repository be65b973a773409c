"""Writing each image's map."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.paths import without_suffix
from saliency_torch.report.encoding import grey_png, write_jpeg
from saliency_torch.report.pictures import overlay_batch, to_levels
from saliency_torch.runtime.decoding import UnreadableImage
from saliency_torch.runtime.devices import Download
from saliency_torch.runtime.images import Stimulus, order_by_size, readable
from saliency_torch.runtime.keys import layer_key
from saliency_torch.runtime.pipeline import pixels_in
from saliency_torch.runtime.threads import ahead, in_threads
from saliency_torch.runtime.workspace import Batch, Model, Request, Workspace, one_map
from saliency_torch.storage import PathLike, result_file
from saliency_torch.studies.scoring.held_maps import request_maps

_TAG = "saliency_torch"
_SUFFIXES = {"maps": "png", "overlays": "jpg", "arrays": "npy"}

_PIXELS_BEING_WRITTEN = 32_000_000


class _Rendered(NamedTuple):
    """An image's pictures by their kind, as arrays that are ready to encode."""

    stimulus: Stimulus
    pictures: dict[str, np.ndarray]


def output_names(stimuli: Sequence[Stimulus]) -> dict[Stimulus, str]:
    """Each image's name less its extension; or with it, where two would otherwise collide."""
    uses = Counter(name.casefold() for s in stimuli for name in {s.name, without_suffix(s.name)})
    return {s: s.name if uses[without_suffix(s.name).casefold()] > 1 else without_suffix(s.name) for s in stimuli}


class _Folder:
    """The files of one model's maps."""

    def __init__(self, out: PathLike, kinds: list[str], names: dict[Stimulus, str], model: Model) -> None:
        self._folders = {kind: Path(out, kind) for kind in kinds}
        self._names, self._key = names, layer_key(model)

    def _path(self, kind: str, stimulus: Stimulus) -> str:
        return f"{self._folders[kind]}/{self._names[stimulus]}.{_SUFFIXES[kind]}"

    def _origin(self, stimulus: Stimulus) -> str:
        return f"{self._key} {stimulus.digest}"

    def _is_done(self, stimulus: Stimulus) -> bool:
        if all(Path(self._path(kind, stimulus)).exists() for kind in self._folders):
            with contextlib.suppress(OSError, UnreadableImage), Image.open(self._path("maps", stimulus)) as picture:
                stimulus.read()
                return picture.info.get(_TAG) == self._origin(stimulus)
        return False

    def missing(self, stimuli: list[Stimulus]) -> list[Stimulus]:
        """The images whose files are not all there, or were made from another image or model."""
        if self._key is None or not self._folders["maps"].exists():
            return stimuli
        done = in_threads(self._is_done, stimuli)
        return [stimulus for stimulus, is_done in zip(stimuli, done, strict=True) if not is_done]

    def write(self, rendered: _Rendered) -> None:
        """Write an image's files. The map comes last and says what it was made from, which marks them as done."""
        stimulus, pictures = rendered
        if "arrays" in pictures:
            with result_file(self._path("arrays", stimulus)) as file:
                np.save(file, pictures["arrays"])
        if "overlays" in pictures:
            with result_file(self._path("overlays", stimulus)) as file:
                write_jpeg(file, pictures["overlays"])
        with result_file(self._path("maps", stimulus)) as file:
            file.write(grey_png(pictures["maps"], {_TAG: self._origin(stimulus)}))


def _render(
    stimuli: list[Stimulus], model: Model, kinds: list[str], workspace: Workspace, unreadable: list[str]
) -> Iterator[_Rendered]:
    """Each image's pictures. Their arithmetic is done on the device, a batch at a time."""

    def render(batch: Batch) -> tuple[list[Stimulus], dict[str, Download]]:
        maps = one_map(batch.outputs[0], model)[:, 0]
        pictures = {"maps": to_levels(maps), "arrays": maps}
        if batch.images is not None:
            pictures["overlays"] = overlay_batch(batch.images, pictures["maps"])
        return batch.stimuli, {kind: Download(pictures[kind]) for kind in kinds}

    batches = workspace.stream([Request(model)], stimuli, "overlays" in kinds, unreadable, store=False)
    for run, downloads in ahead(workspace.map(render, batches), 1):
        arrays = {kind: download.array() for kind, download in downloads.items()}
        for row, stimulus in enumerate(run):
            yield _Rendered(stimulus, {kind: array[row] for kind, array in arrays.items()})


def _by_size(stimuli: list[Stimulus], unreadable: list[str]) -> list[Stimulus]:
    whole = readable(stimuli, unreadable)
    return [whole[position] for position in order_by_size(whole)]


def _fill_cache(stimuli: list[Stimulus], model: Model, workspace: Workspace, unreadable: list[str]) -> None:
    expected = "one of this package's layers, since other models are not cached"
    require(layer_key(model) is not None, expected, type(model).__name__)
    request = request_maps(model, workspace.device)
    batches = workspace.stream([request], _by_size(stimuli, unreadable), unreadable=unreadable, store=True)
    for _ in workspace.track_batches(batches, len(stimuli), "features"):
        pass


def write_maps(
    dataset: Dataset,
    model: Model,
    out: PathLike,
    workspace: Workspace | None = None,
    overlays: bool = True,
    arrays: bool = False,
    to_cache: bool = False,
    shard: int = 0,
    shards: int = 1,
) -> None:
    """Write `maps/NAME.png` below `out`, a few images at a time. Finished images are not made again.

    Unreadable images are added to `dataset.log.unreadable`, and the rest are written.

    Args:
        overlays: also write `overlays/NAME.jpg`.
        arrays: also write the float32 map as `arrays/NAME.npy`.
        to_cache: write nothing below `out`, and put the maps in the workspace's cache.
        shard, shards: do only every `shards`-th image, from image `shard`.
    """
    require(shard in range(require_count("shards", shards)), f"a shard from 0 to {shards - 1}", shard)
    workspace = workspace or Workspace()
    stimuli, unreadable = list(dataset.stimuli[shard::shards]), dataset.log.unreadable
    if to_cache:
        _fill_cache(stimuli, model, workspace, unreadable)
        return
    kinds = [kind for kind, wanted in {"maps": True, "overlays": overlays, "arrays": arrays}.items() if wanted]
    folder = _Folder(out, kinds, output_names(dataset.stimuli), model)
    missing = _by_size(folder.missing(stimuli), unreadable)
    rendered = _render(missing, model, kinds, workspace, unreadable)
    written = in_threads(folder.write, rendered, lambda image: pixels_in([image.stimulus]) / _PIXELS_BEING_WRITTEN)
    for _ in workspace.track(written, len(missing), "maps"):
        pass
