import numpy as np
import pytest
import scipy.stats
import torch
from sklearn.metrics import roc_auc_score

from saliency_torch import metrics, ops
from saliency_torch.metrics import inputs
from saliency_torch.metrics.ranks import share_below


@pytest.fixture
def case(device):
    """Maps with many ties, and fixations with repeats and padding."""
    maps = torch.randint(1, 9, (3, 1, 12, 17)).double()
    points = (torch.rand(3, 20, 2) * torch.tensor([17, 12]))[:, [*range(20), 0, 0]]
    others = torch.rand(3, 50, 2) * torch.tensor([17, 12])
    tensors = maps, points, torch.rand(3, 22) < 0.7, others, torch.rand(3, 50) < 0.7, torch.rand_like(maps)
    return [tensor.to(device) for tensor in tensors]


def test_each_metric_equals_its_definition(case):
    maps, points, mask, others, others_mask, targets = case
    ours = torch.stack(
        [
            metrics.nss(maps, points, mask),
            metrics.auc(maps, points, mask),
            metrics.sauc(maps, points, others, mask, others_mask),
            metrics.ig(maps, points, targets, mask),
            metrics.cc(maps, targets),
            metrics.sim(maps, targets),
            metrics.kl(maps, targets),
        ],
        1,
    )
    for scores, *arrays in zip(ours.cpu().numpy(), *(x.cpu().numpy() for x in case), strict=True):
        (map_,), at, keep, elsewhere, keep_elsewhere, (target,) = arrays
        here, there = (tuple(p.astype(int).T[::-1]) for p in (at[keep], elsewhere[keep_elsewhere]))
        aucs = [
            roc_auc_score([1] * keep.sum() + [0] * len(n), np.r_[map_[here], n]) for n in (map_.ravel(), map_[there])
        ]
        p, q = map_ / map_.sum(), target / target.sum()
        expected = [
            scipy.stats.zscore(map_, axis=None)[here].mean(), *aucs, np.log2(p / q)[here].mean(),
            np.corrcoef(p.ravel(), q.ravel())[0, 1], 1 - np.abs(p - q).sum() / 2, scipy.stats.entropy(q, p, axis=None),
        ]  # fmt: skip
        np.testing.assert_allclose(scores, expected, atol=1e-9)


@pytest.mark.parametrize("count", [1, 9, 40, 300])
def test_aucs_of_large_maps_equal_scikit_learns(count, device):
    maps, extent = torch.randint(200, (2, 1, 151, 203)).float(), torch.tensor([203, 151])
    maps[:, :, :20] = torch.inf
    points, others, kept = torch.rand(2, count, 2) * extent, torch.rand(2, 5003, 2) * extent, torch.rand(2, 5003) < 0.7
    given = [x.to(device) for x in (maps, points, others)]
    ours = metrics.auc(*given[:2]).cpu(), metrics.sauc(*given, negatives_mask=kept).cpu()
    for i, map_ in enumerate(maps[:, 0].clamp(max=1000)):
        here, there = (map_[p[:, 1].long(), p[:, 0].long()] for p in (points[i], others[i, kept[i]]))
        for scores, negatives in zip(ours, (map_.flatten(), there), strict=True):
            expected = roc_auc_score([1] * count + [0] * len(negatives), torch.cat([here, negatives]))
            assert scores[i].item() == pytest.approx(expected, abs=1e-6)
    maps[0, 0, 75, 0] = torch.nan
    assert metrics.auc(maps, points).isnan().tolist() == [True, False]


def test_shuffled_auc_without_negatives_is_nan():
    assert metrics.sauc(torch.rand(1, 1, 4, 6), torch.ones(1, 3, 2), torch.ones(1, 0, 2)).isnan()


@pytest.mark.parametrize("value", [0.0, 0.1, 1e6])
def test_a_flat_map_scores_chance(value):
    flat, points, target = torch.full((1, 1, 300, 401), value), torch.rand(1, 9, 2) * 300, torch.rand(1, 1, 300, 401)
    assert metrics.auc(flat, points) == metrics.sauc(flat, points, points.flip(2)) == 0.5
    assert metrics.nss(flat, points) == metrics.cc(flat, target) == 0
    assert metrics.ig(flat, points, torch.ones_like(flat)).abs() < 1e-4


