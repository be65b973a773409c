import pytest
import torch

from saliency_torch import metrics
from saliency_torch.metrics import inputs
from saliency_torch.metrics.inputs import EPSILON
from saliency_torch.ops.kernels.records import recorded_launches

COMPARISONS = {"correlation": {}, "overlap": {}, "divergence": {"epsilon": EPSILON}}

ROWS = {
    "in several parts": lambda draw: draw(1, 17_001) ** 4 + 0.01,
    "with ties": lambda draw: (9 * draw(3, 1031)).round(),
    "far from zero": lambda draw: draw(2, 77) + 1000,
    "with zeros": lambda draw: (draw(2, 77) - 0.3).relu(),
}


@pytest.mark.parametrize("name", ["z_scores_at", "shares_at"])
@pytest.mark.parametrize("kind", ROWS)
def test_reading_normalised_rows(check, draw, name, kind):
    rows = ROWS[kind](draw)
    check(name, rows, (draw(len(rows), 301) * rows.shape[1]).long())


@pytest.mark.parametrize("name", COMPARISONS)
@pytest.mark.parametrize("kind", ["in several parts", "with ties"])
def test_comparing_rows(check, draw, name, kind):
    maps = ROWS[kind](draw)
    targets = maps + draw(*maps.shape)
    if name == "divergence":  # Its slope is unbounded at a zero of the map.
        maps, targets = targets.abs() + 0.1, maps
    check(name, maps, targets, **COMPARISONS[name])


@pytest.mark.parametrize("name", COMPARISONS)
def test_one_target_serves_every_map(check, draw, name):
    check(name, draw(3, 77) + 0.1, draw(1, 77), **COMPARISONS[name])


@pytest.mark.parametrize(("values", "negatives"), [(1, 1), (8, 2051), (301, 77)])
def test_ranks_with_ties_infinities_and_padding(check, draw, values, negatives):
    values, negatives = (30 * draw(3, values)).round(), (30 * draw(3, negatives)).round()
    values[0, 0], values[1, 0], negatives[1, 0] = torch.inf, -torch.inf, -torch.inf
    negatives[0, 1::2] = torch.inf
    counts = (negatives < torch.inf).sum(1, keepdim=True)
    check("share_below", values, negatives, counts, tolerance=1e-12)
    values[0, -1] = negatives[2, 0] = torch.nan
    check("share_below", values, negatives, counts, tolerance=1e-12)


def test_points_on_and_off_the_image(check, draw):
    points = torch.cat([14 * draw(1, 601, 2) - 2, torch.tensor([[[9, 0], [0, 7], [0, 0], [torch.nan, 1]]])], 1)
    check("pixel_index", points, size=(7, 9), tolerance=0)


def all_seven(maps, targets, points, mask):
    at_fixations = [
        metrics.nss(maps, points, mask),
        metrics.auc(maps, points, mask),
        metrics.sauc(maps, points, points[:1].flip(2), mask),
        metrics.ig(maps, points, targets[:1], mask),
    ]
    return torch.stack(at_fixations + [metric(maps, targets) for metric in (metrics.cc, metrics.sim, metrics.kl)])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # The interpreter's NumPy remarks on NaN.
def test_flat_and_broken_maps_score_as_in_float64(kernel_device, draw, monkeypatch):
    monkeypatch.setattr(inputs, "has_values", lambda _: False)  # The CPU would refuse some of these.
    maps, targets = draw(10, 1, 9, 11), draw(10, 1, 9, 11)
    maps[0], maps[1], maps[2], targets[3] = 0, 0.1, -3, 0
    maps[4, 0, 5, 5] = targets[5, 0, 0, 0] = torch.nan
    maps[7, 0, 2, 2], maps[8, 0, 2, 2] = -0.01, torch.inf
    points, mask = 9 * draw(10, 12, 2), draw(10, 12) < 0.8
    points[9] += 3
    mask[6] = False
    with recorded_launches() as launches:
        scores = all_seven(*(x.to(kernel_device) for x in (maps, targets, points, mask)))
    assert {"_locate", "_read", "_histogram", "_sums"} <= {launch.kernel.fn.__name__ for launch in launches}
    expected = all_seven(maps.double(), targets.double(), points.double(), mask)
    assert expected[:, :2].isfinite().all()
    torch.testing.assert_close(scores.cpu().double(), expected, atol=1e-5, rtol=1e-5, equal_nan=True)
