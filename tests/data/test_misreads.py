"""Tables that would give plausible, wrong fixations are read right or refused."""

import numpy as np
import pandas as pd
import pytest

from saliency_torch.data import Screen, load_files
from saliency_torch.runtime.output_folder import RUN_RECORD
from tests.data.gaze import assert_reads_as, samples_of, scanpaths

IDS = ["observer", "image"]


@pytest.fixture
def truth():
    return scanpaths()


@pytest.mark.parametrize(
    "columns",
    [[], ["duration"], ["order"], ["order", "duration"], ["onset", "duration"], ["time"], ["time", "duration"]],
)
def test_a_fixation_that_every_sample_repeats_counts_once(images, truth, columns):
    table = samples_of(truth).assign(pupil=lambda rows: rows.index, task="search")
    dataset = load_files(images, table[[*IDS, "x", "y", "pupil", "task", *columns]])
    has_durations = "duration" in columns or "time" in columns
    assert_reads_as(dataset, truth, ["order", "x", "y", "duration"] if has_durations else ["order", "x", "y"])
    assert "task" in dataset.table()
    assert "pupil" not in dataset.table()


@pytest.mark.parametrize("columns", [["event type"], ["order"], ["event type", "duration"], [], ["duration"]])
def test_samples_at_their_own_positions_are_not_fixations(images, truth, columns):
    table = samples_of(truth).rename(columns={"event": "event type"})[[*IDS, "time", "gaze_x", "gaze_y", *columns]]
    assert_reads_as(load_files(images, table, pixels_per_degree=2), truth, tolerance=0.1)


def test_samples_without_times_are_refused(images, truth):
    with pytest.raises(ValueError, match="need their times"):
        load_files(images, samples_of(truth)[[*IDS, "gaze_x", "gaze_y"]])


def test_events_in_unknown_words_are_named(images, truth):
    table = truth.assign(**{"event type": "Blick"})
    with pytest.raises(ValueError, match=r"'blick'.*columns=\{'event': ''"):
        load_files(images, table)
    assert_reads_as(load_files(images, table, columns={"event": ""}), truth)


def test_a_runs_own_fixations_are_not_moved_again(images, truth, tmp_path):
    screen = Screen(offset=(3, 2))
    dataset = load_files(images, truth.assign(x=truth.x + 3, y=truth.y + 2), screen=screen)
    dataset.table().assign(follows=dataset.fixations.follows).to_csv(tmp_path / "fixations.csv", index=False)
    (tmp_path / RUN_RECORD).write_text("{}")
    assert_reads_as(load_files(images, tmp_path / "fixations.csv"), truth)
    with pytest.raises(ValueError, match="a second time"):
        load_files(images, tmp_path / "fixations.csv", screen=screen)


def both_eyes(left):
    right = left.assign(x=left.x + 1, eye="R")
    if "onset" in left and "duration" in left:
        right = right.assign(onset=left.onset + 2, duration=left.duration - 2)
    return pd.concat([left.assign(eye="L"), right]).sort_index(kind="stable")


@pytest.mark.parametrize("missing", [[], ["order"], ["onset"], ["order", "duration"], ["order", "onset", "duration"]])
def test_one_eye_is_kept(images, truth, missing):
    table = both_eyes(truth.drop(columns=missing))
    dataset = load_files(images, table)
    assert_reads_as(dataset, truth, ["order", "x", "y"])
    assert any("the left one was used" in note for note in dataset.log.notes)
    assert_reads_as(load_files(images, table, eye="right"), truth.assign(x=truth.x + 1), ["order", "x", "y"])


def test_the_eye_with_more_data_is_chosen_for_each_observer(images, truth):
    table = both_eyes(truth).query("not (observer == 'p2' and eye == 'L' and order > 3)")
    assert_reads_as(load_files(images, table), truth.assign(x=truth.x + (truth.observer == "p2")), ["x"])


def test_two_eyes_without_their_column_are_refused(images, truth):
    with pytest.raises(ValueError, match=r"columns=\{'eye'"):
        load_files(images, both_eyes(truth).drop(columns=["eye", "order"]), pixels_per_degree=2)
    samples = samples_of(truth)[[*IDS, "time", "gaze_x", "gaze_y"]]
    with pytest.raises(ValueError, match=r"columns=\{'eye'"):
        load_files(images, pd.concat([samples, samples.assign(gaze_x=samples.gaze_x + 1)]).sort_index(kind="stable"))


def test_an_eye_that_was_looked_at_drops_nothing(images, truth):
    assert_reads_as(load_files(images, truth.assign(eye=["left", "right"] * 12)), truth)


@pytest.mark.parametrize("heading", ["who", "subj_label"])
@pytest.mark.parametrize("missing", [[], ["order"], ["trial", "order", "onset"]])
@pytest.mark.parametrize("by", ["observer", "image"])
def test_several_people_are_never_read_as_one(images, truth, heading, missing, by):
    table = truth.sort_values(by, kind="stable").drop(columns=missing).rename(columns={"observer": heading})
    with pytest.raises(ValueError, match=rf"several people, whom '{heading}'"):
        load_files(images, table)
    assert_reads_as(load_files(images, table, columns={"observer": heading}), truth, ["x"])


def test_people_without_any_column_are_noticed(images, truth):
    with pytest.raises(ValueError, match="several people"):
        load_files(images, truth.drop(columns="observer"))
    assert len(load_files(images, truth.drop(columns="observer"), columns={"observer": ""}).table("trials")) == 4


