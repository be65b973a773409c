import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import scipy.stats
import skimage.measure
import torch
from hypothesis import given
from hypothesis import strategies as some

import saliency_torch as st
from saliency_torch.data import load_clarke
from saliency_torch.objects import Regions, object_overlay, pool, proto_objects, score_objects
from saliency_torch.objects.boxes import _outer_boxes, box_contrast
from saliency_torch.objects.overlay import sample_overlay
from saliency_torch.objects.pooling import POOLINGS
from saliency_torch.objects.scores import color_divergence
from saliency_torch.objects.selection import area_under_curve, object_intervals, selected_fixations, selection_intervals

SIZE = (30, 40)


def box(left, top, right, bottom):
    return [(left, top), (right, top), (right, bottom), (left, bottom)]


def inside(polygon):
    centres = np.indices(SIZE)[::-1].reshape(2, -1).T + 0.5
    return skimage.measure.points_in_poly(centres, polygon).reshape(SIZE)


def mask_of(shape):
    return Regions([[shape]], SIZE).paint(torch.ones(1, 1), 0)[0, 0].bool().numpy()


@given(some.integers(0, 10**6), some.integers(3, 14))
def test_any_polygon_covers_the_pixel_centres_inside_it(seed, corners):
    first, second = np.random.default_rng(seed).uniform(-10, 50, (2, corners, 2))
    if inside(first).any() and inside(second).any():
        assert (mask_of(first) == inside(first)).all()
        assert Regions([[[first, second]]], SIZE).areas.item() == (inside(first) | inside(second)).sum()
        assert (mask_of(inside(first)) == inside(first)).all()


def test_touching_tiny_and_outside_outlines():
    keyhole = [(0, 0), (10, 0), (10, 10), (0, 10), (0, 0), (3, 3), (3, 7), (7, 7), (7, 3), (3, 3)]
    halves = [(0, 0), (10, 0), (10, 10)], [(0, 0), (10, 10), (0, 10)]
    found = Regions([[keyhole, *halves, box(5.1, 5.1, 5.3, 5.3), box(50, 50, 60, 60), box(-5, -5, 2, 3)], []], SIZE)
    areas = found.areas[0].tolist()
    assert (areas[0], areas[1] + areas[2], *areas[3:]) == (84, 100, 1, 0, 6)
    assert found.mask.tolist() == [[True, True, True, True, False, True], [False] * 6]
    assert found.boxes[0, 5].tolist() == [0, 0, 2, 3]
    assert found.centroids[0, 5].tolist() == [1, 1.5]


@pytest.mark.parametrize("piece", [50, 10**6])
@pytest.mark.parametrize("how", ["max", "mean", "median", "sum", "mode"])
def test_pooling_equals_numpys(how, piece, device, monkeypatch):
    monkeypatch.setattr("saliency_torch.objects.regions.piece_length", lambda *_: piece)
    rng = np.random.default_rng(0)
    outlines = [[*rng.uniform(-5, 45, (4, 7, 2))], [], [box(90, 90, 99, 99), *rng.uniform(0, 30, (2, 5, 2))]]
    maps = torch.randint(0, 12, (3, 1, *SIZE)).double() / 11 if how == "mode" else torch.randn(3, 1, *SIZE).double()
    function = (lambda x: scipy.stats.mode(x).mode) if how == "mode" else getattr(np, how)
    expected = np.zeros((3, 4))
    for image, objects in enumerate(outlines):
        for k, mask in enumerate(map(inside, objects)):
            expected[image, k] = function(maps[image, 0].numpy()[mask]) if mask.any() else 0
    found = Regions(outlines, SIZE, device)
    np.testing.assert_allclose(
        pool(maps.to(device), found, how).cpu(), expected, atol=1 / 256 if how == "mode" else 1e-9
    )
    if how != "mode":
        assert torch.autograd.gradcheck(
            lambda x: pool(x, found, how), maps.to(device).requires_grad_(), fast_mode=True, nondet_tol=1e-9
        )


