"""Scoring maps with all seven metrics, and the two baselines that every model stands beside."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch import metrics
from saliency_torch.data.dataset import Dataset
from saliency_torch.models.center import center_density, fit_center
from saliency_torch.models.human import OtherObservers, choice_likelihoods, pad_by_observer
from saliency_torch.ops.maps import gaussians
from saliency_torch.ops.resample import Size
from saliency_torch.runtime.workspace import Workspace
from saliency_torch.studies.results import column_of, points_of

FIXATION_METRICS = ("nss", "auc", "sauc", "ig")
MAP_METRICS = ("cc", "sim", "kl")

_MOST_NEGATIVES = 100_000
_DEGREE_IF_UNKNOWN = 0.03
"""A degree as a share of the image's longer side, where the data does not say."""

_VERSION = 1


class Viewing(NamedTuple):
    """One image's fixations `(N, 2)` and their observers `(N,)`, with its fold's centre density."""

    image: int
    rows: slice
    fold: int
    size: Size
    points: Tensor
    observers: Tensor
    center: Tensor


class Baselines:
    """Splits the images into folds, and fits the baselines for each fold on the others."""

    def __init__(self, dataset: Dataset, workspace: Workspace, folds: int, seed: int) -> None:
        self.dataset, self.workspace, self.seed = dataset, workspace, seed
        self.folds = dataset.folds(folds, seed)
        rows, device = dataset.scored, workspace.device
        self._rows = dataset.slices(rows)
        self.points, self.unit_points = points_of(rows, device), points_of(rows, device, ("u", "v"))
        self._images, self._observers = column_of(rows, "image", device), column_of(rows, "who", device)
        row_folds = torch.tensor(self.folds, device=device)[self._images]
        self.centers = [
            fit_center(self.unit_points[row_folds != fold], self._images[row_folds != fold])
            for fold in range(self.folds.max() + 1)
        ]
        self._shuffled = (
            torch.randperm(len(rows), generator=torch.Generator().manual_seed(seed))[:_MOST_NEGATIVES]
            .sort()
            .values.to(device)
        )
        self._pool = self.unit_points[self._shuffled]

    def viewing(self, image: int) -> Viewing:
        """What is known of one image."""
        rows, fold, size = self._rows[image], int(self.folds[image]), self.dataset.stimuli[image].size
        center = center_density(self.centers[fold], size)
        return Viewing(image, rows, fold, size, self.points[rows], self._observers[rows], center)

    def viewings(self) -> Iterator[Viewing]:
        """Each image in turn."""
        return map(self.viewing, range(len(self.folds)))

    @functools.cached_property
    def humans(self) -> list[OtherObservers]:
        """The `human` model's settings for each fold."""
        tables = torch.stack([choice_likelihoods(s.points, s.observers, s.center) for s in self.viewings()]).cpu()
        return [OtherObservers.best(tables[self.folds != fold].sum(0)) for fold in range(len(self.centers))]

    def human_maps(self, viewing: Viewing) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Maps `(n, 1, H, W)` from the other observers, and the padded positions of the fixations that they predict."""
        if len(viewing.observers.unique()) > 1:
            for some, maps in self.humans[viewing.fold].leave_one_out(
                viewing.points, viewing.observers, viewing.center
            ):
                yield maps, *pad_by_observer(viewing.observers, some)

    def negatives(self, viewing: Viewing) -> Tensor:
        """Other images' fixations on this image, for shuffled AUC."""
        before, after = torch.searchsorted(
            self._shuffled, self._shuffled.new_tensor([viewing.rows.start, viewing.rows.stop])
        ).tolist()
        others = torch.cat([self._pool[:before], self._pool[after:]])
        return others * self.points.new_tensor(viewing.size[::-1])

    def fixation_map(self, viewing: Viewing, points: Tensor) -> Tensor:
        """Fixations blurred by one degree, `(1, 1, H, W)`."""
        degree, zoom = self.dataset.pixels_per_degree, self.dataset.stimuli[viewing.image].zoom
        sigma_px = degree / zoom if degree else _DEGREE_IF_UNKNOWN * max(viewing.size)
        return gaussians(points, max(sigma_px, 0.5), viewing.size)[None, None]

    def score(self, viewing: Viewing, map_: Tensor, density: Tensor) -> tuple[Tensor, Tensor]:
        """`FIXATION_METRICS` for each fixation `(N, 4)` and `MAP_METRICS` `(3,)`. `density` serves KL and gain."""
        by_fixation = _at_fixations(map_, density, viewing.points[None], self.negatives(viewing), viewing.center)[0]
        return by_fixation, _between_maps(map_, density, self.fixation_map(viewing, viewing.points))

    def _score_human(self, viewing: Viewing, generator: torch.Generator) -> tuple[Tensor, Tensor]:
        by_fixation, negatives = (viewing.points.new_full((len(viewing.points), 4), torch.nan), self.negatives(viewing))
        for maps, rows, mask in self.human_maps(viewing):
            by_fixation[rows[mask]] = _at_fixations(maps, maps, viewing.points[rows], negatives, viewing.center)[mask]
        present = viewing.observers.unique()
        if len(present) < 2:
            return by_fixation, viewing.points.new_full((3,), torch.nan)
        first = torch.isin(viewing.observers, present[torch.randperm(len(present), generator=generator)[::2]])
        halves = []
        for predictors in (first, ~first):
            density = self.humans[viewing.fold].density(viewing.points[predictors], viewing.center)
            halves.append(_between_maps(density, density, self.fixation_map(viewing, viewing.points[~predictors])))
        return by_fixation, (halves[0] + halves[1]) / 2

    def scores(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """`center`'s and `human`'s scores for every fixation `(N, 4)` and every image `(images, 3)`.

        They do not depend on the model, so the runs of a sweep share them through the cache.
        """

        def compute() -> np.ndarray:
            generator = torch.Generator().manual_seed(self.seed)
            viewings = self.workspace.track(self.viewings(), len(self.folds), "baselines")
            both = [(self.score(s, s.center, s.center), self._score_human(s, generator)) for s in viewings]
            parts = (zip(*model, strict=True) for model in zip(*both, strict=True))
            return (
                torch.stack([torch.cat([x.flatten() for x in (*fixations, *maps)]) for fixations, maps in parts])
                .cpu()
                .numpy()
            )

        flat = self.workspace.remember(
            ("baselines", _VERSION, self.dataset.digest, self.folds.tolist(), self.seed), compute
        )
        split = 4 * len(self.points)
        return {
            name: (x[:split].reshape(-1, 4), x[split:].reshape(-1, 3))
            for name, x in zip(("center", "human"), flat, strict=True)
        }


def _at_fixations(maps: Tensor, densities: Tensor, points: Tensor, negatives: Tensor, center: Tensor) -> Tensor:
    scores = [
        metrics.nss(maps, points, per_fixation=True),
        metrics.auc(maps, points, per_fixation=True),
        metrics.sauc(maps, points, negatives[None], per_fixation=True),
        metrics.ig(densities, points, center, per_fixation=True),
    ]
    return torch.stack(scores, -1)


def _between_maps(map_: Tensor, density: Tensor, target: Tensor) -> Tensor:
    return torch.cat([metrics.cc(map_, target), metrics.sim(map_, target), metrics.kl(density, target)])
