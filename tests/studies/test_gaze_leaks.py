"""No fit of the observer study or of `personalize` may see the test images, nor a generic one its observer."""

import numpy as np
import pandas as pd
import pytest
import torch

import saliency_torch as st
from saliency_torch.data import simulate
from saliency_torch.models import ExactFit, SampledFit, SVMFit
from saliency_torch.models.row_store import RowStore
from saliency_torch.studies.observers import study_observers
from saliency_torch.studies.personalize import fit as gaze_fit
from saliency_torch.studies.personalize import personalize
from saliency_torch.studies.scoring.held_out import HeldOutDeep
from saliency_torch.studies.train import train

RING_FITS = {"exact": ExactFit(), "sampled": SampledFit(), "svm": SVMFit()}
RING_MODELS = ["pooled", "pooled_undivided", "generic", "personal", "undivided", "no_face", "no_face_images"]
GAZE_MODELS = ["geometry_only", "generic", "personal_1", "personal_5", "personal_10", "personal_50", "personal_all"]


class ManyMaps(torch.nn.Module):
    """More maps than are kept, so that their principal components are fitted."""

    def forward(self, images):
        return torch.cat([(frequency * images).sin() for frequency in range(1, 8)], 1)


def with_other_test_gaze(dataset):
    """The same data, but that the fixations on the test images are fewer, and anywhere."""
    fixations = dataset.fixations
    is_test = dataset.folds(4, 0)[fixations.image] == 0
    height, width = dataset.stimuli[0].size
    fixations.loc[is_test, ["x", "y"]] = np.random.default_rng(0).uniform(0, (width, height), (is_test.sum(), 2))
    return dataset.replace(fixations=fixations[~is_test | (fixations.order < 9)])


def weights_of(results, model):
    weights = results.tables["weights"].query("model == @model").set_index(["observer", "ring", "feature"]).weight
    assert weights.any()
    return weights


@pytest.fixture(scope="module", params=RING_FITS)
def ring_results(request, workspace):
    """Before and after the change of the test gaze."""
    dataset = simulate(images=16, people=3, workspace=workspace)
    fit = RING_FITS[request.param]
    return [
        study_observers(data, fit, workspace, rings=3, subsets=2, cells=24)
        for data in (dataset, with_other_test_gaze(dataset))
    ]


def test_the_ring_edges_come_from_the_training_images(ring_results):
    before, after = ring_results
    assert torch.equal(before.models["pooled"].edges_px, after.models["pooled"].edges_px)
    assert after.headline.value < before.headline.value / 2


@pytest.mark.parametrize("model", RING_MODELS)
def test_ring_weights_come_from_the_training_images(ring_results, model):
    before, after = (weights_of(results, model) for results in ring_results)
    pd.testing.assert_series_equal(before, after)


def test_one_test_image_changes_no_score_on_another(simulated, workspace, scramble):
    """This covers `rings_only` and `swapped` too, whose weights are in no table."""
    changed = np.flatnonzero(simulated.folds(4, 0) == 0)[0]
    scrambled = scramble(simulated, np.arange(len(simulated.stimuli)) == changed)
    before, after = (
        study_observers(data, workspace=workspace, features=[torch.nn.Identity()], subsets=2, cells=12).scores
        for data in (simulated, scrambled)
    )
    is_changed = before.image == simulated.stimuli[changed].name
    pd.testing.assert_frame_equal(before[~is_changed], after[~is_changed], rtol=1e-9)
    assert (before.value != after.value).groupby(before.model).any().all()


def test_a_generic_ring_model_is_not_learned_from_its_own_observer(simulated, workspace):
    # Exchanging x and y keeps every saccade's length, and so the ring edges, which all observers share.
    fixations = simulated.fixations.query("x < 240")
    exchanged = fixations.copy()
    is_changed = fixations.observer == "3"
    exchanged.loc[is_changed, ["x", "y"]] = fixations.loc[is_changed, ["y", "x"]].to_numpy()
    results = [
        study_observers(simulated.replace(fixations=rows), None, workspace, rings=2, subsets=2, cells=24)
        for rows in (fixations, exchanged)
    ]

    def observers_changed(model):
        before, after = (weights_of(each, model) for each in results)
        return set((before - after)[lambda change: change.abs() > 1e-6].index.get_level_values("observer"))

    assert observers_changed("personal") == {"3"}
    assert observers_changed("generic") == set(simulated.observers) - {"3"}


