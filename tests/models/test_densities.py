import numpy as np
import pytest
import scipy.stats
import torch

import saliency_torch as st
from saliency_torch.models import Calibration, GazeModel, center_density, fit_center
from saliency_torch.models.calibration import read_levels
from saliency_torch.models.fixation_map import fixation_maps
from saliency_torch.models.gaze_fit import Gaussian, population_covariance
from saliency_torch.models.gaze_terms import term_names
from saliency_torch.models.human import HumanMaps, OtherObservers
from saliency_torch.models.lattice import Lattice

UNIFORM = torch.full((64, 64), 1 / 64**2)


def draw(density, count):
    cells = torch.multinomial(density.flatten(), count, replacement=True)
    return torch.stack([cells % density.shape[-1], cells // density.shape[-1]], 1) + 0.5


def test_the_center_prior_recovers_a_gaussian():
    truth = st.ops.gaussians(torch.tensor([[60.0, 20]]), torch.tensor([14.0, 8]), (60, 100))[None, None]
    center = fit_center(draw(truth, 4000) / torch.tensor([100, 60]), torch.arange(4000) // 100)
    assert st.metrics.kl(center_density(center, (60, 100)), truth) < 0.03


def test_each_observer_is_predicted_from_the_others_only():
    points, observers = torch.rand(12, 2) * 30, torch.tensor([0] * 5 + [2] * 3 + [7] * 4)
    center, pixels = center_density(UNIFORM, (30, 40)), np.indices((30, 40))[::-1].transpose(1, 2, 0) + 0.5
    every_pixel = Lattice((30, 40), (30, 40))
    mask = torch.ones(1, 12, dtype=bool)
    maps = HumanMaps(OtherObservers(0.1, 0.2), points[None], observers[None], mask, center, every_pixel)
    for observer in (0, 2, 7):
        own = (observers == observer).nonzero().T
        samples, values = maps.leave_one_out(torch.tensor([0]), own, own >= 0)
        kernels = [scipy.stats.multivariate_normal(point, 4**2).pdf(pixels) for point in points[observers != observer]]
        expected = 0.8 * np.mean([kernel / kernel.sum() for kernel in kernels], 0) + 0.2 / 1200
        x, y = points[own[0]].long().T
        np.testing.assert_allclose(samples.view(30, 40), expected, rtol=1e-3)
        np.testing.assert_allclose(values[0], expected[y, x], rtol=1e-3)


@pytest.mark.parametrize(("count", "sigma_px"), [(5, 9.0), (90, 0.5), (90, 4.3), (90, 300.0)])
def test_a_fixation_map_is_a_sum_of_gaussians(count, sigma_px, device):
    points, mask = torch.rand(2, count, 2) * torch.tensor([71, 53]), torch.rand(2, count) < 0.8
    points[:, 0], mask[:, 0] = torch.tensor([[0, 0], [70.99, 52.99]]), True
    pixels = np.indices((53, 71))[::-1].transpose(1, 2, 0) + 0.5
    maps = fixation_maps(points.to(device), mask.to(device), sigma_px, (53, 71)).cpu()
    for map_, own, is_real in zip(maps, points, mask, strict=True):
        squared = np.square(pixels[:, :, None] - own[is_real].numpy()).sum(-1)
        np.testing.assert_allclose(map_[0], np.exp(-squared / (2 * sigma_px**2)).sum(-1), rtol=1e-4, atol=1e-6)


def test_calibration_finds_the_link_and_a_zero_does_not_decide():
    maps = st.ops.unit_range(st.ops.blur(torch.rand(41, 1, 60, 80), 4)).sub(0.45).relu()
    truth = (maps / maps.mean((2, 3), keepdim=True)) ** 2 + 0.2
    points = torch.stack([draw(density, 200) for density in truth[1:]])
    sampled, fixated = read_levels(maps[1:], points)
    unit_points = points.flatten(0, 1) / torch.tensor([80, 60])
    calibration = Calibration.fit(sampled, torch.full((40,), 200), fixated.flatten(), unit_points, UNIFORM)
    density = calibration.density(maps[:1], center_density(UNIFORM, (60, 80)).log())
    assert density.sum().item() == pytest.approx(1)
    assert st.metrics.kl(density, truth[:1]) < 0.02 < 0.15 < st.metrics.kl(maps[:1], truth[:1])


def gaze_model(weights=None):
    knots = torch.tensor([3.0, 10, 30, 90])
    names = term_names(["red", "green", "blue"], knots)
    values = torch.tensor([(weights or {}).get(name, 0.0) for name in names], dtype=torch.float64)
    return GazeModel(
        [torch.nn.Identity()], torch.eye(3, 4), UNIFORM, knots, values, 9 * torch.eye(len(names)).double(), 32
    ), names


def test_adapting_recovers_an_observers_weights_from_sampled_scanpaths(tmp_path, device):
    planted = {"red": 2.0, "blue": -1.0, "rightward": 0.5, "length 10–30 px": -2.0}
    (truth, names), population = gaze_model(planted), gaze_model()[0].to(device)
    images = torch.rand(10, 3, 24, 32, device=device).repeat_interleave(2, 2).repeat_interleave(2, 3)
    scenes = population.scenes(images)
    paths = [truth.to(device).sample(scene, 300, seed=seed)[0] for seed, scene in enumerate(scenes)]
    personal = population.adapt(scenes, paths)
    errors = (personal.weights - truth.weights) / personal.covariance.diagonal().sqrt()
    assert errors.abs().max() < 3.5
    assert personal.weights[names.index("red")].item() == pytest.approx(2, abs=0.25)
    assert not population.weights.any()
    personal.save(tmp_path / "one.safetensors")
    loaded, gaze = GazeModel.load(tmp_path / "one.safetensors", [torch.nn.Identity()]), torch.tensor([[5.0, 9]])
    log_density = loaded.log_density(images[:1].requires_grad_(), gaze)
    torch.testing.assert_close(log_density, personal.log_density(images[:1], gaze))
    assert log_density.exp().sum().item() == pytest.approx(1, abs=1e-4)
    assert log_density.requires_grad


def test_the_population_covariance_leaves_out_estimation_noise():
    spread = torch.tensor([1.0, 0.5, 0, 0], dtype=torch.float64)
    estimates = spread * torch.randn(300, 4) + 0.5 * torch.randn(300, 4)
    found = population_covariance([Gaussian(mean, 0.25 * torch.eye(4).double()) for mean in estimates])
    torch.testing.assert_close(found.diagonal(), spread**2, atol=0.15, rtol=0.15)
