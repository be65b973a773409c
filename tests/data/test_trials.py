"""Trials, order, times and the user's own columns, from the file to the `Dataset`."""

import numpy as np
import pandas as pd
import pytest

from saliency_torch.data import load_files
from tests.data.gaze import assert_reads_as, scanpaths


@pytest.fixture
def truth():
    return scanpaths()


def test_everything_recorded_is_kept(images, truth, tmp_path):
    truth["task"] = np.where(truth.trial == 1, "search", "memory")
    truth["pupil"] = np.arange(len(truth)) / 4
    truth.to_csv(tmp_path / "a.csv", sep=";", decimal=",", index=False)
    dataset = load_files(images, tmp_path / "a.csv", select="task == 'search' and onset < 900")
    expected = truth.query("task == 'search' and onset < 900")
    assert_reads_as(dataset, expected, ["trial", "order", "x", "y", "onset", "duration", "pupil"])


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.assign(order=rows.order - 1),
        lambda rows: rows.assign(order=np.arange(len(rows)) + 57),
        lambda rows: rows.assign(order=2 * rows.order),
        lambda rows: rows.drop(columns="order"),
        lambda rows: rows.assign(onset=rows.onset + 5000 * rows.trial),
        lambda rows: rows.assign(onset=rows.onset + 1.7e12 + 5000 * rows.trial).drop(columns=["order", "trial"]),
        lambda rows: rows.assign(end=rows.onset + rows.duration).drop(columns="duration"),
        lambda rows: rows.assign(**{"onset [s]": rows.onset / 1000}).drop(columns="onset"),
        lambda rows: rows.assign(**{"duration (µs)": rows.duration * 1000}).drop(columns="duration"),
        lambda rows: rows.sort_values(["order", "image"]),
        lambda rows: rows.sort_values("onset").drop(columns="order"),
        lambda rows: rows[::-1],
        lambda rows: rows.assign(image=rows.image.mask(rows.order == 2, rows.image.str.upper())),
        lambda rows: rows.loc[rows.index.repeat(2)],
    ],
)
def test_order_counts_from_one_and_onsets_from_the_image(images, truth, change):
    assert_reads_as(load_files(images, change(truth)), truth)


def test_the_images_appearance_can_be_named(images, truth):
    running = truth.assign(shown=5000.0 * truth.trial, onset=truth.onset + 5000 * truth.trial + 130)
    assert_reads_as(load_files(images, running, columns={"appeared": "shown"}), truth.assign(onset=truth.onset + 130))
    assert any("first row" in note for note in load_files(images, running).log.notes)


def test_a_dropped_fixation_leaves_a_gap(images, truth):
    truth.loc[[0, 8], "x"] = [np.nan, 900]
    expected = truth.drop([0, 8])
    for table in (truth, expected, truth.drop(columns="order")):
        assert_reads_as(load_files(images, table), expected)


def test_unknown_times_are_nan(images, truth):
    table = load_files(images, truth.drop(columns=["onset", "duration"])).table()
    assert table[["onset", "duration"]].isna().all(axis=None)


def shown_twice():
    first = scanpaths(["p1"])
    again = scanpaths(["p1"], seed=1).query("trial == 1").assign(trial=3)
    return pd.concat([first, again], ignore_index=True)


@pytest.mark.parametrize(
    ("change", "trials"),
    [
        (lambda rows: rows.assign(trial=10 * rows.trial), [10, 20, 30]),
        (lambda rows: rows.assign(trial="t" + rows.trial.astype(str)), ["t1", "t2", "t3"]),
        (lambda rows: rows.assign(trial=rows.trial.map("{:03}".format)), [1, 2, 3]),
        (lambda rows: rows.assign(trial=7), [1, 2, 3]),
        (lambda rows: rows.drop(columns="trial"), [1, 2, 3]),
        (lambda rows: rows.drop(columns=["trial", "order", "onset"]), [1, 2, 3]),
        (lambda rows: rows.assign(order=rows.index + 1).drop(columns=["trial", "onset"]), [1, 2, 3]),
    ],
)
def test_two_showings_are_two_trials(images, change, trials):
    truth = shown_twice()
    dataset = load_files(images, change(truth))
    assert_reads_as(dataset, truth, ["order", "x", "y"])
    assert dataset.table().trial.tolist() == np.repeat([trials[1], trials[0], trials[2]], 6).tolist()
    assert len(dataset.saccades) == 15


