import re

import numpy as np
import pandas as pd
import pytest
import torch

import saliency_torch as st
from saliency_torch.data import Dataset, load_clarke
from saliency_torch.data.dataset import Outline
from saliency_torch.ops.raster import Shape
from saliency_torch.runtime.images import Stimulus
from saliency_torch.stats.mixed import fit_mixed
from saliency_torch.studies.regions import study_regions

NAN = np.nan


class Red(st.Layer):
    def compute(self, images):
        return images[:, :1]


class Blob(st.Layer):
    """The same map for every image."""

    def compute(self, images):
        y, x = torch.meshgrid(*(torch.linspace(-1, 1, side) for side in images.shape[2:]), indexing="ij")
        return torch.exp(-2 * x**2 - 5 * y**2).expand(len(images), 1, -1, -1)


def box(label, left, top, right, bottom):
    return Outline(label, Shape.of([(left, top), (right, top), (right, bottom), (left, bottom)]))


def picture(number, zoom=1.0):
    """Red in squares of 10 pixels, from 0 in the first to 255 in the last."""
    pixels = np.random.default_rng(number).integers(0, 256, (6, 8, 3), np.uint8)
    pixels[0, 0] = 0
    pixels[-1, -1] = 255
    return Stimulus(f"{number}.png", pixels.repeat(10, 0).repeat(10, 1), zoom)


@pytest.fixture(scope="module")
def by_hand():
    """A cup on a table and a lamp, and on the second image a twin of the lamp. The third image has no outlines."""
    fixations = pd.DataFrame(
        [
            ("ann", "0.png", 1, 15, 15, 0, 100, False),  # On the cross, and on the cup.
            ("ann", "0.png", 1, 35, 25, 120, 200, True),
            ("ann", "0.png", 1, 12, 12, 340, 300, True),
            ("ann", "0.png", 1, 5, 5, 660, 50, True),
            ("ann", "0.png", 2, 70, 50, -30, 250, True),
            ("bob", "0.png", 1, 70, 50, NAN, NAN, True),
            ("bob", "0.png", 1, 71, 51, 500, 100, True),
            ("ann", "1.png", 1, 50, 5, 10, 80, True),  # On no region.
            ("bob", "1.png", 1, 70, 50, 10, 80, True),
            ("cid", "1.png", 1, 40, 30, 0, 900, False),
            ("bob", "2.png", 1, 40, 30, 10, 80, True),
        ],
        columns=["observer", "image", "trial", "x", "y", "onset", "duration", "scored"],
    )
    lamp = box("lamp", 60, 40, 80, 60)
    outlines = {
        "0.png": [box("table", 0, 0, 40, 30), box("cup", 10, 10, 20, 20), lamp, box("outside", 90, 0, 99, 9)],
        "1.png": [lamp, lamp],
    }
    observers = pd.DataFrame({"observer": ["ann", "bob", "cid"], "age": [20, 30, 40], "label": list("xyz")})
    stimuli = [picture(0), picture(1, zoom=2), picture(2)]
    return Dataset("by hand", stimuli, fixations, outlines=outlines, side_tables={"observers": observers})


