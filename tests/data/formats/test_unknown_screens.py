"""Exports whose positions are on a screen that they do not describe, and exports that lack a column."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from saliency_torch.data import Screen, load_files

FITTED = Screen(size=(1920, 1080), scale="fit")


def export(tracker, x, y):
    """Fixations of 200 ms on a screen of 1920×1080."""
    number = np.arange(len(x))
    onset = 240 * number
    columns = {
        "gazepoint": {"FPOGX": x / 1920, "FPOGY": y / 1080, "FPOGID": number, "FPOGS": onset / 1000, "FPOGD": 0.2},
        "imotions": {"Fixation X": x, "Fixation Y": y, "Fixation Index by Stimulus": number, "Fixation Start": onset},
        "begaze": {"Fixation Position X [px]": x, "Fixation Position Y [px]": y, "Event Start Trial Time [ms]": onset},
    }
    return pd.DataFrame(columns[tracker])


@pytest.mark.parametrize("tracker", ["gazepoint", "imotions", "begaze"])
@pytest.mark.parametrize("size", [(1920, 1080), (1920, 1280), (2048, 1536)])
def test_images_that_may_not_have_filled_the_screen_need_it(tracker, size, tmp_path):
    image = tmp_path / "barn.png"
    Image.new("L", size).save(image)
    points = np.random.default_rng(0).uniform(0.02, 0.98, (200, 2)) * size
    zoom = 1080 / size[1]
    table = export(tracker, points[:, 0] * zoom + (1920 - size[0] * zoom) / 2, points[:, 1] * zoom)
    if size == FITTED.size:
        dataset = load_files(image, table)
    else:
        with pytest.raises(ValueError, match="may not have filled"):
            load_files(image, table)
        dataset = load_files(image, table, screen=FITTED)
    np.testing.assert_allclose(dataset.table()[["x", "y"]], points, atol=0.01)


def test_gazepoints_files_that_a_lab_merged(truth, load, tmp_path):
    table = export("gazepoint", truth.x * 2.4, truth.y * 1.8).assign(MEDIA_NAME=truth.image, USER=truth.image)
    table.to_csv(tmp_path / "ann_fixations.csv")
    assert load(tmp_path / "ann_fixations.csv").observers == ["ann"]
    pd.concat([table.assign(who="ann"), table.assign(who="bob")]).to_csv(tmp_path / "all.csv", index=False)
    with pytest.raises(ValueError, match="several people, whom 'who'"):
        load(tmp_path / "all.csv")


@pytest.mark.parametrize("absent", ["Category", "Event Duration [ms]", "Event Start Trial Time [ms]"])
def test_begazes_events_without_one_column(absent, truth, load, assert_true_to):
    saccades = truth.assign(x="-", y="-", onset=truth.onset + truth.duration, duration=40, Category="Saccade")
    events = pd.concat([truth.assign(Category="Fixation"), saccades]).sort_values(["trial", "onset"])
    table = {
        "Stimulus": events.image,
        "Category": events.Category,
        "Event Start Trial Time [ms]": events.onset,
        "Event End Trial Time [ms]": events.onset + events.duration,
        "Event Duration [ms]": events.duration,
        "Fixation Position X [px]": events.x,
        "Fixation Position Y [px]": events.y,
    }
    dataset = load(pd.DataFrame(table).drop(columns=absent))
    assert_true_to(dataset, ["order", "x", "y", "onset", "duration"])
    assert len(dataset.saccades) == 6


def test_pupil_clouds_timestamps_that_a_spreadsheet_rounded(truth, load, assert_true_to):
    table = {
        "image": truth.image,
        "fixation id": truth.index,
        "start timestamp [ns]": "1.67041E+18",
        "duration [ms]": truth.duration,
        "fixation x [normalized]": truth.x / 800,
        "fixation y [normalized]": truth.y / 600,
    }
    dataset = load(pd.DataFrame(table))
    assert_true_to(dataset, ["order", "x", "y", "duration"])
    assert dataset.table().onset.isna().all()
