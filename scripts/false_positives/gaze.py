"""Observers for the designs of `observers` and `personalize`: who saw what, and what is planted in them."""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch

from saliency_torch.data import Dataset, load_osie, simulate
from saliency_torch.data.simulated import scanpaths
from saliency_torch.models.grid import GRID_CELLS, cell_centres
from saliency_torch.models.rings import default_features
from saliency_torch.ops.maps import unit_range
from saliency_torch.runtime.images import Stimulus
from saliency_torch.runtime.workspace import Request

from .design import real_data, workspace

PEOPLE = 15

_IN_GROUP_A = 7
_FIXATIONS = 8

Change = Callable[[Dataset, np.random.Generator], Dataset]


def features_of(stimuli: tuple[Stimulus, ...]) -> torch.Tensor:
    """The observer study's ten features `(images, 10, h, w)`, of images of one size."""
    requests = [Request(layer, GRID_CELLS) for layer in default_features()]
    return torch.cat([unit_range(torch.cat(batch.outputs, 1)).cpu() for batch in workspace().stream(requests, stimuli)])


@functools.cache
def osie() -> Dataset:
    return load_osie(real_data() / "osie")


def with_groups(dataset: Dataset, groups: np.ndarray) -> Dataset:
    return dataset.replace(side_tables={"observers": pd.DataFrame({"observer": dataset.observers, "group": groups})})


def _pull_of_place(habit: str, features: torch.Tensor) -> np.ndarray:
    """What a habit multiplies each cell's pull by."""
    height, width = scanpaths.SIZE
    x, y = (cell_centres(features, scanpaths.SIZE).numpy() / (width, height) - 0.5).T
    pulls = {"neglect": np.where(x < 0, 0.05, 1), "centre": np.exp(-(x**2 + y**2) / (2 * 0.2**2))}
    return pulls.get(habit, np.ones_like(x)).reshape(features.shape[-2:])


class Simulation:
    """Scenes, and a stock of the simulator's scanpaths on each, from which experiments are drawn.

    Args:
        stimuli: the simulator's scenes.
        paths: in stock on each scene, for each kind of observer. It must be well above `PEOPLE`, since the stock's own
            noise is the same for every seed.
    """

    def __init__(self, stimuli: tuple[Stimulus, ...], paths: int) -> None:
        self.stimuli = stimuli
        self.features = features_of(stimuli)
        self._paths = paths
        self._stock = functools.cache(self._draw_stock)

    def _draw_stock(self, planted: str) -> np.ndarray:
        """Points `(scenes, paths, fixations, 2)`."""
        weights = scanpaths.planted_weights(0, difference=0)
        if planted in scanpaths.FAVOURITES:
            weights = scanpaths.planted_weights(scanpaths.FAVOURITES.index(planted), difference=1)
        weights = np.tile(weights, (self._paths, 1)).astype(np.float32)
        reach_px = np.full(self._paths, scanpaths.REACH_PX / (2 if planted == "short" else 1))
        pulled = self.features * torch.from_numpy(_pull_of_place(planted, self.features)).float()
        rng = np.random.default_rng(list(planted.encode()))
        return np.stack([scanpaths.draw_scanpaths(scene, weights, reach_px, _FIXATIONS, rng) for scene in pulled])

    def draw(self, rng: np.random.Generator, images: int, planted: str = "") -> Dataset:
        """Observers of whom the 7 in group `a` have something planted, and the 8 in `b` nothing.

        Args:
            planted: `neglect` of the left, a bias to the `centre`, `short` saccades, or a favourite of the simulator.
        """
        chosen = np.sort(rng.choice(len(self.stimuli), images, replace=False))[:, None]
        paths = rng.permuted(np.tile(np.arange(self._paths), (images, 1)), axis=1)
        of_a = self._stock(planted)[chosen, paths[:, :_IN_GROUP_A]]
        of_b = self._stock("")[chosen, paths[:, _IN_GROUP_A:PEOPLE]]
        points = np.concatenate([of_a, of_b], 1)

        image, observer, place = np.indices(points.shape[:3]).reshape(3, -1)
        x, y = points.reshape(-1, 2).T
        rows = pd.DataFrame({"observer": observer + 1, "image": image, "x": x, "y": y, "scored": place > 0})
        ids = np.arange(1, PEOPLE + 1)
        groups = pd.DataFrame({"observer": ids.astype(str), "group": np.where(ids <= _IN_GROUP_A, "a", "b")})
        stimuli = [self.stimuli[scene] for scene in chosen.ravel()]
        return Dataset("simulated", stimuli, rows, side_tables={"observers": groups}, simulated=True)


