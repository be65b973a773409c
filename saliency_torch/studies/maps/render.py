"""From images to the pictures of their maps. The arithmetic is done on the device, a batch at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from saliency_torch.report.pictures import overlay_batch, to_levels
from saliency_torch.runtime.devices import Download
from saliency_torch.runtime.images import Stimulus
from saliency_torch.runtime.threads import ahead
from saliency_torch.runtime.workspace import Batch, Model, Request, Workspace, one_map


class Rendered(NamedTuple):
    """An image's pictures by their kind, as arrays that are ready to encode."""

    stimulus: Stimulus
    pictures: dict[str, np.ndarray]


def render(
    stimuli: list[Stimulus], model: Model, kinds: list[str], workspace: Workspace, unreadable: list[str]
) -> Iterator[Rendered]:
    """Each image's `maps`, `overlays` and `arrays`, as far as they are among the `kinds`."""

    def render_batch(batch: Batch) -> tuple[list[Stimulus], dict[str, Download]]:
        maps = one_map(batch.outputs[0], model)[:, 0]
        pictures = {"maps": to_levels(maps), "arrays": maps}
        if batch.images is not None:
            pictures["overlays"] = overlay_batch(batch.images, pictures["maps"])
        return batch.stimuli, {kind: Download(pictures[kind]) for kind in kinds}

    batches = workspace.stream([Request(model)], stimuli, "overlays" in kinds, unreadable, store=False)
    # The next batch is started before this one is waited for, which keeps a GPU busy.
    for batch_stimuli, downloads in ahead(workspace.map(render_batch, batches), 1):
        arrays = {kind: download.array() for kind, download in downloads.items()}
        for row, stimulus in enumerate(batch_stimuli):
            yield Rendered(stimulus, {kind: array[row] for kind, array in arrays.items()})
