import numpy as np
import pandas as pd
import pytest
import torch

import saliency_torch as st
from saliency_torch.data import Workspace, simulate
from saliency_torch.data.simulated.scanpaths import planted_weights
from saliency_torch.models import SampledFit, row_store
from saliency_torch.ops import pieces
from saliency_torch.studies.observers import study_observers
from saliency_torch.studies.observers.plans import personal_and_generic_rows

PIXELS = [torch.nn.Identity()]


def with_observer_columns(dataset, **columns):
    return dataset.replace(side_tables={"observers": dataset.table("observers").assign(**columns)})


def test_planted_differences_are_found_and_weights_recovered(workspace):
    dataset = simulate(images=24, people=8, fixations=150, workspace=workspace)
    dataset = with_observer_columns(dataset, group=[0, 1, 2, 3] * 2)
    results = study_observers(dataset, workspace=workspace)
    p = results.tests.set_index("comparison").p
    assert (
        p[["personal vs generic", "personal vs swapped", "observers' weights: all", "groups' weights: all"]].max()
        < 0.05
    )
    assert set(results.scores.model) == {"personal", "generic", "undivided", "rings_only", "swapped"}
    assert "observers differ" in results.report.findings[0]
    for favourite in ("colour", "intensity", "orientation", "faces"):
        assert f"preference for {favourite}" in " ".join(results.report.findings)
    profiles = results.tables["profiles"].set_index("observer")[["colour", "intensity", "orientation", "face"]]
    assert profiles.idxmax(axis=1).tolist() == list(profiles.columns) * 2
    for observer, name in enumerate(dataset.observers):
        weights = results.models[f"personal_{name}"].weights.detach().numpy()
        fitted, planted = (np.add.reduceat(x, [0, 3, 6, 9]) for x in (weights.sum(0), planted_weights(observer, 1)))
        assert fitted.argmax() == planted.argmax()
        assert np.corrcoef(fitted, planted)[0, 1] > 0.8
        assert weights[0].sum() > weights[-1].sum()


@pytest.mark.parametrize("piece_bytes", [2**20, 2**30], ids=["small pieces on disk", "large batches"])
@pytest.mark.parametrize("fit", [None, SampledFit()], ids=["exact", "sampled"])
def test_batches_and_storage_change_no_score(simulated, workspace, monkeypatch, fit, piece_bytes):
    uneven = simulated.replace(fixations=simulated.fixations.query("image != 3 and x > 2 * image"))
    expected = study_observers(uneven, fit, workspace, subsets=2).scores
    monkeypatch.setattr(row_store, "MEMORY_BYTES", 0)
    monkeypatch.setattr(pieces, "CPU_PIECE_BYTES", piece_bytes)
    pd.testing.assert_frame_equal(study_observers(uneven, fit, workspace, subsets=2).scores, expected, atol=1e-3)


@pytest.mark.cuda
def test_cuda_gives_the_same_scores(simulated, workspace):
    cpu, cuda = (study_observers(simulated, workspace=w).scores for w in (workspace, Workspace("cuda")))
    pd.testing.assert_frame_equal(cpu, cuda, atol=0.01, rtol=0)


@pytest.mark.parametrize(("people", "images"), [(1, 12), (2, 3), (4, 1)])
def test_too_little_data_skips_what_it_must_and_runs_the_rest(workspace, people, images):
    results = study_observers(simulate(images, people, workspace=workspace), workspace=workspace)
    assert any(finding.startswith("Skipped: The MANOVA") and "need" in finding for finding in results.report.findings)
    assert results.models["pooled"].weights.shape == (6, 10)
    assert "Findings" in results.report.html({})


def test_any_layers_and_any_number_of_rings(simulated, workspace):
    results = study_observers(
        simulated, None, workspace, features=[st.MultiscaleContrast(), torch.nn.Identity()], rings=3
    )
    assert results.models["pooled"].weights.shape == (3, 4)
    assert list(results.tables["weights"].feature.unique()) == [
        "multiscale_contrast",
        "identity1",
        "identity2",
        "identity3",
    ]


@pytest.mark.parametrize(("counts", "expected"), [([10] * 21, (10, 40)), ([10] * 3, (10, 10)), ([30, 10], (10, 10))])
def test_the_generic_model_never_has_less_data(counts, expected):
    observers = np.repeat(np.arange(len(counts)), counts)
    trials = np.arange(len(observers)) // 2
    personal, generic = personal_and_generic_rows(observers == 0, trials, 0.2, np.random.default_rng(0))
    assert (len(personal), len(generic)) == expected
    assert set(observers[personal]) == {0}
    assert 0 not in observers[generic]


def test_observers_without_a_group_are_left_out_of_its_test(simulated, workspace):
    dataset = with_observer_columns(simulated, group=["a", None, "b", "a", "b", "a", None, "b"])
    results = study_observers(dataset, workspace=workspace, features=PIXELS, rings=2, cells=12)
    test = results.tests.set_index("family").loc["groups"]
    assert (test.n, test.note) == (6 * len(dataset.stimuli), "a vs b")
    assert set(results.tables["groups"].observers) == {3}
    assert any("no group: 2, 7." in finding for finding in results.report.findings)


@pytest.mark.parametrize(
    ("columns", "is_mentioned"),
    [({"age": range(8)}, False), ({"group": None}, True), ({"group": list("aaaaaaab")}, True)],
    ids=["no column", "empty column", "a group of one"],
)
def test_groups_are_compared_only_where_there_are_two(simulated, workspace, columns, is_mentioned):
    dataset = with_observer_columns(simulated, **columns)
    results = study_observers(dataset, workspace=workspace, features=PIXELS, rings=2, cells=12)
    assert "groups" not in set(results.tests.family)
    assert any("two groups" in finding for finding in results.report.findings) == is_mentioned
