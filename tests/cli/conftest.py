import gc
import logging
import os
import sys
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from saliency_torch import cli


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Runs the command in this process, in `tmp_path`. It gives what was printed, or the message of a failure."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(gc, "freeze", lambda: None)
    monkeypatch.setattr(gc, "collect", lambda: 0)
    monkeypatch.setattr(logging.root, "handlers", [])
    level = logging.root.level

    def run(*arguments, fails=False):
        monkeypatch.setattr(sys, "argv", ["saliency-torch", *arguments])
        failure = None
        with mock.patch.dict(os.environ):
            try:
                cli.main()
            except SystemExit as stop:
                failure = stop.code
        printed = capsys.readouterr().out
        assert bool(failure) == fails, f"{printed}{failure}"
        return failure if fails else printed

    yield run
    logging.root.setLevel(level)


@pytest.fixture
def lab(tmp_path):
    """A small experiment's files in `tmp_path`, and the arguments that read them."""
    rng = np.random.default_rng(0)
    (tmp_path / "images").mkdir()
    rows = []
    for image in range(6):
        Image.fromarray(rng.integers(0, 255, (48, 64, 3), np.uint8)).save(tmp_path / f"images/{image}.png")
        for observer in ("ann", "bob", "cy"):
            rows += [(observer, f"{image}.png", *rng.uniform(4, 44, 2).round(1)) for _ in range(5)]
    pd.DataFrame(rows, columns=["observer", "image", "x", "y"]).to_csv(tmp_path / "fixations.csv", index=False)
    return ["data=files", "data.images=images", "data.fixations=fixations.csv", "device=cpu", "progress=false"]
