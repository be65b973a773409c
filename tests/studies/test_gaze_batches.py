from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from saliency_torch.data import Workspace, load_files
from saliency_torch.models import SampledFit
from saliency_torch.ops import pieces
from saliency_torch.runtime.images import Stimulus
from saliency_torch.studies.observers import study_observers
from saliency_torch.studies.personalize import personalize
from saliency_torch.studies.scoring import saccade_batches
from saliency_torch.studies.scoring.saccade_batches import SaccadeTable

SIZES = [(30, 40), (40, 30), (32, 32)] * 4
LAYERS = [torch.nn.Identity(), torch.nn.AvgPool2d(2)]
STUDIES = {
    "observers": partial(study_observers, fit=SampledFit(), features=LAYERS, rings=2, subsets=2, cells=10),
    "personalize": partial(personalize, features=LAYERS, repeats=1, cells=10),
}


@pytest.fixture
def mixed(tmp_path):
    """Images of three sizes in turn, with trials of any length. Nobody made a saccade on the fifth."""
    rng, rows = np.random.default_rng(0), []
    (tmp_path / "images").mkdir()
    for image, size in enumerate(SIZES):
        name = f"{image:02}.png"
        Image.fromarray(rng.integers(256, size=(*size, 3), dtype=np.uint8)).save(tmp_path / "images" / name)
        for observer in "abc":
            points = rng.uniform(1, 29, (1 if image == 4 else rng.integers(5, 30), 2))
            rows += [(observer, name, *point) for point in points]
    pd.DataFrame(rows, columns=["observer", "image", "x", "y"]).to_csv(tmp_path / "fixations.csv", index=False)
    return load_files(tmp_path / "images", tmp_path / "fixations.csv")


def test_batches_hold_each_saccade_once_beside_its_image(mixed):
    rows = mixed.saccades
    table = SaccadeTable(mixed, rows, torch.device("cpu"))
    batches = list(table.batches(table.image_order, 1, 1))
    assert sorted(batch.images for batch in batches) == [[0, 3, 6, 9], [1, 7, 10], [2, 5, 8, 11]]
    assert sorted(torch.cat([batch.rows for batch in batches]).tolist()) == list(range(len(rows)))
    for images, positions, saccades, max_per_image in batches:
        own = rows.iloc[positions.numpy()]
        assert [images[place] for place in saccades.images] == own.image.tolist()
        assert max_per_image == own.image.value_counts().max()
        np.testing.assert_allclose(torch.cat(saccades[1:], 1), own[["from_x", "from_y", "x", "y"]], rtol=1e-6)
    assert all(len(batch.images) <= 2 for batch in table.batches(table.image_order, 1, pieces.CPU_PIECE_BYTES // 3 + 1))


@pytest.mark.parametrize("study", STUDIES)
def test_sorting_by_size_changes_no_score(mixed, study, workspace, monkeypatch, device):
    in_batches = STUDIES[study](mixed, workspace=Workspace(device, progress=False)).scores
    monkeypatch.setattr(saccade_batches, "order_by_size", lambda stimuli: list(range(len(stimuli))))
    pd.testing.assert_frame_equal(in_batches, STUDIES[study](mixed, workspace=workspace).scores, atol=0.01)


@pytest.mark.parametrize("study", STUDIES)
def test_each_image_is_decoded_once(mixed, study, workspace, monkeypatch):
    decoded, decode_into = [], Stimulus.decode_into

    def counted(stimulus, *arguments):
        decoded.append(stimulus.name)
        decode_into(stimulus, *arguments)

    monkeypatch.setattr(Stimulus, "decode_into", counted)
    STUDIES[study](mixed, workspace=workspace)
    assert sorted(decoded) == [stimulus.name for stimulus in mixed.stimuli]
