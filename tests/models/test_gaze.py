import numpy as np
import pytest
import scipy.optimize
import scipy.special
import torch

import saliency_torch as st
from saliency_torch.models import row_store
from saliency_torch.models.gaze_choices import Choices
from saliency_torch.models.gaze_fit import Gaussian
from saliency_torch.models.gaze_terms import Scene
from saliency_torch.models.newton import minimise
from saliency_torch.models.row_store import RowStore
from saliency_torch.models.saccades import Saccades
from saliency_torch.studies.personalize.scores import gain_and_nss

KNOTS = torch.tensor([1.0, 4, 9, 30])
PROPOSAL = np.array([0.3, -0.2, 0.1, 0.5])


@pytest.fixture
def terms():
    """300 choices among 8 places. The first 100 are by someone with other tastes."""
    rng = np.random.default_rng(0)
    places = rng.normal(size=(300, 8, 4))
    tastes = np.where(np.arange(300)[:, None] < 100, [2.0, 0, -1, 0], [-0.5, 1, 0, 0])
    landing = (np.einsum("smp,sp->sm", places, tastes) + rng.gumbel(size=(300, 8))).argmax(1)
    places[np.arange(300), 0], places[np.arange(300), landing] = places[np.arange(300), landing], places[:, 0].copy()
    return places - places[:, :1]


def as_choices(terms, device):
    store = RowStore.of([torch.tensor(terms, device=device).float()], torch.arange(len(terms), device=device))
    return Choices(store, torch.tensor(PROPOSAL))


def assert_is_the_mode(found, terms):
    def loss(weights):
        logits = terms @ (np.pad(weights, (0, 4 - len(weights))) - PROPOSAL)
        return scipy.special.logsumexp(logits, 1).sum() + weights @ weights / 8

    assert loss(found.numpy()) < scipy.optimize.minimize(loss, np.zeros(len(found))).fun + 0.02


@pytest.mark.parametrize("weights", [4, 2])
def test_each_subset_gets_its_own_posterior(terms, weights, device):
    subsets = [np.arange(300), np.array([5]), np.arange(0), np.arange(64), np.arange(90, 300, 3)]
    posteriors = Gaussian.vague(torch.zeros(weights)).update_each(as_choices(terms, device), subsets)
    for rows, posterior in zip(subsets, posteriors, strict=True):
        assert_is_the_mode(posterior.mean, terms[rows])
    torch.testing.assert_close(posteriors[2], Gaussian.vague(torch.zeros(weights)))


def test_the_posteriors_precision_is_the_curvature_at_its_mode(terms):
    def loss(weights):
        return (torch.tensor(terms) @ (weights - torch.tensor(PROPOSAL))).logsumexp(1).sum() + weights @ weights / 8

    mean, covariance = Gaussian.vague(torch.zeros(4)).update(as_choices(terms, "cpu"))
    torch.testing.assert_close(covariance.inverse(), torch.autograd.functional.hessian(loss, mean), atol=1e-3, rtol=0)


@pytest.mark.parametrize("weights", [4, 2])
@pytest.mark.parametrize("count", [2, 10])
def test_a_fit_without_a_fold_is_the_fit_to_the_rest(terms, count, weights, device):
    folds = np.arange(300) // 30 if count == 10 else (np.arange(300) >= 100).astype(int)
    choices, vague = as_choices(terms, device), Gaussian.vague(torch.zeros(weights))
    modes = vague.modes_without(choices, folds, vague.update(choices).mean)
    assert len(modes) == count
    for fold, mode in enumerate(modes):
        assert_is_the_mode(mode, terms[folds != fold])


def test_newton_halves_a_step_that_overshoots():
    def objective(x):
        root = (1 + x.square()).sqrt()
        return root.sum(), x / root, torch.diag(root**-3)

    assert minimise(objective, torch.tensor([5.0]))[0].abs() < 0.1


@pytest.fixture
def scene(device):
    features, center = torch.rand(2, 3, 15, 20, device=device), torch.rand(8, 8, device=device) + 1
    return Scene.of(features, (15, 20), 2.0, center, torch.randn(2, 4))


def some_saccades(device):
    return Saccades(torch.tensor([0, 0, 1], device=device), *(15 * torch.rand(2, 3, 2, device=device)))


def test_logits_and_chosen_cells_agree_with_the_whole_design(scene, device):
    images, starts, _ = some_saccades(device)
    knots = KNOTS.to(device)
    design = scene.design(images, starts, knots)
    weights, cells = torch.randn(design.shape[1], device=device), torch.randint(300, (3, 5), device=device)
    torch.testing.assert_close(scene.logits(images, starts, knots, weights), weights @ design)
    torch.testing.assert_close(scene.design(images, starts, knots, cells), design.take_along_dim(cells[:, None], 2))


def test_the_studys_scores_are_the_metrics_of_the_density(scene, device):
    saccades, knots = some_saccades(device), KNOTS.to(device)
    weights = 0.3 * torch.randn(19, device=device)
    density = scene.logits(saccades.images, saccades.starts, knots, weights).softmax(1).view(3, 1, 15, 20)
    center = scene.terms[:1, :1].exp().view(1, 1, 15, 20)
    gain, nss = gain_and_nss(scene, saccades, knots, weights.expand(3, 1, -1))[:, 0].T
    torch.testing.assert_close(nss, st.metrics.nss(density, saccades.ends[:, None]), atol=1e-4, rtol=0)
    torch.testing.assert_close(gain, st.metrics.ig(density, saccades.ends[:, None], center), atol=1e-4, rtol=0)


@pytest.mark.parametrize("device", ["meta"])
def test_drawing_and_scoring_read_no_value_from_the_device(scene, device):
    saccades, knots, weights = some_saccades(device), KNOTS.to(device), torch.empty(3, 2, 19, device=device)
    assert scene.choices(saccades, knots, weights[0, 0], torch.empty(3, 7, device=device)).shape == (3, 8, 19)
    assert gain_and_nss(scene, saccades, knots, weights).shape == (3, 2, 2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.long])
def test_rows_come_back_from_the_disk(monkeypatch, dtype, device):
    monkeypatch.setattr(row_store, "MEMORY_BYTES", 0)
    monkeypatch.setattr(row_store, "piece_length", lambda *_: 1)
    whole = (100 * torch.rand(50, 3, 2, device=device)).to(dtype).mT
    order = torch.arange(50, device=device).roll(9)
    store = RowStore.of(whole[order].split(7), order)
    for numbers in ([0, 1, 2, 49, 48, 7, 7, 8], range(50), []):
        rows = torch.tensor(numbers, dtype=torch.long, device=device)
        assert torch.equal(store[rows], whole[rows])
