import numpy as np
import pytest
import scipy.optimize
import scipy.stats
import torch

import saliency_torch as st
from saliency_torch.models import ExactFit, RingModel, SampledFit
from saliency_torch.models.ring_fits import Problem
from saliency_torch.models.ring_sums import RingSums, draw_negatives, sum_rings
from saliency_torch.models.rings import ring_edges
from saliency_torch.models.saccades import Saccades

EDGES = torch.tensor([4.0, 9.0])


def on_one_image(starts, ends):
    return Saccades(torch.zeros_like(starts[:, 0], dtype=torch.long), starts, ends)


@pytest.fixture
def case(device):
    """Sums for an image whose pixels are the cells, and each saccade's full design matrix."""
    features = st.ops.unit_range(torch.rand(3, 15, 20))
    starts, ends = torch.rand(2, 40, 2) * torch.tensor([20, 15])
    ends = ends.floor() + 0.5
    batch, saccades = features[None].to(device), on_one_image(starts.to(device), ends.to(device))
    trials = torch.arange(40, device=device) // 10
    negatives = draw_negatives(batch, (15, 20), saccades.ends, trials, torch.rand(40, 2))
    sums = RingSums(
        [sum_rings(batch, (15, 20), saccades, 40, EDGES.to(device), negatives)], torch.arange(40, device=device)
    )
    centres = np.indices((15, 20))[::-1].reshape(2, -1).T + 0.5
    rings = np.digitize(np.linalg.norm(centres - starts.numpy()[:, None], axis=2), EDGES)
    values = np.c_[features.flatten(1).T, np.ones(300)]
    designs = (np.eye(3)[rings][..., None] * values[:, None]).reshape(40, 300, 12)
    return features, starts, ends, sums, designs, (ends[:, 1].long() * 20 + ends[:, 0].long()).numpy()


def solve(fit, sums):
    device = sums.device
    basis = torch.eye(12, dtype=torch.float64, device=device)[:, torch.arange(12) % 4 < 3]
    return (
        (fit.solve(sums, [Problem(torch.arange(len(sums.moments), device=device), [basis])]) @ basis)[0].cpu().numpy()
    )


def test_the_exact_fit_is_least_squares_on_every_centred_cell(case):
    *_, sums, designs, landings = case
    centred = (designs - designs.mean(1, keepdims=True))[..., np.arange(12) % 4 < 3]
    expected = scipy.optimize.nnls(centred.reshape(-1, 9), 300 * np.eye(300)[landings].ravel())[0]
    np.testing.assert_allclose(solve(ExactFit(), sums), expected, atol=1e-3)


def test_the_sampled_fit_is_the_papers_least_squares(case):
    *_, sums, designs, landings = case
    samples = sums.design(torch.arange(40)).cpu().numpy()
    np.testing.assert_allclose(samples[:, 0], designs[np.arange(40), landings], atol=1e-6)
    cells = np.abs(samples[:, 1:, None] - designs[:, None]).max(-1).argmin(-1)
    assert all(not set(cells[rows].ravel()) & set(landings[rows]) for rows in np.arange(40).reshape(4, 10))
    expected = scipy.optimize.nnls(samples.reshape(-1, 12)[:, np.arange(12) % 4 < 3], np.tile([1, 0, 0], 40))[0]
    np.testing.assert_allclose(solve(SampledFit(2), sums), expected, atol=1e-4)


def test_nss_from_sums_equals_nss_of_the_models_maps(case, device):
    features, starts, ends, sums, *_ = case
    weights = torch.rand(3, 3)
    maps = RingModel([torch.nn.Identity()], EDGES, weights, cells=20)(features.expand(40, -1, -1, -1), starts)
    flat = torch.nn.functional.pad(weights, (0, 1)).view(1, -1).to(device, torch.float64)
    ours = sums.nss(torch.arange(40, device=device), flat)[:, 0].float().cpu()
    torch.testing.assert_close(ours, st.metrics.nss(maps, ends[:, None]), atol=1e-4, rtol=0)


