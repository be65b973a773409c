import numpy as np
import pytest
import torch
from PIL import Image

from saliency_torch.data import Stimulus


@pytest.fixture(params=[1, 4])
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    yield request.param
    torch.set_num_threads(before)


@pytest.fixture
def stimuli(tmp_path):
    """Six JPEG files: four of one size, with two of another among them."""
    rng, made = np.random.default_rng(0), []
    for number, width in enumerate((40, 40, 56, 40, 56, 40)):
        Image.fromarray(rng.integers(0, 255, (32, width, 3), np.uint8)).save(path := tmp_path / f"{number}.jpg")
        made.append(Stimulus(path.name, path))
    return made


@pytest.fixture
def decoded(monkeypatch):
    """The names of the images that are decoded."""
    names, decode_into = [], Stimulus.decode_into

    def spy(self, *arguments):
        names.append(self.name)
        decode_into(self, *arguments)

    monkeypatch.setattr(Stimulus, "decode_into", spy)
    return names
