"""What the personal model knows of each image. All of it is fitted on the training images."""

import importlib.util
import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from saliency_torch.checks import require
from saliency_torch.data.dataset import Dataset
from saliency_torch.layers import DeepFeatures, DeepSaliency, GBVSFeatures, Torralba
from saliency_torch.models.center import fit_center
from saliency_torch.models.gaze import GazeModel
from saliency_torch.models.gaze_fit import Gaussian
from saliency_torch.models.gaze_terms import Scene, term_names
from saliency_torch.models.grid import cell_of
from saliency_torch.models.rings import ring_edges
from saliency_torch.ops.maps import fit_size
from saliency_torch.ops.resample import resize, size_of
from saliency_torch.runtime.images import order_by_size
from saliency_torch.runtime.workspace import Request, Workspace, model_name
from saliency_torch.studies.results import column_of, points_of
from saliency_torch.studies.scoring.held_out import unseen_layer
from saliency_torch.studies.scoring.saccade_batches import SaccadeBatch, SaccadeTable

_LENGTH_BINS = 8

COMPONENTS = 16
"""A layer with more maps than this keeps its first, and this many principal components of the rest."""

_SACCADE_BYTES = 16_000
"""About the memory that a saccade needs while its batch of images is worked on."""


def choose_layers(features: str | Sequence[nn.Module]) -> list[nn.Module]:
    """`deep`, `classical`, `auto` (deep if its extra is installed), or the layers themselves."""
    if not isinstance(features, str):
        require(len(features) > 0, "one or more layers as features", "none")
        return list(features)
    require(
        features in ("auto", "deep", "classical"), "features to be auto, deep, classical or a list of layers", features
    )
    if features == "deep" or (features == "auto" and importlib.util.find_spec("transformers")):
        return [DeepFeatures()]
    return [GBVSFeatures(), Torralba()]


class _RawFeatures:
    """The layers' maps of every image, from one pass. A deep model that has seen a test image is refitted."""

    def __init__(
        self,
        layers: Sequence[nn.Module],
        dataset: Dataset,
        test: np.ndarray,
        cells: int,
        workspace: Workspace,
        seed: int,
    ) -> None:
        self.layers: list[nn.Module] = []
        self.notices: list[str] = []
        for given in layers:
            layer, notices = unseen_layer(given, dataset, test, workspace, seed)
            self.layers.append(DeepFeatures(layer) if isinstance(layer, DeepSaliency) else layer)
            self.notices += notices
        self._stimuli = dataset.stimuli

        # The backbone's features are cached, and not the readout's, so that every split shares them.
        requests = [
            Request(layer.deep.features, None) if isinstance(layer, DeepFeatures) else Request(layer, cells)
            for layer in self.layers
        ]
        order = order_by_size(dataset.stimuli)
        stream = workspace.stream(requests, [dataset.stimuli[image] for image in order])
        self._held = workspace.hold()
        for batch in workspace.track_batches(stream, len(order), "features"):
            grid = fit_size(batch.stimuli[0].size, cells)
            by_layer = [
                resize(layer.from_tokens(output), grid, "linear") if isinstance(layer, DeepFeatures) else output
                for layer, output in zip(self.layers, batch.outputs, strict=True)
            ]
            self._held.put([order[position] for position in batch.positions], torch.cat(by_layer, 1))
        self.counts = [maps.shape[1] for maps in by_layer]

    def of(self, images: list[int]) -> Tensor:
        """The features `(B, F, h, w)` of images of one size."""
        return self._held.batch(images)

    def at_landings(self, batch: SaccadeBatch) -> Tensor:
        """The features `(S, F)` where the saccades landed."""
        features = self.of(batch.images)
        cells = cell_of(batch.saccades.ends, size_of(features), self._stimuli[batch.images[0]].size)
        return features.flatten(2)[batch.saccades.images, :, cells]


def _mean_and_covariance(pieces: Iterator[Tensor]) -> tuple[Tensor, Tensor]:
    """Of all the rows of `pieces` `(S, F)`, on the CPU in float64."""
    first = next(pieces)
    origin = first[0].double()  # About one of its own values, a constant feature has exactly no variance.
    count, total, products = 0, torch.zeros_like(origin), origin.new_zeros(len(origin), len(origin))
    for piece in itertools.chain([first], pieces):
        deviations = piece - origin
        count += len(piece)
        total += deviations.sum(0)
        products += deviations.T @ deviations
    covariance = (products - total.outer(total) / count) / (count - 1)
    return (origin + total / count).cpu(), covariance.cpu()


