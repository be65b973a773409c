"""Tables with the headings, units and habits of those that labs publish."""

import numpy as np
import pandas as pd
import pytest

from saliency_torch.data import Screen, load_files
from tests.data.gaze import assert_reads_as, scanpaths

IDS = ["observer", "image"]


@pytest.fixture
def truth():
    return scanpaths(observers=("p1", "p2", "p3", "p4"))


@pytest.mark.parametrize(
    ("heading", "fixation", "saccade"),
    [("type", "Fixation", "Saccade"), ("label", "FIXA", "SACC"), ("event", "EFIX", "ESACC"), ("Value", "f", "s")],
)
def test_saccades_are_known_by_their_labels_under_any_heading(images, truth, heading, fixation, saccade):
    truth = truth.drop(columns="order")
    saccades = truth.assign(x=40.0, onset=truth.onset + truth.duration, duration=40.0, **{heading: saccade})
    table = pd.concat([truth.assign(**{heading: fixation}), saccades]).sort_values([*IDS, "onset"])
    dataset = load_files(images, table)
    assert_reads_as(dataset, truth, ["x", "y", "onset", "duration"])
    assert len(dataset.saccades) == len(truth) - 8


def test_a_task_that_is_called_saccade_is_no_event(images, truth):
    assert_reads_as(load_files(images, truth.assign(mode=np.where(truth.trial == 1, "fixation", "saccade"))), truth)


@pytest.mark.parametrize("time_unit", ["ms", "s"])
def test_onsets_in_seconds_beside_durations_in_milliseconds(images, truth, time_unit):
    table = truth[[*IDS, "x", "y"]].assign(start=100 * truth.trial + truth.onset / 1000, dur=truth.duration)
    assert_reads_as(load_files(images, table, time_unit=time_unit), truth)


def test_a_unit_after_the_heading(images, truth):
    truth = truth.head(3)
    table = truth[[*IDS, "x", "y"]].assign(onset_s=truth.onset / 1000, **{"Duration (msec)": truth.duration})
    assert_reads_as(load_files(images, table), truth)


def test_a_time_that_is_a_duration_does_not_reorder_the_fixations(images, truth):
    table = truth[[*IDS, "x", "y"]].assign(time=truth.duration + truth.order / 10)
    assert_reads_as(load_files(images, table), truth, ["order", "x", "y"])


@pytest.mark.parametrize("prefix", ["fix", "gaze"])
def test_row_names_that_r_read_and_wrote_again_are_not_x(images, truth, prefix):
    table = truth.rename(columns={axis: f"{prefix}_{axis}" for axis in "xy"}).assign(X=truth.index + 1)
    assert_reads_as(load_files(images, table), truth)


def test_padding_with_zeros_is_no_fixation(images, truth):
    padding = truth[truth.order == 6].assign(x=0.0, y=0.0, duration=0.0)
    table = pd.concat([truth, padding]).sort_values(IDS, kind="stable")[[*IDS, "x", "y", "duration"]]
    assert_reads_as(load_files(images, table), truth, ["order", "x", "y", "duration"])


def test_fixations_before_the_image_are_dropped_and_the_next_is_the_first(images, truth):
    during = truth.assign(onset=truth.onset + 500, order=truth.order + 1)
    before = truth[truth.order == 1].assign(onset=0.0, duration=460.0)
    table = pd.concat([before, during]).sort_values([*IDS, "onset"]).assign(shown=500)
    assert_reads_as(load_files(images, table, columns={"appeared": "shown"}), truth)


@pytest.mark.parametrize("heading", ["Session", "Session_Name_"])
def test_sessions_may_be_people(images, truth, heading):
    with pytest.raises(ValueError, match=f"several people, whom '{heading}'"):
        load_files(images, truth.rename(columns={"observer": heading}))


def test_ids_that_start_again_in_each_group(images, truth):
    is_patient = truth.observer.isin(["p3", "p4"])
    table = truth.assign(group=np.where(is_patient, "patient", "control"))
    assert_reads_as(load_files(images, table), truth)
    with pytest.raises(ValueError, match="recur under several values of 'group'"):
        load_files(images, table.replace({"p3": "p1", "p4": "p2"}))


