import json

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch
from PIL import Image

import saliency_torch as st
from saliency_torch.data import Workspace, simulate
from saliency_torch.report.words import p_digits, say_number, say_p
from saliency_torch.runtime.images import Stimulus
from saliency_torch.stats.crossed import crossed_mean
from saliency_torch.studies.objects import study_objects

MODELS = """saliency converted_max converted_mean converted_median converted_mode liu liu_sum color_histogram
center_bias object_overlay proto_objects random_order smallest_first human combined"""


@pytest.fixture(scope="module")
def small(workspace):
    return simulate(images=4, people=5, workspace=workspace)


@pytest.fixture(scope="module")
def on_cpu(small):
    return study_objects(small, workspace=Workspace("cpu", progress=False), folds=2)


@pytest.mark.cuda
def test_a_gpu_gives_the_cpus_scores_and_the_same_ones_again(small, on_cpu):
    first, second = (study_objects(small, workspace=Workspace("cuda", progress=False), folds=2) for _ in range(2))
    for name, table in first.tables.items():
        pd.testing.assert_frame_equal(table, second.tables[name], check_exact=True)
    means = [results.scores.groupby("model").value.mean() for results in (first, on_cpu)]
    np.testing.assert_allclose(*means, atol=0.01)


def test_every_model_rule_and_object_is_there(small, on_cpu):
    results = on_cpu
    assert set(results.scores.model) == set(MODELS.split())
    assert len(results.tests) == 2 * 15 * 14 // 2
    auc = results.tables["auc_by_rule"].groupby(["rule", "model"]).auc.mean()
    assert auc["paper", "saliency"] == auc["no_stop", "saliency"] > auc["common_stop", "saliency"]
    assert auc["paper", "liu"] == auc["common_stop", "liu"]
    assert auc["paper", "combined"] > 0.6
    roc = results.tables["roc"]
    assert np.trapezoid(roc.converted_mean, roc.share_of_image) == pytest.approx(
        auc["paper", "converted_mean"], abs=0.005
    )
    listed, outlines = results.tables["objects"].query("image == 'scene_002.png'"), small.outlines["scene_002.png"]
    assert listed.label.tolist() == [outline.label for outline in outlines]
    image = torch.from_numpy(small.stimuli[1].source).permute(2, 0, 1)[None] / 255
    for model in ("converted_mean", "liu", "liu_sum", "color_histogram", "center_bias"):
        expected = st.objects.score_objects(image, [[outline.shape for outline in outlines]], model)[0][0]
        np.testing.assert_allclose(listed[model], expected, rtol=0.01)


def test_proto_objects_stand_in_and_the_deep_map_can_join(small, workspace, tiny_backbone):
    deep = st.DeepSaliency(tiny_backbone, None, 48)
    results = study_objects(small.replace(outlines={}), st.GBVS(), workspace, folds=2, deep=deep)
    assert "proto-objects stand in" in results.report.notices[-1]
    assert set(results.tables["objects"].label) == {"proto-object"}


def test_the_converted_models_can_pool_a_deep_map(small, workspace, tiny_backbone):
    deep = st.DeepSaliency(tiny_backbone, None, 48)
    torch.nn.init.normal_(deep.readout.last.weight, std=0.1)
    listed = study_objects(small, deep, workspace, folds=2).tables["objects"].query("image == 'scene_002.png'")
    image = torch.from_numpy(small.stimuli[1].source).permute(2, 0, 1)[None] / 255
    shapes = [outline.shape for outline in small.outlines["scene_002.png"]]
    expected, _ = st.objects.score_objects(image, [shapes], "converted_mean", layer=deep)
    assert expected.std() > 0.01
    np.testing.assert_allclose(listed.converted_mean, expected[0], atol=0.005)


def test_each_image_is_decoded_once(small, workspace, monkeypatch):
    decoded = []
    decode_into = Stimulus.decode_into

    def counted(stimulus, *arguments):
        decoded.append(stimulus)
        return decode_into(stimulus, *arguments)

    monkeypatch.setattr(Stimulus, "decode_into", counted)
    study_objects(small, st.IttiKoch(), workspace, folds=2)
    assert [decoded.count(stimulus) for stimulus in small.stimuli] == [1, 1, 1, 1]


def test_an_image_without_outlines_scores_chance(small, workspace):
    some = small.replace(outlines=dict(list(small.outlines.items())[1:]))
    scores = study_objects(some, workspace=workspace, folds=2).scores
    assert set(scores.query("image == 'scene_001.png' and model == 'liu'").value) == {0.5}


def test_the_overlays_scores_are_the_aucs_of_its_maps(small, on_cpu):
    factors = json.loads(on_cpu.report.notes[-1].partition("were ")[2].rstrip("."))
    for image, (stimulus, fold) in enumerate(zip(small.stimuli, small.folds(2, 0), strict=True)):
        regions = st.objects.Regions([[outline.shape for outline in small.outlines[stimulus.name]]], stimulus.size)
        overlay = st.objects.object_overlay(regions.boxes, stimulus.size, factors[fold])
        points = torch.tensor(small.scored.loc[small.scored.image == image, ["x", "y"]].to_numpy())
        trials = on_cpu.scores[(on_cpu.scores.model == "object_overlay") & (on_cpu.scores.image == stimulus.name)]
        expected = st.metrics.auc(overlay, points[None]).item()
        assert np.average(trials.value, weights=trials.fixations) == pytest.approx(expected, abs=1e-5)