def test_reproduces_the_authors_fixation_counts(real_data):
    dataset, ours, theirs = load_clarke(real_data / "clarke"), [], []
    trials = scipy.io.loadmat(real_data / "clarke/ObjNamingDataset.mat", simplify_cells=True)["Trial"]
    for trial, stimulus, rows in zip(trials, dataset.stimuli, dataset.slices(dataset.fixations), strict=True):
        found = Regions([[item["points"].astype(float) for item in trial["object"]]], stimulus.size)
        ours += found.count_points(torch.tensor(dataset.fixations[["x", "y"]][rows].to_numpy())[None])[0].tolist()
        theirs += [item["meanNfix"] for item in trial["object"]]
    assert np.corrcoef(ours, theirs)[0, 1] > 0.99


def test_selection_follows_a_worked_example():
    # Taken in order, the objects add 20%, 10% (the rest is already taken) and 60% of the image.
    found = Regions([[box(0, 0, 2, 1), box(1, 0, 3, 1), box(3, 0, 9, 1)]], (1, 10))
    points = torch.tensor([[[1.5, 0.5], [2.5, 0.5], [5.5, 0.5], [9.5, 0.5]]])
    painted = found.paint(torch.tensor([[3.0, 2, 1]]))
    free, stopped = selection_intervals(painted, points, 0.5)[0].unbind(1)
    np.testing.assert_allclose(free, [[0, 0.2], [0.2, 0.3], [0.3, 0.9], [0.9, 1]], atol=1e-12)
    np.testing.assert_allclose(stopped, [[0, 0.2], [0.2, 0.3], [0.3, 1], [0.3, 1]], atol=1e-12)
    shares = torch.linspace(0, 1, 11, dtype=torch.float64)
    curve = selected_fixations(stopped, shares) / 4
    assert np.trapezoid(curve, shares) == pytest.approx(area_under_curve(stopped).mean().item())
    assert area_under_curve(free).mean().item() == pytest.approx(st.metrics.auc(painted, points).item())


@pytest.mark.parametrize("stop", [0.05, 0.3, 0.5, 1])
def test_selecting_objects_equals_selecting_their_painted_pixels(stop, device):
    rng = np.random.default_rng(0)
    outlines = [[*rng.uniform(-5, 45, (6, 5, 2))], [], [box(90, 90, 99, 99), box(0, 0, 40, 30), box(3, 3, 9, 9)]]
    found = Regions(outlines, SIZE, device)
    scores = torch.randint(-2, 2, (4, *found.shape)).float().to(device)
    points = (torch.rand(3, 50, 2) * torch.tensor([40, 30])).to(device)
    expected = torch.stack([selection_intervals(found.paint(own), points, stop) for own in scores])
    assert torch.equal(object_intervals(scores, found, points, stop), expected)


def test_images_without_objects_pool_to_zero(device):
    found = Regions([[], [box(50, 50, 60, 60)]], SIZE, device)
    maps = torch.rand(2, 1, *SIZE, device=device)
    for how in POOLINGS:
        assert pool(maps, found, how).tolist() == [[0], [0]]
    assert found.smallest_cover().unique().tolist() == [-1]


def test_objects_on_a_flat_map_tie_exactly(device):
    found = Regions([[*np.random.default_rng(0).uniform(0, 30, (8, 5, 2))]], SIZE, device)
    maps = torch.full((1, 1, *SIZE), 0.1, device=device)
    assert pool(maps, found).unique().tolist() == [maps.max().item()]


def test_a_sampled_overlay_has_the_full_maps_values(device):
    found = Regions([[box(2, 3, 12, 9), box(20, 10, 38, 28)], [box(5, 5, 30, 25)]], SIZE, device)
    points = torch.tensor([[[7.9, 4.2], [39.5, 29.5]], [[0, 0], [17.3, 15.1]]], device=device)
    maps = object_overlay(found.boxes, SIZE, 0.3)[:, 0]
    samples, values = sample_overlay(found.boxes, SIZE, 0.3, points, cells=8)
    torch.testing.assert_close(samples, maps[:, 2::5, 2::5].flatten(1))
    torch.testing.assert_close(values, maps[[[0], [1]], [[4, 29], [0, 15]], [[7, 39], [0, 17]]])


