import sys

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import saliency_torch as st
from saliency_torch.data import MapFolder, Workspace, load_osie, read_image, simulate
from saliency_torch.layers.deep import fingerprints
from saliency_torch.studies.evaluate import evaluate
from saliency_torch.studies.observers import study_observers
from saliency_torch.studies.scoring.held_out import HeldOutDeep
from saliency_torch.studies.train import train


@pytest.fixture(scope="module")
def small(workspace):
    return simulate(images=8, people=5, workspace=workspace)


@pytest.fixture(scope="module")
def results(small, workspace):
    return evaluate(small, st.GBVS(), workspace)


def test_scores_hold_every_model_trial_and_metric(small, results):
    scores = results.scores
    assert list(scores) == ["model", "observer", "image", "metric", "value", "fixations", "trial"]
    sizes = dict.fromkeys(("gbvs", "center", "human"), 8 * (5 * 4 + 3)) | {"ceiling": 8 * 5}
    assert scores.groupby("model").size().to_dict() == sizes
    assert set(scores.observer[scores.metric.isin(["cc", "sim", "kl"])]) == {"all"}
    assert scores.query("model == 'center' and metric == 'ig'").value.abs().max() < 1e-5
    trial = small.fixations.query("image == 3 and observer == '2' and scored")
    map_ = st.GBVS()(torch.from_numpy(small.stimuli[3].source).permute(2, 0, 1)[None] / 255)[0, 0].numpy()
    row = scores.query("model == 'gbvs' and image == 'scene_004.png' and observer == '2' and metric == 'nss'").iloc[0]
    assert row.fixations == 12
    assert row.value == pytest.approx(
        ((map_ - map_.mean()) / map_.std())[trial.y.astype(int), trial.x.astype(int)].mean(), abs=1e-4
    )
    assert "simulated" in results.report.notices[0]


@pytest.mark.cuda
def test_cuda_gives_the_same_scores(small, results):
    pd.testing.assert_frame_equal(
        evaluate(small, st.GBVS(), Workspace("cuda")).scores, results.scores, atol=5e-3, rtol=0
    )


def test_a_folder_of_maps_scores_like_its_layer_and_a_flat_one_scores_chance(small, results, workspace, tmp_path):
    for stimulus in small.stimuli:
        map_ = st.GBVS()(torch.from_numpy(stimulus.source).permute(2, 0, 1)[None] / 255)
        np.save(tmp_path / stimulus.name.replace(".png", ".npy"), 50 * map_[0, 0].numpy() - 3)
    scores = evaluate(small, MapFolder(tmp_path), workspace, name="gbvs").scores
    pd.testing.assert_frame_equal(*(x.query("metric != 'sim'") for x in (scores, results.scores)), atol=2e-3, rtol=0)
    for stimulus in small.stimuli:
        (tmp_path / stimulus.name.replace(".png", ".npy")).unlink()
        Image.new("L", (16, 12)).save(tmp_path / stimulus.name)
    means = (
        evaluate(small, MapFolder(tmp_path), workspace, name="flat")
        .scores.query("model == 'flat'")
        .groupby("metric")
        .value.mean()
    )
    assert (means.auc, means.sauc, means.nss) == (0.5, 0.5, 0)
    assert abs(means.ig) < 0.1


def test_one_observer_has_no_human_baseline_and_one_image_is_refused(small, workspace):
    alone = small.replace(fixations=small.fixations.query("observer == '1'"))
    assert set(evaluate(alone, st.GBVS(), workspace).scores.model) == {"gbvs", "center"}
    with pytest.raises(ValueError, match="2 or more images"):
        evaluate(simulate(images=1, workspace=workspace), st.GBVS(), workspace)


def test_a_trained_readout_remembers_its_images_and_is_never_scored_on_them(
    small, tiny_backbone, tmp_path, scramble, device
):
    workspace = Workspace(device, progress=False)
    trained = train(small, st.DeepSaliency(tiny_backbone, None, 48), workspace, folds=2)
    trained.save(tmp_path)
    model = st.DeepSaliency(weights=tmp_path / "models/deep.safetensors")
    again = evaluate(small, model, workspace, folds=2)
    assert "trained on 8 of these images" in again.report.notices[1]
    pd.testing.assert_frame_equal(again.scores, trained.scores)
    test = small.folds(2, 0) == 0
    first, second = (
        HeldOutDeep(model, data, workspace, 0).without(test).readout for data in (small, scramble(small, test))
    )
    torch.testing.assert_close(first.state_dict(), second.state_dict(), atol=2e-3 * (device.type == "cuda"), rtol=0)
    assert not HeldOutDeep(model, simulate(images=8, seed=1, workspace=workspace), workspace, 0).seen.any()
    observed = study_observers(small, workspace=workspace, features=[model], rings=2)
    assert len(observed.models["pooled"].layers[0].trained_on) == 6
    with pytest.raises(ValueError, match="too good"):
        evaluate(small, torch.nn.Sequential(model), workspace)
    with pytest.raises(ValueError, match="other weights"):
        st.DeepSaliency(tiny_backbone)


@pytest.fixture(scope="module")
def shipped():
    try:
        return st.DeepSaliency()
    except OSError:
        pytest.skip("the backbone cannot be downloaded")


def test_the_shipped_readout_knows_its_training_images_and_finds_a_face(real_data, shipped):
    import skimage.data

    images = [read_image(stimulus.source) for stimulus in load_osie(real_data / "osie").stimuli[::40]]
    assert all(shipped.has_seen(fingerprints(st.ops.resize(image, (240, 320)))[0]) for image in images)
    assert not any(
        shipped.has_seen(fingerprints(read_image(path))[0]) for path in (real_data / "gbvs/images").iterdir()
    )
    log_density = shipped.log_density(torch.from_numpy(skimage.data.astronaut()).permute(2, 0, 1)[None] / 255)
    assert log_density.exp().sum().item() == pytest.approx(1, abs=1e-3)
    y, x = divmod(int(log_density.argmax()), 512)
    assert 70 < y < 180
    assert 175 < x < 275


def test_without_the_extra_the_deep_model_names_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(ModuleNotFoundError, match=r'pip install "\.\[deep\]"'):
        st.DeepSaliency()
