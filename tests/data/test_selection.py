"""A selection keeps the rows that were meant, or says why it cannot."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as some

from saliency_torch.data import Dataset, Stimulus

IMAGES = [Stimulus(name, np.full((60, 80, 3), i, np.uint8)) for i, name in enumerate(["cat.png", "dog.png"])]


def make_dataset():
    """Three observers see two images twice each. A fixation's `id` is its row, and one saccade in ten is a blink."""
    rng = np.random.default_rng(0)
    levels = {"image": ["cat.png", "dog.png"], "observer": ["007", "3", "7"], "trial": [1, 2], "order": range(1, 7)}
    rows = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    rows = rows.assign(
        id=rows.index,
        x=rows.index / 2,
        y=30,
        onset=700 * (rows.order - 1),
        duration=rng.integers(20, 650, len(rows)),
        scored=rows.order > 1,
        follows=rng.random(len(rows)) > 0.1,
        task=np.where(rows.trial == 1, "search", "free view"),
        correct=rows.observer != "3",
        unknown=np.nan,
        **{"reaction time": 100 * rows.trial},
    )
    return Dataset("pets", IMAGES, rows)


DATASET = make_dataset()


@given(some.sets(some.integers(0, 71), min_size=13), some.sets(some.integers(0, 71), max_size=5))
def test_saccades_and_crosses_stay_what_they_were(kept, dropped_later):
    kept |= {1, 37}  # Each image keeps a scored fixation.
    dropped_later -= {1, 37}
    selected = DATASET.select(f"id in {sorted(kept)}").select(f"id not in {sorted(dropped_later)}")
    kept -= dropped_later

    before = DATASET.table()
    pd.testing.assert_frame_equal(selected.table(), before[before.id.isin(kept)].reset_index(drop=True))
    ends = DATASET.fixations.query("follows").id
    expected = [(end - 1, end) for end in ends if end in kept and end - 1 in kept]
    assert list(zip(2 * selected.saccades.from_x, 2 * selected.saccades.x, strict=True)) == expected


@pytest.mark.parametrize(
    ("condition", "oracle"),
    [
        ("80 <= duration <= 600", lambda row: 80 <= row["duration"] <= 600),
        ("duration.between(80, 600)", lambda row: 80 <= row["duration"] <= 600),
        ("task == 'search' and onset < 3000", lambda row: row["trial"] == 1 and row["order"] < 6),
        ('task=="free view" or order<=3', lambda row: row["trial"] == 2 or row["order"] <= 3),
        ("(trial == 2) & (order > 2)", lambda row: row["trial"] == 2 and row["order"] > 2),
        ("trial == 2 & order > 2", lambda row: row["trial"] == 2 and row["order"] > 2),
        ("task == 'search' | observer != 3", lambda row: row["trial"] == 1 or row["observer"] != "3"),
        ("observer != 7", lambda row: row["observer"] != "7"),
        ("observer not in [3, '007']", lambda row: row["observer"] == "7"),
        ("trial != '1'", lambda row: row["trial"] == 2),
        ("`reaction time` > 150", lambda row: row["trial"] == 2),
        ("correct", lambda row: row["observer"] != "3"),
        ("not correct", lambda row: row["observer"] == "3"),
        ("correct == True and scored", lambda row: row["observer"] != "3" and row["order"] > 1),
        ("image.str.startswith('d')", lambda row: row["image"] == "dog.png"),
        ("abs(x - 10) < 4", lambda row: 6 < row["x"] < 14),
    ],
)
def test_conditions(condition, oracle):
    expected = [row["id"] for row in DATASET.table().to_dict("records") if oracle(row)]
    assert DATASET.select(condition).table().id.tolist() == expected


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("task = 'search'", "cannot be read"),
        ("task == search", "'search', which is not among the columns.*in quotes"),
        ("Duration > 80", "'Duration', which is not among the columns.*'duration'"),
        ("task != 'serch'", "'serch', which 'task' never is.*'search'"),
        ("task != 'serch' & order > 1", "'serch', which 'task' never is"),
        ("~task.isin(['serch'])", "'serch', which 'task' never is"),
        ("image != 'cat'", r"'cat\.png'"),
        ("observer not in [3, 4]", "names 4"),
        ("observer < '5'", "text"),
        ("correct != 'yes'", "its values are like True"),
        ("not unknown < 80", "no values"),
        ("duration", "not true or false"),
        ("duration > 1000", "leaves no fixation"),
        ("order == 1", "leaves no fixation to score"),
        ("", "cannot be read"),
    ],
)
def test_a_mistake_is_named(condition, message):
    with pytest.raises(ValueError, match=message):
        DATASET.select(condition)


def test_a_level_that_is_typed_in_two_ways_is_not_half_selected():
    fixations = DATASET.fixations
    fixations.loc[:5, "task"] = "Search"
    dataset = DATASET.replace(fixations=fixations)
    with pytest.raises(ValueError, match=r"'Search'.*letter case"):
        dataset.select("task == 'search'")
    assert len(dataset.select("task in ['search', 'Search']").table()) == 36
    assert len(dataset.select("task.isin(['Search'])").table()) == 6


def test_a_second_selection_may_name_what_the_first_removed():
    assert DATASET.select("task == 'search'").select("task != 'free view'").summary()["Trials"] == 6


def test_what_is_left_out_is_counted_and_goes_at_every_level():
    selected = DATASET.select("image == 'dog.png' and observer == 3")
    assert [stimulus.name for stimulus in selected.stimuli] == ["dog.png"]
    assert selected.observers == ["3"]
    assert selected.scored.image.unique().tolist() == [0]
    assert selected.log.dropped == {"Fixations that were not selected": 60, "Images with no fixations": 1}
    assert not DATASET.log.dropped


def test_images_alone_are_selected_by_their_own_columns():
    stimuli = pd.DataFrame({"image": ["cat.png", "dog.png"], "barks": [False, True]})
    selected = Dataset("pets", IMAGES, side_tables={"stimuli": stimuli}).select("barks")
    assert selected.stimuli == (IMAGES[1],)