def test_own_columns_are_typed_over_all_files(images, truth, tmp_path):
    for observer, rows in truth.groupby("observer"):
        own = {"code": "1" if observer == "p1" else "1b", "rt": 1.5, "scored": "yes", "own_scored": 2}
        rows.drop(columns=["observer", "order"]).assign(**own).to_csv(tmp_path / f"{observer}.csv", index=False)
    table = load_files(images, tmp_path).table()
    assert set(table.code) == {"1", "1b"}
    assert table.rt.dtype == float
    assert table.scored.all()
    assert table[["own_own_scored", "own_scored"]].iloc[0].tolist() == ["yes", 2]


@pytest.mark.parametrize("condition", [[1, 2], ["AB", "BA"]])
def test_a_condition_called_order(images, truth, condition):
    table = truth.drop(columns="order").assign(Order=np.repeat(condition, 12))
    dataset = load_files(images, table)
    assert_reads_as(dataset, truth)
    assert dataset.table().groupby("observer").Order.first().tolist() == condition


def test_a_data_sets_table_gives_the_same_data_again(images, tmp_path):
    rows = scanpaths([str(number) for number in range(12)]).assign(eye="open", stimulus="x", Time="late")
    dataset = load_files(images, rows, starting_cross=True, select="order != 3 and (trial == 1 or onset > 1100)")
    dataset.table().assign(follows=dataset.fixations.follows).to_csv(tmp_path / "fixations.csv", index=False)
    for source in (dataset.table(), tmp_path / "fixations.csv"):
        pd.testing.assert_frame_equal(load_files(images, source).fixations, dataset.fixations)


def test_the_image_from_its_values_its_file_or_the_trials(images, truth, tmp_path):
    assert_reads_as(load_files(images, truth.rename(columns={"image": "page"})), truth)
    trials = truth[["observer", "trial", "image"]].drop_duplicates()
    assert_reads_as(load_files(images, truth.drop(columns="image"), trials=trials), truth)
    one = truth.query("trial == 1")
    assert_reads_as(load_files(images / "café.png", one.drop(columns="image")), one)
    one.drop(columns="image").to_csv(tmp_path / "café.csv")
    assert_reads_as(load_files(images, tmp_path), one)

    with pytest.raises(ValueError, match="no column for the image"):
        load_files(images, truth.drop(columns="image"))
    with pytest.raises(ValueError, match="'left', 'right' could each be the image"):
        load_files(images, truth.rename(columns={"image": "left"}).assign(right="007.jpg"))


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("duration", -20, "row 4 has a negative duration"),
        ("onset", 5, "row 4 begins earlier"),
        ("duration", 900, "row 5 begins before the fixation before it has ended"),
    ],
)
def test_impossible_times_are_refused_by_file_and_row(images, truth, tmp_path, column, value, message):
    truth.loc[2, column] = value
    truth.to_csv(tmp_path / "bad.csv", index=False)
    with pytest.raises(ValueError, match=rf"bad\.csv: {message}"):
        load_files(images, tmp_path / "bad.csv")


@pytest.mark.parametrize(("unit", "factor"), [("s", 0.001), ("us", 1000)])
def test_times_in_another_unit_are_converted(images, truth, unit, factor):
    table = truth.assign(onset=truth.onset * factor, duration=truth.duration * factor)
    assert_reads_as(load_files(images, table, time_unit=unit), truth)
    for part in (table, table.drop(columns="duration"), table.drop(columns="onset")):
        assert_reads_as(load_files(images, part), truth, part.columns.intersection(["onset", "duration"]))
    with pytest.raises(ValueError, match=f"time_unit='{unit}'"):
        load_files(images, table.head(4))
