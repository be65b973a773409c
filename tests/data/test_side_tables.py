"""Side tables are joined by id, or refused with the cause."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from saliency_torch.data import load_files
from saliency_torch.data.paths import NameIndex

FIXATIONS = """observer,image,trial,order,x,y
p1,1.png,5,1,10,10
p1,1.png,5,2,20,10
p1,2.png,6,1,30,10
p1,1.png,7,1,40,10
p2,2.png,5,1,50,10
"""


def frame(text):
    return pd.read_csv(io.StringIO(text), dtype=str)


@pytest.fixture
def load(tmp_path):
    """Loads tables that are given as CSV text, and returns the table of fixations in the order of x."""
    (tmp_path / "images").mkdir()
    for number in (1, 2, 3):
        Image.new("RGB", (80, 60), (number, 0, 0)).save(tmp_path / f"images/{number}.png")

    def loaded(fixations=FIXATIONS, columns=None, **tables):
        paths = {name: tmp_path / f"{name}.csv" for name in ("fixations", *tables)}
        for name, text in {"fixations": fixations, **tables}.items():
            paths[name].write_text(text)
        return load_files(tmp_path / "images", **paths, columns=columns).table().sort_values("x")

    return loaded


@pytest.mark.parametrize(
    "trials",
    [
        "observer,image,trial,task\np1,1.png,5,a\np1,2.png,6,b\np1,1.png,7,c\np2,2.png,5,d\n",
        "Trial;Participant;task\n05;P2;d\n7;P1;c\n6;P1;b\n5;P1;a\n5;P1;a\n1;P9;e\n",
        "Session 1\n\nobserver,stimulus,trial,task\np1,1,5,a\np1,C:\\lab\\2.PNG,6,b\np1,1,7,c\np2,2,5,d\n",
    ],
)
def test_trials_join_by_the_ids_that_they_have(load, trials):
    assert load(trials=trials).task.tolist() == list("aabcd")


def test_a_design_without_observers_or_trials_holds_for_all(load):
    assert load(trials="trial,block\n5,1\n6,1\n7,2\n").block.tolist() == [1, 1, 1, 2, 1]
    assert load(trials="observer,image,task\np1,1,a\np1,2,b\np2,2,c\n").task.tolist() == list("aabac")


def test_a_count_of_showings_is_never_taken_for_the_labs_trial(load):
    fixations = frame(FIXATIONS).drop(columns="trial").to_csv(index=False)
    table = load(fixations, trials="observer,image,trial,task\np1,1,30,c\np1,1,2,a\np1,2,1,b\np2,2,9,d\n")
    assert table.task.tolist() == list("aabcd")
    assert table.trial.tolist() == [2, 2, 1, 30, 9]
    with pytest.raises(ValueError, match="do not say their trials"):
        load(fixations, trials="observer,trial,task\np1,1,a\np1,2,b\np1,3,c\np2,1,d\n")
    with pytest.raises(ValueError, match=r"more showings of '2\.png'"):
        load(fixations, trials="observer,image,trial\np1,1,1\np1,2,2\np1,1,3\np2,2,1\np2,2,2\n")


def test_the_trials_can_say_which_image_was_shown(load):
    fixations = frame(FIXATIONS).drop(columns="image").to_csv(index=False)
    table = load(fixations, trials="observer,trial,image\np1,5,3\np1,6,2\np1,7,1\np2,5,3\n")
    assert table.image.tolist() == ["3.png", "3.png", "2.png", "1.png", "3.png"]


@pytest.mark.parametrize("header", ["image,file", "id,image", "image_id,filename", "stimulus,image"])
def test_the_stimuli_map_ids_to_files(load, header):
    """The ids 1 and 2 are also the names of other files."""
    fixations = FIXATIONS.replace(".png", "")
    trials = "observer,image,task\np1,1,a\np1,2,b\np2,2,c\n"
    table = load(fixations, stimuli=f"{header},kind\n1,3.png,city\n2,1.png,wood\n", trials=trials)
    assert table.image.tolist() == ["3.png", "3.png", "1.png", "3.png", "1.png"]
    assert table.image_id.tolist() == [1, 1, 2, 1, 2]
    assert table.kind.tolist() == ["city", "city", "wood", "city", "wood"]
    assert table.task.tolist() == list("aabac")


def test_an_id_that_is_not_listed_is_not_taken_for_a_file(load):
    with pytest.raises(ValueError, match="no row for 'image 2'"):
        load(FIXATIONS.replace(".png", ""), stimuli="image,file\n1,3.png\n")


def test_another_picture_in_the_stimuli_is_only_a_column(load):
    table = load(stimuli="image,prime\n1,3.png\n2,3.png\n")
    assert set(table.image) == {"1.png", "2.png"}
    assert set(table.prime) == {"3.png"}


def test_observers_keep_any_columns_with_their_types(load):
    observers = "id;Group;age;score;code;glasses;x\nP1;Old;71;0,5;007;TRUE;a\np2;old;68;NA;12;false;b\n"
    first, last = load(observers=observers).iloc[[0, -1]].to_dict("records")
    expected = {"group": "Old", "age": 71, "score": 0.5, "code": "007", "glasses": True, "observer_x": "a"}
    assert {name: first[name] for name in expected} == expected
    assert (last["group"], last["code"], last["glasses"]) == ("Old", "12", False)
    assert np.isnan(last["score"])


def test_a_side_table_may_use_the_fixations_own_heading(load):
    table = load(FIXATIONS.replace("observer", "VP"), {"observer": "VP"}, observers="VP,age\np1,20\np2,30\n")
    assert table.age.tolist() == [20, 20, 20, 20, 30]


def test_a_column_in_two_tables_is_kept_once_if_they_agree(load):
    fixations = frame(FIXATIONS).assign(age=[20, 20, 20, 20, 30]).to_csv(index=False)
    assert load(fixations, observers="observer,age\np1,20\np2,30\n").age.tolist() == [20, 20, 20, 20, 30]
    with pytest.raises(ValueError, match=r"'age' disagrees.*p2"):
        load(fixations, observers="observer,age\np1,20\np2,31\n")


def test_what_the_fixations_only_repeat_goes_to_the_trials_and_observers(load, tmp_path):
    own = {"task": list("aabcd"), "pupil": [1, 2, 3, 3, 3], "group": ["Old", "Old", "old", "Old", "young"]}
    table = load(frame(FIXATIONS).assign(**own).to_csv(index=False))
    assert (table.task.tolist(), table.pupil.tolist()) == (own["task"], own["pupil"])

    dataset = load_files(tmp_path / "images", tmp_path / "fixations.csv")
    assert dataset.groups == {"p1": "Old", "p2": "young"}
    assert list(dataset.table("trials")) == ["observer", "image", "trial", "task", "group"]
    assert dataset.table("trials").sort_values(["observer", "trial"]).task.tolist() == list("abcd")


@pytest.mark.parametrize(
    ("level", "text", "message"),
    [
        ("observers", "observer,age\np1,20\n", "no row for 'observer p2'"),
        ("observers", "observer,age\np1,20\np2,30\nP1,21\n", "row 4 is about 'observer P1'"),
        ("observers", "observer,age\np1,20\n,30\n", "row 3, column 'observer' is empty"),
        ("observers", "code,age\np1,20\np2,30\n", "no column 'observer' among 'code', 'age'"),
        ("observers", "observer,age,age\np1,20,1\np2,30,2\n", "two columns are named 'age'"),
        ("trials", "observer,image,task\np1,1,a\np1,2,b\np1,1,c\np2,2,d\n", "row 4 .* tell them apart"),
        ("trials", "observer,image,trial,task\np1,1,5,a\np1,2,6,b\np2,2,5,d\n", "no row for .*trial 7"),
        ("stimuli", "image,kind\n1,a\n", r"no row for 'image 2\.png'"),
        ("stimuli", "", "empty"),
    ],
)
def test_a_wrong_table_is_named_with_its_cause(load, level, text, message):
    with pytest.raises(ValueError, match=rf"{level}\.csv: .*{message}"):
        load(**{level: text})


def test_a_name_never_matches_a_file_in_another_folder():
    assert NameIndex(["Action/003.jpg"]).find("Art/003.jpg", "table") is None
    names = ["C:/set/Action/001.jpg", "C:/set/Art/003.jpg", "003"]
    assert list(NameIndex(["001.jpg", "003.jpg"], "Action").find_all(names, "table").values()) == [0, None, 1]
    with pytest.raises(ValueError, match="different folders"):
        NameIndex(["003.jpg"], "images").find_all(["Action/003.jpg", "Art/003.jpg"], "table")


def test_taskvis(real_data):
    folder = real_data / "taskvis"
    condition = "task == 'filter' and onset < 3000"
    dataset = load_files(folder / "images", folder / "fixations.csv", trials=folder / "trials.csv", select=condition)
    expected = pd.read_csv(folder / "fixations.csv").merge(pd.read_csv(folder / "trials.csv")).query(condition)
    both = dataset.table().merge(expected, on=["observer", "image", "order", "onset", "x", "y", "task"])
    assert len(both) == len(dataset.table()) > 0.98 * len(expected)
