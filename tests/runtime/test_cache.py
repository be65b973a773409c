import errno
from typing import ClassVar

import numpy as np
import pytest
import torch

import saliency_torch as st
from saliency_torch import storage
from saliency_torch.data import Stimulus, Workspace
from saliency_torch.runtime.workspace import choose_device


class Counting(st.Layer):
    seen: ClassVar = []

    def __init__(self, gain=1.0):
        super().__init__()
        self.gain = gain

    def forward(self, images):
        self.seen.append(len(images))
        return images[:, :1] * self.gain


@pytest.fixture
def stimuli():
    Counting.seen.clear()
    return [Stimulus(f"{i}.png", np.full((4, width, 3), 51 * i, np.uint8)) for i, width in enumerate((5, 5, 6, 5))]


def means(folder, layer, stimuli, device="cpu"):
    return [round(x.mean().item(), 3) for x in Workspace(device, folder, False).features(layer, stimuli)]


def test_features_are_kept_by_content_settings_and_version(tmp_path, stimuli, monkeypatch, device):
    assert means(tmp_path, Counting(), stimuli, device) == [0, 0.2, 0.4, 0.6]
    assert Counting.seen == [2, 1, 1]
    changed = [Stimulus("renamed.png", stimuli[1].source), Stimulus("0.png", stimuli[0].source + 255)]
    assert means(tmp_path, Counting(), changed, device) == [0.2, 1]
    assert sum(Counting.seen) == 5
    assert means(tmp_path, Counting(2.0), stimuli[1:2], device) == [0.4]
    monkeypatch.setattr(Counting, "version", 2)
    means(tmp_path, Counting(), stimuli, device)
    assert sum(Counting.seen) == 10


def test_damaged_entries_are_made_again(tmp_path, stimuli):
    means(tmp_path, Counting(), stimuli)
    for length, path in zip((0, 50, 140), tmp_path.rglob("*.npy"), strict=False):
        path.write_bytes(path.read_bytes()[:length])
    assert means(tmp_path, Counting(), stimuli) == [0, 0.2, 0.4, 0.6]
    assert sum(Counting.seen) == 7


def test_other_modules_are_never_kept_between_runs(tmp_path, stimuli):
    means(tmp_path, torch.nn.Identity(), stimuli)
    assert not list(tmp_path.rglob("*.npy"))


def test_trimming_bounds_the_size(tmp_path, stimuli):
    means(tmp_path, Counting(), stimuli)
    Workspace("cpu", tmp_path).cache.trim(450)
    assert len(list(tmp_path.rglob("*.npy"))) == 2


def test_a_full_disk_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="No space left"), storage.atomic_write(tmp_path / "a") as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_jobs_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert [choose_device("auto", job).index for job in range(5)] == [0, 1, 2, 0, 1]
    assert choose_device("cuda:0", 2).index == 0
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(ValueError, match="no GPUs"):
        choose_device("cuda")
