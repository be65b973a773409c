"""Small exports of every tracker, each beside its right values."""

import json

import numpy as np
import pandas as pd
import pytest

from saliency_torch.data import Screen, load_files

CASES = {
    "bids-physio": {"pixels": 5, "ms": 40},
    "binocular-events": {},
    "coco-search18-json": {},
    "eyelink-asc": {},
    "fixation-map-mat": {"pixels": 0, "unordered": True},
    "gazepoint": {},
    "imotions-sensor": {},
    "jspsych-webgazer": {"pixels": 5, "ms": 60},
    "observer-column-unknown": {},
    "one-image-no-column": {},
    "order-is-a-condition": {},
    "prolab-media-geometry": {"pixels": 1},
    "prolab-no-index": {},
    "psychopy-centre-origin": {},
    "pupil-surface": {},
    "pymovements-degrees": {},
    "pymovements-feather": {},
    "r-row-names": {},
    "salicon-json": {"pixels": 0, "unordered": True},
    "smi-begaze-raw": {"pixels": 2},
    "smi-events": {},
    "tobii-studio-3": {},
    "tobii-studio-alldata": {},
}
"""Each case's tolerance in `pixels` and `ms`, and the `screen` if its file cannot say that."""


@pytest.mark.parametrize("name", CASES)
def test_an_export_gives_its_right_values(real_data, name):
    folder = real_data / "cases" / name
    case = CASES[name]
    settings = json.loads((folder / "settings.json").read_text())
    settings["fixations"] = folder / settings["fixations"]
    if "screen" in case:
        with pytest.raises(ValueError, match="`Screen"):
            load_files(folder / "images", **settings)
        settings["screen"] = Screen(**case["screen"])
    dataset = load_files(folder / "images", **settings)

    expected = pd.read_csv(folder / "expected.csv", dtype={"observer": str})
    ids = ["image", "x", "y"] if case.get("unordered") else ["observer", "image"]
    expected = expected.sort_values(ids, kind="stable")
    table = dataset.table().sort_values(ids, kind="stable")
    assert table.image.tolist() == expected.image.tolist()
    np.testing.assert_allclose(table[["x", "y"]], expected[["x", "y"]], atol=case.get("pixels", 0.51))
    if not case.get("unordered"):
        assert table.observer.str.removeprefix("p").tolist() == expected.observer.str.removeprefix("p").tolist()
        assert len(dataset.saccades) == len(table) - len(dataset.table("trials"))
    if "duration" in expected and table.duration.notna().any():
        np.testing.assert_allclose(table.duration, expected.duration, atol=case.get("ms", 0.01))
    pd.testing.assert_frame_equal(load_files(folder / "images", dataset.table()).table(), dataset.table())
