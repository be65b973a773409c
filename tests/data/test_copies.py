"""Copies of one picture share a number, and with it a fold. Different pictures do not."""

import itertools

import numpy as np
import pandas as pd
import pytest
import skimage.data
from PIL import Image, ImageDraw, ImageOps

from saliency_torch.data import copies, load_files
from saliency_torch.data.copies import picture_numbers
from saliency_torch.data.simulated.scenes import draw_scene
from saliency_torch.runtime.images import Stimulus

GRID = list(itertools.product(range(150, 900, 140), range(120, 700, 170)))


def bar_chart(heights):
    chart = Image.new("RGB", (640, 480), "white")
    draw = ImageDraw.Draw(chart)
    draw.line([(80, 60), (80, 420), (600, 420)], "black", 2)
    for place, height in enumerate(heights):
        draw.rectangle((100 + 60 * place, 420 - height, 140 + 60 * place, 419), "steelblue")
    return chart


def discs(centres, red=0):
    display = Image.new("RGB", (1024, 768), "grey")
    for place, centre in enumerate(centres):
        ImageDraw.Draw(display).circle(centre, 14, "red" if place == red else "green")
    return display


def rings(with_gap):
    display = Image.new("RGB", (1024, 768), "white")
    for place, (x, y) in enumerate(GRID):
        gap = 12 if place == with_gap else 0
        ImageDraw.Draw(display).arc((x - 12, y - 12, x + 12, y + 12), gap, 360 - gap, "black", 3)
    return display


def on_screen(picture, colour, centering=(0.5, 0.5)):
    reduced = ImageOps.contain(picture, (700, 500))
    spare = np.subtract((1280, 720), reduced.size)
    screen = Image.new("RGB", (1280, 720), colour)
    screen.paste(reduced, tuple((spare * centering).astype(int)))
    return screen


def saved(folder, pictures):
    for name, picture in pictures.items():
        picture.save(folder / name, quality=60, compress_level=1)
    return [Stimulus(name, folder / name) for name in pictures]


def in_memory(pictures):
    return [Stimulus(str(number), np.array(picture)) for number, picture in enumerate(pictures)]


@pytest.fixture(scope="module")
def pictures():
    return [
        Image.fromarray(skimage.data.coffee()),
        Image.fromarray(skimage.data.astronaut()),
        ImageOps.expand(Image.fromarray(skimage.data.chelsea()), (0, 50), "black"),
        bar_chart([300, 120, 200, 250, 80, 160, 220, 40]),
        bar_chart([300, 120, 200, 250, 80, 160, 190, 40]),
    ]


COPIES = {
    "recompressed.jpg": lambda picture: picture,
    "other_format.webp": lambda picture: picture,
    "halved.jpg": lambda picture: picture.reduce(2),
    "stretched.png": lambda picture: picture.resize((960, 540)),
    "grey.jpg": lambda picture: picture.convert("L"),
    "grey_by_other_weights.png": lambda picture: picture.convert("L", (0.21, 0.72, 0.07, 0)),
    "grey_in_16_bits.png": lambda picture: Image.fromarray(np.uint16(picture.convert("L")) * 257),
    "on_black.png": lambda picture: on_screen(picture, "black"),
    "on_white.jpg": lambda picture: on_screen(picture, "white", (0.9, 0.2)),
    "on_grey.jpg": lambda picture: on_screen(picture, "grey", (0, 1)),
    "on_blue.jpg": lambda picture: on_screen(picture, "navy", (0.3, 0.7)),
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_joins_its_own_picture_and_no_other(pictures, kind, tmp_path):
    made = {f"{number}_{kind}": COPIES[kind](picture) for number, picture in enumerate(pictures)}
    numbers = picture_numbers(in_memory(pictures) + saved(tmp_path, made))
    assert numbers.tolist() == 2 * list(range(len(pictures)))


def test_a_jpeg_that_is_stored_on_its_side_is_a_copy(pictures, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    pictures[0].rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=exif)
    stimuli = [*in_memory(pictures[:2]), Stimulus("turned.jpg", tmp_path / "turned.jpg")]
    assert picture_numbers(stimuli).tolist() == [0, 1, 0]


DISPLAYS = {
    "one item": lambda number: discs([(300 + 12 * number, 400)]),
    "two items, shifted": lambda number: discs([(100 + 30 * number, 200), (400 + 30 * number, 500)]),
    "the odd colour's place": lambda number: discs(GRID, red=number),
    "the gap's place": lambda number: rings(with_gap=len(GRID) - 1 - number),
}


@pytest.mark.parametrize("kind", DISPLAYS)
def test_search_displays_that_differ_in_one_item_stay_apart(kind):
    displays = in_memory(DISPLAYS[kind](number) for number in range(6))
    assert picture_numbers(displays).tolist() == list(range(6))


def test_blank_tiny_and_thin_images_are_copies_only_of_their_own_bytes():
    rng = np.random.default_rng(0)
    arrays = [np.full((60, 80, 3), level, np.uint8) for level in (0, 128, 0)]
    arrays += [rng.integers(0, 256, (*size, 3), np.uint8) for size in [(1, 1), (2, 900), (900, 1), (9, 9)]]
    assert picture_numbers(in_memory(arrays)).tolist() == [0, 1, 0, 2, 3, 4, 5]
    assert picture_numbers([]).tolist() == []


def test_copies_are_found_across_the_pieces_of_a_large_comparison(pictures, monkeypatch):
    monkeypatch.setattr(copies, "_LIKENESSES_AT_ONCE", 40)
    halved = [picture.reduce(2) for picture in reversed(pictures)]
    assert picture_numbers(in_memory(pictures + halved)).tolist() == [0, 1, 2, 3, 4, 4, 3, 2, 1, 0]


def test_pictures_saved_as_both_jpeg_and_png_share_their_folds(tmp_path):
    rng = np.random.default_rng(0)
    scenes = [Image.fromarray(draw_scene("", (120, 160), rng)[0].source) for _ in range(40)]
    files = {f"{number:02}.{suffix}": scene for number, scene in enumerate(scenes) for suffix in ("jpg", "png")}
    saved(tmp_path, files)
    fixations = pd.DataFrame({"observer": "ann", "image": np.repeat(list(files), 3)})
    fixations[["x", "y"]] = rng.uniform(0, 1, (len(fixations), 2)) * (160, 120)
    fixations.to_csv(tmp_path / "fixations.csv", index=False)

    dataset = load_files(tmp_path, tmp_path / "fixations.csv")
    for seed in range(3):
        of_jpeg, of_png = dataset.folds(5, seed).reshape(40, 2).T
        assert of_jpeg.tolist() == of_png.tolist()
        assert np.bincount(of_jpeg).tolist() == [8] * 5


def test_no_two_published_images_are_taken_for_copies(real_data):
    folders = ["osie/data/stimuli", "clarke/stimuli/images", "fiwi/images", "taskvis/images"]
    paths = [path for folder in folders for path in sorted((real_data / folder).glob("*.*g"))]
    numbers = picture_numbers([Stimulus(str(path), path) for path in paths])
    assert len(paths) > 500
    assert numbers.tolist() == list(range(len(paths)))
