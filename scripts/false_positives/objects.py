"""The object study's tests between models, on the objects and fixations of Clarke et al. and on simulated ones."""

import functools
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch

from saliency_torch.data import load_clarke, simulate
from saliency_torch.data.dataset import Dataset
from saliency_torch.objects import Regions
from saliency_torch.objects.selection import object_intervals
from saliency_torch.stats.paired import tabulate
from saliency_torch.studies.objects.analysis import compare_models
from saliency_torch.studies.objects.evidence import shapes_of
from saliency_torch.studies.objects.models import Rule
from saliency_torch.studies.objects.tally import Tally
from saliency_torch.studies.scoring.fixation_batches import FixationBatches

from .design import Design, real_data, workspace

_CPU = torch.device("cpu")
_STOP = 0.5


@functools.cache
def _data(real: bool) -> tuple[Dataset, Regions]:
    """A data set whose images have one size, and their objects."""
    dataset = load_clarke(real_data() / "clarke") if real else simulate(images=30, people=12, workspace=workspace())
    shapes = [shapes_of(dataset.outlines[stimulus.name]) for stimulus in dataset.stimuli]
    [size] = {stimulus.size for stimulus in dataset.stimuli}
    return dataset, Regions(shapes, size)


def _random_orders(regions: Regions, count: int, rng: np.random.Generator) -> torch.Tensor:
    return torch.from_numpy(rng.random((count, *regions.areas.shape), np.float32))


def _with_lost_trials(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    """Half of the observers lose 60% of their trials."""
    rows = dataset.scored
    is_lost = (rng.random(rows.trial_index.max() + 1) < 0.6)[rows.trial_index] & (rows.observer_index % 2 == 1)
    return dataset.replace(fixations=rows.loc[~is_lost, ["observer", "image", "x", "y"]], side_tables={})


def _compare(
    dataset: Dataset, regions: Regions, scores: torch.Tensor, swapped: np.ndarray | None = None
) -> pd.DataFrame:
    """Test rankings `(models, images, objects)`. For the observers in the mask `swapped`, their order is reversed."""
    batches = FixationBatches(dataset, _CPU)
    fixations = batches.of_images(range(len(dataset.stimuli)))
    intervals = object_intervals(scores, regions, fixations.points, _STOP)
    if swapped is not None:
        is_swapped = torch.from_numpy(swapped)[batches.observers[fixations.rows]]
        intervals = torch.where(is_swapped[..., None, None], intervals.flip(0), intervals)

    tally = Tally(dataset, _CPU)
    for model, own in enumerate(intervals):
        tally.add(str(model), fixations, own)
    return tabulate(compare_models(tally.by_trial(Rule.PAPER), tally.by_observer(Rule.PAPER), "").values())


def random_orders(seed: int, count: int = 2, real: bool = True, lost: bool = False) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    dataset, regions = _data(real)
    if lost:
        dataset = _with_lost_trials(dataset, rng)
    return _compare(dataset, regions, _random_orders(regions, count, rng))


def suiting_different_observers(seed: int) -> pd.DataFrame:
    """For each observer, a coin decides which model takes the smallest first, and which a random order."""
    rng = np.random.default_rng(seed)
    dataset, regions = _data(real=True)
    scores = torch.cat([-regions.areas[None].float(), _random_orders(regions, 1, rng)])
    return _compare(dataset, regions, scores, swapped=rng.random(len(dataset.observers)) < 0.5)


def partly_by_size(seed: int) -> pd.DataFrame:
    """One model takes the smallest first on about a third of the images. All other orders are random."""
    rng = np.random.default_rng(seed)
    dataset, regions = _data(real=True)
    scores = _random_orders(regions, 2, rng)
    by_size = torch.from_numpy(rng.random(len(dataset.stimuli)) < 1 / 3)
    scores[0, by_size] = -regions.areas[by_size].float()
    return _compare(dataset, regions, scores)


def _design(name: str, run: Callable[..., pd.DataFrame], planted: bool = False, **settings: int) -> Design:
    def p_values(seed: int) -> dict[str, float]:
        tests = run(seed, **settings)
        if len(tests) == 1:
            return {"one pair": tests.p[0]}
        return {"one pair": tests.p[0], "any pair, corrected": tests.p_corrected.min()}

    return Design(name, p_values, planted, real=bool(settings.get("real", True)))


DESIGNS = [
    _design("twelve random orders of Clarke's objects", random_orders, count=12),
    _design("two random orders, with lost trials", random_orders, lost=True),
    _design("two random orders of simulated objects", random_orders, real=False),
    _design("observers who differ in which model suits them", suiting_different_observers),
    _design("one model is better on a third of the images", partly_by_size, planted=True),
]
