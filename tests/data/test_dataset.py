"""A Dataset is checked when it is made, and nothing changes it afterwards."""

import dataclasses
import pickle

import numpy as np
import pandas as pd
import pytest

from saliency_torch.data import Dataset, Stimulus, simulate

IMAGES = [Stimulus(name, np.full((60, 80, 3), i, np.uint8)) for i, name in enumerate(["cat.png", "dog.png", "eel.png"])]


@pytest.fixture
def rows():
    """Ann sees the dog twice. Her third fixation on the cat was lost."""
    columns = ["observer", "image", "trial", "order", "x", "y", "onset", "duration", "pupil"]
    values = [
        ("ann", "dog.png", 1, 1, 40, 30, 0, 200, 3.1),
        ("ann", "dog.png", 1, 2, 10, 30, 230, 150, 3.2),
        ("ann", "dog.png", 2, 1, 40, 31, 0, 180, 3.3),
        ("ann", "dog.png", 2, 2, 40, 55, 210, 300, 3.4),
        ("ann", "cat.png", 3, 1, 41, 30, 0, 100, 3.5),
        ("ann", "cat.png", 3, 2, 44, 34, 130, 90, 3.6),
        ("ann", "cat.png", 3, 4, 70, 10, 600, 250, 3.7),
        ("bob", "dog.png", 1, 1, 20, 20, 0, 400, 2.0),
    ]
    return pd.DataFrame(values, columns=columns)


@pytest.fixture
def dataset(rows):
    side_tables = {
        "observers": pd.DataFrame({"observer": ["bob", "ann", "cy"], "age": [70, 20, 1]}),
        "stimuli": pd.DataFrame({"image": ["dog.png", "cat.png"], "barks": [True, False]}),
        "trials": rows[["observer", "image", "trial"]].drop_duplicates().assign(task=["free", "find", "free", "find"]),
    }
    return Dataset("pets", IMAGES, rows, side_tables=side_tables)


def test_the_table_has_every_level(dataset):
    table = dataset.table()
    core = ["observer", "image", "trial", "order", "x", "y", "onset", "duration", "scored"]
    assert list(table) == [*core, "pupil", "task", "age", "barks"]
    assert table.image.tolist() == ["cat.png"] * 3 + ["dog.png"] * 5
    assert table.pupil.tolist() == [3.5, 3.6, 3.7, 3.1, 3.2, 3.3, 3.4, 2.0]
    assert table.task.tolist() == ["free"] * 5 + ["find"] * 3
    assert table.age.tolist() == [20] * 7 + [70]
    assert table.barks.tolist() == [False] * 3 + [True] * 5
    assert dataset.table("observers").to_dict("list") == {"observer": ["ann", "bob"], "age": [20, 70]}
    assert dataset.table("trials").age.tolist() == [20, 20, 20, 70]
    assert dataset.log.dropped == {"Images with no fixations": 1}


def test_saccades_join_only_consecutive_fixations_of_one_showing(dataset):
    assert dataset.saccades.length.tolist() == [5, 30, 24]
    assert dataset.summary()["Trials"] == 4
    trials = dataset.table("trials").iloc[dataset.scored.trial_index]
    assert trials.trial.tolist() == dataset.scored.trial.tolist()
    assert trials.observer.tolist() == dataset.scored.observer.tolist()


def test_the_order_of_the_rows_does_not_matter(rows):
    shuffled = Dataset("pets", IMAGES, rows.sample(frac=1, random_state=0))
    assert sorted(shuffled.saccades.length) == [5, 24, 30]


def test_filtering_by_hand_invents_no_saccade(dataset):
    filtered = dataset.replace(fixations=dataset.fixations.query("pupil not in [3.2, 3.3]"))
    assert filtered.saccades.length.tolist() == [5]


