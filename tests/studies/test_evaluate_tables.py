"""Several models in one run, repeated showings, `fixation_scores.csv`, and numbers without a report."""

import gc
import weakref

import numpy as np
import pandas as pd
import pytest
import scipy.stats
import torch

import saliency_torch as st
from saliency_torch.data import Workspace, simulate
from saliency_torch.report import pictures
from saliency_torch.report.spreadsheets import read_scores
from saliency_torch.report.words import model_label, say_number
from saliency_torch.runtime.readers import Reader
from saliency_torch.stats.crossed import crossed_mean
from saliency_torch.studies.evaluate import evaluate
from saliency_torch.studies.evaluate.names import name_models
from saliency_torch.studies.results import means_by


class Channel(torch.nn.Module):
    def __init__(self, index=0):
        super().__init__()
        self.index = index

    def forward(self, images):
        return images[:, self.index, None]


@pytest.fixture(scope="module")
def small(workspace):
    return simulate(images=5, people=3, fixations=6, workspace=workspace)


@pytest.fixture(scope="module")
def models():
    return {"gbvs": st.GBVS(), "channel": Channel(0), "channel_2": Channel(2)}


@pytest.fixture(scope="module")
def together(small, models, workspace):
    return evaluate(small, list(models.values()), workspace, folds=2)


def assert_same_rows(actual, expected):
    pd.testing.assert_frame_equal(actual.reset_index(drop=True), expected.reset_index(drop=True), check_exact=True)


def test_each_of_several_models_gets_the_numbers_that_it_gets_alone(small, models, together, workspace):
    assert together.scores.model.unique().tolist() == [*models, "center", "human", "ceiling"]
    assert together.headline.model == "gbvs"
    for name, model in models.items():
        alone = evaluate(small, model, workspace, folds=2, name=name)
        own = f"model in ('{name}', 'center', 'human')"
        assert_same_rows(together.scores.query(own), alone.scores.query(own))
        by_fixation = alone.tables["fixation_scores"].drop(columns=["ceiling_value", "ceiling_ig"])
        assert_same_rows(together.tables["fixation_scores"][by_fixation.columns], by_fixation)
        tests = together.tests[together.tests.family.str.startswith(f"{name} against baselines")]
        assert_same_rows(tests.drop(columns="family"), alone.tests.drop(columns="family"))


def test_several_models_are_tested_against_each_other_and_all_reported(together, models):
    between = together.tests.query("family == 'between models' and metric == 'nss'")
    assert between.comparison.tolist() == ["gbvs vs channel", "gbvs vs channel_2", "channel vs channel_2"]
    by_image = means_by(together.scores, "image", "nss")
    by_trial = together.scores.query("metric == 'nss'").pivot(index=["observer", "image"], columns="model").value
    for test in between.itertuples():
        first, second = test.comparison.split(" vs ")
        assert test.difference == pytest.approx(by_image[first].mean() - by_image[second].mean())
        assert test.p == pytest.approx(crossed_mean((by_trial[first] - by_trial[second]).reset_index(name="value")).p())

    [test, *_] = together.tests.query("family == 'between models, over images alone' and metric == 'cc'").itertuples()
    correlations = means_by(together.scores, "image", "cc")
    assert test.p == pytest.approx(scipy.stats.ttest_rel(correlations.gbvs, correlations.channel).pvalue, rel=1e-4)

    report = together.report
    ranked = by_image[list(models)].mean().sort_values(ascending=False)
    assert (
        ", ".join(f"{model_label(name)} {say_number(mean, 3)}" for name, mean in ranked.items()) in report.findings[0]
    )
    assert [finding.split()[0] for finding in report.findings[1:4]] == ["GBVS", "channel", "channel_2"]
    assert {f"Worst images for {model_label(name)}" for name in models} < {figure.title for figure in report.figures}


def test_several_models_share_one_pass_over_the_images(small, workspace, monkeypatch):
    passes = []
    stream = Workspace.stream

    def counted(self, requests, *arguments, **settings):
        passes.append(len(requests))
        return stream(self, requests, *arguments, **settings)

    monkeypatch.setattr(Workspace, "stream", counted)
    evaluate(small, [Channel(0), Channel(1)], workspace, folds=2)
    assert passes == [2]


def test_models_get_distinct_names():
    a, b = Channel(0), Channel(1)
    assert name_models((a, b), None) == {"channel": a, "channel_2": b}
    assert name_models([a], "mine") == {"mine": a}
    assert list(name_models({"human": a, "human_model": b, 3: a}, None)) == ["human_model_2", "human_model", "3"]
    assert list(name_models(a, "ceiling")) == ["ceiling_model"]
    assert list(name_models(torch.nn.Sequential(a, b), None)) == ["sequential"]
    assert list(name_models(torch.nn.ModuleList([a, b]), None)) == ["module_list"]
    for wrong, name in [([], None), ("gbvs", None), ([a, [b]], None), (Channel, None), ([a, b], "x"), ({"a": a}, "x")]:
        with pytest.raises(ValueError, match=r"`model`|`name`"):
            name_models(wrong, name)


