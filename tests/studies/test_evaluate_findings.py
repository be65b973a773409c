"""What `evaluate` concludes, with a few seeds of `scripts/check_false_positives.py`."""

import numpy as np
import pandas as pd
import pytest
import scipy.stats

from saliency_torch.data.dataset import Dataset
from saliency_torch.runtime.images import Stimulus
from saliency_torch.stats.paired import t_test
from saliency_torch.studies.evaluate import evaluate
from saliency_torch.studies.evaluate.comparisons import share_of_ceiling
from saliency_torch.studies.results import means_by
from saliency_torch.studies.scoring.trial_means import TrialMeans
from scripts.false_positives import evaluate as designs

MODELS = {"first": designs.Channel(0), "second": designs.Channel(1)}


def gain_test(results, model):
    return results.tests.query(f"comparison == '{model} vs center' and metric == 'ig'").iloc[0]


def test_a_gain_from_calibration_alone_is_no_finding(workspace):
    results = evaluate(designs.simulated(0, **designs.SHARP_CENTER), MODELS, workspace)
    for model, finding in zip(MODELS, results.report.findings[1:3], strict=True):
        assert gain_test(results, model).ci_low > 0
        assert gain_test(results, model).p > 0.05
        assert finding.startswith(f"{model} has no reliable gain")
        assert "A flat map gains" in finding
    between = results.tests.query("comparison == 'first vs second' and metric == 'ig'").iloc[0]
    assert between.p >= gain_test(results, "first" if between.difference > 0 else "second").p
    assert "better model's gain" in between.note
    assert "reaches" not in results.report.findings[-1]


def test_a_loss_from_calibration_is_no_finding(workspace):
    runs = [evaluate(designs.simulated(seed, spread=9, variety=0), MODELS["first"], workspace) for seed in range(3)]
    losses = [results for results in runs if gain_test(results, "channel").ci_high < 0]
    assert losses
    for results in losses:
        assert results.report.findings[0].startswith("channel has no reliable gain")


@pytest.fixture(scope="module")
def weak_map():
    """The map draws the gaze, but far less than the centre does."""
    return designs.simulated(0, pull=(0.8, 0), spread=0.15)


def test_the_gain_decides_and_only_the_ceilings_gain_is_shared_out(weak_map, workspace):
    results = evaluate(weak_map, MODELS, workspace)
    nss = means_by(results.scores, "image", "nss").mean()
    assert nss["first"] < nss["center"]
    _, first, second, human, ceiling = results.report.findings
    assert first.startswith("first predicts fixations better than a centre bias")
    assert "corrected p" in first
    assert second.startswith("second has no reliable gain")
    assert "%" not in human.replace("95% CI", "")

    gains = means_by(results.scores, "image", "ig").mean()
    assert gains["ceiling"] > max(gains["first"], gains["human"])
    assert "mixed with first," in ceiling
    assert f"first reaches {gains['first'] / gains['ceiling']:.0%} of the ceiling's gain (95% CI" in ceiling
    assert "not a bound" in ceiling


def test_one_observer_is_scored_and_nothing_is_concluded(weak_map, workspace):
    pooled = weak_map.replace(fixations=weak_map.table()[["image", "x", "y"]].assign(observer="all"), side_tables={})
    results = evaluate(pooled, MODELS, workspace, metric="cc")
    crossed = results.tests[results.tests.metric.isin(["nss", "auc", "sauc", "ig"])]
    assert crossed.p.isna().all()
    assert crossed.difference.notna().all()
    assert crossed.note.str.contains("1 observer").all()
    assert all("cannot tell" in finding for finding in results.report.findings[:3])
    assert "order by information gain" in results.report.findings[0]
    assert "nothing can be concluded about other people" in results.report.notices[-1]


def trials_of(values, pictures=None):
    """From each model's scores `(observers, images)`."""
    observer, image = np.indices(next(iter(values.values())).shape).reshape(2, -1)
    picture = image if pictures is None else pictures[image]
    trials = pd.DataFrame({"observer": observer, "image": image, "picture": picture, "fixations": 1})
    return TrialMeans(trials, pd.DataFrame({model: own.ravel() for model, own in values.items()}), "image")


def test_models_do_not_differ_where_observers_differ_in_which_suits_them():
    seeds = 12
    crossed = over_images = 0
    for seed in range(seeds):
        dataset = designs.simulated(seed, pull=(0.5, 0.5), taste=0.6, lost=0.6)
        rows = dataset.scored
        pixels = np.stack([stimulus.source for stimulus in dataset.stimuli]).astype(float)
        z_scores = scipy.stats.zscore(pixels, axis=(1, 2))[rows.image, rows.y.astype(int), rows.x.astype(int)]
        by_model = {"first": z_scores[:, 0], "second": z_scores[:, 1]}
        crossed += TrialMeans.of(dataset, by_model, "image").test(*by_model, family="", metric="nss").p < 0.05
        by_image = pd.DataFrame(by_model).groupby(rows.image).mean()
        over_images += t_test(by_image["first"], by_image["second"]).p < 0.05
    assert crossed <= scipy.stats.binom.ppf(0.99, seeds, 0.05) < over_images


def test_copies_count_in_the_mean_but_are_not_new_images():
    scores = np.random.default_rng(0).normal(size=(6, 10)) + np.arange(10)
    once = trials_of({"model": scores})
    twice = trials_of({"model": np.tile(scores, 2)}, pictures=np.arange(20) % 10)
    assert twice.interval("model") == pytest.approx(once.interval("model"))

    uneven = np.c_[scores, scores[:, -3:]]
    trials = trials_of({"model": uneven}, pictures=np.r_[:10, 7:10])
    assert trials.estimate(trials.scores.model).value == pytest.approx(uneven.mean())


def test_the_interval_of_a_share_covers_the_true_one():
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(100):
        ceiling = 2 + rng.normal(0, 0.3, (10, 1)) + rng.normal(0, 0.6, 30) + rng.normal(0, 0.5, (10, 30))
        model = 0.4 * ceiling + rng.normal(0, 0.1, (10, 1)) + rng.normal(0, 0.3, 30)
        low, high = share_of_ceiling(trials_of({"model": model, "ceiling": ceiling}), "model").interval
        covered += low < 0.4 < high
    assert 89 <= covered < 100
    assert share_of_ceiling(trials_of({"model": model, "ceiling": ceiling - 2}), "model") is None


def test_a_fold_with_no_other_observers_to_learn_from_gets_a_broad_kernel(workspace):
    rng = np.random.default_rng(0)
    stimuli = [Stimulus(f"{image}.png", rng.integers(256, size=(48, 64, 3), dtype=np.uint8)) for image in range(3)]
    x, y = rng.uniform(0, 48, (2, 80))
    rows = {"observer": np.repeat(list("abaa"), 20), "image": np.repeat([0, 0, 1, 2], 20), "x": x, "y": y}
    results = evaluate(Dataset("sparse", stimuli, pd.DataFrame(rows)), MODELS["first"], workspace)
    gains = results.scores.query("metric == 'ig'").groupby("model").value.mean()
    assert gains.ceiling == pytest.approx(gains.human, abs=1e-3)
    assert gains.human > -2
    assert "cannot tell" in results.report.findings[1]
