"""`evaluate`: the verdict against the centre bias, and the ranking of two models.

The images are small, and their red and green channels are the two models' maps.
"""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd
import scipy.ndimage
import torch
from torch import Tensor

import saliency_torch as st
from saliency_torch.data import load_osie
from saliency_torch.data.dataset import Dataset
from saliency_torch.runtime.images import Stimulus
from saliency_torch.runtime.workspace import Request
from saliency_torch.stats.paired import TestResult
from saliency_torch.studies.evaluate.comparisons import Comparison, compare_models
from saliency_torch.studies.evaluate.fit import fit_models
from saliency_torch.studies.evaluate.flat_map import flat_map_gains
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.model_scores import FIXATION_METRICS, score_model
from saliency_torch.studies.scoring.negatives import Negatives
from saliency_torch.studies.scoring.trial_means import TrialMeans

from .design import Design, real_data, workspace

HEIGHT, WIDTH = 24, 32
FIXATIONS = 10

_ROWS, _COLUMNS = np.indices((HEIGHT, WIDTH)) + 0.5


class Channel(torch.nn.Module):
    def __init__(self, index: int) -> None:
        super().__init__()
        self.index = index

    def forward(self, images: Tensor) -> Tensor:
        return images[:, self.index, None]


def _stimulus(number: int, first: np.ndarray, second: np.ndarray) -> Stimulus:
    """An image that holds two maps. Its blue channel keeps it from being taken for a copy of another."""
    blue = np.random.default_rng(number).random(first.shape)
    channels = [(own - own.min()) / (np.ptp(own) or 1) for own in (first, second, blue)]
    return Stimulus(f"{number}.png", np.uint8(255 * np.stack(channels, -1)))


def _field(rng: np.random.Generator) -> np.ndarray:
    """Smooth noise with a standard deviation of 1."""
    noise = scipy.ndimage.gaussian_filter(rng.normal(size=(HEIGHT, WIDTH)), 2, mode="wrap")
    return noise / noise.std()


def simulated(
    seed: int,
    images: int = 30,
    observers: int = 10,
    pull: tuple[float, float] = (0, 0),
    taste: float = 0,
    spread: float = 0.22,
    variety: float = 1,
    lost: float = 0,
    flat: bool = False,
) -> Dataset:
    """Observers with a centre bias of their own, on images with something to see that neither map shows.

    Args:
        pull: how strongly each map draws the gaze.
        taste: the standard deviation of an observer's liking for the first map over the second.
        spread: the sigma of the centre bias, as a share of the sides.
        variety: at 0, observers share their centre bias, and the images hold nothing but the maps.
        lost: the share of their trials that half of the observers lose.
        flat: the first map has one value.
    """
    rng = np.random.default_rng(seed)
    spreads = spread * rng.lognormal(0, 0.15 * variety, (observers, 1, 1))
    tastes = rng.normal(0, taste, (observers, 1, 1))
    log_center = -((_ROWS / HEIGHT - 0.5) ** 2 + (_COLUMNS / WIDTH - 0.5) ** 2) / (2 * spreads**2)

    stimuli = []
    cells = []
    for image in range(images):
        first, second, unseen = (_field(rng) for _ in range(3))
        stimuli.append(_stimulus(image, np.zeros_like(first) if flat else first, second))
        by_maps = (pull[0] + tastes) * first + (pull[1] - tastes) * second
        for density in np.exp(by_maps + variety * unseen + log_center):
            cells.append(rng.choice(density.size, FIXATIONS, p=density.ravel() / density.sum()))

    image, observer, _ = np.indices((images, observers, FIXATIONS)).reshape(3, -1)
    y, x = np.divmod(np.concatenate(cells), WIDTH) + rng.random((2, len(image)))
    is_lost = (rng.random((images, observers)) < lost)[image, observer] & (observer % 2 == 1)
    fixations = pd.DataFrame({"observer": observer, "image": image, "x": x, "y": y})
    return Dataset("simulated", stimuli, fixations[~is_lost], simulated=True)


