"""Writing each image's map."""

import os
from pathlib import Path

from saliency_torch.checks import require, require_count
from saliency_torch.data.dataset import Dataset
from saliency_torch.data.finding import search_root
from saliency_torch.data.map_folder import MapFolder
from saliency_torch.runtime.images import Stimulus, order_by_size, readable
from saliency_torch.runtime.keys import layer_key
from saliency_torch.runtime.output_folder import OutputFolder
from saliency_torch.runtime.pipeline import pixels_in
from saliency_torch.runtime.threads import in_threads
from saliency_torch.runtime.workspace import Model, Workspace
from saliency_torch.storage import PathLike
from saliency_torch.studies.maps.files import MapFiles
from saliency_torch.studies.maps.render import Rendered, render
from saliency_torch.studies.scoring.held_maps import request_maps

_PIXELS_BEING_WRITTEN = 32_000_000
"""The threads that encode files hold images of this many pixels in all."""


def _by_size(stimuli: list[Stimulus], unreadable: list[str]) -> list[Stimulus]:
    whole = readable(stimuli, unreadable)
    return [whole[position] for position in order_by_size(whole)]


def _fill_cache(stimuli: list[Stimulus], model: Model, workspace: Workspace, unreadable: list[str]) -> None:
    expected = "one of this package's layers for `to_cache`, since other models are not cached"
    require(layer_key(model) is not None, expected, type(model).__name__)
    request = request_maps(model, workspace.device)
    batches = workspace.stream([request], _by_size(stimuli, unreadable), unreadable=unreadable, store=True)
    for _ in workspace.track_batches(batches, len(stimuli), "features"):
        pass


def _input_folders(stimuli: list[Stimulus], model: Model) -> set[Path]:
    files = [stimulus.source for stimulus in stimuli if isinstance(stimulus.source, Path)]
    folders = set(map(Path, set(map(os.path.dirname, files))))
    if isinstance(model, MapFolder):
        folders.add(search_root(model.path))
    return folders


def _share_of_memory(rendered: Rendered) -> float:
    return pixels_in([rendered.stimulus]) / _PIXELS_BEING_WRITTEN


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
    """Write each image's map as `maps/NAME.png` below `out`, a few images at a time.

    Finished images are not made again. Unreadable ones are added to `dataset.log.unreadable`, and the rest are written.
    A file of yours with a map's name is a `FileExistsError`, before anything is written.

    Args:
        dataset: gives the images.
        model: a layer, any other module from images to maps, or a `MapFolder`.
        out: the folder for the results.
        workspace: the device and the cache.
        overlays: also write `overlays/NAME.jpg`.
        arrays: also write the float32 map as `arrays/NAME.npy`.
        to_cache: write nothing below `out`, and put the maps in the workspace's cache.
        shard, shards: do only every `shards`-th image, from image `shard`.

    Example:
        >>> write_maps(st.data.load_files("photos"), st.GBVS(), "results")  # doctest: +SKIP
    """
    shards = require_count("shards", shards)
    require(shard in range(shards), f"`shard` to be from 0 to {shards - 1}", shard)
    workspace = workspace or Workspace()
    stimuli = list(dataset.stimuli[shard::shards])
    unreadable = dataset.log.unreadable
    if to_cache:
        _fill_cache(stimuli, model, workspace, unreadable)
        return

    is_wanted = {"maps": True, "overlays": overlays, "arrays": arrays}
    kinds = [kind for kind in is_wanted if is_wanted[kind]]
    folder = OutputFolder(out, shard)
    files = MapFiles(folder, kinds, dataset.stimuli, layer_key(model))
    missing = _by_size(files.missing(stimuli), unreadable)
    files.require_room(missing, _input_folders(stimuli, model))

    with folder:
        written = in_threads(files.write, render(missing, model, kinds, workspace, unreadable), _share_of_memory)
        for _ in workspace.track(written, len(missing), "maps"):
            pass