def test_the_table_by_hand(by_hand, workspace):
    results = study_regions(by_hand, Red(), workspace)
    table = results.tables["regions"]
    expected = pd.DataFrame(
        [
            ("ann", "0.png", 1, "table", 1, 2, 250, 120),
            ("ann", "0.png", 1, "cup", 1, 1, 300, 340),
            ("ann", "0.png", 1, "lamp", 0, 0, 0, NAN),
            ("ann", "0.png", 2, "table", 0, 0, 0, NAN),
            ("ann", "0.png", 2, "cup", 0, 0, 0, NAN),
            ("ann", "0.png", 2, "lamp", 1, 1, 250, -30),
            ("bob", "0.png", 1, "table", 0, 0, 0, NAN),
            ("bob", "0.png", 1, "cup", 0, 0, 0, NAN),
            ("bob", "0.png", 1, "lamp", 1, 2, NAN, NAN),
            ("ann", "1.png", 1, "lamp", 0, 0, 0, NAN),
            ("ann", "1.png", 1, "lamp", 0, 0, 0, NAN),
            ("bob", "1.png", 1, "lamp", 1, 1, 80, 10),
            ("bob", "1.png", 1, "lamp", 0, 0, 0, NAN),
        ],
        columns=["observer", "image", "trial", "label", "fixated", "fixations", "dwell", "latency"],
    )
    pd.testing.assert_frame_equal(table[expected.columns], expected)
    assert table.age.tolist() == table.observer.map({"ann": 20, "bob": 30}).tolist()
    assert table.label_own.tolist() == table.observer.map({"ann": "x", "bob": "y"}).tolist()

    regions = table.drop_duplicates(["image", "region"])
    assert regions.region.tolist() == [1, 2, 3, 1, 2]
    assert regions.area.tolist() == [1200, 100, 400, 1600, 1600]
    assert regions.free_area.tolist() == [1100, 100, 400, 1600, 0]
    distances = np.hypot([20, 25, 30, 60, 60], [15, 15, 20, 40, 40])
    np.testing.assert_allclose(regions.eccentricity, distances)
    first, second = (picture(number).source[..., 0] / 255 for number in (0, 1))
    np.testing.assert_allclose(regions.saliency[:2], [first[:30, :40].mean(), first[10:20, 10:20].mean()], atol=2e-3)
    typical = (first + second)[:30, :40].mean() / 2
    assert regions.typical_saliency.iloc[0] == pytest.approx(typical, abs=2e-3)

    notices = " ".join(results.report.notices)
    for expected_text in ("1 image without", "1 outline with no pixel", "1 trial with no fixation", "never fixated: 1"):
        assert expected_text in notices
    assert "label_own" in notices
    assert results.report.html({})


def test_a_selection_counts_only_its_fixations(by_hand, workspace):
    table = study_regions(by_hand.select("duration <= 100"), Red(), workspace).tables["regions"]
    assert table.iloc[0][["label", "fixations", "dwell", "latency"]].tolist() == ["table", 1, 50, 660]
    assert table.fixated[1] == 0


def test_a_grid_that_does_not_divide_the_image_has_no_term_for_size(simulated, workspace):
    results = study_regions(simulated.select("image < 'scene_007'"), Red(), workspace, grid=[7, 3])
    table = results.tables["regions"]
    assert table.area.nunique() == 1
    assert set(results.tables["effects"].term) == {"intercept", "saliency", "eccentricity"}
    assert "outlines are not used" in " ".join(results.report.notices)

    scored = simulated.scored.query("image < 6")
    cells = (scored.unit_y * 3).astype(int) * 7 + (scored.unit_x * 7).astype(int) + 1
    assert table.fixations.sum() == len(scored)
    counts = table.groupby("region").fixations.sum()
    assert (counts - cells.value_counts()).abs().sum() <= 0.03 * len(scored)  # Cells end at whole pixels.


def planted(slope_in_search=1.5, images=14):
    """Cells are fixated by their red, in the task `search`, and by their distance from the centre."""
    rng = np.random.default_rng(0)
    stimuli = [picture(number) for number in range(images)]
    y, x = np.indices((6, 8)).reshape(2, -1)
    distances = np.hypot(x - 3.5, y - 2.5)
    fixations = []
    for image, stimulus in enumerate(stimuli):
        red = stimulus.source[::10, ::10, 0].ravel() / 255
        for observer in range(8):
            task = ["free", "memory", "search"][(image + observer) % 3]
            slope = slope_in_search if task == "search" else 0
            log_odds = slope * (red - red.mean()) / red.std() - 0.5 * distances
            cells = rng.permutation(np.flatnonzero(rng.logistic(size=48) < log_odds))
            durations = rng.lognormal(5.5 + 0.5 * red[cells], 0.3)
            own = {"observer": f"p{observer}", "image": stimulus.name, "trial": 1, "task": task, "age": 20 + observer}
            fixations.append(
                pd.DataFrame(own | {"x": 10 * x[cells] + 5, "y": 10 * y[cells] + 5, "duration": durations})
            )
    rows = pd.concat(fixations)
    trials = rows[["observer", "image", "trial", "task", "age"]].drop_duplicates()
    return Dataset("planted", stimuli, rows.drop(columns=["task", "age"]), side_tables={"trials": trials})