def test_one_observer_on_images_of_several_sizes(tmp_path, workspace):
    rng = np.random.default_rng(0)
    for name, size in enumerate([(40, 60), (50, 30), (40, 60)]):
        Image.fromarray(rng.integers(0, 256, (*size, 3), np.uint8)).save(tmp_path / f"{name}.png")
    x, y = rng.uniform(0, 30, (2, 12))
    images = np.repeat(["0.png", "1.png", "2.png"], [3, 4, 5])
    pd.DataFrame({"observer": "ann", "image": images, "x": x, "y": y}).to_csv(tmp_path / "fixations.csv", index=False)
    results = study_objects(st.data.load_files(tmp_path, tmp_path / "fixations.csv"), workspace=workspace)
    assert set(results.scores.model) == set(MODELS.split()) - {"human"}
    assert results.scores.query("model == 'combined'").fixations.tolist() == [3, 4, 5]
    assert results.tables["objects"].image.is_monotonic_increasing
    for name, listed in results.tables["objects"].groupby("image"):
        image = st.data.read_image(tmp_path / name)
        regions = st.objects.Regions(st.objects.proto_objects(image)[0], image.shape[-2:])
        points = torch.tensor(np.c_[x, y][images == name])[None]
        assert listed.area.tolist() == regions.areas[0].tolist()
        assert listed.fixations.tolist() == regions.count_points(points)[0].tolist()
    assert set(results.tests.note) == {
        "Not tested: the data has 1 observer, and so says nothing about other observers."
    }
    assert "cannot be tested against" in results.report.findings[0]


def test_the_numbers_come_without_a_chart_or_a_picture(small, workspace, monkeypatch):
    def refuse(*_, **__):
        raise AssertionError("something was drawn")

    with monkeypatch.context() as patched:
        patched.setattr("saliency_torch.report.pictures.thumbnail", refuse)
        patched.setattr("saliency_torch.report.svg.Panel.add", refuse)
        results = study_objects(small, workspace=workspace, folds=2)
    scenes = [figure for figure in results.report.figures if figure.pictures]
    assert [(scene.title, len(scene.pictures)) for scene in scenes] == [("scene_001.png", 8), ("scene_003.png", 8)]


def test_the_report_shows_the_tests_as_they_are_corrected_in_the_whole_table(on_cpu):
    test = on_cpu.tests.query("family == 'paper' and comparison == 'saliency vs converted_mean'").iloc[0]
    assert say_p(test.p_corrected, corrected=True) in on_cpu.report.findings[0]
    _, main, replication = on_cpu.report.tables
    assert "Dziemianko" in replication.title
    for table, p in ((main, test.p_corrected), (replication, test.paper_p_corrected)):
        row = table.rows.query("Comparison == 'mean saliency vs pixel saliency'").iloc[0]
        assert row["Corrected p"] == p_digits(p)


def test_the_tests_go_over_observers_and_images_with_the_papers_anova_beside_them(on_cpu):
    test = on_cpu.tests.query("family == 'paper' and comparison == 'saliency vs converted_mean'").iloc[0]
    aucs = on_cpu.tables["auc_by_rule"].query("rule == 'paper'").pivot(index="observer", columns="model").auc
    assert test.difference == pytest.approx(aucs.saliency.mean() - aucs.converted_mean.mean())
    over_observers = scipy.stats.ttest_rel(aucs.saliency, aucs.converted_mean)
    assert (test.paper_statistic, test.paper_p) == pytest.approx((over_observers.statistic**2, over_observers.pvalue))

    trials = on_cpu.scores.pivot(index=["observer", "image"], columns="model").value
    differences = (trials.saliency - trials.converted_mean).reset_index(name="value")
    assert test.p == pytest.approx(crossed_mean(differences, over="observer").p())


def test_the_report_says_how_much_of_the_centre_bias_is_size_and_uses_no_ids(on_cpu):
    objects = on_cpu.tables["objects"].query("area > 0")
    rho = np.mean([scipy.stats.spearmanr(own.center_bias, own.area).statistic for _, own in objects.groupby("image")])
    [finding] = [finding for finding in on_cpu.report.findings if "with area" in finding]
    assert f"ρ = {say_number(rho)} within an image" in finding
    assert f"ρ = {say_number(scipy.stats.spearmanr(objects.center_bias, objects.area).statistic)} over all" in finding
    assert ("mostly object size" in finding) == (rho < -0.71)
    assert "smallest first" in finding
    page = on_cpu.report.html({})
    assert not [model for model in MODELS.split() if "_" in model and f"{model} " in page]


def test_two_showings_of_an_image_are_two_trials(small, workspace, on_cpu):
    first = small.table()
    again = first.query("observer == '1' and image == 'scene_002.png'").assign(trial=99)
    twice = small.replace(fixations=pd.concat([first, again]), side_tables={})
    scores = study_objects(twice, workspace=workspace, folds=2).scores
    assert len(scores) == len(on_cpu.scores) + len(MODELS.split())

    by_trial = scores.query("observer == '1' and image == 'scene_002.png'").pivot(index="model", columns="trial")
    assert (by_trial.fixations == again.scored.sum()).all(axis=None)
    np.testing.assert_allclose(by_trial.value.iloc[:, 0], by_trial.value[99], atol=1e-6)
    # The observer's other showing is not among "the others".
    once = on_cpu.scores.query("observer == '1' and image == 'scene_002.png' and model == 'human'").value.item()
    assert by_trial.value.loc["human", 99] == pytest.approx(once, abs=1e-3)
