import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

from saliency_torch.data import load_files, read_image
from saliency_torch.data.paths import find_images
from saliency_torch.runtime.images import Stimulus

COLOURS = np.kron(np.uint8([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [51, 102, 153]]]), np.ones((16, 24, 1), np.uint8))


def read(path):
    return read_image(path)[0].permute(1, 2, 0).numpy() * 255


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("RGB", "bmp"), ("RGB", "webp"), ("P", "png"), ("RGBA", "png"), ("CMYK", "tif"), ("CMYK", "jpg")],
)
def test_colour_modes(tmp_path, mode, suffix):
    Image.fromarray(COLOURS).convert(mode).save(
        path := tmp_path / f"a.{suffix}", lossless=True, **({"quality": 100} if suffix == "jpg" else {})
    )
    assert np.abs(read(path) - COLOURS).mean() < 1


@pytest.mark.parametrize("suffix", ["png", "tif"])
@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_grey_in_8_and_16_bits(tmp_path, suffix, scale):
    Image.fromarray(COLOURS[..., 2] * scale).save(path := tmp_path / f"a.{suffix}")
    np.testing.assert_allclose(read(path), COLOURS[..., [2, 2, 2]], atol=1e-3)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp"])
def test_exif_rotation(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(COLOURS)).save(path := tmp_path / f"a.{suffix}", exif=exif, lossless=True)
    assert Stimulus("a", path).size == (32, 48)
    assert np.abs(read(path) - COLOURS).mean() < 10


def test_what_is_transparent_is_white(tmp_path):
    Image.new("RGBA", (4, 4), (9, 9, 9, 0)).save(tmp_path / "a.png")
    assert torch.equal(read_image(tmp_path / "a.png"), torch.ones(1, 3, 4, 4))


@pytest.mark.parametrize("side", [9_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    Image.new("L", (1, 1)).save(path := tmp_path / "a.png")
    content = bytearray(path.read_bytes())
    content[16:24] = struct.pack(">II", side, side)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    path.write_bytes(content)
    with pytest.raises(ValueError, match="limit of 80,000,000"):
        read_image(path)


def test_finding_passes_over_other_files(tmp_path):
    for name in ("b.JPG", "sub/a.png", "._b.jpg", ".git/c.png", "notes.txt", "run/saliency-run.json", "run/maps/b.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).touch()
    (tmp_path / "sub/loop").symlink_to(tmp_path)
    assert [stimulus.name for stimulus in find_images(tmp_path)] == ["b.JPG", "sub/a.png"]


def test_a_truncated_image_is_named_and_the_rest_are_kept(images, table, tmp_path):
    (tmp_path / "007.jpg").write_bytes((images / "007.jpg").read_bytes()[:1500])
    (tmp_path / "café.png").write_bytes((images / "café.png").read_bytes())
    dataset = load_files(tmp_path, table)
    assert len(dataset.fixations) == 3
    assert "007.jpg" in dataset.log.unreadable[0]
