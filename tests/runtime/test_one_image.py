"""`predict`, `overlay` and `read_image`, with every kind of image that they take."""

import importlib
import tomllib
from pathlib import Path

import matplotlib
import numpy as np
import pytest
import skimage.data
import tifffile
import torch
from PIL import Image

import saliency_torch as st
from saliency_torch.data import read_image

PHOTO = skimage.data.coffee()[100:160, 200:290]
RGBA = np.dstack([PHOTO, PHOTO[::-1, :, 1]])
EXPECTED = torch.from_numpy(PHOTO / 255).permute(2, 0, 1)[None].float()


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "L", "LA", "1", "I;16"])
def test_a_pil_image_is_read_as_its_file_and_left_alone(mode, suffix, tmp_path):
    picture = Image.fromarray(PHOTO[..., 0] * np.uint16(257)) if mode == "I;16" else Image.fromarray(RGBA).convert(mode)
    if (mode, suffix) == ("P", "tif"):  # A TIFF's palette has no alpha.
        picture = Image.fromarray(PHOTO).convert(mode)
    turned = Image.Exif()
    turned[0x0112] = 6
    path = tmp_path / f"a.{suffix}"
    picture.save(path, exif=turned)
    with Image.open(path) as opened:
        for _ in range(2):
            assert torch.equal(read_image(opened), read_image(path))
    assert read_image(path).shape == (1, 3, 90, 60)


def test_an_opened_tiff_with_white_at_zero_is_read_as_seen(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 6), np.uint16), photometric="miniswhite")
    with Image.open(tmp_path / "a.tif") as opened:
        assert (read_image(opened) == 1).all()


FORMS = {
    "uint8": PHOTO,
    "uint16": PHOTO * np.uint16(257),
    "big-endian": (PHOTO * np.uint16(257)).astype(">u2"),
    "float64": PHOTO / 255,
    "reversed strides": (PHOTO[..., ::-1] / 255).copy()[..., ::-1],
    "channels first": PHOTO.transpose(2, 0, 1),
    "batch of one": PHOTO[None],
    "tensor": EXPECTED.clone().requires_grad_(),
    "uint8 tensor": torch.tensor(PHOTO).permute(2, 0, 1),
    "tensor with channels last": torch.tensor(PHOTO),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_an_array_gives_the_same_image_map_and_picture(form):
    torch.testing.assert_close(read_image(FORMS[form]), EXPECTED)
    saliency = st.predict(FORMS[form])
    torch.testing.assert_close(saliency, st.GBVS()(EXPECTED)[0, 0], atol=3e-3, rtol=0)
    assert st.overlay(FORMS[form], saliency) == st.overlay(Image.fromarray(PHOTO), saliency[None, None].numpy())


@pytest.mark.parametrize("channels", [[0], [0, 3], [0, 1, 2, 3]])
@pytest.mark.parametrize("scale", [1, 255])
def test_arrays_of_grey_or_with_alpha_are_read_as_their_files(channels, scale, tmp_path):
    array = RGBA[..., channels].squeeze()
    Image.fromarray(array).save(tmp_path / "a.png")
    given = array if scale == 1 else array / scale
    torch.testing.assert_close(read_image(given), read_image(tmp_path / "a.png"), atol=0.6 / 255, rtol=0)


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        (PHOTO.astype(float), "0–255"),
        (PHOTO / 127.5 - 1, "−1 to 1"),
        (PHOTO * np.nan, "NaN"),
        (PHOTO.astype(int), "white is unknown"),
        (Image.fromarray(PHOTO[..., 0].astype(np.int32)), "white is unknown"),
        (np.stack([PHOTO, PHOTO]), "one image"),
        (np.zeros((8, 9, 10)), "one image"),
        (np.zeros((0, 9)), "one image"),
        (None, "a path"),
        ("missing.jpg", "missing.jpg"),
    ],
)
def test_what_is_ambiguous_is_refused(image, cause):
    with pytest.raises(ValueError, match=cause):
        st.predict(image)


def test_predict_leaves_a_users_model_and_image_as_they_were(device):
    model = torch.nn.Sequential(torch.nn.Threshold(0.5, 0, True), torch.nn.BatchNorm2d(3), torch.nn.Conv2d(3, 1, 2, 2))
    image = EXPECTED.clone()
    saliency = st.predict(image, model, device)
    assert (saliency.shape, saliency.requires_grad, saliency.is_cpu) == ((60, 90), False, True)
    assert model.training
    assert model[1].num_batches_tracked.is_cpu
    assert model[1].num_batches_tracked == 0
    assert torch.equal(image, EXPECTED)
    for wrong, cause in ((st.GBVS, "a module"), (st.ColorClusters(2), "one map")):
        with pytest.raises(ValueError, match=cause):
            st.predict(image, wrong)


def test_overlay_blends_inferno_with_the_grey_image():
    saliency = np.random.default_rng(0).integers(256, size=(60, 90))
    heat = 255 * matplotlib.colormaps["inferno"](saliency)[..., :3]
    grey = PHOTO @ np.array([[0.299], [0.587], [0.114]])
    assert np.abs(np.asarray(st.overlay(PHOTO, 3 * saliency - 9)) - (0.6 * heat + 0.4 * grey)).max() < 2
    assert st.overlay(PHOTO, st.GBVS(resize=False)(EXPECTED)).size == (90, 60)
    for wrong, cause in ((saliency.T, "proportions"), (saliency * np.nan, "finite"), (PHOTO, "one map")):
        with pytest.raises(ValueError, match=cause):
            st.overlay(PHOTO, wrong)


def test_the_package_has_its_version_and_every_study():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text(encoding="utf-8"))
    assert project["tool"]["setuptools"]["dynamic"]["version"] == {"attr": "saliency_torch.__version__"}
    assert st.__version__[0].isdecimal()
    for study in Path(st.studies.__file__).parent.glob("*/study.py"):
        name = study.parent.name
        assert st.studies.__getattr__(name) is importlib.import_module(f"saliency_torch.studies.{name}")