@functools.cache
def _osie() -> tuple[np.ndarray, pd.DataFrame]:
    """OSIE's GBVS maps and fixations, at the small size."""
    dataset = load_osie(real_data() / "osie")
    batches = workspace().stream([Request(st.GBVS(), WIDTH)], dataset.stimuli)
    maps = torch.cat([batch.outputs[0] for batch in batches])[:, 0].float().cpu().numpy()
    rows = dataset.scored
    return maps, rows[["observer", "image"]].assign(x=rows.unit_x * WIDTH, y=rows.unit_y * HEIGHT)


def osie(seed: int, maps_of: Callable[[np.ndarray, int, np.random.Generator], np.ndarray], images: int = 30) -> Dataset:
    """Some of OSIE's images. `maps_of` makes a model's maps from all the GBVS maps, whose first are those images'."""
    rng = np.random.default_rng(seed)
    maps, fixations = _osie()
    order = rng.permutation(len(maps))
    first, second = (maps_of(maps[order], images, rng) for _ in range(2))
    stimuli = [_stimulus(image, first[image], second[image]) for image in range(images)]
    fixations = fixations.assign(image=order.argsort()[fixations.image])
    return Dataset("OSIE, reduced", stimuli, fixations[fixations.image < images])


def _of_other_images(maps: np.ndarray, images: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(maps[images:])


def _with_noise(maps: np.ndarray, images: int, rng: np.random.Generator) -> np.ndarray:
    return np.stack([own + 0.1 * _field(rng) for own in maps[:images]])


@torch.no_grad()
def run_tests(dataset: Dataset, seed: int) -> dict[Comparison, TestResult]:
    """`evaluate`'s tests between the two maps, and of their gains. The human baseline is skipped, for speed."""
    baselines = Baselines(dataset, workspace(), 5, seed)
    fitted = fit_models({"first": Channel(0), "second": Channel(1)}, baselines, refit=False)
    negatives = Negatives(baselines)
    scores = {name: score_model(baselines, own.maps, own.calibrations, negatives) for name, own in fitted.items()}

    by_trial = {}
    for metric in FIXATION_METRICS:
        by_fixation = {name: own.at_fixations(metric) for name, own in scores.items()}
        if metric == "ig":
            by_fixation["center"] = np.zeros(len(dataset.scored))
        by_trial[metric] = TrialMeans.of(dataset, by_fixation, over="image")
    flat_map = TrialMeans.of(dataset, {"flat": flat_map_gains(baselines)}, over="image")
    return compare_models(by_trial, {}, dataset.pictures, fitted, flat_map.scores["flat"])


_GAINS = [Comparison("first", "center", "ig"), Comparison("second", "center", "ig")]
_BETWEEN = [Comparison("first", "second", metric) for metric in FIXATION_METRICS]


def _design(
    name: str, counted: list[Comparison], data: Callable[..., Dataset], planted: bool = False, **settings: object
) -> Design:
    """It counts each p before its correction, which other tests of its family could only make larger."""

    def p_values(seed: int) -> dict[str, float]:
        tests = run_tests(data(seed, **settings), seed)
        return {f"{tests[key].comparison}: {key.metric}": tests[key].p for key in counted}

    return Design(name, p_values, planted, real=data is osie)


SHARP_CENTER = {"flat": True, "spread": 0.08, "variety": 0, "observers": 40}
"""Here a flat map reliably gains a little, since its calibration sharpens the fitted centre bias."""

DESIGNS = [
    _design("a flat map and one of noise, under a sharp centre bias", _GAINS, simulated, **SHARP_CENTER),
    _design("two maps of noise, and gaze that goes anywhere", _GAINS + _BETWEEN, simulated, spread=9, variety=0),
    _design("OSIE, with the maps of other images", _GAINS + _BETWEEN, osie, maps_of=_of_other_images),
    _design("OSIE, with two draws of noise on one map", _BETWEEN, osie, maps_of=_with_noise),
    _design(
        "observers who differ in which model suits them, with lost trials",
        _BETWEEN,
        simulated,
        pull=(0.5, 0.5),
        taste=0.4,
        lost=0.6,
    ),
    _design("one map draws the gaze, and one a little", _GAINS + _BETWEEN, simulated, True, pull=(0.7, 0.35)),
]
