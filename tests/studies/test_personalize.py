import pytest
import torch

import saliency_torch as st
from saliency_torch.data import Workspace, simulate
from saliency_torch.models import GazeModel
from saliency_torch.studies.personalize import personalize
from saliency_torch.studies.results import means_by


def test_calibration_finds_planted_preferences(simulated, device):
    results = personalize(
        simulated, Workspace(device, progress=False), features=[st.GBVSFeatures(), st.FaceMap()], repeats=2
    )
    gain = means_by(results.scores, "observer", "ig").mean()
    assert list(gain.index) == [
        "geometry_only",
        "generic",
        *(f"personal_{n}" for n in (1, 5, 10, 50, "all")),
        "swapped_10",
    ]
    assert gain.personal_10 > gain.generic + 0.05 > gain.geometry_only + 0.1
    assert gain.swapped_10 < gain.generic
    assert set(results.scores.image) == {
        s.name for s, fold in zip(simulated.stimuli, simulated.folds(4, 0), strict=True) if fold == 0
    }


def test_test_images_reach_no_model_and_a_saved_one_stands_alone(workspace, tiny_backbone, scramble, tmp_path):
    dataset, deep = simulate(images=8, people=3, workspace=workspace), st.DeepSaliency(tiny_backbone, None, 48)
    torch.nn.init.normal_(deep.readout.last.weight, std=0.3)
    datasets = dataset, scramble(dataset, dataset.folds(4, 0) == 0)
    before, after = (
        personalize(data, workspace, features=[st.DeepFeatures(deep)], repeats=1, cells=32) for data in datasets
    )
    for name, model in before.models.items():
        torch.testing.assert_close(model.state_dict(), after.models[name].state_dict(), atol=0, rtol=0)
    before.save(tmp_path)
    image, gaze = torch.rand(1, 3, 60, 80), torch.tensor([[20.0, 30]])
    torch.testing.assert_close(
        GazeModel.load(tmp_path / "models/population.safetensors")(image, gaze),
        before.models["population"](image, gaze),
    )


def test_one_observer_is_refused(workspace):
    with pytest.raises(ValueError, match="two observers"):
        personalize(simulate(images=8, people=1, workspace=workspace), workspace)
