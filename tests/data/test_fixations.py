import numpy as np
import pandas as pd
import pytest
from PIL import Image

from saliency_torch.data import Screen, load_files


def saccades(images, **columns):
    """The (from, to) x of each saccade of one observer."""
    table = pd.DataFrame({"observer": "a", "image": "007", "y": 30, "x": [10, 20, 30, 40]} | columns)
    return load_files(images, table).saccades[["from_x", "x"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "columns",
    [
        {"order": [1, 2, 1, 2]},
        {"order": [1, 2, 4, 5]},
        {"trial": [1, 1, 9, 9]},
        {"onset": [0, 300, 5, 310]},
        {"onset": [0, 230, 800, 1040], "duration": 200},
        {"x": [10, 20, None, 30, 40]},
        {"x": [10, 20, -5, 30, 40]},
        {"x": [10, 20, 25, 30, 40], "image": ["007", "007", "café", "007", "007"]},
        {
            "x": [10, 15, 20, None, 30, 40],
            "event type": ["fixation", "saccade", "fixation", "blink", "fixation", "fixation"],
        },
    ],
)
def test_no_saccade_spans_a_blink_a_lost_fixation_or_two_showings(images, columns):
    assert saccades(images, **columns) == [[10, 20], [30, 40]]


def test_interleaved_showings_are_refused(images):
    with pytest.raises(ValueError, match=r"columns=\{'trial'"):
        saccades(images, order=[1, 1, 2, 2])


def test_what_is_dropped_is_counted(images, table):
    table.loc[0, "x"], table.loc[3, "y"], table.loc[6, "image"] = np.nan, 60, "practice"
    dataset = load_files(images, table)
    assert len(dataset.fixations) == 4
    assert dataset.log.dropped == {
        "Fixations with no position": 1,
        "Fixations off the image": 1,
        "Fixations on images with no file": 1,
    }


@pytest.fixture
def cloud():
    points = np.random.default_rng(0).normal((40, 30), (15, 11), (400, 2)).clip(1, (79, 59))
    return pd.DataFrame(
        {"observer": np.repeat(np.arange(40), 10), "image": "007", "x": points[:, 0], "y": points[:, 1]}
    )


@pytest.mark.parametrize(
    ("screen", "zoom", "shift"),
    [
        (Screen((192, 108)), (1, 1), (56, 24)),
        (Screen((102.4, 76.8)), (1, 1), (11.2, 8.4)),
        (Screen((192, 108), "fit"), (1.8, 1.8), (24, 0)),
        (Screen((192, 108), "stretch"), (2.4, 1.8), (0, 0)),
        (Screen(scale=0.4), (0.4, 0.4), (0, 0)),
        (Screen(scale=2, offset=(100, 5), origin=1), (2, 2), (100.5, 5.5)),
    ],
)
def test_screen_coordinates_are_converted_or_noticed(images, cloud, screen, zoom, shift):
    on_screen = cloud.assign(x=cloud.x * zoom[0] + shift[0], y=cloud.y * zoom[1] + shift[1])
    pd.testing.assert_frame_equal(
        load_files(images, on_screen, screen=screen).fixations, load_files(images, cloud).fixations
    )
    with pytest.raises(ValueError, match=r"Screen\(size="):
        load_files(images, on_screen)


def test_a_starting_cross_is_found_and_still_starts_a_saccade(images, cloud):
    assert len(load_files(images, cloud).scored) == 400
    cloud.loc[::10, ["x", "y"]] = 40, 30
    dataset = load_files(images, cloud)
    assert len(dataset.scored) == len(dataset.saccades) == 360


@pytest.mark.parametrize("rate", [60, 300, 1000])
def test_gaze_samples_become_fixations(images, rate):
    time = np.arange(0, 1600, 1000 / rate)
    x = np.interp(time, [0, 300, 330, 700, 900, 1200, 1230, 1600], [10, 10, 50, 50, 20, 20, 70, 70])
    x = np.where((time > 700) & (time < 900), np.nan, x) + np.random.default_rng(0).normal(0, 0.15, len(time))
    table = pd.DataFrame({"image": "007", "time": time, "gaze_x": x, "gaze_y": 30})
    dataset = load_files(images, table, pixels_per_degree=10)
    np.testing.assert_allclose(dataset.fixations.x, [10, 50, 20, 70], atol=0.5)
    assert dataset.fixations.follows.tolist() == [False, True, False, True]
    with pytest.raises(ValueError, match="pixels_per_degree"):
        load_files(images, table)
    with pytest.raises(ValueError, match="time_unit"):
        load_files(images, table.assign(time=time / 1000), pixels_per_degree=10)


def blank_images(folder, names):
    for name in names:
        Image.new("RGB", (2560, 1440)).save(folder / f"{name.removesuffix('.jpeg')}.png")
    return folder


def test_a_data_viewer_report_in_both_of_its_forms(real_data, tmp_path):
    source = real_data / "formats/eyelink_data_viewer/fixation_report.csv"
    raw = pd.read_csv(source)
    raw.to_csv(tmp_path / "report.xls", sep="\t", decimal=",", na_rep=".", encoding="utf-16", index=False)
    options = {"columns": {"image": "page_name"}, "check_fit": False}
    folder = blank_images(tmp_path, raw.page_name.unique())
    first, second = (load_files(folder, file, **options) for file in (source, tmp_path / "report.xls"))
    pd.testing.assert_frame_equal(first.fixations, second.fixations)
    assert sorted(first.fixations.x) == sorted(
        raw.CURRENT_FIX_X[raw.CURRENT_FIX_Y.between(0, 1440) & (raw.CURRENT_FIX_X >= 0)]
    )
    assert not set(first.saccades.x + first.saccades.y) & set(
        (raw.CURRENT_FIX_X + raw.CURRENT_FIX_Y)[raw.PREVIOUS_SAC_CONTAINS_BLINK.eq(True)]
    )


def test_pro_lab_counts_each_fixation_once(real_data, tmp_path):
    source = real_data / "formats/tobii_pro_lab/export.tsv"
    raw = (
        pd.read_csv(source, sep="\t")
        .query("`Eye movement type` == 'Fixation'")
        .drop_duplicates("Eye movement type index")
    )
    dataset = load_files(blank_images(tmp_path, ["four blocks"]), source)
    assert dataset.observers == ["export"]
    assert dataset.fixations.x.tolist() == raw["Fixation point X"].tolist()
    assert len(dataset.saccades) > len(raw) / 2


def test_titta(real_data, tmp_path):
    source = real_data / "formats/titta/allfixations.txt"
    raw = pd.read_csv(source, sep="\t")
    dataset = load_files(blank_images(tmp_path, raw.trial.unique()), source)
    assert dataset.observers == sorted(raw.participant.unique())
    assert sorted(dataset.fixations.x) == sorted(raw.xpos)


def test_groups(images, table):
    groups = pd.DataFrame({"Participant": ["007", "7", "NA"], "Group": ["young", "old", "Old"]})
    assert load_files(images, table, observers=groups).groups == {"007": "young", "7": "old", "NA": "old"}
    with pytest.raises(ValueError, match="no row for 'observer 007'"):
        load_files(images, table, observers=groups[1:])
