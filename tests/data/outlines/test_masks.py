"""Outlines from label images and folders of masks."""

import cv2
import numpy as np
import pytest
from PIL import Image

from saliency_torch.data import load_files
from tests.data.outlines.drawings import MASK, boxes_of, regions_of

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")


@pytest.mark.parametrize("kind", ["grey", "deep", "colour"])
def test_label_images(images, tmp_path, kind):
    labels = MASK.copy()
    labels[25:, 35:] = 2
    pixels = {
        "grey": labels,
        "deep": labels * np.uint16(300),
        "colour": np.uint8([[0, 0, 0], [0, 9, 0], [9, 0, 0]])[labels],
    }
    Image.fromarray(pixels[kind]).save(tmp_path / "007.png")
    assert regions_of(load_files(images, outlines=tmp_path), "007.jpg").areas.tolist() == [[275, 35 * 45]]


@pytest.mark.parametrize("suffix", ["png", "bmp", "tif"])
def test_a_palette_is_read_by_colour(images, tmp_path, suffix):
    indices = np.where(MASK, 0, 1).astype(np.uint8)
    indices[20:30, 30:40] = 2
    indices[:5] = 3
    picture = Image.fromarray(indices)
    picture.putpalette([255, 0, 0, 0, 0, 0, 255, 0, 0, 224, 224, 192])
    picture.save(tmp_path / f"007.{suffix}")
    assert boxes_of(load_files(images, outlines=tmp_path).outlines["007.jpg"]) == [("#ff0000", 300, 10, 20, 40, 30)]


def test_a_label_image_with_smoothed_edges_is_refused(images, tmp_path):
    disc = cv2.circle(np.zeros((60, 80), np.uint8), (40, 30), 20, 255, -1, cv2.LINE_AA)
    Image.fromarray(disc).save(tmp_path / "007.png")
    with pytest.raises(ValueError, match="edges are smoothed"):
        load_files(images, outlines=tmp_path)


MASKS = {
    "white": Image.fromarray(MASK * 255),
    "ones": Image.fromarray(MASK),
    "bits": Image.fromarray(MASK > 0),
    "deep": Image.fromarray(MASK * np.uint16(65535)),
    "palette": Image.fromarray(MASK * 255).convert("RGB").quantize(2),
    "black layer": Image.fromarray(np.uint8([[255, 255, 255, 0], [0, 0, 0, 255]])[MASK]),
    "opaque": Image.fromarray(MASK * 255).convert("RGBA"),
}


@pytest.mark.parametrize("folder", ["007.jpg", "007"])
@pytest.mark.parametrize("kind", MASKS)
def test_a_folder_of_masks(images, tmp_path, folder, kind):
    (tmp_path / folder).mkdir()
    MASKS[kind].save(tmp_path / folder / "café.png")
    Image.fromarray(255 - MASK * 255).save(tmp_path / folder / "ground.jpg")
    for place in (tmp_path, tmp_path / folder):
        found = load_files(images, outlines=place).outlines
        assert list(found) == ["007.jpg"]
        assert boxes_of(found["007.jpg"]) == [("café", 300, 10, 20, 40, 30), ("ground", 4500, 0, 0, 80, 60)]


@pytest.mark.parametrize(
    ("pixels", "message"),
    [(255 - MASK * 255, "black on white"), (MASK * 127 + 128, "several tones"), (MASK[:50], "drawn on 80×50")],
    ids=range(3),
)
def test_wrong_masks(images, tmp_path, pixels, message):
    (tmp_path / "007.jpg").mkdir()
    Image.fromarray(pixels).save(tmp_path / "007.jpg/door.png")
    with pytest.raises(ValueError, match=message):
        load_files(images, outlines=tmp_path)
