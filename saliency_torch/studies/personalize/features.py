"""The feature maps of every image, on the gaze model's grid."""

import importlib.util
from collections.abc import Sequence

import pandas as pd
import torch
from torch import Tensor, nn

from saliency_torch.checks import require
from saliency_torch.data.dataset import Dataset
from saliency_torch.layers import DeepFeatures, DeepSaliency, GBVSFeatures, Torralba
from saliency_torch.models.grid import cell_of
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import Size, resize, size_of
from saliency_torch.runtime.images import order_by_size
from saliency_torch.runtime.workspace import Request, Workspace
from saliency_torch.studies.scoring.saccade_batches import SaccadeBatch, SaccadeTable

_SACCADE_BYTES = 16_000
"""About the memory that a saccade needs while its batch of images is worked on."""


def choose_layers(features: str | Sequence[nn.Module]) -> list[nn.Module]:
    """The layers for `deep`, `classical` or `auto` (deep if its extra is installed), or else those that are given."""
    if not isinstance(features, str):
        require(len(features) > 0, "`features` to hold one or more layers", features)
        return list(features)

    is_known = features in ("auto", "deep", "classical")
    require(is_known, "`features` to be auto, deep, classical or a list of layers", features)
    if features == "auto":
        features = "deep" if importlib.util.find_spec("transformers") else "classical"
    if features == "deep":
        return [DeepFeatures()]
    return [GBVSFeatures(), Torralba()]


def _request(layer: nn.Module, cells: int) -> Request:
    if isinstance(layer, DeepFeatures):
        # The backbone's features are cached, and not the readout's, so that every split shares them.
        return Request(layer.deep.features, None)
    return Request(layer, cells)


def _on_grid(layer: nn.Module, output: Tensor, grid: Size) -> Tensor:
    """A layer's maps, from the output for its `_request`."""
    if isinstance(layer, DeepFeatures):
        return resize(layer.from_tokens(output), grid, "linear")
    return output


class ImageFeatures:
    """The layers' maps of every image, from one pass.

    Attributes:
        layers: as given, but that a `DeepSaliency` gives its hidden layer too.
        channels: how many maps each layer gives.
        cells: of the grid, along the longer side.
    """

    def __init__(self, layers: Sequence[nn.Module], dataset: Dataset, cells: int, workspace: Workspace) -> None:
        self.layers = [DeepFeatures(layer) if isinstance(layer, DeepSaliency) else layer for layer in layers]
        self.cells = cells
        self._dataset = dataset
        self._device = workspace.device
        self._maps = workspace.hold()

        order = order_by_size(dataset.stimuli)
        requests = [_request(layer, cells) for layer in self.layers]
        stream = workspace.stream(requests, [dataset.stimuli[image] for image in order])
        for batch in workspace.track_batches(stream, len(order), "features"):
            grid = fit_size(batch.stimuli[0].size, cells)
            by_layer = [_on_grid(layer, output, grid) for layer, output in zip(self.layers, batch.outputs, strict=True)]
            images = [order[position] for position in batch.positions]
            self._maps.put(images, torch.cat(by_layer, 1))
        self.channels = [maps.shape[1] for maps in by_layer]

    def batches(self, saccades: pd.DataFrame) -> list[SaccadeBatch]:
        """Rows of `Dataset.saccades`, in batches that fit the device beside their images' features."""
        image_bytes = 8 * sum(self.channels) * self.cells**2  # The float32 maps, before and after projection.
        table = SaccadeTable(self._dataset, saccades, self._device)
        return list(table.batches(table.image_order, _SACCADE_BYTES, image_bytes))

    def of(self, images: list[int]) -> Tensor:
        """The features `(B, F, h, w)` of images of one size."""
        return self._maps.batch(images)

    def at_landings(self, batch: SaccadeBatch) -> Tensor:
        """The features `(S, F)` where the saccades landed."""
        features = self.of(batch.images)
        image_size = self._dataset.stimuli[batch.images[0]].size
        cells = cell_of(batch.saccades.ends, size_of(features), image_size)
        return features.flatten(2)[batch.saccades.images, :, cells]
