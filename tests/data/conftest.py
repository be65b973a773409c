import numpy as np
import pandas as pd
import pytest
from PIL import Image


@pytest.fixture(scope="session")
def images(tmp_path_factory):
    """Two 80×60 images, and a file that is not one."""
    folder = tmp_path_factory.mktemp("images")
    for i, name in enumerate(("café.png", "007.jpg")):
        Image.fromarray(np.random.default_rng(i).integers(0, 255, (60, 80, 3), np.uint8)).save(folder / name)
    (folder / "notes.txt").write_text("not an image")
    return folder


@pytest.fixture
def table():
    return pd.DataFrame(
        {
            "observer": ["007"] * 3 + ["7"] * 2 + ["NA"] * 2,
            "image": ["café.png"] * 3 + ["007.jpg"] * 4,
            "x": [10.5, 20.25, 70, 5, 41.5, 33, 12],
            "y": [11, 50.5, 20, 8.75, 30, 31, 59],
            "order": [1, 2, 3, 1, 2, 1, 2],
        }
    )