def test_one_persons_blocks_and_regions_are_not_people(images, truth):
    table = truth.rename(columns={"observer": "block"}).assign(half=truth.order > 3, region=["a", "b"] * 12)
    table["Participant response"] = truth.trial == 1
    assert load_files(images, table).observers == ["observer"]


def test_ids_that_differ_in_letter_case_are_one_person(images, truth, tmp_path):
    truth.query("trial == 1").to_csv(tmp_path / "a.csv")
    truth.query("trial == 2").assign(observer=truth.observer.str.upper()).to_csv(tmp_path / "b.csv")
    assert_reads_as(load_files(images, tmp_path), truth)


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("all.csv", lambda rows: rows),
        ("zz merged.csv", lambda rows: rows.assign(observer=rows.observer.str[1])),
        ("p1 (2).csv", lambda rows: rows.query("observer == 'p1'").drop(columns="observer")[:-2]),
        ("p1 - Copy.csv", lambda rows: rows.query("observer == 'p1'").drop(columns="observer").assign(x=9)),
    ],
)
def test_no_fixation_counts_twice(images, truth, tmp_path, name, extra):
    for observer, rows in truth.groupby("observer"):
        rows.drop(columns="observer").to_csv(tmp_path / f"{observer}.csv", index=False)
    assert_reads_as(load_files(images, tmp_path), truth)
    extra(truth).to_csv(tmp_path / name, index=False)
    with pytest.raises(ValueError, match="the same fixations") as error:
        load_files(images, tmp_path)
    assert name in str(error.value)


def test_a_side_table_in_the_folder_is_not_read_as_fixations(images, truth, tmp_path):
    truth.to_csv(tmp_path / "fixations.csv.gz")
    (tmp_path / "people.csv").write_text("observer,age\np1,20\np2,30")
    (tmp_path / "p1.edf").write_bytes(b"SR_RESEARCH")
    assert_reads_as(load_files(images, tmp_path, observers=tmp_path / "people.csv"), truth)


@pytest.mark.parametrize(
    ("screen", "convert", "advice"),
    [
        (Screen(origin="center", y_up=True), lambda x, y: (x - 40, 30 - y), "origin='center'"),
        (Screen((100, 80), origin="center", y_up=False), lambda x, y: (x - 40, y - 30), "origin='center'"),
        (Screen((100, 80), units="heights", y_up=True), lambda x, y: ((x - 40) / 80, (30 - y) / 80), "'heights'"),
        (Screen((100, 80), units="norm", y_up=True), lambda x, y: ((x - 40) / 50, (30 - y) / 40), "'norm'"),
        (Screen(units="degrees", y_up=False), lambda x, y: ((x - 40) / 5, (y - 30) / 5), "'degrees'"),
        (Screen(units="fractions", y_up=True), lambda x, y: (x / 80, 1 - y / 60), "'fractions'"),
        (Screen((320, 120), "fit", units="fractions", y_up=False), lambda x, y: ((x + 40) / 160, y / 60), "fractions"),
        (Screen((200, 200), offset=(100, 10), y_up=True), lambda x, y: (x + 100, 190 - y), "offset"),
    ],
)
def test_other_axes_are_converted_and_the_advice_never_mirrors(images, truth, screen, convert, advice):
    x, y = convert(truth.x, truth.y)
    table = truth.assign(x=x, y=y)
    assert_reads_as(load_files(images, table, screen=screen, pixels_per_degree=5), truth)
    with pytest.raises(ValueError, match=advice) as error:
        load_files(images, table)
    assert "y_up=True" in str(error.value)
    assert screen.offset or "offset" not in str(error.value)


def test_a_centre_origin_must_say_which_way_y_grows(images, truth):
    with pytest.raises(ValueError, match="which way y grows"):
        load_files(images, truth.assign(x=truth.x - 40, y=30 - truth.y), screen=Screen(origin="center"))


def starting_at_the_centre(share, spread, onset=0):
    rows = scanpaths([f"p{number}" for number in range(40)])
    generator = np.random.default_rng(0)
    rows["x"] = generator.uniform(0, 80, len(rows))
    is_central = (rows.order == 1) & (generator.random(len(rows)) < share)
    rows.loc[is_central, ["x", "y"]] = generator.normal((40, 30), spread, (is_central.sum(), 2))
    return rows.assign(onset=rows.onset + onset)


@pytest.mark.parametrize(
    ("share", "spread", "onset", "has_cross"),
    [(0.82, 4, 0, True), (1, 0.1, 300, True), (0.55, 2, 12, True), (0.55, 2, 250, False), (0.1, 2, 0, False)],
)
def test_a_cross_is_judged_by_contrast_and_onsets(images, share, spread, onset, has_cross):
    table = load_files(images, starting_at_the_centre(share, spread, onset)).table()
    assert table.scored.tolist() == ((table.order > 1) | (not has_cross)).tolist()


def test_only_a_true_first_fixation_is_on_the_cross(images, truth):
    for kept in (truth[1:], truth.query("order > 1 or (observer == 'p1' and trial == 1)"), truth.query("order > 1")):
        table = load_files(images, kept, starting_cross=True).table()
        assert table.scored.tolist() == (table.order > 1).tolist()
        assert table.scored.sum() == 20


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p1.edf", b"SR_RESEARCH_1000FILE\n\x00\x01", "edf2asc"),
        ("p1.csv", np.random.default_rng(0).bytes(50_000), "binary"),
        ("p1.dat", b"x" * 900_000, "none of its first"),
    ],
    ids=["edf", "noise", "one long line"],
)
def test_other_files_get_a_short_and_readable_message(images, tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ValueError, match=message) as error:
        load_files(images, tmp_path / name)
    assert str(error.value).isascii()
    assert "empty" not in str(error.value)
