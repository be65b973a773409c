"""What all observers' gaze models share: the features' projection, the centre prior and the knots of length."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from saliency_torch.data.dataset import Dataset
from saliency_torch.models.center import fit_center
from saliency_torch.models.gaze import GazeModel
from saliency_torch.models.gaze_fit import Gaussian
from saliency_torch.models.gaze_terms import Scene, term_names
from saliency_torch.models.rings import ring_edges
from saliency_torch.runtime.workspace import Workspace, model_name
from saliency_torch.studies.personalize.features import ImageFeatures
from saliency_torch.studies.results import points_of
from saliency_torch.studies.scoring.saccade_split import SaccadeSplit

COMPONENTS = 16
"""A layer with more maps than this keeps its first, and this many principal components of the rest."""

_LEAST_DEVIATION = 1e-6
"""A feature with a smaller standard deviation is taken for constant, and set to zero."""

_LENGTH_BINS = 8

_LEAST_KNOT_STEP = 0.05
"""In log length. It keeps the knots apart where many saccades are equally long."""


@dataclass(frozen=True)
class Predictors:
    """The terms that the gaze model weighs. The tensors are on the device, and are those of `GazeModel`.

    Attributes:
        names: of all the terms.
        geometry_terms: how many of the leading terms do not look at the image.
    """

    dataset: Dataset
    features: ImageFeatures
    projection: Tensor
    center: Tensor
    knots_px: Tensor
    names: list[str]
    geometry_terms: int

    def scene(self, images: list[int]) -> Scene:
        """Of images of one size and zoom."""
        first = self.dataset.stimuli[images[0]]
        return Scene.of(self.features.of(images), first.size, first.zoom, self.center, self.projection)

    def model(self, weights: Gaussian) -> GazeModel:
        """The model with these weights, as a module that stands alone."""
        device = self.projection.device
        return GazeModel(
            features=self.features.layers,
            projection=self.projection,
            center=self.center,
            edges_px=self.knots_px,
            weights=weights.mean.to(device, copy=True),
            covariance=weights.covariance.to(device, copy=True),
            cells=self.features.cells,
        )


def _mean_and_covariance(pieces: Iterator[Tensor]) -> tuple[Tensor, Tensor]:
    """Of all the rows of `pieces` `(S, F)`, on the CPU in float64."""
    first = next(pieces)
    origin = first[0].double()  # About one of its own values, a constant feature has exactly no variance.
    count = 0
    total = torch.zeros_like(origin)
    products = origin.new_zeros(len(origin), len(origin))
    for piece in itertools.chain([first], pieces):
        deviations = piece - origin
        count += len(piece)
        total += deviations.sum(0)
        products += deviations.T @ deviations

    mean = origin + total / count
    covariance = (products - total.outer(total) / count) / (count - 1)
    return mean.cpu(), covariance.cpu()


def _principal_axes(covariance: Tensor) -> Tensor:
    """The leading axes `(COMPONENTS, F)`. Each is turned to have a positive sum, since its sign is arbitrary."""
    axes = torch.linalg.eigh(covariance).eigenvectors.flip(1)[:, :COMPONENTS].T
    return axes * axes.sum(1, keepdim=True).sign()


def _reduction(features: ImageFeatures, covariance: Tensor) -> tuple[Tensor, list[str]]:
    """The matrix `(F', F)` that keeps each layer's maps or their principal components, and its rows' names."""
    blocks = []
    names = []
    start = 0
    for layer, channels in zip(features.layers, features.channels, strict=True):
        name = model_name(layer).removesuffix("_features")
        if channels > COMPONENTS + 1:
            rest = slice(start + 1, start + channels)
            blocks += [covariance.new_ones(1, 1), _principal_axes(covariance[rest, rest])]
            names += [name, *(f"{name} component {number}" for number in range(1, COMPONENTS + 1))]
        else:
            blocks.append(torch.eye(channels).to(covariance))
            numbered = [name, *(f"{name} {number}" for number in range(2, channels + 1))]
            names += getattr(layer, "channel_names", None) or numbered
        start += channels
    return torch.block_diag(*blocks), names


def _fit_projection(features: ImageFeatures, saccades: pd.DataFrame, workspace: Workspace) -> tuple[Tensor, list[str]]:
    """The affine map that reduces the features and z-scores them over these saccades' landings, and their names."""
    at_landings = workspace.map(features.at_landings, features.batches(saccades))
    mean, covariance = _mean_and_covariance(at_landings)
    reduction, names = _reduction(features, covariance)
    deviations = (reduction @ covariance @ reduction.T).diagonal().sqrt()[:, None]
    linear = reduction / torch.where(deviations > _LEAST_DEVIATION, deviations, torch.inf)
    offset = -linear @ mean[:, None]
    return torch.cat([linear, offset], 1).float(), names


def _fit_center(dataset: Dataset, is_training_image: np.ndarray, device: torch.device) -> Tensor:
    """The centre prior, from all scored fixations on the images in a mask, whether or not they end a saccade."""
    scored = dataset.scored
    fixations = scored.loc[is_training_image[scored.image], ["image", "unit_x", "unit_y"]]
    pictures = torch.tensor(dataset.pictures[fixations.image], device=device)
    return fit_center(points_of(fixations, device, ("unit_x", "unit_y")), pictures)


def _fit_knots(saccades: pd.DataFrame) -> Tensor:
    """Lengths with equally many saccades between them, and further ones for the shortest and the longest."""
    inner = ring_edges(torch.tensor(saccades.length.to_numpy()), _LENGTH_BINS).clamp(min=1)
    lowest = inner[:1]
    highest = inner[-1:]
    log_knots = torch.cat([lowest / 3, inner, highest * 1.5, highest * 3]).log()

    least_rise = _LEAST_KNOT_STEP * torch.arange(len(log_knots))
    log_knots = (log_knots - least_rise).cummax(0).values + least_rise
    return log_knots.exp().float()


def fit_predictors(dataset: Dataset, split: SaccadeSplit, features: ImageFeatures, workspace: Workspace) -> Predictors:
    """Fit the projection, the centre prior and the knots to the training images."""
    device = workspace.device
    projection, feature_names = _fit_projection(features, split.training, workspace)
    knots_px = _fit_knots(split.training)
    names = term_names(feature_names, knots_px)
    image_terms = len(feature_names) + 1  # With the interaction of length and the first feature.
    return Predictors(
        dataset=dataset,
        features=features,
        projection=projection.to(device),
        center=_fit_center(dataset, ~split.is_test_image, device),
        knots_px=knots_px.to(device),
        names=names,
        geometry_terms=len(names) - image_terms,
    )
