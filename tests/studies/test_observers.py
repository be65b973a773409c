import numpy as np
import pandas as pd
import pytest
import torch

import saliency_torch as st
from saliency_torch.data import Workspace, simulate
from saliency_torch.data.simulated.scanpaths import planted_weights
from saliency_torch.models import SampledFit, SVMFit, row_store
from saliency_torch.ops import pieces
from saliency_torch.studies.observers import study as observers
from saliency_torch.studies.observers import study_observers
from saliency_torch.studies.observers.fit import generic_rows, trials_of


@pytest.fixture
def _no_figures(monkeypatch):
    monkeypatch.setattr(observers, "describe_observers", lambda *_: None)


def test_planted_differences_are_found_and_weights_recovered(workspace):
    dataset = simulate(images=24, people=8, fixations=150, workspace=workspace)
    dataset = dataset.replace(side_tables={"observers": dataset.table("observers").assign(group=[0, 1, 2, 3] * 2)})
    results = study_observers(dataset, workspace=workspace)
    p = results.tests.set_index("comparison").p
    assert (
        p[["personal vs generic", "personal vs swapped", "observers' weights: all", "groups' weights: all"]].max()
        < 0.02
    )
    assert set(results.scores.model) == {"personal", "generic", "undivided", "rings_only", "swapped"}
    assert "observers differ" in results.report.findings[0]
    for who, name in enumerate(dataset.observers):
        weights = results.models[f"personal_{name}"].weights.detach().numpy()
        fitted, planted = (np.add.reduceat(x, [0, 3, 6, 9]) for x in (weights.sum(0), planted_weights(who, 1)))
        assert fitted.argmax() == planted.argmax()
        assert np.corrcoef(fitted, planted)[0, 1] > 0.8
        assert weights[0].sum() > weights[-1].sum()


@pytest.mark.usefixtures("_no_figures")
def test_identical_observers_seldom_differ(workspace):
    found = 0
    for seed in range(12):
        dataset = simulate(images=24, people=6, difference=0, seed=seed, scene_seed=0, workspace=workspace)
        p = study_observers(dataset, workspace=workspace, seed=seed, rings=2).tests.set_index("comparison").p
        found += p[["personal vs generic", "observers' weights: all"]] <= 0.05
    assert found.max() <= 3  # The binomial 99% bound for 12 seeds.


@pytest.mark.usefixtures("_no_figures")
@pytest.mark.parametrize("fit", [None, SampledFit(), SVMFit()], ids=["exact", "sampled", "svm"])
def test_nothing_from_a_test_image_reaches_training(simulated, workspace, scramble, fit):
    datasets = simulated, scramble(simulated, simulated.folds(4, 0) == 0)
    before, after = (study_observers(dataset, fit, workspace, subsets=2) for dataset in datasets)
    pd.testing.assert_frame_equal(before.tables["weights"], after.tables["weights"])
    assert before.headline.value > 1 > after.headline.value


@pytest.mark.usefixtures("_no_figures")
@pytest.mark.parametrize("piece_bytes", [2**20, 2**30], ids=["small pieces on disk", "large batches"])
@pytest.mark.parametrize("fit", [None, SampledFit()], ids=["exact", "sampled"])
def test_batches_and_storage_change_no_score(simulated, workspace, monkeypatch, fit, piece_bytes):
    uneven = simulated.replace(fixations=simulated.fixations.query("image != 3 and x > 2 * image"))
    expected = study_observers(uneven, fit, workspace, subsets=2).scores
    monkeypatch.setattr(row_store, "MEMORY_BYTES", 0)
    monkeypatch.setattr(pieces, "CPU_PIECE_BYTES", piece_bytes)
    pd.testing.assert_frame_equal(study_observers(uneven, fit, workspace, subsets=2).scores, expected, atol=1e-3)


@pytest.mark.cuda
@pytest.mark.usefixtures("_no_figures")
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
    rows = pd.DataFrame(
        [(who, i // 2) for who, count in enumerate(counts) for i in range(count)], columns=["observer_index", "image"]
    )
    own, generic = generic_rows(rows.observer_index.to_numpy() == 0, trials_of(rows), 0.2, np.random.default_rng(0))
    assert (len(own), len(generic)) == expected
    assert (set(rows.observer_index[own]), 0 in set(rows.observer_index[generic])) == ({0}, False)
