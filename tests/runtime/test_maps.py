"""The files of `experiment=maps`, against Pillow's own arithmetic and encoders."""

import matplotlib
import numpy as np
import pytest
import torch
from PIL import Image

import saliency_torch as st
from saliency_torch.data import Dataset, Workspace, read_image
from saliency_torch.report.encoding import grey_png
from saliency_torch.report.pictures import overlay_batch
from saliency_torch.studies.maps import write_maps


def blend(photo, levels):
    heat = matplotlib.colormaps["inferno"](levels, bytes=True)[..., :3]
    return 0.4 * np.asarray(photo.convert("L"))[..., None] + 0.6 * heat


@pytest.mark.parametrize("size", [(1, 1), (1, 7), (33, 21)])
def test_png_files_are_lossless(size, tmp_path):
    levels = np.random.default_rng(0).integers(0, 256, size, np.uint8)
    (tmp_path / "a.png").write_bytes(grey_png(levels, {"made from": "noise"}))
    with Image.open(tmp_path / "a.png") as picture:
        picture.verify()
    with Image.open(tmp_path / "a.png") as picture:
        assert (picture.mode, picture.info) == ("L", {"made from": "noise"})
        np.testing.assert_array_equal(picture, levels)


def test_overlays_blend_the_grey_photo_with_the_colour_scale(photo, device):
    levels = torch.randint(256, (1, *photo.shape[2:]), dtype=torch.uint8)
    picture = Image.fromarray(photo[0].mul(255).round().byte().permute(1, 2, 0).numpy())
    colours = overlay_batch(photo.to(device), levels.to(device))[0, ..., :3].cpu()
    np.testing.assert_allclose(colours, blend(picture, levels[0].numpy()), atol=1.5)


def test_every_image_gets_its_own_files_and_is_decoded_once(stimuli, decoded, tmp_path, device, threads):
    workspace, out = Workspace(device, progress=False), tmp_path / "out"
    for _ in ("made", "resumed"):
        write_maps(Dataset("noise", stimuli), st.GBVS(), out, workspace, arrays=True)
    assert len(decoded) == len(stimuli)
    for number, stimulus in enumerate(stimuli):
        array = np.load(out / f"arrays/{number}.npy")
        np.testing.assert_allclose(array, st.GBVS()(read_image(stimulus.source))[0, 0], atol=1e-3)
        with Image.open(out / f"maps/{number}.png") as levels, Image.open(stimulus.source) as photo:
            np.testing.assert_allclose(levels, 255 * array, atol=0.51)
            expected = blend(photo, np.asarray(levels))
        with Image.open(out / f"overlays/{number}.jpg") as overlay:
            assert np.abs(overlay - expected).mean() < 6