LOSSES = {
    "nss": lambda maps, points, target: metrics.nss(maps, points),
    "ig": lambda maps, points, target: metrics.ig(maps, points, target),
    **{f.__name__: lambda maps, points, target, f=f: f(maps, target) for f in (metrics.cc, metrics.sim, metrics.kl)},
}


@pytest.mark.parametrize("name", LOSSES)
def test_losses_have_true_and_always_finite_gradients(name):
    points, target = torch.rand(2, 6, 2) * 8, torch.rand(2, 1, 8, 9).double()
    assert torch.autograd.gradcheck(lambda x: LOSSES[name](x, points, target), torch.rand_like(target).requires_grad_())
    for maps in (
        torch.zeros(2, 1, 8, 9),
        torch.ones(2, 1, 8, 9),
        torch.rand(2, 1, 8, 9).round(),
        1e-12 * torch.rand(2, 1, 8, 9),
    ):
        loss = LOSSES[name](maps.requires_grad_(), points, target.float().round()).sum()
        assert loss.isfinite()
        assert torch.autograd.grad(loss, maps)[0].isfinite().all()


AT_FIXATIONS = {
    "nss": metrics.nss,
    "auc": metrics.auc,
    "sauc": lambda maps, points, **options: metrics.sauc(maps, points, torch.ones(1, 3, 2), **options),
    "ig": lambda maps, points, **options: metrics.ig(maps, points, torch.ones_like(maps), **options),
}


def as_on_a_gpu(monkeypatch):
    monkeypatch.setattr(inputs, "has_values", lambda _: False)


@pytest.mark.parametrize("name", AT_FIXATIONS)
@pytest.mark.parametrize("stray", [(-0.5, 1), (6, 1), (1, 4), (1, torch.nan)])
def test_no_mean_leaves_out_a_point_off_the_image(name, stray, monkeypatch):
    metric, maps = AT_FIXATIONS[name], torch.rand(2, 1, 4, 6)
    points = torch.tensor([[(1.5, 2.5), stray], [(1, 1), (2, 2)]])
    with pytest.raises(ValueError, match="1 of 4 that are off the image"):
        metric(maps, points)
    each = metric(maps, points, per_fixation=True)
    assert each.isnan().tolist() == [[False, True], [False, False]]
    torch.testing.assert_close(metric(maps, points, mask=~each.isnan()), each.nanmean(1))

    as_on_a_gpu(monkeypatch)
    for mask in (None, torch.ones(2, 2, dtype=torch.bool)):
        assert metric(maps, points, mask=mask).isnan().tolist() == [True, False]


def test_negatives_off_the_image_are_not_dropped(monkeypatch):
    maps, points, negatives = torch.rand(2, 1, 4, 6), torch.ones(2, 1, 2), torch.full((2, 3, 2), 2.0)
    negatives[0, 1] = 9
    with pytest.raises(ValueError, match="`negatives`"):
        metrics.sauc(maps, points, negatives, per_fixation=True)
    as_on_a_gpu(monkeypatch)
    assert metrics.sauc(maps, points, negatives).isnan().tolist() == [True, False]


@pytest.mark.parametrize("dtype", [torch.uint8, torch.int8, torch.int16, torch.uint16, torch.int64, torch.bfloat16])
def test_narrow_points_score_as_wide_ones(dtype):
    maps, points = torch.rand(1, 1, 270, 301), torch.randint(128, (1, 9, 2)).float()
    for metric in AT_FIXATIONS.values():
        assert metric(maps, points.to(dtype)) == metric(maps, points)
    drawn = ops.gaussians(points.to(dtype), 2.5, (270, 301))
    assert torch.equal(drawn, ops.gaussians(points, 2.5, (270, 301)).to(drawn.dtype))