def test_a_file_for_each_eye(images, truth, tmp_path):
    one = truth[truth.observer == "p1"]
    one.to_csv(tmp_path / "p1_left.csv")
    one.assign(x=one.x + 1.3).to_csv(tmp_path / "p1_right.csv")
    with pytest.raises(ValueError, match="two eyes of one recording"):
        load_files(images, tmp_path / "p1_*.csv")
    one.assign(x=79 - one.x).to_csv(tmp_path / "p1_right.csv")
    assert len(load_files(images, tmp_path / "p1_*.csv").table()) == 2 * len(one)


def test_the_advice_for_degrees_from_a_corner_is_right(images, truth):
    table = truth.assign(x=truth.x / 4, y=(60 - truth.y) / 4)
    with pytest.raises(ValueError, match=r"Screen\(origin=0\)"):
        load_files(images, table, screen=Screen(units="degrees", y_up=True), pixels_per_degree=4)
    screen = Screen(units="degrees", y_up=True, origin=0)
    assert_reads_as(load_files(images, table, screen=screen, pixels_per_degree=4), truth)


@pytest.mark.parametrize("times", [[], ["onset"]])
@pytest.mark.parametrize(("heading", "eyes"), [("which_eye", "LR"), ("Eye", "01")])
def test_two_eyes_are_known_by_their_scanpaths(images, truth, heading, eyes, times):
    both = pd.concat([truth.assign(**{heading: eyes[0]}), truth.assign(x=truth.x + 1, **{heading: eyes[1]})])
    table = both.sort_values([*IDS, heading], kind="stable")[[*IDS, "x", "y", heading, *times]]
    assert_reads_as(load_files(images, table), truth, ["order", "x", "y"])


def test_the_eye_of_a_face_that_was_looked_at_is_no_observers_eye(images, truth):
    table = truth[[*IDS, "x", "y"]].assign(eye=np.where(truth.x < 40, "left", "right"))
    assert_reads_as(load_files(images, table), truth, ["order", "x", "y"])


@pytest.mark.parametrize("name", ["{observer}_café.csv", "café/{observer}.csv", "café-{observer}.csv"])
@pytest.mark.parametrize("columns", [["x", "y"], ["image", "x", "y"]])
def test_a_file_for_each_trial(images, truth, tmp_path, name, columns):
    truth = truth[truth.image == "café.png"]
    for observer, rows in truth.groupby("observer"):
        path = tmp_path / "trials" / name.format(observer=observer)
        path.parent.mkdir(parents=True, exist_ok=True)
        rows[columns].to_csv(path, index=False)
    assert_reads_as(load_files(images, tmp_path / "trials"), truth, ["order", "x", "y"])


def test_a_webcams_slow_and_noisy_samples_are_not_fixations(images):
    points = np.random.default_rng(0).normal((40, 30), 5, (60, 2))
    table = pd.DataFrame(points, columns=["x", "y"]).assign(image="café.png", time=66 * np.arange(60))
    with pytest.raises(ValueError, match="gaze samples needs `pixels_per_degree`"):
        load_files(images, table)


@pytest.mark.parametrize(
    "text",
    [
        "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_width,image_height\ndog,10,20,30,10,80,60",
        "Label,X,Y,BX,BY,Width,Height\ndog,25,25,10,20,30,10",
    ],
)
def test_boxes_as_labelling_tools_list_them(images, tmp_path, text):
    (tmp_path / "café.csv").write_text(text)
    (outline,) = load_files(images, outlines=tmp_path / "café.csv").outlines["café.png"]
    assert outline.label == "dog"
    assert outline.shape.polygons[0].tolist() == [[10, 20], [40, 20], [40, 30], [10, 30]]


def test_boxes_that_were_drawn_on_another_size_are_refused(images, tmp_path):
    (tmp_path / "café.csv").write_text("label,x,y,width,height,image_width,image_height\ndog,5,10,15,5,40,30")
    with pytest.raises(ValueError, match="40×30"):
        load_files(images, outlines=tmp_path / "café.csv")
