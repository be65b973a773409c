"""Reading one file of outlines."""

import pytest

from saliency_torch.data.log import Log
from saliency_torch.data.outlines.reader import read_outlines
from saliency_torch.data.paths import find_images


@pytest.fixture
def read(images, tmp_path):
    """Write one file, and give the outlines that it puts on 007.jpg."""

    def read(name, text, **settings):
        (tmp_path / name).write_text(text, "utf-8")
        return read_outlines(tmp_path / name, find_images(images), Log(), **settings)["007.jpg"]

    return read