def _fit_projection(raw: _RawFeatures, mean: Tensor, covariance: Tensor) -> tuple[Tensor, list[str]]:
    """The affine map that gives features of this mean and covariance zero mean and unit variance, and their names."""
    blocks, names = [], []
    bounds = itertools.pairwise(itertools.accumulate(raw.counts, initial=0))
    for layer, (start, stop) in zip(raw.layers, bounds, strict=True):
        name = model_name(layer).removesuffix("_features")
        count = stop - start
        if count > COMPONENTS + 1:
            rest = covariance[start + 1 : stop, start + 1 : stop]
            axes = torch.linalg.eigh(rest).eigenvectors.flip(1)[:, :COMPONENTS].T
            blocks += [covariance.new_ones(1, 1), axes * axes.sum(1, keepdim=True).sign()]
            names += [name, *(f"{name} component {i + 1}" for i in range(COMPONENTS))]
        else:
            blocks.append(torch.eye(count).to(covariance))
            names += getattr(layer, "channel_names", None) or [name, *(f"{name} {i + 1}" for i in range(1, count))]
    linear = torch.block_diag(*blocks)
    spread = (linear @ covariance @ linear.T).diagonal().sqrt()[:, None]
    linear = linear / torch.where(spread > 1e-6, spread, torch.inf)
    return torch.cat([linear, -linear @ mean[:, None]], 1).float(), names


def _length_knots(lengths: Tensor) -> Tensor:
    """Equally many saccades between knots, with one more at each end for the extremes."""
    inner = ring_edges(lengths, _LENGTH_BINS).clamp(min=1)
    knots = torch.cat([inner[:1] / 3, inner, inner[-1:] * 1.5, inner[-1:] * 3]).log()
    least_steps = 0.05 * torch.arange(len(knots))
    return ((knots - least_steps).cummax(0).values + least_steps).exp().float()


class Stage:
    """The images' scenes, the names of the weights, and the parts that all observers' models share."""

    def __init__(
        self,
        layers: Sequence[nn.Module],
        dataset: Dataset,
        training: pd.DataFrame,
        test: np.ndarray,
        cells: int,
        workspace: Workspace,
        seed: int,
    ) -> None:
        device = workspace.device
        self._dataset = dataset
        self._device = device
        self._cells = cells
        self._raw = _RawFeatures(layers, dataset, test, cells, workspace, seed)
        self.notices = self._raw.notices

        mean, covariance = _mean_and_covariance(workspace.map(self._raw.at_landings, self.batches(training)))
        projection, feature_names = _fit_projection(self._raw, mean, covariance)
        self._projection = projection.to(device)

        seen = dataset.scored.loc[~test[dataset.scored.image], ["image", "unit_x", "unit_y"]]
        self._center = fit_center(points_of(seen, device, ("unit_x", "unit_y")), column_of(seen, "image", device))

        knots = _length_knots(torch.tensor(training.length.to_numpy()))
        self.knots = knots.to(device)
        self.names = term_names(feature_names, knots)
        self.geometry_terms = len(self.names) - len(feature_names) - 1

    def batches(self, rows: pd.DataFrame) -> list[SaccadeBatch]:
        """Some of the data set's saccades, in batches that fit the device."""
        image_bytes = 8 * sum(self._raw.counts) * self._cells**2
        table = SaccadeTable(self._dataset, rows, self._device)
        return list(table.batches(table.image_order, _SACCADE_BYTES, image_bytes))

    def scene(self, images: list[int]) -> Scene:
        """Of images of one size and zoom."""
        first = self._dataset.stimuli[images[0]]
        return Scene.of(self._raw.of(images), first.size, first.zoom, self._center, self._projection)

    def model(self, belief: Gaussian) -> GazeModel:
        """The model with these weights."""
        weights, covariance = (part.to(self._device, copy=True) for part in belief)
        return GazeModel(self._raw.layers, self._projection, self._center, self.knots, weights, covariance, self._cells)