@functools.cache
def simulation() -> Simulation:
    """The one that all designs draw from."""
    return Simulation(simulate(images=100, people=1, fixations=1, workspace=workspace()).stimuli, paths=80)


def shuffled_osie(rng: np.random.Generator, images: int, within_images: bool = True) -> Dataset:
    """Some of OSIE's images, with random groups of 7 and 8, and the observers' ids permuted within each image."""
    dataset = osie()
    fixations = dataset.fixations
    fixations = fixations[fixations.image.isin(rng.choice(len(dataset.stimuli), images, replace=False))]
    if within_images:
        ids = rng.permuted(np.tile(dataset.observers, (len(dataset.stimuli), 1)), axis=1)
        positions = pd.Index(dataset.observers).get_indexer(fixations.observer)
        fixations = fixations.assign(observer=ids[fixations.image, positions], trial=fixations.image + 1)
    groups = pd.DataFrame({"observer": dataset.observers, "group": rng.permutation(list("ab" * 7 + "b"))})
    return dataset.replace(fixations=fixations, side_tables={"observers": groups})


def _keep_trials(dataset: Dataset, is_kept: np.ndarray) -> Dataset:
    """From a mask `(images, observers)`."""
    fixations = dataset.fixations
    observers = pd.Index(dataset.observers).get_indexer(fixations.observer)
    return dataset.replace(fixations=fixations[is_kept[fixations.image, observers]])


def _in_group_a(dataset: Dataset) -> np.ndarray:
    return dataset.table("observers").group.to_numpy() == "a"


def unchanged(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    return dataset


def own_halves(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """Each group sees a random half of the images, so that about a quarter are seen by both."""
    of_a, of_b = (rng.permutation(len(dataset.stimuli))[:, None] % 2 == 0 for _ in "ab")
    return _keep_trials(dataset, np.where(_in_group_a(dataset), of_a, of_b))


def separate_halves(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """One group sees a random half of the images, and the other the rest."""
    return _keep_trials(dataset, rng.permutation(len(dataset.stimuli))[:, None] % 2 == _in_group_a(dataset))


def half_lose_trials(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """Group `a` loses 60% of its trials."""
    is_lost = rng.random((len(dataset.stimuli), len(dataset.observers))) < 0.6
    return _keep_trials(dataset, ~(is_lost & _in_group_a(dataset)))


def five_lose_trials(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """A new group `a` of five observers loses 60% of its trials."""
    groups = np.where(rng.permutation(len(dataset.observers)) < 5, "a", "b")
    return half_lose_trials(with_groups(dataset, groups), rng)


def shorter_trials(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """Group `a`'s trials end after four fixations, and so their means are noisier too."""
    return dataset.select("group != 'a' or order <= 4")


def three_groups(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """New groups of 3, 5 and 7, of which the first loses 60% of its trials."""
    return half_lose_trials(with_groups(dataset, rng.permutation(np.repeat(list("abc"), (3, 5, 7)))), rng)


def deleted_left(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """Group `a` loses 80% of its fixations on the left half of the image."""
    fixations = dataset.fixations
    _, width = dataset.stimuli[0].size
    is_at_risk = (fixations.observer.map(dataset.groups) == "a") & (fixations.x < width / 2)
    return dataset.replace(fixations=fixations[~is_at_risk | (rng.random(len(fixations)) > 0.8)])
