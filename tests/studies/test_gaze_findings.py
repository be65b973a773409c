"""The observer study and `personalize` find what is there, by its right name, and nothing else."""

import numpy as np
import pandas as pd
import pytest
import torch

from saliency_torch.data import simulate
from saliency_torch.stats.crossed import crossed_mean
from saliency_torch.studies.observers import study_observers
from saliency_torch.studies.observers.measures import HABITS
from saliency_torch.studies.scoring.saccade_comparisons import ModelScores
from scripts.false_positives import gaze
from scripts.false_positives.observers import landings_in, verdicts_on
from scripts.false_positives.personalize import p_values


@pytest.fixture(scope="module")
def scenes(simulated):
    return gaze.Simulation(simulated.stimuli, paths=gaze.PEOPLE)


@pytest.fixture
def draw(scenes):
    return lambda rng, planted="": scenes.draw(rng, len(scenes.stimuli), planted)


@pytest.fixture
def quick(workspace):
    return lambda dataset: study_observers(dataset, None, workspace, features=[torch.nn.Identity()], rings=2, cells=12)


def test_unequal_data_is_no_difference(draw, scenes):
    found = 0
    for seed, change in enumerate([gaze.own_halves, gaze.five_lose_trials, gaze.shorter_trials] * 3):
        rng = np.random.default_rng(seed)
        dataset = change(draw(rng), rng)
        verdicts = verdicts_on(dataset, landings_in(dataset, scenes.stimuli, scenes.features), seed)
        found += min(test.p_corrected for test in [*verdicts.observers.values(), *verdicts.groups.values()]) < 0.05
    assert found <= 2  # The binomial 99% bound.


@pytest.mark.parametrize(
    ("planted", "measure", "sign"),
    [("neglect", "horizontal", 1), ("centre", "eccentricity", -1), ("short", "amplitude", -1)],
)
def test_a_habit_is_found_and_not_taken_for_a_preference(draw, scenes, planted, measure, sign):
    dataset = draw(np.random.default_rng(0), planted)
    verdicts = verdicts_on(dataset, landings_in(dataset, scenes.stimuli, scenes.features), 0)
    assert sign * verdicts.groups[measure, "a", "b"].difference > 0
    for tests in (verdicts.observers, verdicts.groups):
        found = {test.metric for test in tests.values() if test.p_corrected < 0.05}
        assert measure in found
        assert found <= set(HABITS)


def test_the_report_says_which_group_favours_what(draw, workspace):
    results = study_observers(draw(np.random.default_rng(0), "intensity"), None, workspace, rings=2, cells=32)
    assert any("group 'b', group 'a' favours intensity more" in finding for finding in results.report.findings)
    means = results.tables["groups"].query("measure == 'intensity'").set_index("group")
    test = results.tests.set_index(["comparison", "metric"]).loc["a vs b", "intensity"].squeeze()
    assert means.ci_low["a"] > means.ci_high["b"]
    assert test.difference == pytest.approx(means["mean"]["a"] - means["mean"]["b"])
    assert "The groups" in [figure.title for figure in results.report.figures]


def test_group_means_are_those_of_the_trials(draw, quick):
    dataset = draw(np.random.default_rng(0), "short")
    means = quick(dataset).tables["groups"].query("measure == 'amplitude'").set_index("group")["mean"]
    saccades = dataset.saccades
    assert means.to_dict() == pytest.approx(
        saccades.length.groupby(saccades.observer.map(dataset.groups)).mean().to_dict()
    )


def test_groups_that_share_no_image_get_the_reason(draw, quick):
    rng = np.random.default_rng(0)
    results = quick(gaze.separate_halves(draw(rng), rng))
    assert not results.tests.family.str.startswith("group").any()
    assert any("'a' and 'b' cannot be told from the images" in finding for finding in results.report.findings)


def test_three_groups_are_compared_in_pairs_and_a_group_of_one_is_named(draw, quick):
    dataset = gaze.with_groups(draw(np.random.default_rng(0), "neglect"), list("aaaaaaabbbbcccd"))
    results = quick(dataset)
    p = results.tests.query("family == 'group pairs' and metric == 'horizontal'").set_index("comparison").p_corrected
    assert (p < 0.05).to_dict() == {"a vs b": True, "a vs c": True, "b vs c": False}
    assert any("A group of one" in finding and finding.endswith("'d'.") for finding in results.report.findings)


def test_a_lead_on_these_images_alone_is_no_finding(simulated):
    """Every observer gains the same from the model, but that gain is one draw for each image."""
    trials = simulated.table("trials")[["observer", "image", "trial"]].assign(metric="nss", fixations=10)
    rng = np.random.default_rng(0)
    by_image = rng.normal(size=len(simulated.stimuli))
    lead = (by_image - by_image.mean() + 0.1)[pd.factorize(trials.image)[0]] + rng.normal(0, 0.1, len(trials))
    scores = pd.concat([trials.assign(model="new", value=lead), trials.assign(model="old", value=0.0)])
    test = ModelScores(simulated, scores, "nss").compare("new", "old", "greater", "")
    assert test.extra["paper_p"] < 0.01 < 0.2 < test.p
    assert (test.ci_low, test.ci_high) == pytest.approx(crossed_mean(trials.assign(value=lead), "observer").interval)


def test_more_data_is_not_taken_for_something_personal(workspace):
    found = 0
    for seed in range(5):
        dataset = simulate(16, 4, difference=0, seed=seed, scene_seed=0, workspace=workspace)
        dataset = gaze.half_lose_trials(gaze.with_groups(dataset, list("aabb")), np.random.default_rng(seed))
        found += p_values(dataset, seed)["any finding"] < 0.05
    assert found <= 2  # The binomial 99% bound.
