"""How a column becomes levels, or is refused."""

import numpy as np
import pandas as pd
import pytest

from saliency_torch.studies.conditions import study_conditions
from saliency_torch.studies.conditions.design import find_design


def with_column(dataset, level, values):
    table = dataset.side_tables[level]
    return dataset.replace(side_tables={level: table.assign(own=pd.Series(values * len(table))[: len(table)])})


@pytest.mark.parametrize(
    ("level", "values", "observers", "images"),
    [
        ("observers", ["a", "b"], "between", "within"),
        ("stimuli", [True, False], "within", "between"),
        ("trials", [1, 2, 3], "within", "within"),
        ("trials", ["a", "b"], "between", "within"),  # Trials are listed by image, so each observer has one value.
        ("trials", ["a"] * 8 + ["a", "b"] * 4, "within some", "within some"),
    ],
)
def test_how_a_column_varies_is_found_from_its_values(simulated, level, values, observers, images):
    design = find_design(with_column(simulated, level, values), "own")
    assert (design.varies("observer"), design.varies("image")) == (observers, images)
    assert not design.continuous and not design.within_trials and len(design.rows) == 24 * 8


def test_spellings_are_merged_and_empty_cells_left_out(simulated):
    cells = ["free view", "Free  View ", "free view", "search", " search", "search", " ", None]
    design = find_design(with_column(simulated, "observers", cells), "OWN")
    assert design.rows.level.value_counts().to_dict() == {"free view": 72, "search": 72}
    merged, empty = design.notices
    assert "'Free  View ' as 'free view'" in merged
    assert "48 trials, among them all those of '7', '8'" in empty


def test_a_level_with_one_observer_is_left_out_if_two_others_remain(simulated):
    design = find_design(with_column(simulated, "observers", list("aaaabbbc")), "own")
    assert design.levels == ["a", "b"] and "'c' has one observer" in design.notices[0]


def test_categories_keep_their_order(simulated):
    table = simulated.table("observers").assign(own=pd.Categorical(["low", "high"] * 4, ["low", "mid", "high"]))
    assert find_design(simulated.replace(side_tables={"observers": table}), "own").levels == ["low", "high"]


@pytest.mark.parametrize(
    ("values", "settings", "levels"),
    [
        ([20, 25, 31, 33, 40, 47, 52, np.nan], {}, None),
        ([1, 2, 3, 4, 5, 6, 6, 6], {}, None),
        ([10, 2], {}, ["2", "10"]),
        ([10, 2], {"continuous": True}, None),
        ([20, 25, 31, 33, 40, 47, 52, 60], {"split": [47, "31"]}, ["own below 31", "own 31 to 47", "own from 47"]),
    ],
)
def test_numbers_are_a_slope_or_levels(simulated, values, settings, levels):
    design = find_design(with_column(simulated, "observers", values), "own", **settings)
    assert design.continuous if levels is None else design.levels == levels


def test_numbers_and_flags_are_named_with_their_column(simulated):
    design = find_design(with_column(simulated, "observers", [True, False]), "own")
    assert design.comparison(design.pairs[0]) == "False vs True"
    assert [design.label(level) for level in ("True", "-1.5", "search")] == ["own True", "own -1.5", "search"]


def test_periods_have_a_row_for_each_trial_and_level(simulated):
    design = find_design(simulated, "order", split=5)
    assert design.within_trials
    assert design.fixations.groupby("row").size().tolist() == [3, 9] * 24 * 8  # The cross is the first.


@pytest.mark.parametrize(
    ("level", "values", "settings", "message"),
    [
        ("observers", list("ab"), {"by": "onw"}, "no such column. Its own columns are 'own'"),
        ("observers", list("ab"), {"by": "observer"}, "an id and not a condition"),
        ("observers", list("ab"), {"by": "duration"}, "looking that is measured"),
        ("observers", list("ab"), {"by": "onset"}, r"changes within a trial.*`split=\d+`"),
        ("observers", list("ab"), {"by": "onset", "split": 10**6}, "no fixation with onset from 1000000"),
        ("observers", list("ab"), {"by": "onset", "split": "late"}, "`split` to be a number"),
        ("observers", list("ab"), {"split": 1}, "need numbers"),
        ("observers", list("ab"), {"measures": ["nss", "sprad"]}, "one of fixations, .* got 'sprad'"),
        ("observers", ["a"], {}, "is 'a' throughout"),
        ("observers", ["a", "A"], {}, "one level but for letter case"),
        ("observers", [None], {}, "is empty"),
        ("observers", list("abbbbbbb"), {}, "'a' has one observer"),
        ("observers", list("abcdefgh"), {}, "has one observer"),
        ("observers", [0] * 7 + [5], {"continuous": True}, "would rest on one observer"),
        ("stimuli", ["a"] + ["b"] * 23, {}, "'a' has one image"),
        ("stimuli", list("abcdefghijkl"), {}, "has 12 levels"),
        ("stimuli", [*map(str, range(20)), "unknown"], {}, "numbers but for 'unknown'"),
        ("stimuli", list(range(12)), {"continuous": False}, "for a slope"),
    ],
)
def test_a_column_that_cannot_answer_is_refused_before_the_work(simulated, level, values, settings, message):
    with pytest.raises(ValueError, match=message):
        study_conditions(with_column(simulated, level, values), **{"by": "own", **settings}, workspace="not used")
