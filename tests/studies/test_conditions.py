"""The measures against plain definitions, planted effects, and designs with nothing to find."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
import scipy.spatial
import scipy.stats
from matplotlib.path import Path

import saliency_torch as st
from saliency_torch.data import Dataset, Stimulus, load_files, simulate
from saliency_torch.stats.crossed import crossed_mean
from saliency_torch.studies.conditions import study_conditions
from saliency_torch.studies.conditions.agreement import measure_agreement
from saliency_torch.studies.conditions.design import find_design
from saliency_torch.studies.evaluate import evaluate
from scripts.false_positives import conditions as designs

MODEL = st.MultiscaleContrast()
TRIAL = ["observer", "image", "trial"]


@pytest.fixture(scope="module")
def dataset(workspace):
    return simulate(images=12, people=10, condition=1.0, workspace=workspace)


@pytest.fixture(scope="module")
def results(dataset, workspace):
    return study_conditions(dataset, "condition", MODEL, workspace)


def test_measures_are_as_defined(dataset, results):
    table = dataset.table()
    for _, row in results.tables["measures"].sample(12, random_state=0).iterrows():
        on_image = table[table.image == row.image]
        path = on_image[on_image.observer == row.observer]
        points = path[["x", "y"]].to_numpy()[1:]
        offsets = (points - (160, 120)) / 10
        peers = on_image[on_image.scored & (on_image.condition == row.condition) & (on_image.observer != row.observer)]
        expected = {
            "fixations": 12,
            "duration": path.duration[1:].mean(),
            "amplitude": np.hypot(path.x.diff(), path.y.diff()).mean() / 10,
            "eccentricity": np.linalg.norm(offsets, axis=1).mean(),
            "horizontal": offsets[:, 0].mean(),
            "vertical": offsets[:, 1].mean(),
            "spread": scipy.spatial.distance.pdist(offsets).mean(),
            "agreement": np.exp(-scipy.spatial.distance.cdist(points, peers[["x", "y"]], "sqeuclidean") / 200).mean(),
            "faces": np.nan,
            "region_disc": np.nan,
        }
        centres = np.floor(points) + 0.5
        for box in next(stimulus for stimulus in dataset.stimuli if stimulus.name == row.image).faces:
            expected["faces"] = ((centres >= box[:2]) & (centres < box[2:])).all(1).mean()
        discs = [outline.shape.polygons[0] for outline in dataset.outlines[row.image] if outline.label == "disc"]
        if discs:
            expected["region_disc"] = np.any([Path(disc).contains_points(centres) for disc in discs], 0).mean()
        assert row[list(expected)].to_dict() == pytest.approx(expected, rel=1e-4, nan_ok=True)


def test_saliency_is_that_of_evaluate(dataset, results, workspace):
    scores = evaluate(dataset, MODEL, workspace).scores.query("model == 'multiscale_contrast'")
    measures = results.tables["measures"].set_index(TRIAL)
    for metric in ("nss", "ig"):
        np.testing.assert_allclose(measures[metric], scores[scores.metric == metric].value, atol=1e-6)

    table = evaluate(dataset, MODEL, workspace).tables["fixation_scores"].query("order == 3 and condition == 'control'")
    point = results.tables["time_course"].query("along == 'order' and position == 3 and level == 'control'").iloc[0]
    assert point.ci_low < point.nss == pytest.approx(table.multiscale_contrast_nss.mean(), abs=1e-5)


def test_planted_effects_are_found_and_said_with_their_direction(results, tmp_path):
    tests = results.tests.set_index("metric")
    means = results.tables["levels"].set_index(["metric", "level"])["mean"]
    assert set(tests.comparison) == {"control vs treatment"}
    assert means["duration", "treatment"] / means["duration", "control"] == pytest.approx(2, rel=0.1)
    assert tests.difference.duration == pytest.approx(means["duration", "control"] - means["duration", "treatment"])
    assert tests.p.fixations == 1

    findings = " ".join(results.report.findings)
    assert "within observers and within images" in findings
    assert "fixation duration is shorter for control than for treatment" in findings
    assert "saccade amplitude is longer for control than for treatment" in findings
    results.save(tmp_path)
    assert list(pd.read_csv(tmp_path / "measures.csv"))[:5] == [*TRIAL, "condition", "fixations"]


def test_a_slope_is_recovered_and_its_heat_map_says_where(simulated, workspace):
    observers = simulated.table("observers").assign(age=[20, 24, 31, 38, 45, 52, 60, 71])
    fixations = simulated.fixations
    years = fixations.observer.map(observers.set_index("observer").age) - 20
    fixations = fixations.assign(x=fixations.x / 2 + 3 * years, duration=np.nan, onset=np.nan)
    aged = simulated.replace(fixations=fixations, side_tables={"observers": observers})
    results = study_conditions(aged, "age", MODEL, workspace, measures=["horizontal", "duration", "heat_map"])

    tests = results.tests.set_index("metric")
    assert tests.comparison.tolist() == ["slope of age"] * 3
    assert tests.ci_low.horizontal < 0.3 < tests.ci_high.horizontal
    assert tests.difference.horizontal == pytest.approx(0.3, rel=0.1)
    assert results.tables["measures"].duration.isna().all() and np.isnan(tests.p.duration)
    assert "the data has no durations" in " ".join(results.report.notices)
    _, position, heat_map = results.report.findings
    assert "further right as age rises" in position
    assert "less looking around the left" in heat_map or "more looking around the right" in heat_map


def test_periods_are_compared_but_not_by_their_number_of_fixations(dataset, workspace):
    results = study_conditions(dataset, "order", MODEL, workspace, split=4, labels=1)
    tests = results.tests.set_index("metric")
    assert results.tables["measures"].order.tolist() == ["order below 4", "order from 4"] * 120
    assert np.isnan(tests.p.fixations) and "period's length" in tests.note.fixations
    assert tests.index.str.startswith("region_").sum() == 1
    assert "within trials" in results.report.findings[0]


def test_the_study_runs_without_the_detectors_weights(dataset, workspace, monkeypatch):
    def no_weights(*_):
        raise FileNotFoundError("No weights.")

    monkeypatch.setattr(st.FaceMap, "detect", no_weights)
    stimuli = [dataclasses.replace(stimulus, faces=None) for stimulus in dataset.stimuli]
    trials = dataset.table("trials").rename(columns={"condition": "spread"})
    trials["spread"] = trials.spread.map({"control": "center", "treatment": "faces"})  # Also the ids of models.
    unknown = dataset.replace(stimuli=stimuli, side_tables={"trials": trials})
    results = study_conditions(unknown, "spread", MODEL, workspace, labels=0)
    assert results.tables["measures"].faces.isna().all()
    assert set(results.tables["measures"].spread_own) == {"center", "faces"}
    assert "center vs faces" in results.report.html({})
    assert "Looking at faces was not measured. No weights." in results.report.notices


def wandering(groups, lengths, images, seed, observer_sd=0.0):
    """Gaze that drifts about each image's centre in the same way for everyone, but for each observer's scatter."""
    rng = np.random.default_rng(seed)
    stimuli = [Stimulus(f"{image}", rng.integers(0, 255, (100, 100, 3), np.uint8)) for image in range(images)]
    points = rng.normal(size=(images, len(groups), max(lengths), 2))
    for step in range(1, max(lengths)):
        points[:, :, step] = 0.8 * points[:, :, step - 1] + 0.6 * points[:, :, step]
    points *= 10 * np.exp(rng.normal(0, observer_sd, (len(groups), 1, 1)))
    image, observer, step = np.indices(points.shape[:3]).reshape(3, -1)
    x, y = (50 + points.reshape(-1, 2)).clip(0, 99).T
    rows = pd.DataFrame({"observer": observer, "image": image, "x": x, "y": y, "own": np.array(groups)[observer]})
    return Dataset("wandering", stimuli, rows[step < np.array(lengths)[observer]], pixels_per_degree=10)


def test_more_observers_and_longer_trials_raise_neither_agreement_nor_spread(workspace):
    dataset = wandering(["few"] * 5 + ["many"] * 20, [6] * 5 + [30] * 20, images=60, seed=0)
    levels = study_conditions(dataset, "own", MODEL, workspace, faces=False).tables["levels"]
    means = levels.set_index(["metric", "level"])["mean"]
    for metric in ("agreement", "spread"):
        assert means[metric, "many"] == pytest.approx(means[metric, "few"], rel=0.06)


def test_pseudo_values_give_agreement_its_true_standard_error():
    """The error of the trials' own values is half of it."""
    estimates = []
    for seed in range(40):
        dataset = wandering(["a", "b"] * 10, [10] * 20, images=6, seed=seed, observer_sd=0.6)
        design = find_design(dataset, "own")
        agreement = measure_agreement(dataset, design)
        estimates.append(crossed_mean(design.rows.assign(value=agreement.pseudo_values)))
    true_error = np.std([estimate.value for estimate in estimates], ddof=1)
    assert np.mean([estimate.error for estimate in estimates]) == pytest.approx(true_error, rel=0.3)


@pytest.mark.parametrize("assign", [designs.own_halves, designs.lost_trials])
def test_null_designs_give_few_findings(assign):
    p_values = pd.DataFrame([designs.p_values(designs.simulated, assign, seed) for seed in range(10)])
    assert (p_values < 0.05).sum().max() <= scipy.stats.binom.ppf(0.99, 10, 0.05)


def test_the_tasks_of_taskvis_look_at_different_places(real_data, workspace):
    folder = real_data / "taskvis"
    dataset = load_files(folder / "images", folder / "fixations.csv", trials=folder / "trials.csv")
    results = study_conditions(dataset, "task", workspace=workspace, faces=False)
    assert len(results.tables["measures"]) == 731 and results.tables["measures"].duration.isna().all()
    assert (results.tests.query("metric == 'separation'").p_corrected < 0.01).tolist() == [True] * 3
