"""The exports of Tobii's programs and of Data Viewer."""

import numpy as np
import pandas as pd
import pytest

from saliency_torch.data import Screen, load_files
from tests.data.gaze import assert_reads_as, samples_of, scanpaths


@pytest.fixture
def truth():
    return scanpaths()


@pytest.fixture
def pro_lab(truth):
    """Each observer saw each image at another place and size."""
    rows = samples_of(truth)
    zoom = 2.0 + rows.trial
    left = np.where(rows.observer == "p1", 30, 90)
    top = 15 * rows.trial
    is_new = (rows.event != rows.event.shift()).astype(int)
    return pd.DataFrame(
        {
            "Recording timestamp": rows.time,
            "Sensor": "Eye Tracker",
            "Participant name": rows.observer,
            "Recording name": "Recording " + rows.observer,
            "Recording resolution width": 480,
            "Recording resolution height": 270,
            "Event": "",
            "Gaze point X": left + zoom * rows.gaze_x,
            "Gaze point Y": top + zoom * rows.gaze_y,
            "Presented Stimulus name": "Slide " + rows.trial.astype(str),
            "Presented Media name": rows.image,
            "Presented Media width": 80 * zoom,
            "Presented Media height": 60 * zoom,
            "Presented Media position X (DACSpx)": left,
            "Presented Media position Y (DACSpx)": top,
            "Eye movement type": rows.event,
            "Gaze event duration": rows.duration,
            "Eye movement type index": is_new.groupby(rows.event).cumsum(),
            "Fixation point X": left + zoom * rows.x,
            "Fixation point Y": top + zoom * rows.y,
            "Fixation point X (MCSnorm)": rows.x / 80,
            "Fixation point Y (MCSnorm)": rows.y / 60,
        }
    )


def without(table, pattern):
    return table.loc[:, ~table.columns.str.contains(pattern)]


def with_mouse(table):
    mouse = table[::3].assign(Sensor="Mouse", **{"Eye movement type": "EyesNotFound", "Fixation point X": np.nan})
    return pd.concat([table, mouse]).sort_index(kind="stable")


def with_unclassified(table):
    ends_saccade = (table["Eye movement type"] == "Saccade") & (table["Eye movement type"].shift() == "Saccade")
    return table.assign(**{"Eye movement type": table["Eye movement type"].mask(ends_saccade, "Unclassified")})


def in_microseconds(table, heading):
    return table.assign(**{"Recording timestamp": 1000 * table["Recording timestamp"]}).rename(
        columns={"Recording timestamp": heading}
    )


def with_units(table):
    names = table.columns.str.replace("(DACSpx)", "[DACS px]").str.replace("(MCSnorm)", "[MCS norm]")
    return table.set_axis(names.str.replace(r"(point [XY]|width|height)$", r"\1 [DACS px]", regex=True), axis=1)


@pytest.mark.parametrize(
    "change",
    [
        lambda table: table,
        lambda table: without(table, "type index"),
        lambda table: without(table, "movement type$"),
        lambda table: without(table, "movement type|duration"),
        lambda table: without(table, "Media (?:width|height|position)"),
        lambda table: without(table, "Fixation point"),
        lambda table: table[table["Eye movement type"] == "Fixation"],
        lambda table: in_microseconds(table, "Recording timestamp [μs]"),
        lambda table: in_microseconds(table, "Recording timestamp [?s]"),
        lambda table: in_microseconds(table, "Recording timestamp"),
        with_mouse,
        with_unclassified,
        with_units,
    ],
)
def test_pro_lab_with_any_options(images, truth, pro_lab, tmp_path, change):
    change(pro_lab).to_csv(tmp_path / "export.tsv", sep="\t", decimal=",", index=False, encoding="utf-8-sig")
    dataset = load_files(images, tmp_path / "export.tsv")
    assert_reads_as(dataset, truth, ["trial", "order", "x", "y", "onset", "duration"], tolerance=0.02)
    assert len(dataset.saccades) == 20


def test_pro_lab_gives_the_zoom_and_keeps_what_is_steady(images, pro_lab):
    dataset = load_files(images, pro_lab)
    assert [stimulus.zoom for stimulus in dataset.stimuli] == [4, 3]
    assert {"Recording name", "Presented Stimulus name"} <= set(dataset.table())
    assert "Gaze point X" not in dataset.table()


def test_pro_lab_counts_the_saccades_that_lost_gaze_breaks(images, pro_lab):
    pro_lab.loc[pro_lab["Eye movement type"].eq("Saccade").idxmax(), "Eye movement type"] = "EyesNotFound"
    dataset = load_files(images, pro_lab)
    assert len(dataset.saccades) == 19
    assert dataset.log.dropped == {"Saccades across a blink or lost gaze": 1}


def test_a_fixation_from_before_the_image_has_a_negative_onset(images, truth, pro_lab):
    pro_lab.loc[pro_lab.index < truth.duration[0] / 20, "Gaze event duration"] += 600
    truth.loc[0, ["onset", "duration"]] += [-600, 600]
    assert_reads_as(load_files(images, pro_lab), truth)


def test_pro_lab_times_showings_from_their_start_events(images, truth, pro_lab):
    starts = pro_lab.groupby(["Participant name", "Presented Media name"]).head(1)
    starts = starts.assign(Sensor="", Event="ImageStimulusStart")
    starts["Recording timestamp"] -= 7
    table = pd.concat([starts, pro_lab]).sort_index(kind="stable")
    for export in (table, without(table, "Sensor")):
        assert_reads_as(load_files(images, export), truth.assign(onset=truth.onset + 7))


