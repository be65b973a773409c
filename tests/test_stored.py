"""What released versions stored must go on opening. Never make the files in stored/ again."""

import json
from pathlib import Path

import pytest
import torch

from saliency_torch import storage
from saliency_torch.models import GazeModel, RingModel
from saliency_torch.runtime.output_folder import OutputFolder
from saliency_torch.studies.compare import compare

STORED = Path(__file__).with_name("stored")
IMAGE = (torch.arange(3 * 48 * 64.0) ** 2 * 1e-4).sin().view(1, 3, 48, 64) / 2 + 0.5
GAZE = torch.tensor([[20.0, 30]])


def test_a_ring_model_of_format_1():
    model = RingModel.load(STORED / "v1/ring.safetensors")
    assert (model.weights.sum().item(), model.edges_px.item()) == pytest.approx((43.18456, 56.97725))
    assert [type(layer).__name__ for layer in model.layers] == ["GBVSFeatures", "FaceMap"]


def test_a_gaze_model_of_format_1():
    log_density = GazeModel.load(STORED / "v1/gaze.safetensors").log_density(IMAGE, GAZE)[0, 0, ::16, ::32]
    assert log_density.flatten().tolist() == pytest.approx([-9.895, -9.030, -8.871, -6.986, -9.352, -7.389], abs=0.01)


def test_a_run_of_format_1():
    assert compare(STORED / "v1/run").tables["leaderboard"].value.item() == pytest.approx(1.42811, abs=1e-5)


def test_a_run_of_format_2_alone_and_beside_format_1():
    assert compare(STORED / "v2/run").tables["leaderboard"].value.item() == pytest.approx(1.41246, abs=1e-5)
    board = compare(STORED).tables["leaderboard"]
    assert (board.comparison.nunique(), sorted(board.entry)) == (1, ["model=gbvs", "model=itti_koch"])
    assert OutputFolder(STORED / "v2/run").is_result("scores.csv")


def test_later_formats_are_refused_by_name(tmp_path, monkeypatch):
    (tmp_path / "saliency-run.json").write_text(json.dumps({"format": 3}))
    assert "needs a newer" in compare(tmp_path).tables["runs"].status.item()
    monkeypatch.setattr(storage, "MODEL_FORMAT", 0)
    with pytest.raises(ValueError, match="needs a newer"):
        RingModel.load(STORED / "v1/ring.safetensors")
