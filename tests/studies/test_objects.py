import dataclasses

import numpy as np
import pytest
import torch

import saliency_torch as st
from saliency_torch.data import Workspace, simulate
from saliency_torch.studies.objects import study_objects

MODELS = """saliency converted_max converted_mean converted_median converted_mode liu liu_sum color_histogram
center_bias object_overlay proto_objects random_order smallest_first human combined"""


@pytest.fixture(scope="module")
def small(workspace):
    return simulate(images=4, people=5, workspace=workspace)


def test_every_model_rule_and_object_is_there(small, device):
    results = study_objects(small, workspace=Workspace(device, progress=False), folds=2)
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
    results = study_objects(dataclasses.replace(small, outlines={}), st.GBVS(), workspace, folds=2, deep=deep)
    assert "proto-objects stand in" in results.report.notices[-1]
    assert set(results.tables["objects"].label) == {"proto-object"}


def test_an_image_without_outlines_scores_chance(small, workspace):
    some = dataclasses.replace(small, outlines=dict(list(small.outlines.items())[1:]))
    scores = study_objects(some, workspace=workspace, folds=2).scores
    assert set(scores.query("image == 'scene_001.png' and model == 'liu'").value) == {0.5}