def test_pro_labs_own_fixations_give_way_to_detection(images, truth, pro_lab):
    one_fixation = pro_lab.assign(**{"Eye movement type": "Fixation", "Eye movement type index": 1})
    assert_reads_as(load_files(images, one_fixation, samples=True, pixels_per_degree=6), truth, tolerance=0.1)

    raw_filter = one_fixation.assign(**{"Eye movement type index": pro_lab.index, "Gaze event duration": 20})
    raw_filter[["Fixation point X", "Fixation point Y"]] = pro_lab[["Gaze point X", "Gaze point Y"]]
    assert_reads_as(load_files(images, raw_filter, pixels_per_degree=6), truth, tolerance=0.1)
    with pytest.raises(ValueError, match="pixels_per_degree"):
        load_files(images, raw_filter)


def test_pro_lab_does_not_guess_where_images_were(images, truth, pro_lab):
    table = without(pro_lab, "MCSnorm|Media (?:width|height|position)")
    with pytest.raises(ValueError, match=r"480×270.*scale='fit'"):
        load_files(images, table)
    fixations = samples_of(truth)
    table = table.assign(**{"Fixation point X": 60 + 4.5 * fixations.x, "Fixation point Y": 4.5 * fixations.y})
    assert_reads_as(load_files(images, table, screen=Screen(scale="fit")), truth)


def test_pro_labs_recordings_are_not_pooled(images, pro_lab):
    assert load_files(images, without(pro_lab, "Participant")).observers == ["Recording p1", "Recording p2"]


def test_a_scene_cameras_positions_are_refused(images, pro_lab):
    with pytest.raises(ValueError, match="scene camera"):
        load_files(images, pro_lab.assign(**{"Mapped fixation X [shelf]": 3}))


def test_studio_3(images, truth):
    rows = samples_of(truth)
    table = pd.DataFrame(
        {
            "ParticipantName": rows.observer,
            "MediaName": rows.image,
            "MediaPosX (ADCSpx)": 100,
            "MediaPosY (ADCSpx)": 50,
            "MediaWidth": 160,
            "MediaHeight": 120,
            "RecordingTimestamp": rows.time,
            "FixationIndex": rows.order + 6 * rows.trial,
            "GazeEventType": rows.event,
            "GazeEventDuration": rows.duration,
            "FixationPointX (MCSpx)": 2 * rows.x,
            "FixationPointY (MCSpx)": 2 * rows.y,
            "GazePointX (ADCSpx)": 100 + 2 * rows.gaze_x,
            "GazePointY (ADCSpx)": 50 + 2 * rows.gaze_y,
        }
    )
    for export in (table, without(table, "Index"), without(table, "Index|Type"), without(table, "FixationPoint")):
        assert_reads_as(load_files(images, export), truth, tolerance=0.02)
    assert_reads_as(load_files(images, table, samples=True, pixels_per_degree=4), truth, tolerance=0.02)


def test_studio_2(images, truth, tmp_path):
    for number, (observer, rows) in enumerate(samples_of(truth).groupby("observer")):
        table = pd.DataFrame(
            {
                "Timestamp": rows.time,
                "FixationIndex": (rows.order + 6 * rows.trial).astype("Int64"),
                "Event": "",
                "StimuliName": rows.image,
                "MappedFixationPointX": rows.x,
                "MappedFixationPointY": rows.y,
                "FixationDuration": rows.duration.where(rows.x.notna()),
            }
        )
        click = table[["Timestamp"]][3:4].assign(Event="LeftMouseClick")
        between = table[-1:].assign(StimuliName="No media", Timestamp=50_000)
        table = pd.concat([table, click, between]).sort_values("Timestamp", kind="stable")
        text = f"Data properties:\n\nParticipant:\t{observer}\n\n" + table.to_csv(sep="\t", index=False)
        (tmp_path / f"Rec {number}-All-Data.tsv").write_text(text, encoding="utf-8")
        (tmp_path / f"Rec {number}-Event-Data.tsv").write_text("Timestamp\tEvent\n")
    dataset = load_files(images, tmp_path)
    assert_reads_as(dataset, truth)
    assert len(dataset.saccades) == 20


def test_data_viewer_times_fixations_from_the_interest_period(images, truth):
    report = pd.DataFrame(
        {
            "RECORDING_SESSION_LABEL": truth.observer,
            "TRIAL_INDEX": truth.trial,
            "TRIAL_START_TIME": 90_000 * truth.trial,
            "IP_START_TIME": 90_400 * truth.trial,
            "CURRENT_FIX_START": truth.onset + 400 * truth.trial,
            "CURRENT_FIX_DURATION": truth.duration,
            "CURRENT_FIX_X": truth.x,
            "CURRENT_FIX_Y": truth.y,
            "CURRENT_FIX_BLINK_AROUND": np.where(truth.order == 3, "BEFORE", "NONE"),
            "scene": truth.image,
        }
    )
    for table in (report, report.assign(CURRENT_FIX_START=truth.onset)):
        dataset = load_files(images, table)
        assert_reads_as(dataset, truth)
        assert set(dataset.saccades.order) == {2, 4, 5, 6}


@pytest.mark.parametrize(("eye", "shift"), [("auto", 0), ("right", 1)])
def test_data_viewers_sample_report(images, truth, eye, shift):
    rows = samples_of(truth)
    report = rows[["observer", "image"]].assign(TIMESTAMP=rows.time, LEFT_GAZE_X=rows.gaze_x, LEFT_GAZE_Y=rows.gaze_y)
    report = report.assign(RIGHT_GAZE_X=rows.gaze_x + 1, RIGHT_GAZE_Y=rows.gaze_y)
    dataset = load_files(images, report, pixels_per_degree=2, eye=eye)
    assert_reads_as(dataset, truth.assign(x=truth.x + shift), tolerance=0.02)
