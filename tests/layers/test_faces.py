import kornia
import pytest
import skimage.data
import torch

import saliency_torch as st
from saliency_torch.layers import faces


@pytest.fixture
def astronaut():
    return torch.from_numpy(skimage.data.astronaut()).permute(2, 0, 1)[None] / 255


@pytest.mark.usefixtures("face_weights")
def test_finds_kornias_faces(astronaut, device):
    images = torch.cat([astronaut, torch.rand_like(astronaut), astronaut.flip(3)])
    generator = torch.get_rng_state()
    boxes, mask = st.FaceMap().detect(images.to(device))
    assert torch.equal(generator, torch.get_rng_state())
    with torch.no_grad():
        expected = kornia.contrib.FaceDetector(confidence_threshold=0.8)(255 * images)
    assert mask.sum(1).tolist() == [len(found) for found in expected] == [1, 0, 1]
    torch.testing.assert_close(boxes[mask].cpu(), torch.cat(expected)[:, :4], atol=0.5, rtol=0)


@pytest.mark.usefixtures("face_weights")
def test_large_tiny_and_black_images(astronaut):
    assert not st.FaceMap()(0 * astronaut).any()
    large = st.FaceMap(detect_px=512)(st.ops.resize(astronaut, (1536, 1536)))
    assert (st.ops.resize(large, (512, 512)) - st.FaceMap()(astronaut)).abs().max() < 0.25
    assert not st.FaceMap()(torch.rand(1, 3, 5, 7, dtype=torch.float64)).any()


def test_given_boxes_need_no_detector_and_padding_is_ignored(monkeypatch, device):
    monkeypatch.setattr(faces, "_detector", None)
    boxes = torch.tensor([[[10.5, 20.5, 30.5, 60.5], [0, 0, 50, 50]], [[torch.nan] * 4] * 2])
    maps = st.FaceMap()(torch.rand(2, 3, 80, 60, device=device), boxes, torch.tensor([[True, False], [False, False]]))
    assert maps[0, 0, 40, 20] == 1
    assert maps[0, 0, 60, 20].item() == maps[0, 0, 40, 30].item() == pytest.approx(0.60653, abs=1e-4)
    assert not maps[1].any()


def test_missing_weights_are_an_error_that_says_where_they_go(monkeypatch):
    def no_network(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(kornia.contrib, "FaceDetector", no_network)
    faces._detector.cache_clear()
    with pytest.raises(FileNotFoundError, match=r"checkpoints.yunet_final\.pth"):
        st.FaceMap()(torch.rand(1, 3, 64, 64))
