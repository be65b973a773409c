"""The short ways to an image's size and pixels, against Pillow's ordinary way."""

import io

import numpy as np
import pytest
import skimage.data
import tifffile
import torch
from PIL import Image, ImageOps

from saliency_torch.data import Stimulus, Workspace, read_image
from saliency_torch.runtime import decoding, headers
from saliency_torch.runtime.decoding import UnreadableImage

PHOTO = Image.fromarray(skimage.data.coffee()[100:171, 200:293])


def encoded(kind, mode="RGB", orientation=None, **options):
    if orientation:
        options["exif"] = Image.Exif()
        options["exif"][0x0112] = orientation
    picture = PHOTO.convert("L").convert(mode) if mode == "I;16" else PHOTO.convert(mode)
    if mode == "RGBA":
        picture.putalpha(PHOTO.getchannel(1))
    picture.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


FILES = {
    **{f"jpeg {sampling}": encoded("JPEG", subsampling=sampling) for sampling in ("4:4:4", "4:2:2", "4:2:0")},
    **{f"jpeg turned {turn}": encoded("JPEG", orientation=turn) for turn in range(1, 9)},
    **{f"jpeg {mode}": encoded("JPEG", mode) for mode in ("L", "CMYK")},
    **{f"png {mode}": encoded("PNG", mode) for mode in ("RGB", "RGBA", "P", "L", "1", "I;16")},
    **{f"{kind} turned": encoded(kind, orientation=6) for kind in ("PNG", "TIFF", "WEBP")},
    "jpeg progressive": encoded("JPEG", progressive=True),
    "jpeg restarts": encoded("JPEG", restart_marker_blocks=3),
    "jpeg without luma": encoded("JPEG", keep_rgb=True),
    "jpeg with a tail": encoded("JPEG") + b"\xff\xd8 more",
    "two jpegs": encoded("MPO", save_all=True, append_images=[PHOTO.rotate(90)]),
    "bmp": encoded("BMP"),
}


def test_batches_hold_exactly_the_pixels_of_read_image(tmp_path, device, threads):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    stimuli = [Stimulus(name, tmp_path / name) for name in FILES]
    batches = list(Workspace(device, progress=False).batches(stimuli))
    assert [stimulus for run, _ in batches for stimulus in run] == stimuli
    for stimulus, image in zip(stimuli, (image for _, images in batches for image in images), strict=True):
        assert stimulus.size == ImageOps.exif_transpose(Image.open(io.BytesIO(FILES[stimulus.name]))).size[::-1]
        # A GPU divides by 255 as a product, which can differ in the last bit.
        tolerance = 0 if device.type == "cpu" else 1e-7
        torch.testing.assert_close(image.cpu(), read_image(stimulus.source)[0], atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", ["jpeg 4:2:0", "jpeg progressive", "jpeg restarts", "png RGB"])
def test_common_files_take_the_short_ways(name, tmp_path, monkeypatch):
    monkeypatch.setattr(headers, "decode", None)
    (tmp_path / "a").write_bytes(FILES[name])
    stimulus = Stimulus("a", tmp_path / "a")
    assert stimulus.size == (71, 93)
    if name.startswith("jpeg"):
        monkeypatch.setattr(decoding, "decode", None)
        stimulus.decode_into(stimulus.read(), pixels := np.zeros((71, 93, 4), np.uint8))
        np.testing.assert_array_equal(pixels[..., :3], Image.open(io.BytesIO(FILES[name])))


@pytest.mark.parametrize("photometric", ["miniswhite", "minisblack"])
@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"extratags": [(274, 3, 1, 3)]}])
@pytest.mark.parametrize(("dtype", "full"), [(bool, 1), (np.uint8, 255), (np.uint16, 65535), (np.float32, 1)])
def test_a_grey_tiff_is_read_as_it_is_seen(tmp_path, dtype, full, options, photometric):
    seen = np.array([[0, 1, 1], [0, 0, 1]]) if dtype is bool else np.array([[0, 0.2, 1], [0.6, 0.4, 0.8]])
    stored = 1 - seen if photometric == "miniswhite" else seen
    stored = np.round(stored * full, 3).astype(dtype)
    if "extratags" in options:  # The orientation is a half turn.
        stored = stored[::-1, ::-1]
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric=photometric, **options)
    np.testing.assert_allclose(read_image(tmp_path / "a.tif")[0, 0], seen, atol=1e-6)


def damage(content, rng):
    start, length = rng.integers(len(content)), rng.choice([1, 1, 4, 200])
    filling = [rng.bytes(length), bytes(length), b"\xff" * length, b"", None][rng.integers(5)]
    return content[:start] if filling is None else content[:start] + filling + content[start + length :]


@pytest.mark.filterwarnings("ignore::UserWarning", "ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("name", ["jpeg 4:2:0", "jpeg progressive", "jpeg restarts", "jpeg turned 6", "png RGB"])
def test_a_damaged_file_has_a_size_exactly_if_it_decodes(name, tmp_path):
    rng, refused = np.random.default_rng(0), 0
    for _ in range(150):
        (tmp_path / "a").write_bytes(damage(FILES[name], rng))
        stimulus = Stimulus("a", tmp_path / "a")
        try:
            expected = stimulus.pixels()
        except UnreadableImage:
            refused += 1
            with pytest.raises(UnreadableImage):
                _ = stimulus.size
        else:
            stimulus.decode_into(stimulus.read(), pixels := np.zeros((*stimulus.size, 4), np.uint8))
            np.testing.assert_array_equal(pixels[..., :3], expected)
    assert refused > 20


def test_a_file_that_fails_late_is_left_out_of_its_batch(stimuli, device):
    assert stimuli[1].size == (32, 40)
    stimuli[1].source.write_bytes(b"no longer an image")
    workspace, unreadable = Workspace(device, progress=False), []
    ((run, images),) = workspace.batches([stimuli[0], stimuli[1], stimuli[3]], unreadable)
    assert run == [stimuli[0], stimuli[3]]
    torch.testing.assert_close(images[1:].cpu(), read_image(stimuli[3].source))
    assert len(unreadable) == 1
    with pytest.raises(ValueError, match=r"1\.jpg is not a readable image"):
        list(workspace.batches(stimuli))