@pytest.mark.parametrize("second", [7, "again"])
def test_two_showings_are_two_rows_and_neither_predicts_the_other(small, workspace, second, tmp_path):
    rows = small.table().assign(trial=1).astype({"trial": type(second)})
    repeat = rows.query("observer == '1'").assign(trial=second)
    twice = small.replace(fixations=pd.concat([rows, repeat]), side_tables={})
    results = evaluate(twice, Channel(), workspace, folds=2)

    own = results.scores.query("model == 'human' and observer == '1' and metric == 'nss'")
    assert own.groupby("trial").fixations.apply(list).to_dict() == {rows.trial[0]: [6] * 5, second: [6] * 5}
    assert results.scores.trial.isna().equals(results.scores.observer == "all")
    results.save(tmp_path)
    assert_same_rows(read_scores(tmp_path / "scores.csv"), results.scores)
    assert set(pd.read_csv(tmp_path / "scores.csv", dtype=str).trial.dropna()) == {"1", str(second)}

    # The fits for the first image's fold do not see that image, so only its map could tell where the repeat lies.
    repeat.loc[repeat.image == rows.image[0], ["x", "y"]] /= 4
    moved = evaluate(twice.replace(fixations=pd.concat([rows, repeat])), Channel(), workspace, folds=2)
    before, after = (each.tables["fixation_scores"] for each in (results, moved))
    change = (after.human_ig - before.human_ig).abs()[(before.image == rows.image[0]) & (before.trial != second)]
    assert change[before.observer == "1"].max() < 1e-5
    assert change[before.observer != "1"].max() > 0.1

    alone = twice.select("observer == '1'")
    assert "human" not in set(evaluate(alone, Channel(), workspace, folds=2).scores.model)


def test_fixation_scores_hold_each_map_at_each_fixation(small, together):
    table = together.tables["fixation_scores"]
    data = small.table()
    pd.testing.assert_frame_equal(table[data.columns], data)
    scores = table.drop(columns=data.columns)
    *names, _ = together.scores.model.unique()
    columns = [f"{name}_{suffix}" for name in names for suffix in ("value", "nss", "ig")]
    assert list(scores) == [*columns, "ceiling_value", "ceiling_ig"]
    assert scores[~table.scored].isna().all(axis=None)
    assert scores[table.scored].notna().all(axis=None)

    scored = table[table.scored]
    for stimulus in small.stimuli:
        rows = scored[scored.image == stimulus.name]
        blue = stimulus.source[..., 2] / 255
        values = blue[rows.y.astype(int), rows.x.astype(int)]
        np.testing.assert_allclose(rows.channel_2_value, values, atol=1e-6)
        np.testing.assert_allclose(rows.channel_2_nss, (values - blue.mean()) / blue.std(), atol=1e-4)
    np.testing.assert_allclose(scored.human_ig, np.log2(scored.human_value / scored.center_value), atol=1e-4)

    by_trial = scored.groupby(["observer", "image", "trial"])
    for (name, metric), rows in together.scores.query("metric in ('nss', 'ig')").groupby(["model", "metric"]):
        expected = rows.set_index(["observer", "image", "trial"]).value.sort_index()
        np.testing.assert_allclose(by_trial[f"{name}_{metric}"].mean(), expected, atol=1e-5)


def test_fixation_scores_keep_own_columns_exactly(small, workspace, tmp_path):
    rows = small.table()
    rows["channel_nss"] = 1_700_000_000_000.25 + np.arange(len(rows))
    rows["channel_nss_own"] = -1
    rows["=task"] = pd.Series("search", rows.index).where(rows.order > 1)
    results = evaluate(small.replace(fixations=rows, side_tables={}), Channel(), workspace, folds=2)
    results.save(tmp_path)

    written = pd.read_csv(tmp_path / "fixation_scores.csv", dtype=str, keep_default_na=False)
    assert written.channel_nss_own_2.astype(float).equals(rows.channel_nss)
    assert written.x.astype(float).equals(rows.x)
    assert set(written.channel_nss_own) == {"-1"}
    assert set(written["'=task"]) == {"search", "NA"}
    assert set(written.scored) == {"TRUE", "FALSE"}
    assert set(written.channel_nss[~rows.scored]) == {""}
    assert "channel_nss_own_2" in results.report.notices[-1]


def test_results_draw_nothing_until_asked_and_outlive_the_workspace(small, monkeypatch):
    def count_readers():
        gc.collect()
        return sum(type(thing) is Reader for thing in gc.get_objects())

    readers = count_readers()
    workspace = Workspace("cpu", progress=False)
    is_alive = weakref.ref(workspace)
    with monkeypatch.context() as patch:
        patch.delattr(pictures, "thumbnail")
        results = evaluate(small, Channel(), workspace, folds=2)
    del workspace
    assert count_readers() == readers
    assert is_alive() is None
    assert [len(figure.pictures) for figure in results.report.figures] == [0, 2, 2]
