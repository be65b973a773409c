"""Writing each image's map."""

import contextlib
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from PIL import Image, PngImagePlugin

from saliency_torch.data.assemble import keep_readable
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.paths import without_suffix
from saliency_torch.layers import DeepSaliency, Layer
from saliency_torch.layers.base import require, require_count
from saliency_torch.ops.color import luma
from saliency_torch.report.pictures import encode, overlay, to_bytes
from saliency_torch.runtime.cache import layer_key
from saliency_torch.runtime.images import Stimulus, in_threads
from saliency_torch.runtime.workspace import Model, Workspace, one_map
from saliency_torch.storage import PathLike, write_result

_TAG = "saliency_torch"
_RUN_LENGTH_ENCODING = 3


def output_names(stimuli: Sequence[Stimulus]) -> dict[Stimulus, str]:
    """Each image's name less its extension; or with it, where two would otherwise collide."""
    uses = Counter(name.casefold() for s in stimuli for name in {s.name, without_suffix(s.name)})
    return {s: s.name if uses[without_suffix(s.name).casefold()] > 1 else without_suffix(s.name) for s in stimuli}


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
    workspace, names = workspace or Workspace(), output_names(dataset.stimuli)
    key = layer_key(model)
    if to_cache:
        require(
            key is not None, "a model that is a saliency_torch Layer, since others are not cached", type(model).__name__
        )
        readable = keep_readable(dataset.stimuli[shard::shards], dataset.log)
        if isinstance(model, DeepSaliency):
            workspace.reader(model.features, readable, cells=None)
        elif isinstance(model, Layer):
            workspace.reader(model, readable)
        return
    suffixes = {"maps": "png"} | ({"overlays": "jpg"} if overlays else {}) | ({"arrays": "npy"} if arrays else {})

    def paths(stimulus: Stimulus) -> dict[str, Path]:
        return {kind: Path(out, kind, f"{names[stimulus]}.{suffix}") for kind, suffix in suffixes.items()}

    def is_done(stimulus: Stimulus) -> bool:
        if key and all(path.exists() for path in paths(stimulus).values()):
            with contextlib.suppress(OSError), Image.open(paths(stimulus)["maps"]) as picture:
                return picture.info.get(_TAG) == f"{key} {stimulus.digest}"
        return False

    def compute(
        stimuli: Sequence[Stimulus],
    ) -> Iterator[tuple[Stimulus, np.ndarray, np.ndarray | None, np.ndarray | None]]:
        for batch, images in workspace.batches(stimuli, dataset.log.unreadable):
            maps, nothing = one_map(workspace.apply(model, batch, images), model)[:, 0], [None] * len(batch)
            greys = luma(images)[:, 0].mul_(255).round_().byte().cpu().numpy() if overlays else nothing
            yield from zip(batch, to_bytes(maps), greys, maps.cpu().numpy() if arrays else nothing, strict=True)

    def write(item: tuple[Stimulus, np.ndarray, np.ndarray | None, np.ndarray | None]) -> None:
        stimulus, levels, grey, array = item
        files, picture, tag = paths(stimulus), Image.fromarray(levels), PngImagePlugin.PngInfo()
        if array is not None:
            np.save(buffer := io.BytesIO(), array)
            write_result(files["arrays"], buffer.getvalue())
        if grey is not None:
            write_result(files["overlays"], encode(overlay(Image.fromarray(grey), picture), "JPEG", quality=90))
        # The map comes last, and says what it was made from: it marks the image as finished.
        tag.add_text(_TAG, f"{key} {stimulus.digest}")
        write_result(files["maps"], encode(picture, "PNG", pnginfo=tag, compress_type=_RUN_LENGTH_ENCODING))

    wanted = [stimulus for stimulus in dataset.stimuli[shard::shards] if not is_done(stimulus)]
    for _ in workspace.track(in_threads(write, compute(wanted)), len(wanted), "maps"):
        pass