def test_the_exact_fit_recovers_the_weights_that_drew_the_saccades():
    features, planted = st.ops.unit_range(torch.rand(3, 15, 20)), torch.tensor([[6.0, 0, 2], [1, 3, 0], [0, 0.5, 1]])
    start, centres = torch.tensor([[8.0, 7]]), torch.tensor(np.indices((15, 20))[::-1].reshape(2, -1).T + 0.5).float()
    pull = (planted[torch.bucketize((centres - start).norm(dim=1), EDGES, right=True)] * features.flatten(1).T).sum(1)
    ends = centres[torch.multinomial(pull, 100_000, replacement=True)]
    saccades = on_one_image(start.expand_as(ends), ends)
    sums = RingSums([sum_rings(features[None], (15, 20), saccades, len(ends), EDGES)], torch.arange(len(ends)))
    np.testing.assert_allclose(solve(ExactFit(), sums) * pull.mean().item(), planted.flatten(), atol=0.2)


def test_a_batch_gives_each_image_its_own_sums(device):
    features, edges = torch.rand(3, 2, 15, 20, device=device), EDGES.to(device)
    images = torch.tensor([0, 0, 1, 2, 2, 2, 2], device=device)
    starts, ends = 15 * torch.rand(2, 7, 2, device=device)
    together = sum_rings(features, (15, 20), Saccades(images, starts, ends), 4, edges)
    alone = [
        sum_rings(features[i : i + 1], (15, 20), on_one_image(starts[images == i], ends[images == i]), count, edges)
        for i, count in enumerate((2, 1, 4))
    ]
    torch.testing.assert_close(together, [torch.cat(parts) for parts in zip(*alone, strict=True)])


def test_summing_reads_no_value_from_the_device():
    features, points = torch.empty(2, 3, 15, 20, device="meta"), torch.empty(5, 2, device="meta")
    images = torch.empty(5, dtype=torch.long, device="meta")
    negatives = draw_negatives(features, (15, 20), points, images, points)
    parts = sum_rings(features, (15, 20), Saccades(images, points, points), 3, EDGES.to("meta"), negatives)
    assert [part.shape for part in parts] == [(5, 3, 10), (5, 3, 4), (5, 3)]


def test_rings_hold_equally_many_saccades():
    lengths = torch.rand(600)
    assert torch.bucketize(lengths, ring_edges(lengths, 6), right=True).bincount().tolist() == [100] * 6


def test_saves_loads_and_is_differentiable(tmp_path):
    layers = [st.GBVSFeatures("IO", (2,)), st.Liu((1, 0, 1), st.MultiscaleContrast(levels=2))]
    model, image, gaze = (
        RingModel(layers, EDGES, torch.rand(3, 3), 16),
        torch.rand(1, 3, 30, 40),
        torch.tensor([[9.0, 9]]),
    )
    model.save(tmp_path / "model.safetensors")
    loaded = RingModel.load(tmp_path / "model.safetensors")
    assert repr(loaded) == repr(model)
    assert torch.equal(loaded(image, gaze), model(image, gaze))
    gradients = torch.autograd.grad(loaded(image.requires_grad_(), gaze).sum(), (image, loaded.weights))
    assert all(gradient.isfinite().all() and gradient.any() for gradient in gradients)


def test_your_own_layers_are_passed_in_and_other_files_are_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    RingModel([own := torch.nn.Conv2d(3, 2, 1)], EDGES, torch.rand(3, 2)).save(path)
    with pytest.raises(ValueError, match="features="):
        RingModel.load(path)
    assert torch.equal(RingModel.load(path, [torch.nn.Conv2d(3, 2, 1)]).layers[0].weight, own.weight)
    with pytest.raises(ValueError, match="expected a GazeModel"):
        st.models.GazeModel.load(path)
    torch.save({}, path)
    with pytest.raises(ValueError, match="not a model"):
        RingModel.load(path)
