import numpy as np
import pandas as pd
import pytest
from PIL import Image

from saliency_torch.data import load_files

SCANPATHS = {
    "barn.png": [(648, 348, 200), (244, 120, 160), (276, 448, 240), (120, 296, 220)],
    "harbour.png": [(192, 416, 120), (380, 424, 160), (308, 208, 220), (260, 496, 180)],
}


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """Two 800×600 images."""
    folder = tmp_path_factory.mktemp("images")
    for shade, name in enumerate(SCANPATHS):
        Image.new("RGB", (800, 600), (shade * 200, 90, 90)).save(folder / name)
    return folder


@pytest.fixture
def truth():
    """One observer's fixations. `onset` is from the image's appearance, and `start` on the tracker's clock."""
    rows = []
    for trial, (image, scanpath) in enumerate(SCANPATHS.items(), start=1):
        onset = 0
        for order, (x, y, duration) in enumerate(scanpath, start=1):
            rows.append((trial, image, order, x, y, onset, duration, 2000 * trial + onset))
            onset += duration + 40
    return pd.DataFrame(rows, columns=["trial", "image", "order", "x", "y", "onset", "duration", "start"])


@pytest.fixture
def gaze(truth):
    """`truth` as a sample each 10 ms. Between fixations `number` is 0, and the other columns are the last one's."""
    parts = []
    for number, fixation in enumerate(truth.itertuples(index=False), start=1):
        time = fixation.start + np.arange(0, fixation.duration, 10)
        parts.append(pd.DataFrame(fixation._asdict() | {"time": time, "number": number}))
        if fixation.order < 4:
            share = np.arange(1, 5) / 5
            target = truth.iloc[number]
            saccade = {axis: getattr(fixation, axis) * (1 - share) + target[axis] * share for axis in "xy"}
            parts.append(pd.DataFrame(fixation._asdict() | saccade | {"time": time[-1] + share * 50, "number": 0}))
    return pd.concat(parts, ignore_index=True).round({"time": 0})


@pytest.fixture
def load(images):
    return lambda fixations, **settings: load_files(images, fixations, **settings)


@pytest.fixture
def assert_true_to(truth):
    """Checks that a Dataset holds `truth`. Detected fixations may be a sample longer or shorter."""

    def check(dataset, columns=("x", "y", "onset", "duration"), ms=0.01, px=0.01):
        table = dataset.table()
        assert table.image.tolist() == truth.image.tolist()
        for column in columns:
            np.testing.assert_allclose(table[column], truth[column], atol=px if column in "xy" else ms, err_msg=column)

    return check