@pytest.mark.parametrize("name", ["ig", "sim", "kl"])
def test_a_log_density_is_not_scored_as_a_density(name, monkeypatch):
    density, points = torch.rand(2, 1, 4, 6), torch.ones(2, 3, 2)
    mixed = torch.cat([density[:1].log(), density[1:]])
    with pytest.raises(ValueError, match="`maps` to be densities"):
        LOSSES[name](mixed, points, density)
    with pytest.raises(ValueError, match=r"`(targets|baseline)` to be densities"):
        LOSSES[name](density, points, mixed)
    as_on_a_gpu(monkeypatch)
    assert LOSSES[name](mixed, points, density).isnan().tolist() == [True, False]
    assert LOSSES[name](density, points, mixed).isnan().tolist() == [True, False]


def test_only_a_map_with_negative_values_is_raised():
    maps = torch.tensor([[-1.0, 2], [1, 2]])[:, None, None]
    assert inputs.raise_to_zero(maps).flatten().tolist() == [0, 3, 1, 2]


def test_a_map_with_nan_or_infinite_mass_never_gets_a_score():
    maps, points, targets = torch.rand(2, 1, 4, 6), torch.ones(2, 1, 2), torch.rand(2, 1, 4, 6)
    maps[0, 0, 3, 3] = torch.nan
    for metric in AT_FIXATIONS.values():
        assert metric(maps, points).isnan().tolist() == [True, False]
    for value in (torch.nan, torch.inf):
        maps[0, 0, 3, 3] = value
        for loss in LOSSES.values():
            assert loss(maps, points, targets).isnan().tolist() == [True, False]


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.filterwarnings("ignore")
def test_losses_read_no_values_when_traced_or_off_the_cpu(name):
    arguments = torch.rand(2, 1, 4, 6), torch.ones(2, 3, 2), torch.rand(2, 1, 4, 6)
    expected = LOSSES[name](*arguments)
    assert LOSSES[name](*(x.to("meta") for x in arguments)).is_meta
    torch.testing.assert_close(torch.compile(LOSSES[name], fullgraph=True, backend="eager")(*arguments), expected)
    torch.testing.assert_close(torch.vmap(LOSSES[name])(*(x[None] for x in arguments))[0], expected)


def test_wrong_shapes_are_named():
    maps = torch.rand(2, 1, 4, 6)
    for call in (
        lambda: metrics.nss(maps, torch.ones(5, 2)),
        lambda: metrics.cc(maps, maps.mT),
        lambda: metrics.auc(maps[0], torch.ones(1, 1, 2)),
    ):
        with pytest.raises(ValueError, match=r"expected .* got"):
            call()


@pytest.mark.parametrize("count", [0, 1, 40])
def test_counting_ranks_equals_sorting_them(count):
    values, negatives = torch.randint(30, (3, count)).float(), torch.randint(30, (3, 2500)).float()
    values[0, :1], values[1, :1], negatives[0, ::2], negatives[2, 7] = torch.inf, torch.nan, torch.inf, torch.nan
    counts = (negatives != torch.inf).sum(1, keepdim=True)
    counted, sorted_ = share_below.definition(values, negatives, counts), share_below(values, negatives, counts)
    torch.testing.assert_close(counted, sorted_, atol=0, rtol=0, equal_nan=True)


def test_a_batch_without_fixations_scores_nan(device):
    maps, points = torch.rand(2, 1, 4, 6, device=device), torch.ones(2, 0, 2, device=device)
    for scores in (metrics.nss(maps, points), metrics.auc(maps, points), metrics.ig(maps, points, maps[:1])):
        assert scores.isnan().tolist() == [True, True]


@pytest.mark.parametrize("metric", [metrics.cc, metrics.sim, metrics.kl])
@pytest.mark.parametrize("target_count", [1, 3])
def test_large_maps_score_the_same_in_a_batch_as_alone(metric, target_count, device):
    maps, targets = torch.rand(3, 1, 480, 500, device=device), torch.rand(target_count, 1, 480, 500, device=device)
    alone = [metric(maps[i, None], targets[i % target_count, None]) for i in range(3)]
    torch.testing.assert_close(metric(maps, targets), torch.cat(alone))
