from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch

import saliency_torch as st
from saliency_torch.data import Workspace, simulate
from saliency_torch.models import GazeModel, row_store
from saliency_torch.models.gaze_choices import Choices
from saliency_torch.ops import pieces
from saliency_torch.studies.personalize import personalize, population, recognition, scores
from saliency_torch.studies.results import means_by


@pytest.fixture
def quick(workspace):
    """The study with the pixels as features, on a coarse grid."""
    return lambda dataset: personalize(dataset, workspace, features=[torch.nn.Identity()], repeats=1, cells=12)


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


@pytest.mark.parametrize("piece_bytes", [2**17, 2**30], ids=["small pieces on disk", "large batches"])
def test_batches_and_storage_change_no_score(simulated, quick, monkeypatch, piece_bytes):
    uneven = simulated.replace(fixations=simulated.fixations.query("image != 3 and x > 2 * image"))
    expected = quick(uneven).scores
    monkeypatch.setattr(row_store, "MEMORY_BYTES", 0)
    monkeypatch.setattr(pieces, "CPU_PIECE_BYTES", piece_bytes)
    pd.testing.assert_frame_equal(quick(uneven).scores, expected, atol=0.01)


def test_the_work_grows_linearly_with_the_observers(workspace, quick, monkeypatch):
    work = []

    def count(owner, name, size):
        original = getattr(owner, name)

        def counted(*arguments):
            work[-1][name] += size(*arguments)
            return original(*arguments)

        monkeypatch.setattr(owner, name, counted)

    count(Choices, "loss", lambda _, weights, subsets: sum(map(len, subsets)))
    count(Choices, "loss_outside", lambda _, weights, folds, left_out: len(folds) * len(left_out))
    count(scores, "gain_and_nss", lambda scene, saccades, edges, weights: weights.shape[:2].numel())
    count(population, "population_covariance", len)
    for people in (16, 48):
        work.append(Counter())
        results = quick(simulate(images=8, people=people, workspace=workspace))
    assert results.scores.observer.nunique() == 48
    assert len(work[0]) == 4
    assert all(work[1][name] < 4 * work[0][name] for name in work[0])


def test_line_ups_begin_with_their_own_observer_and_use_everyone_equally():
    line_ups = recognition.line_ups(40, seed=0)
    assert line_ups[:, 0].tolist() == list(range(40))
    assert all(len(set(line_up)) == recognition.LINE_UP for line_up in line_ups)
    assert set(np.bincount(line_ups.ravel())) == {recognition.LINE_UP}