def fit_gaze(dataset, workspace):
    split = gaze_fit.usable_saccades(dataset, seed=0)
    return gaze_fit.fit_models(dataset, split, [ManyMaps()], repeats=2, cells=12, workspace=workspace, seed=0)


@pytest.fixture(scope="module")
def gaze_fits(simulated, workspace):
    """Before and after the change of the test gaze."""
    return [fit_gaze(data, workspace) for data in (simulated, with_other_test_gaze(simulated))]


@pytest.mark.parametrize("part", ["projection", "center", "knots_px"])
def test_the_shared_predictors_come_from_the_training_images(gaze_fits, part):
    before, after = (getattr(fits.predictors, part) for fits in gaze_fits)
    assert torch.equal(before, after)


def test_the_priors_and_the_reliability_come_from_the_training_images(gaze_fits):
    before, after = (
        [fits.population, fits.reliability, *(fit.prior for fit in fits.by_observer.values())] for fits in gaze_fits
    )
    torch.testing.assert_close(before, after, atol=0, rtol=0)


@pytest.mark.parametrize("model", [*GAZE_MODELS, "swapped_10"])
def test_gaze_weights_come_from_the_training_images(gaze_fits, model):
    before, after = (torch.stack([fit.weights[model] for fit in fits.by_observer.values()]) for fits in gaze_fits)
    assert torch.equal(before, after)


@pytest.mark.parametrize("people", [5, 20], ids=["one at a time", "in folds"])
def test_a_prior_is_not_learned_from_its_own_observer(workspace, monkeypatch, people):
    dataset = simulate(images=12, people=people, workspace=workspace)
    draw_alternatives = gaze_fit.draw_alternatives

    def with_a_contrary_observer(training, *arguments):
        """The first observer likes all that they disliked. What all observers share stays as it was."""
        choices = draw_alternatives(training, *arguments)
        rows = torch.arange(len(training))
        terms = choices.terms[rows]
        terms[torch.tensor(training.observer_index.to_numpy() == 0)] *= -1
        return choices._replace(terms=RowStore.of([terms], rows))

    before = fit_gaze(dataset, workspace).by_observer
    monkeypatch.setattr(gaze_fit, "draw_alternatives", with_a_contrary_observer)
    after = fit_gaze(dataset, workspace).by_observer

    parts = {
        "generic": lambda fit: fit.weights["generic"],
        "geometry_only": lambda fit: fit.weights["geometry_only"],
        "mean": lambda fit: fit.prior.mean,
        "covariance": lambda fit: fit.prior.covariance,
    }
    for name, part in parts.items():
        changes = [(part(after[observer]) - part(before[observer])).norm() for observer in range(people)]
        # The search for a mode starts at the pooled one and stops within a tolerance, so the change is not zero.
        assert changes[0] < 0.2 * np.median(changes), name


def test_deep_features_that_saw_the_test_images_are_refitted(workspace, tiny_backbone):
    dataset = simulate(images=8, people=3, workspace=workspace)
    deep = train(dataset, st.DeepSaliency(tiny_backbone, None, 48), workspace, folds=2).models["deep"]
    rings = study_observers(dataset, workspace=workspace, features=[deep], rings=2, cells=12).models["pooled"]
    gaze = personalize(dataset, workspace, features=[deep], repeats=1, cells=12).models["population"]
    for refitted in (rings.layers[0], gaze.layers[0].deep):
        seen = HeldOutDeep(refitted, dataset, workspace, 0).seen
        assert seen.tolist() == (dataset.folds(4, 0) != 0).tolist()
