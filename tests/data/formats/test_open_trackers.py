"""Pupil Labs, PsychoPy, jsPsych and BIDS."""

import functools
import json

import numpy as np
import pandas as pd
import pytest

from saliency_torch.data import Screen, load_files


def test_pupil_players_export(truth, tmp_path, load):
    for observer, shift in (("ann", 0), ("bo", 8)):
        folder = tmp_path / observer / "exports" / "000" / "surfaces"
        folder.mkdir(parents=True)
        for image, rows in truth.groupby("image"):
            table = pd.DataFrame({"fixation_id": rows.index, "start_timestamp": rows.start / 1000})
            table = table.assign(duration=rows.duration, norm_pos_y=1 - rows.y / 600, on_surf=rows.order != 2)
            frames = [table.assign(norm_pos_x=(rows.x + shift + drift) / 800) for drift in (-2, 0, 2)]
            name = image.replace(".png", "_1534257801.1234567" if observer == "bo" else "")
            pd.concat(frames).sort_index().to_csv(folder / f"fixations_on_surface_{name}.csv", index=False)
        (folder / "surface_events.csv").write_text("world_index,surface_name,event_type\n1,barn,enter\n")
        (folder.parent / "fixations.csv").write_text("id,norm_pos_x,norm_pos_y,confidence\n1,0.5,0.5,1\n")

    dataset = load(tmp_path, starting_cross=False)
    assert dataset.observers == ["bo", "ann"]
    on_surface = truth[truth.order != 2]
    table = dataset.select("observer == 'bo'").table()
    np.testing.assert_allclose(table[["x", "y", "duration"]], on_surface[["x", "y", "duration"]] + np.array([8, 0, 0]))
    assert len(dataset.saccades) == 4
    assert load(folder).observers == ["bo"]
    with pytest.raises(ValueError, match="no fixations on a surface"):
        load(folder.parent / "fixations.csv")


@pytest.mark.parametrize("mapper", ["surface", "reference image"])
def test_pupil_clouds_export(mapper, truth, images, tmp_path):
    rows = truth[truth.trial == 1]
    table = pd.DataFrame({"section id": "s", "recording id": "3f2a", "fixation id": rows.order})
    table["start timestamp [ns]"] = 1_700_000_000_000_000_000 + rows.start * 1_000_000
    table["duration [ms]"] = rows.duration
    scene_camera = table.assign(**{"fixation x [px]": rows.x, "fixation y [px]": rows.y})
    if mapper == "surface":
        table["fixation detected on surface"] = True
        table = table.assign(**{"fixation x [normalized]": rows.x / 800, "fixation y [normalized]": rows.y / 600})
    else:
        table = scene_camera.assign(**{"fixation detected in reference image": True})
    table.to_csv(tmp_path / "fixations.csv", index=False)
    (tmp_path / "sections.csv").write_text("section id,recording id\ns,3f2a\n")

    dataset = load_files(images / "barn.png", tmp_path)
    np.testing.assert_allclose(dataset.table()[["x", "y", "duration"]], rows[["x", "y", "duration"]])
    np.testing.assert_allclose(dataset.table().onset.diff(), rows.onset.diff(), atol=0.01)
    assert dataset.observers == ["3f2a"]
    with pytest.raises(ValueError, match="no fixations on a surface"):
        load_files(images / "barn.png", scene_camera)


def test_psychopys_fixations(truth, load, assert_true_to):
    table = pd.DataFrame({"image": truth.image, "time": (truth.start + truth.duration) / 1000, "eye": 22})
    table = table.assign(duration=truth.duration / 1000, average_gaze_x=truth.x - 400, average_gaze_y=300 - truth.y)
    dataset = load(table)
    assert_true_to(dataset, ["x", "y", "duration"])
    np.testing.assert_allclose(dataset.table().onset.diff()[:4], truth.onset.diff()[:4])

    heights = table.assign(average_gaze_x=table.average_gaze_x / 768, average_gaze_y=table.average_gaze_y / 768)
    with pytest.raises(ValueError, match="units='heights'"):
        load(heights)
    assert_true_to(load(heights, screen=Screen(size=(1024, 768), units="heights")), ["x", "y"])

    converted = table.assign(average_gaze_x=truth.x, average_gaze_y=truth.y)
    with pytest.raises(ValueError, match="origin=0, y_up=False"):
        load(converted)
    assert_true_to(load(converted, screen=Screen(origin=0, y_up=False)), ["x", "y"])


