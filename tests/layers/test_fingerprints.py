"""Stored fingerprints know their images, also on a screen."""

import io

import numpy as np
import pytest
import skimage.data
import torch
import torch.nn.functional as F
from PIL import Image, ImageOps

from saliency_torch.layers.deep import SHIPPED_WEIGHTS
from saliency_torch.layers.fingerprints import KnownImages, fingerprints
from saliency_torch.storage import load_tensors

SCREENS = [
    ("black", 1.0, (0.5, 0.5)),
    ("grey", 0.8, (0.0, 1.0)),
    ("white", 0.6, (0.9, 0.3)),
    ("black", 0.6, (0.2, 0.8)),
]


def to_tensor(picture):
    return torch.from_numpy(np.array(picture.convert("RGB"))).permute(2, 0, 1)[None] / 255


def fingerprint_of(picture):
    return fingerprints(to_tensor(picture))[0]


def on_screen(picture, colour, scale, centering):
    """The picture on a screen of 1280×720, saved as a JPEG."""
    shown = ImageOps.contain(picture, (round(1280 * scale), round(720 * scale)))
    spare = np.subtract((1280, 720), shown.size)
    screen = Image.new("RGB", (1280, 720), colour)
    screen.paste(shown, tuple((spare * centering).astype(int)))
    file = io.BytesIO()
    screen.save(file, "JPEG", quality=70)
    return Image.open(file)


def whole_image_text(picture):
    """A fingerprint as format 1 defines it, computed with torch's own resizing."""
    cells = F.interpolate(to_tensor(picture.convert("L"))[:, :1], (16, 17), mode="bilinear", antialias=True)
    return np.packbits((cells.diff() > 1e-3).numpy()).tobytes().hex()


@pytest.fixture(scope="module")
def pictures():
    """A photograph, and two with plain edges of their own."""
    return [
        Image.fromarray(skimage.data.coffee()),
        ImageOps.expand(Image.fromarray(skimage.data.chelsea()), (0, 60), "black"),
        ImageOps.expand(Image.fromarray(skimage.data.astronaut()), (150, 20, 40, 90), "white"),
    ]


@pytest.mark.parametrize("screen", SCREENS)
def test_the_fingerprint_of_a_whole_image_knows_it_on_a_screen(pictures, screen):
    known = [KnownImages([whole_image_text(picture)]) for picture in pictures]
    shown = [fingerprint_of(on_screen(picture, *screen)) for picture in pictures]
    np.testing.assert_array_equal([[image in own for image in shown] for own in known], np.eye(3))


@pytest.mark.parametrize("screen", SCREENS)
def test_the_fingerprint_of_a_screen_knows_the_bare_picture(pictures, screen):
    known = [KnownImages([fingerprint_of(on_screen(picture, *screen)).text]) for picture in pictures]
    bare = [fingerprint_of(picture) for picture in pictures]
    np.testing.assert_array_equal([[image in own for image in bare] for own in known], np.eye(3))


def test_blank_and_tiny_images_are_unknown(pictures, device):
    known = KnownImages([fingerprint_of(picture).text for picture in pictures])
    for images in (torch.zeros(1, 3, 50, 60), torch.rand(1, 3, 1, 1), torch.rand(1, 3, 2, 900)):
        [fingerprint] = fingerprints(images.to(device))
        assert fingerprint not in known
        assert fingerprint not in KnownImages([])


def test_the_shipped_weights_know_osie_on_a_screen_and_not_clarke(real_data):
    known = KnownImages(load_tensors(SHIPPED_WEIGHTS, "DeepSaliency")[0]["trained_on"])
    for folder, is_known in (("osie/data/stimuli", True), ("clarke/stimuli/images", False)):
        paths = sorted((real_data / folder).glob("*.jpg"))[:20]
        for path, screen in zip(paths, 5 * SCREENS, strict=True):
            with Image.open(path) as picture:
                assert (fingerprint_of(on_screen(picture, *screen)) in known) == is_known, path