def test_nothing_that_it_gives_out_or_was_given_changes_it(rows):
    dataset = Dataset("pets", IMAGES, rows)
    before = dataset.table().copy(deep=True), dataset.saccades.copy(deep=True)
    for table in (rows, dataset.fixations, dataset.scored, dataset.saccades, dataset.table()):
        table.loc[:, "x"] = 1
        del table["y"]
    for table in (*dataset.side_tables.values(), dataset.table("trials"), dataset.table("observers")):
        table["age"] = 5
    dataset.observers.clear()
    for name in ("name", "stimuli", "fixations", "observers", "pixels_per_degree", "outlines", "groups", "scored"):
        with pytest.raises(AttributeError):
            setattr(dataset, name, None)
    with pytest.raises(dataclasses.FrozenInstanceError):
        dataset.stimuli[0].zoom = 2

    pd.testing.assert_frame_equal(dataset.table(), before[0])
    pd.testing.assert_frame_equal(dataset.saccades, before[1])
    assert dataset.observers == ["ann", "bob"]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("x", 80, "on the image"),
        ("y", np.nan, "on the image"),
        ("image", "cow.png", "among the stimuli"),
        ("observer", None, "an observer"),
        ("order", 1, "each order once"),
        ("order", 0, "from 1"),
        ("onset", -5, "onsets to rise"),
        ("duration", -1, "durations from 0"),
        ("duration", np.inf, "finite"),
    ],
)
def test_a_wrong_fixation_is_refused(rows, column, value, message):
    rows = rows.astype(dict.fromkeys(["x", "y", "duration"], float))
    rows.loc[1, column] = value
    with pytest.raises(ValueError, match=message):
        Dataset("pets", IMAGES, rows)


@pytest.mark.parametrize(
    ("observers", "message"),
    [
        ({"observer": ["ann"], "age": [1]}, "none for 'bob'"),
        ({"observer": ["ann", "bob", "bob"], "age": [1, 2, 3]}, "several"),
        ({"observer": ["ann", "bob"], "pupil": [1, 2]}, "both have a column 'pupil'"),
        ({"name": ["ann", "bob"]}, "identified by"),
    ],
)
def test_a_wrong_side_table_is_refused(rows, observers, message):
    with pytest.raises(ValueError, match=message):
        Dataset("pets", IMAGES, rows, side_tables={"observers": pd.DataFrame(observers)})


def test_other_stimuli_keep_their_fixations(dataset):
    reordered = dataset.replace(stimuli=dataset.stimuli[::-1])
    assert reordered.table().groupby("image").pupil.max().to_dict() == {"cat.png": 3.7, "dog.png": 3.4}


def test_the_digest_follows_the_content(dataset):
    assert pickle.loads(pickle.dumps(dataset)).digest == dataset.replace(name="other").digest == dataset.digest
    assert dataset.replace(fixations=dataset.fixations.assign(duration=1)).digest != dataset.digest


def test_it_shows_itself_briefly(rows):
    dataset = Dataset("<b>pets", IMAGES, rows.assign(note="<script>"))
    assert repr(dataset) == "<Dataset '<b>pets': 2 images, 2 observers, 4 trials, 8 fixations>"
    page = dataset._repr_html_()
    assert "&lt;script&gt;" in page and "<script>" not in page and "<b>" not in page


@pytest.mark.parametrize("level", ["trials", "observers", "stimuli"])
def test_the_simulator_plants_a_condition(level, workspace):
    def measures(effect):
        dataset = simulate(8, 8, 60, difference=0, condition=effect, condition_by=level, workspace=workspace)
        assert dataset.side_tables[level].condition.value_counts(normalize=True).tolist() == [0.5, 0.5]
        parts = [dataset.select(f"condition == '{name}'") for name in ("treatment", "control")]
        return np.array([[part.scored.duration.median(), part.saccades.length.mean()] for part in parts])

    treated, control = measures(1.0)
    assert treated[0] / control[0] == pytest.approx(2, rel=0.15)
    assert treated[1] < 0.85 * control[1]
    assert np.divide(*measures(0.0)) == pytest.approx(1, rel=0.15)


def test_simulated_fixations_follow_each_other_in_time(simulated):
    table = simulated.table()
    pause = table.onset - (table.onset + table.duration).shift()
    assert set(pause[table.order > 1]) == {30}
    assert set(table.onset[table.order == 1]) == {0}
    assert not table.drop_duplicates(["observer", "image"]).duplicated(["observer", "trial"]).any()