def test_psychopys_samples(gaze, load, assert_true_to):
    table = pd.DataFrame({"image": gaze.image, "time": gaze.time / 1000, "logged_time": gaze.time / 1000, "status": 0})
    one = table.assign(gaze_x=gaze.x - 400, gaze_y=300 - gaze.y)
    assert_true_to(load(one, pixels_per_degree=30), ms=10)
    two = table.assign(left_gaze_x=0, left_gaze_y=0, right_gaze_x=one.gaze_x, right_gaze_y=one.gaze_y, status=20)
    assert_true_to(load(two, pixels_per_degree=30), ms=10)


@pytest.fixture
def jspsych(gaze):
    """Trials in a window that is resized between them, so that the image moves and shrinks."""
    trials = [{"trial_type": "preload", "trial_index": 0, "subject_id": "ann"}]
    for trial, rows in gaze.groupby("trial"):
        box = {"x": 100 * trial, "y": 50, "width": 800 / trial, "height": 600 / trial}
        samples = pd.DataFrame(
            {"x": box["x"] + rows.x / trial, "y": 50 + rows.y / trial, "t": rows.time - 2000 * trial}
        )
        stimulus = f"img/{rows.image.iloc[0]}"
        trials.append(
            {
                "trial_index": trial,
                "subject_id": "ann",
                "task": "look",
                "stimulus": stimulus if trial == 1 else f'<img id="picture" src="{stimulus}">',
                "webgazer_data": samples.to_dict("records"),
                "webgazer_targets": {"#button": box | {"x": 0}, "#jspsych-image-keyboard-response-stimulus": box},
            }
        )
    return trials


def as_csv(trials, path):
    cells = pd.DataFrame(trials).map(lambda cell: json.dumps(cell) if isinstance(cell, list | dict) else cell)
    cells.to_csv(path, index=False)
    return path


def test_jspsych_as_csv_and_json(jspsych, tmp_path, load, assert_true_to):
    (tmp_path / "data.json").write_text(json.dumps(jspsych))
    for path in (as_csv(jspsych, tmp_path / "data.csv"), tmp_path / "data.json"):
        dataset = load(path, pixels_per_degree=12)
        assert_true_to(dataset, ["trial", "x", "y", "onset", "duration"], ms=10)
        assert dataset.observers == ["ann"]
        assert list(dataset.table().columns[9:]) == ["task"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"webgazer_targets": {}}, "does not say where the image was"),
        ({"webgazer_targets": {"#a": {}, "#b": {}}}, "could be the image"),
        ({"webgazer_data": '[{"x": 3, "y'}, "cuts off long cells"),
    ],
)
def test_jspsych_that_cannot_be_read(change, message, jspsych, tmp_path, load):
    with pytest.raises(ValueError, match=message):
        load(as_csv([trial | change for trial in jspsych[1:]], tmp_path / "data.csv"), pixels_per_degree=30)


