"""The object study's two fitted maps. Each is fitted for every fold of the images, on the other folds."""

import numpy as np
import torch
from torch import Tensor

from saliency_torch.models.fold_readouts import FoldReadouts
from saliency_torch.models.training import fixation_density
from saliency_torch.objects import object_overlay
from saliency_torch.objects.overlay import middle_pixels, sample_overlay
from saliency_torch.objects.scores import ObjectModel
from saliency_torch.objects.selection import area_under_curve, sampled_intervals
from saliency_torch.ops.resample import Size, resize, size_of
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.objects.evidence import COARSE_CELLS, Evidence, token_pieces
from saliency_torch.studies.scoring.fixation_batches import Fixations
from saliency_torch.studies.scoring.held_out import HeldOutDeep

OVERLAY_FACTORS = (0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.7, 1.0)
"""The candidates for the sigmas of an object's Gaussian, as shares of its box's sides."""

_TUNING_CELLS = 128
"""The candidate overlays are sampled at this many pixels along the longer side."""

_COMBINED_FACTORS = (0.1, 0.2, 0.4, 0.8)
"""The factors of the overlays that the `combined` model reads."""

_COMBINED_FOLDS = 5


class Overlay:
    """`object_overlay`, with the factor that gives the other folds' fixations the highest AUC.

    Attributes:
        factors: each fold's, after `fit`.
    """

    def __init__(self, folds: np.ndarray) -> None:
        self._folds = folds
        self._boxes: dict[tuple[int, ...], Tensor] = {}
        self._auc_sums: list[Tensor] = []
        self.factors: list[float] = []

    def add(self, evidence: Evidence, fixations: Fixations) -> None:
        """Try every factor on the next batch."""
        boxes = evidence.regions.boxes
        size = evidence.regions.size
        sums = []
        for factor in OVERLAY_FACTORS:
            samples, values = sample_overlay(boxes, size, factor, fixations.points, _TUNING_CELLS)
            without_stop, _ = sampled_intervals(samples, values, stop=1).unbind(-2)
            aucs = torch.where(fixations.mask, area_under_curve(without_stop), 0)
            sums.append(aucs.sum(1))
        self._auc_sums.append(torch.stack(sums, 1))
        self._boxes[tuple(evidence.positions)] = boxes

    def fit(self) -> None:
        """Choose the factors, once all batches are added."""
        by_image = torch.cat(self._auc_sums).cpu().numpy()
        folds = self._folds[np.concatenate(list(self._boxes))]
        for fold in range(folds.max() + 1):
            by_factor = by_image[folds != fold].sum(0)
            self.factors.append(OVERLAY_FACTORS[by_factor.argmax()])

    def maps(self, positions: list[int], size: Size) -> Tensor:
        """`(B, 1, H, W)` for a batch that was added."""
        boxes = self._boxes[tuple(positions)]
        factors = boxes.new_tensor([self.factors[fold] for fold in self._folds[positions]])
        return object_overlay(boxes, size, factors[:, None, None])


def _log_ratio(maps: Tensor, floor: float = 0.1) -> Tensor:
    """The log of each plane relative to its mean, which puts all kinds of evidence on one scale."""
    means = maps.mean((-2, -1), keepdim=True).clamp(min=1e-20)
    return (maps / means + floor).log()


def _object_planes(evidence: Evidence) -> Tensor:
    """`(B, 6, h, w)`: whether a cell's middle is on an object, and the size and features of the smallest there."""
    regions = evidence.regions
    rows, columns = middle_pixels(regions.size, COARSE_CELLS, regions.areas.device)
    middles = torch.cartesian_prod(rows, columns).flip(-1)
    smallest = regions.smallest_at(middles.expand(regions.shape[0], -1, -1))[:, None]

    share = regions.areas.clamp(min=1) / regions.image_area
    log_size = share.log() / 2 + 2  # About 0 for an object of a seventh of the image's side.
    divergence = evidence.scores[ObjectModel.COLOR_HISTOGRAM].log1p()
    by_object = torch.stack([torch.ones_like(share), log_size, divergence, *evidence.features], 1)
    by_cell = by_object.take_along_dim(smallest.clamp(min=0), 2)
    planes = torch.where(smallest >= 0, by_cell, 0)
    return planes.unflatten(2, (len(rows), len(columns)))


def _planes(evidence: Evidence) -> Tensor:
    """The `combined` model's inputs, `(B, C, h, w)`."""
    regions = evidence.regions
    overlays = [object_overlay(regions.boxes, regions.size, factor, COARSE_CELLS) for factor in _COMBINED_FACTORS]
    maps = torch.cat([*overlays, evidence.coarse_maps], 1)
    return torch.cat([_object_planes(evidence), _log_ratio(maps)], 1)


class Combined:
    """A small network over the objects, their overlays and the layers' maps, trained by likelihood.

    Args:
        folds: each image's. They are merged into at most five, which bounds the training.
        deep: gives each fold's network the map of a deep model that has not seen that fold.
    """

    def __init__(self, folds: np.ndarray, deep: HeldOutDeep | None, workspace: Workspace, seed: int) -> None:
        self._folds = folds % _COMBINED_FOLDS
        self._fold_count = int(self._folds.max()) + 1
        self._deep = deep
        self._deep_models = []
        if deep:
            self._deep_models = [deep.without(self._folds == fold) for fold in range(self._fold_count)]
        self._workspace = workspace
        self._seed = seed
        self._planes = workspace.hold()
        self._deep_planes = workspace.hold()
        self._targets = workspace.hold()

    def add(self, evidence: Evidence, unit_points: Tensor, mask: Tensor) -> None:
        """Keep what training needs of the next batch, whose padded fixations are `(B, N, 2)` in 0–1."""
        planes = _planes(evidence)
        grid = size_of(planes)
        self._planes.put(evidence.positions, planes)
        self._targets.put(evidence.positions, fixation_density(unit_points, grid, mask)[:, None])
        if not self._deep:
            return
        for positions in token_pieces(self._deep, evidence.positions):
            tokens = self._deep.tokens.batch(positions)
            densities = torch.cat([model.readout(tokens).exp() for model in self._deep_models], 1)
            self._deep_planes.put(positions, _log_ratio(resize(densities, grid, "linear"), floor=0.01))

    def _features(self, fold: int, image: int) -> Tensor:
        """An image's inputs `(C, h, w)` for one fold's network."""
        if not self._deep:
            return self._planes(image)
        return torch.cat([self._planes(image), self._deep_planes(image)[fold, None]])

    def fit(self) -> None:
        """Train the networks, once all batches are added."""
        channels = len(self._features(fold=0, image=0))
        self._readouts = FoldReadouts(channels, self._fold_count, self._seed, self._workspace.device)
        self._readouts.fit(self._features, self._targets, self._folds, self._workspace.track)

    def maps(self, positions: list[int], size: Size) -> Tensor:
        """The log-densities `(B, 1, H, W)` of images of one size, each from the network that did not train on it."""
        folds = self._folds[positions].tolist()
        features = torch.stack([self._features(fold, image) for fold, image in zip(folds, positions, strict=True)])
        return resize(self._readouts(features, folds), size)