@pytest.fixture(scope="module")
def by_task(workspace):
    return study_regions(planted(), Red(), workspace, by="task")


def test_a_planted_interaction_is_found_and_worded(by_task):
    tests = by_task.tests.set_index(["metric", "term", "comparison"]).sort_index()
    changes = tests.loc["fixated", "saliency:task"]
    assert (changes.p_corrected < 0.05).to_dict() == {
        "memory vs free": False,
        "search vs free": True,
        "search vs memory": True,
    }
    assert changes.ci_low["search vs free"] < 1.5 < changes.ci_high["search vs free"]

    text = " ".join(by_task.report.findings)
    ratios = re.search(r"ratio of saliency is higher for 'search' than for 'free' \((\S+) against (\S+),", text)
    np.testing.assert_allclose(np.log(np.array(ratios.groups(), float)), [1.5, 0], atol=0.25)
    assert "further from the centre are less likely to be fixated" in text
    assert "more salient regions are looked at for longer" in text
    assert "no model of the latency: the data has no onsets" in text
    assert "grid of 8 columns and 6 rows" in " ".join(by_task.report.notices)
    assert "Nuthmann" in by_task.report.references[0]
    assert len(by_task.report.figures) == 3


def test_effects_are_those_of_the_documented_model_on_the_table(by_task):
    table = by_task.tables["regions"]
    terms = table[["saliency", "eccentricity"]].apply(lambda column: (column - column.mean()) / column.std())
    flag = (table.task == "search") * 1.0
    other = (table.task == "memory") * 1.0
    terms = terms.assign(intercept=1.0, flag=flag, other=other)
    for slope in ("saliency", "eccentricity"):
        terms[f"{slope}:task[search]"] = terms[slope] * flag
        terms[f"{slope}:task[memory]"] = terms[slope] * other
    fixated = table[table.fixated == 1]
    fit = fit_mixed(fixated.assign(value=np.log(fixated.dwell)), terms.loc[fixated.index])

    effects = by_task.tables["effects"].query("outcome == 'dwell'").set_index("term")
    interactions = [name for name in terms if ":" in name]
    np.testing.assert_allclose(effects.estimate[interactions], fit.coefficients[interactions], atol=1e-4)
    np.testing.assert_allclose(effects.se[interactions], fit.errors[interactions], rtol=1e-3)
    mean_slope = fit.coefficients[["saliency", *interactions[:2]]] @ [1, flag.mean(), other.mean()]
    assert effects.estimate["saliency"] == pytest.approx(mean_slope, abs=1e-4)

    test = by_task.tests.query("metric == 'dwell' and term == 'saliency:task' and comparison == 'search vs free'")
    assert effects.p["saliency:task[search]"] == test.p.item()
    assert effects.p_wald["saliency:task[search]"] == test.paper_p.item()


def test_a_continuous_column_and_unknown_values(workspace):
    dataset = planted(images=8)
    trials = dataset.side_tables["trials"]
    dataset = dataset.replace(side_tables={"trials": trials.assign(age=trials.age.where(trials.age > 20))})
    results = study_regions(dataset, Red(), workspace, grid=[4, 3], by="age")
    assert {"age", "saliency:age", "eccentricity:age"} < set(results.tables["effects"].term)
    assert "p0" not in set(results.tables["regions"].observer)
    assert "8 trials with no usable value of 'age'" in " ".join(results.report.notices)
    assert "does not reliably depend on 'age'" in " ".join(results.report.findings)