@pytest.fixture
def bids(gaze, tmp_path):
    """Writes a data set with both eyes, a heartbeat, and sidecars that are inherited from its root."""

    def write(physio=None, screen=None, y=gaze.y + 84):
        folder = tmp_path / "sub-01" / "beh"
        folder.mkdir(parents=True, exist_ok=True)
        sidecars = {
            "dataset_description.json": {"Name": "demo"},
            "task-view_physio.json": {
                "Columns": ["timestamp", "x_coordinate", "y_coordinate"],
                "StartTime": -1.5,
                "timestamp": {"Units": "ms"},
                "x_coordinate": {"Units": "pixel"},
            }
            | (physio or {}),
            "task-other_physio.json": {"StartTime": 99},
            "task-view_events.json": {
                "StimulusPresentation": {"ScreenResolution": [1024, 768], "ScreenSize": [0.38, 0.285]}
                | {"ScreenDistance": 0.64, "ScreenOrigin": ["top", "left"]}
                | (screen or {})
            },
            "sub-01/beh/sub-01_task-view_recording-eye1_physio.json": {"RecordedEye": "left"},
            "sub-01/beh/sub-01_task-view_recording-eye2_physio.json": {"RecordedEye": "right"},
            "sub-01/beh/sub-01_task-view_recording-cardiac_physio.json": {"Columns": ["cardiac"]},
        }
        for name, content in sidecars.items():
            (tmp_path / name).write_text(json.dumps(content))
        (tmp_path / "participants.tsv").write_text("participant_id\tage\nsub-01\t30\n")
        (folder / "sub-01_task-view_recording-cardiac_physio.tsv").write_text("1\n2\n")
        (folder / "sub-01_task-view_events.tsv").write_text(
            "onset\tduration\tstim_file\ttrial_type\n-1.5\t1.2\timages/barn.png\teasy\n-1\t0.2\tbeep.wav\tn/a\n"
            "0\t0\tn/a\tresponse\n0.5\t1.2\timages/harbour.png\thard\n"
        )
        for eye, shift in ((1, 112), (2, 118)):
            samples = pd.DataFrame({"time": gaze.time + 70000, "x": gaze.x + shift, "y": y.mask(gaze.time == 2220)})
            path = folder / f"sub-01_task-view_recording-eye{eye}_physio.tsv.gz"
            samples.to_csv(path, sep="\t", header=False, index=False, na_rep="n/a")
        return tmp_path

    return write


def test_bids(bids, gaze, truth, load, assert_true_to):
    with pytest.raises(ValueError, match="1024×768, but not where the images were"):
        load(bids())
    load = functools.partial(load, screen=Screen(size=(1024, 768)))
    dataset = load(bids(), eye="left")
    assert_true_to(dataset, ms=10)
    assert dataset.observers == ["01"]
    assert dataset.table()[["task", "trial_type"]][::4].to_numpy().tolist() == [["view", "easy"], ["view", "hard"]]
    np.testing.assert_allclose(load(bids(), eye="right").table().x, truth.x + 6)
    assert_true_to(load(bids(screen={"ScreenOrigin": ["bottom", "left"]}, y=684 - gaze.y), eye="left"), ms=10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"physio": {"SampleCoordinateSystem": "eye-in-head"}}, "eye-in-head"),
        ({"physio": {"x_coordinate": {"Units": "mm"}}}, "in 'mm'"),
        ({"physio": {"StartTime": 500}}, "Check 'StartTime'"),
        ({"physio": {"Columns": ["x_coordinate", "y_coordinate"]}}, "has 3 columns"),
        ({"physio": {"timestamp": {}}}, "neither 'SamplingFrequency'"),
        ({"screen": {"ScreenOrigin": ["center", "center"]}}, "which way y points"),
    ],
)
def test_bids_that_cannot_be_read(change, message, bids, load):
    with pytest.raises(ValueError, match=message):
        load(bids(**change))


@pytest.mark.parametrize(
    ("events", "message"),
    [
        (None, "no _events.tsv goes with it"),
        ("0\tn/a\tbarn.png", "row 2 .* lacks the onset or the duration"),
        ("0\t1\tn/a", "names no image under 'stim_file'"),
    ],
)
def test_bids_without_its_images_times(events, message, bids, load):
    root = bids()
    path = root / "sub-01" / "beh" / "sub-01_task-view_events.tsv"
    path.unlink()
    if events is not None:
        path.write_text(f"onset\tduration\tstim_file\n{events}\n")
    with pytest.raises(ValueError, match=message):
        load(root)


def test_bids_without_its_sidecar(bids, load):
    root = bids()
    (root / "task-view_physio.json").unlink()
    with pytest.raises(ValueError, match=r"no _physio\.json that goes with it"):
        load(next(root.rglob("*eye1_physio.tsv.gz")))
