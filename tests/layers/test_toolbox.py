"""GBVS and Itti–Koch against their authors' toolbox."""

import numpy as np
import pytest
import torch

import saliency_torch as st
from saliency_torch.data import read_image

CROPS = {
    "1001_portrait": np.s_[..., 175:625],
    "1002_square": np.s_[..., 100:700],
    "1003_wide": np.s_[..., 150:450, :],
    "1004_small": np.s_[..., :240, :320],
    "1005_odd": np.s_[..., :333, :517],
    "1006_grey": np.s_[:, [1, 1, 1]],
}


def references(real_data, suffix, device):
    with np.load(real_data / "gbvs/reference.npz") as arrays:
        for key in (key for key in arrays if key.endswith(f"/{suffix}")):
            image = read_image(real_data / f"gbvs/images/{key[:4]}.jpg")[CROPS.get(key.split("/")[0], ...)]
            yield image.to(device), arrays[key]


@pytest.mark.parametrize(
    ("suffix", "layer", "count"),
    [
        ("gbvs_converged", st.GBVS(resize=False), 26),
        ("gbvs_cio", st.GBVS("CIO", resize=False), 5),
        ("gbvs_graphnorm_converged", st.GBVS(normalization="graph", resize=False), 5),
        ("itti", st.IttiKoch(blur=0, resize=False), 26),
        ("itti_blur", st.IttiKoch(resize=False), 20),
    ],
)
def test_master_maps(real_data, suffix, layer, count, device):
    correlations = []
    for image, expected in references(real_data, suffix, device):
        ours = layer(image)[0, 0].cpu().numpy()
        assert ours.shape == expected.shape
        correlations.append(np.corrcoef(ours.ravel(), expected.ravel())[0, 1])
    assert len(correlations) == count
    assert min(correlations) > 0.9995


def test_maps_for_each_channel_and_level(real_data):
    for image, expected in references(real_data, "cio_maps", "cpu"):
        ours = st.GBVS("CIO").channel_maps(image)[0].numpy()
        assert np.linalg.norm(ours - expected) < 0.02 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    "layer", [st.GBVS(), st.GBVS(weights="log_ratio", normalization="graph"), st.IttiKoch(), st.Torralba(), st.Liu()]
)
def test_the_odd_one_out_is_most_salient(layer):
    image = torch.full((1, 3, 192, 256), 0.5) + 0.01 * torch.rand(1, 3, 192, 256)
    image[..., 50:80, 160:190] = torch.tensor([0.9, 0.1, 0.1]).view(3, 1, 1)
    y, x = divmod(int(layer(image).argmax()), 256)
    assert 40 <= y < 90
    assert 150 <= x < 200


@pytest.mark.parametrize(
    "settings", [{"channels": "DX"}, {"channels": "II"}, {"levels": (3, 2)}, {"weights": "ratio"}, {"map_size": 0}]
)
def test_wrong_settings_are_refused(settings):
    with pytest.raises(ValueError, match="expected"):
        st.GBVS(**settings)
