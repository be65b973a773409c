"""The observer study and `personalize`, on repeated showings and on data with few saccades."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch

from saliency_torch.data import Dataset, simulate
from saliency_torch.report import charts, svg
from saliency_torch.runtime.images import Stimulus
from saliency_torch.studies.observers import study_observers
from saliency_torch.studies.observers.features import sum_saccades
from saliency_torch.studies.observers.plans import plan_observer
from saliency_torch.studies.personalize import personalize
from saliency_torch.studies.personalize.calibrations import draw_calibrations, saccades_by_observer
from saliency_torch.studies.personalize.recognition import recognise
from saliency_torch.studies.scoring.saccade_split import split_saccades

PIXELS = [torch.nn.Identity()]
STUDIES = {
    "observers": partial(study_observers, features=PIXELS, rings=2, subsets=3, cells=12),
    "personalize": partial(personalize, features=PIXELS, repeats=1, cells=12),
}


@pytest.fixture(params=STUDIES)
def study(request, workspace):
    return partial(STUDIES[request.param], workspace=workspace)


@pytest.fixture(scope="module")
def once(workspace):
    """Four observers, whose trials have 12 saccades each. The images have a column `is_test`."""
    dataset = simulate(images=16, people=4, workspace=workspace)
    stimuli = dataset.table("stimuli").assign(is_test=dataset.folds(4, 0) == 0)
    return dataset.replace(side_tables={"stimuli": stimuli})


@pytest.fixture(scope="module")
def twice(once, workspace):
    again = simulate(images=16, people=4, seed=1, scene_seed=0, workspace=workspace)
    return once.replace(fixations=pd.concat([once.fixations.assign(trial=1), again.fixations.assign(trial=2)]))


def test_each_showing_has_its_own_scores(study, twice):
    results = study(twice)
    by_showing = results.scores.pivot(index=["model", "metric", "observer", "image"], columns="trial", values="value")
    assert (by_showing[1] != by_showing[2]).mean() > 0.8
    assert by_showing.notna().all(axis=None)
    assert set(results.scores.fixations) == {12}


def test_a_generic_model_gets_whole_showings(twice, workspace):
    training = split_saccades(twice, 0).training
    _, features = sum_saccades(twice, PIXELS, torch.tensor([50.0]), 0, 12, workspace, 0)
    generic, personal = (twice.saccades.loc[plan.rows] for plan in plan_observer(training, 0, features, 0.5, 0))
    assert generic.trial_index.value_counts().tolist() == [12] * 36  # Half of 3 observers × 12 images × 2 showings.
    assert set(generic.groupby(["observer", "image"]).trial.nunique()) == {1, 2}
    assert len(personal) == 12 * 2 * 12


def test_negatives_keep_away_from_their_own_showing_only(twice, workspace):
    fixations = twice.fixations
    moved = twice.replace(fixations=fixations.assign(x=fixations.x.mask(fixations.trial == 2, fixations.x / 2)))
    first_showings = torch.tensor(np.flatnonzero(twice.saccades.trial == 1))
    before, after = (
        sum_saccades(data, PIXELS, torch.tensor([50.0]), 3, 24, workspace, 0)[0].samples[first_showings]
        for data in (twice, moved)
    )
    assert torch.equal(before, after)


def test_a_calibration_takes_all_showings_of_its_images(twice):
    training = split_saccades(twice, 0).training
    calibrations = draw_calibrations(0, saccades_by_observer(twice, training), 2, np.random.default_rng(0))
    for model, images in {"personal_1": 1, "personal_5": 5, "personal_50": 12, "swapped_10": 10}.items():
        assert len(calibrations[model]) == 2
        for rows in calibrations[model]:
            saccades = training.iloc[rows]
            assert saccades.image.value_counts().tolist() == [2 * 12] * images
            assert set(saccades.observer_index == 0) == {model != "swapped_10"}


def test_copies_of_a_picture_count_as_one_image(workspace):
    rng = np.random.default_rng(0)
    pictures = np.kron(rng.integers(256, size=(8, 6, 8, 3), dtype=np.uint8), np.ones((1, 10, 10, 1), np.uint8))
    stimuli = [Stimulus(f"{image}.png", pictures[image % 8]) for image in range(16)]
    observer, image, _ = np.indices((3, 16, 6)).reshape(3, -1)
    x, y = rng.uniform(0, 60, (2, len(image)))
    dataset = Dataset("copies", stimuli, pd.DataFrame({"observer": observer, "image": image, "x": x, "y": y}))

    training = split_saccades(dataset, 0).training
    [rows] = draw_calibrations(0, saccades_by_observer(dataset, training), 1, rng)["personal_1"]
    first, second = training.image.iloc[rows].unique()
    assert second == first + 8
    report = STUDIES["personalize"](dataset, workspace).report
    assert any("only 6 training images" in notice for notice in report.notices)


def test_recognition_counts_an_image_once_with_all_its_showings():
    """On each of two images, one showing speaks for the observer, and a weaker one against."""
    gains = np.array([[3.0, 0], [0, 1], [3, 0], [0, 1]])
    recognition = recognise(gains, observers=np.zeros(4, int), pictures=np.array([0, 0, 1, 1]), seed=0)
    assert recognition.rates.to_dict() == {1: 1, 2: 1}


def test_the_report_counts_images_and_not_showings(twice, workspace):
    report = STUDIES["personalize"](twice, workspace).report
    assert any("only 12 training images" in notice for notice in report.notices)
    assert any("on 2 new images" in finding for finding in report.findings)
    assert any("all their training data (12 images)" in finding for finding in report.findings)
    assert not any("50 images" in finding for finding in report.findings)


@pytest.mark.parametrize(
    ("selection", "scored", "named"),
    [
        ("observer != '2' or order % 2 == 0", "134", "2"),
        ("observer != '4' or (order < 3 and image < 'scene_005')", "123", "4"),
        ("observer != '1' or is_test", "234", "1"),
        ("observer != '3' or not is_test", "124", "3"),
        ("image > 'scene_006' or order % 2 == 0", "1234", None),
        ("order < 4", "1234", None),
    ],
    ids=["no saccades", "few", "no training", "no test", "images without", "two a trial"],
)
def test_a_selection_that_leaves_little_is_scored_or_named(study, once, selection, scored, named):
    results = study(once.select(selection))
    assert set(results.scores.observer) == set(scored)
    assert np.isfinite(results.scores.value).all()
    sentences = results.report.findings + results.report.notices
    assert not any("nan" in sentence.split() for sentence in sentences)
    if named:
        assert any(sentence.endswith(f": {named}.") for sentence in sentences)


def test_data_without_saccades_is_refused(study, once):
    unordered = once.replace(fixations=once.fixations.assign(follows=False))
    for dataset in (unordered, once.select("order % 2 == 0")):
        with pytest.raises(ValueError, match="models saccades, and the data has none"):
            study(dataset)


def test_data_without_training_saccades_is_refused(study, once):
    with pytest.raises(ValueError, match=r"saccades (each )?on (its|the) training images"):
        study(once.select("is_test or order % 2 == 0"))


def test_without_test_saccades_only_the_observers_are_compared(once, workspace):
    dataset = once.select("not is_test or order % 2 == 0")
    results = STUDIES["observers"](dataset, workspace=workspace)
    assert results.scores.empty
    assert results.headline is None
    assert set(results.tests.family) == {"MANOVA", "observers' habits"}
    assert any("Skipped: Testing personal against generic" in finding for finding in results.report.findings)
    with pytest.raises(ValueError, match="hold no saccade"):
        STUDIES["personalize"](dataset, workspace)


def test_one_training_image_gives_no_reliability(once, workspace):
    image = once.table("stimuli").query("not is_test").image.iloc[0]
    results = STUDIES["personalize"](once.select(f"is_test or image == '{image}' or order % 2 == 0"), workspace)
    assert results.tables["reliability"].reliability.isna().all()
    assert not any("reliability" in finding for finding in results.report.findings)


def test_an_observer_with_one_half_only_is_not_in_the_reliability(once, workspace):
    image = once.table("stimuli").query("not is_test").image.iloc[0]
    dataset = once.select(f"observer in ['1', '2'] or is_test or image == '{image}'")
    results = STUDIES["personalize"](dataset, workspace)
    assert results.scores.observer.nunique() == 4
    assert results.tables["reliability"].reliability.isna().all()  # Two observers are too few.
    assert any("1 to 10 images" in finding for finding in results.report.findings)


def test_numbers_come_without_a_chart(study, once, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(svg, "Panel")
        patch.delattr(svg, "Element")
        patch.delattr(charts, "chart")
        results = study(once)
    assert len(results.tests) > 0
    assert len(results.report.figures) >= 4