def test_a_surround_has_its_boxs_area_at_the_border_too():
    outer = _outer_boxes(torch.tensor([[[10.0, 10, 20, 20], [0, 0, 10, 10], [0, 20, 40, 30], [0, 0, 39, 30]]]), SIZE)[0]
    np.testing.assert_allclose((outer[:, 2:] - outer[:, :2]).prod(1), [200, 200, 800, 1200], rtol=1e-3)


def test_box_contrast_and_colour_divergence_of_known_colours():
    image = torch.zeros(1, 3, *SIZE)
    image[:, 0, 10:20, 10:20] = 1
    found = Regions([[box(10, 10, 20, 20), box(28, 10, 34, 20), box(0, 0, 40, 30)]], SIZE)
    np.testing.assert_allclose(box_contrast(image, found), [[1, 0, 0]], atol=1e-3)
    np.testing.assert_allclose(color_divergence(image[:, :1].long(), found, 2), np.log([[12, 12 / 11, 1]]), atol=1e-5)


def test_box_contrast_is_the_same_in_strips_and_in_any_batch(monkeypatch):
    images = torch.rand(2, 3, 250, 333) * torch.linspace(0, 1, 250)[:, None]
    outlines = [[box(10, 10, 90, 200)], [box(100, 5, 300, 60), box(0, 150, 50, 250)]]
    contrasts = []
    for length in (1000, 1):
        monkeypatch.setattr("saliency_torch.objects.boxes.piece_length", lambda *_, length=length: length)
        contrasts.append(box_contrast(images, Regions(outlines, (250, 333))))
    assert contrasts[0].count_nonzero() == 3
    torch.testing.assert_close(*contrasts)


@pytest.mark.parametrize(
    "model", ["converted_max", "converted_mean", "converted_median", "liu", "liu_sum", "color_histogram", "center_bias"]
)
def test_the_red_object_at_the_centre_outranks_the_plain_one(model, device):
    image = 0.4 + 0.02 * torch.rand(2, 3, 120, 160, device=device)
    image[:, 0, 50:70, 70:90] = 1
    scores, mask = score_objects(image, [[box(10, 10, 30, 30), box(70, 50, 90, 70)], [box(0, 0, 9, 9)]], model)
    assert scores[0, 1] > scores[0, 0]
    assert mask.tolist() == [[True, True], [True, False]]


def test_the_first_proto_object_is_the_salient_patch():
    images = torch.full((2, 3, 240, 320), 0.3)
    images[0, 0, 60:100, 200:240] = 1
    outlines, peaks = proto_objects(images)
    torch.testing.assert_close(Regions(outlines, (240, 320)).centroids[0, 0], torch.tensor([220.0, 80]), atol=8, rtol=0)
    assert peaks[0, 0] == 1
    assert outlines[1] == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak from /proc")
def test_300_objects_at_4000_by_3000_stay_under_2_gb():
    program = """
import re, numpy as np, torch, saliency_torch as st
rng, turn = np.random.default_rng(0), np.linspace(0, 6.2, 40)
outlines = [rng.uniform(0, 3500, 2) + r * np.c_[np.cos(turn), np.sin(turn)] for r in [3000, *rng.uniform(5, 300, 299)]]
regions, maps = st.objects.Regions([outlines], (3000, 4000)), torch.rand(1, 1, 3000, 4000)
for how in ("max", "mean", "median", "mode"):
    regions.paint(st.objects.pool(maps, regions, how))
print(re.findall(r"VmHWM:\\s+(\\d+)", open("/proc/self/status").read())[0])
"""
    assert int(subprocess.check_output([sys.executable, "-c", program])) < 2e6
