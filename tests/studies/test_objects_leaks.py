"""No fit of the object study sees the fold that it is scored on.

Two data sets differ only in the fixations on one fold's images, bar one: the probe. The probe's scores must not
differ, and those of the other fold, whose fits do see the change, must.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import saliency_torch as st
from saliency_torch.data import simulate
from saliency_torch.studies.objects import study_objects
from saliency_torch.studies.scoring.held_out import HeldOutDeep, HeldOutMaps

FOLDS = 2
SEED = 0


class Variants(NamedTuple):
    datasets: list
    probe: int
    other_fold: np.ndarray


def aimed_at_objects(dataset, images, scatter_px):
    """The fixations on `images` go to their objects' centres, give or take `scatter_px`."""
    rng = np.random.default_rng(0)
    fixations = dataset.fixations
    for image in images:
        stimulus = dataset.stimuli[image]
        shapes = [outline.shape for outline in dataset.outlines[stimulus.name]]
        centres = st.objects.Regions([shapes], stimulus.size).centroids[0].double().numpy()
        rows = fixations.image == image
        points = rng.normal(rng.choice(centres, rows.sum()), scatter_px)
        fixations.loc[rows, ["x", "y"]] = points % stimulus.size[::-1]
    return dataset.replace(fixations=fixations)


@pytest.fixture(scope="module")
def variants(workspace):
    dataset = simulate(images=6, people=5, workspace=workspace)
    folds = dataset.folds(FOLDS, SEED)
    probe, *moved = np.flatnonzero(folds == 0)
    dataset = aimed_at_objects(dataset, range(6), scatter_px=6)
    datasets = [aimed_at_objects(dataset, moved, scatter_px) for scatter_px in (1, 40)]
    return Variants(datasets, probe, np.flatnonzero(folds == 1))


@pytest.fixture(scope="module")
def trained(variants, tiny_backbone, workspace):
    """For each data set, a deep model that was trained on all of it."""
    untrained = st.DeepSaliency(tiny_backbone, None, 48)
    everything = np.ones(6, bool)
    return [HeldOutDeep(untrained, dataset, workspace, SEED).train(everything) for dataset in variants.datasets]


@pytest.fixture(scope="module")
def studied(variants, trained, workspace):
    pairs = zip(variants.datasets, trained, strict=True)
    return [study_objects(dataset, deep, workspace, SEED, folds=FOLDS, deep=deep) for dataset, deep in pairs]


def assert_only_the_other_fold_changes(variants, first, second):
    """`first` and `second` hold a value for each of some rows, and are indexed by the rows' images."""
    names = pd.Index([stimulus.name for stimulus in variants.datasets[0].stimuli])
    changes = (first - second).abs()
    assert changes[names[variants.probe]].max() < 1e-5
    assert changes[names[variants.other_fold]].max() > 1e-3


@pytest.mark.parametrize("model", ["object_overlay", "combined"])
def test_a_fitted_map_does_not_see_its_fold(variants, studied, model):
    """`combined` would show a leak in its own network, or in the deep readout whose map it reads."""
    aucs = [results.scores[results.scores.model == model].set_index("image").value for results in studied]
    assert_only_the_other_fold_changes(variants, *aucs)


def test_the_pooled_deep_map_does_not_see_its_fold(variants, studied):
    scores = [np.log(results.tables["objects"].set_index("image").converted_mean) for results in studied]
    assert_only_the_other_fold_changes(variants, *scores)


def test_a_readout_that_is_trained_for_every_fold_does_not_see_it(variants, trained, workspace):
    maps = []
    for dataset, deep in zip(variants.datasets, trained, strict=True):
        held_out = HeldOutMaps(deep, dataset, workspace, dataset.folds(FOLDS, SEED), SEED, refit=True)
        maps.append(held_out.batch(range(6)).log())
    changes = (maps[0] - maps[1]).abs().amax((1, 2, 3))
    assert changes[variants.probe] < 1e-5
    assert changes[variants.other_fold].min() > 1e-3