def test_levels_are_tidied_and_a_lone_one_is_left_out(workspace):
    dataset = planted(images=6)
    kinds = ["Old", "old ", "old", "young", "young", "young", "young", "baby"]
    observers = pd.DataFrame({"observer": dataset.observers, "saliency": kinds})
    dataset = dataset.replace(side_tables={"observers": observers})
    results = study_regions(dataset, Red(), workspace, grid=[4, 3], by="saliency")
    assert results.tests.query("term == 'saliency:saliency_own'").comparison.str.lower().eq("young vs old").all()
    assert results.tests.query("metric == 'fixated'").p.notna().all()
    assert "'baby' has one observer" in " ".join(results.report.notices)


def test_without_durations_there_is_no_dwell(simulated, workspace):
    dataset = simulated.select("image < 'scene_009'")
    results = study_regions(dataset.replace(fixations=dataset.fixations.drop(columns="duration")), Red(), workspace)
    assert results.tables["regions"].dwell.isna().all()
    assert set(results.tables["effects"].outcome) == {"fixated", "latency"}
    assert results.tests.query("metric == 'dwell'").note.str.contains("no durations").all()


def test_a_centre_bias_is_not_taken_for_saliency(workspace):
    results = study_regions(planted(0, images=8), Blob(), workspace)
    saliency = results.tables["effects"].query("term == 'saliency'")
    assert saliency.p.isna().all()
    assert "follows from its size and place" in results.report.findings[0]


def test_a_flat_map_has_no_effect_to_test(simulated, workspace):
    flat = torch.nn.Conv2d(3, 1, 1)
    torch.nn.init.zeros_(flat.weight)
    results = study_regions(simulated.select("image < 'scene_005'"), flat, workspace)
    assert "equally salient" in results.report.findings[0]
    assert "log_area" in set(results.tables["effects"].term)


def test_a_deep_model_does_not_see_the_image_that_it_maps(simulated, workspace, tiny_backbone, scramble):
    from saliency_torch.studies.train import train

    dataset = simulated.select("image < 'scene_005'")
    untrained = st.DeepSaliency(tiny_backbone, None, 48)
    [model] = train(dataset, untrained, workspace, folds=2).models.values()
    is_first = np.arange(4) == 0
    results = [study_regions(data, model, workspace, folds=2) for data in (dataset, scramble(dataset, is_first))]
    before, after = (own.tables["regions"].groupby("image").saliency.mean().to_numpy() for own in results)
    assert before[0] == after[0]
    assert (before != after).any()
    assert "refitted" in " ".join(results[0].report.notices)


@pytest.mark.parametrize(
    ("selection", "settings", "message"),
    [
        ("observer == 'p1'", {}, "1 observer"),
        ("image == '1.png'", {}, "1 image"),
        ("x > 0", {"grid": [8]}, "columns, rows"),
        ("x > 0", {"grid": [1, 1]}, "two or more cells"),
        ("x > 0", {"grid": [0, 6]}, "whole number"),
        ("x > 0", {"grid": [81, 6]}, "smaller than a pixel"),
        ("x > 0", {"by": "tusk"}, "'task'"),
        ("task == 'free'", {"by": "task"}, "two or more values"),
        ("age < 22", {"by": "age"}, "one observer"),
        ("x > 0", {"by": "order"}, "belongs to fixations"),
    ],
)
def test_refusals_come_before_any_map(selection, settings, message, workspace):
    with pytest.raises(ValueError, match=message):
        study_regions(planted().select(selection), st.Layer(), workspace, **settings)


def test_counts_are_those_that_clarke_published(real_data, workspace):
    import scipy.io

    dataset = load_clarke(real_data / "clarke")
    trials = scipy.io.loadmat(real_data / "clarke/ObjNamingDataset.mat", simplify_cells=True)["Trial"][:6]
    names = [stimulus.name for stimulus in dataset.stimuli[:6]]
    table = study_regions(dataset.select(f"image in {names}"), Red(), workspace).tables["regions"]
    ours = table.groupby(["image", "region"]).fixations.sum()
    published = [each["meanNfix"] for trial in trials for each in trial["object"]]
    assert np.corrcoef(ours, published)[0, 1] > 0.95
