import plenoptic
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as some

import saliency_torch as st
from benchmarks import baselines
from saliency_torch.ops import band_statistics


@pytest.mark.filterwarnings("ignore:Reconstruction will not be perfect")
@pytest.mark.parametrize(
    ("size", "scales", "orientations"),
    [((400, 600), 4, 6), ((333, 517), 4, 6), ((64, 67), 4, 3), ((65, 64), 3, 1), ((100, 90), 2, 4)],
)
def test_agrees_with_plenoptic(photo, size, scales, orientations, device):
    image = photo[..., : size[0], : size[1]]
    expected = plenoptic.process.SteerablePyramidFreq(size, height=scales, order=orientations - 1)(image)
    bands = st.SteerablePyramid(scales, orientations)(image.to(device))
    assert list(bands) == list(expected)
    for key, band in expected.items():
        torch.testing.assert_close(bands[key].cpu(), band, atol=1e-4 * band.abs().max(), rtol=0)


@given(some.integers(1, 80), some.integers(1, 80), some.integers(0, 5), some.integers(1, 8))
def test_reconstructs_any_size(height, width, scales, orientations):
    pyramid, images = st.SteerablePyramid(scales, orientations), torch.rand(2, 2, height, width, dtype=torch.float64)
    torch.testing.assert_close(pyramid.reconstruct(pyramid(images)), images, atol=1e-9, rtol=0)


def test_gradient():
    image = torch.rand(1, 1, 17, 20, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda x: tuple(st.SteerablePyramid(2, 3)(x).values()), image, fast_mode=True)


@pytest.mark.filterwarnings("ignore:Reconstruction will not be perfect")
@pytest.mark.parametrize("size", [(200, 304), (150, 202), (131, 175)])
@pytest.mark.parametrize("blur", [0.001, 0.03])
def test_torralba_equals_the_distance_of_72_full_size_responses(photo, size, blur):
    image = photo[..., 100 : 100 + size[0], 200 : 200 + size[1]]
    expected = baselines.torralba(image[0].permute(1, 2, 0).contiguous().numpy(), blur)
    torch.testing.assert_close(
        st.Torralba(blur=blur, wrap=True)(image)[0, 0], torch.from_numpy(expected), atol=0.01, rtol=0
    )


def test_torralba_sees_no_edge_where_borders_would_meet():
    image = torch.linspace(0.1, 0.9, 128).expand(1, 3, 96, 128) + 0.02 * torch.rand(1, 3, 96, 128)
    image[..., 40:50, 60:70] += 0.08
    wrapped, seamless = (st.Torralba(wrap=wrap)(image)[0, 0, :, 0].mean() for wrap in (True, False))
    assert wrapped > seamless + 0.1


@pytest.mark.parametrize(("size", "orientations"), [((96, 128), 6), ((65, 71), 3)])
def test_torralba_gives_one_map_from_pairs_of_planes_and_from_groups(photo, size, orientations, monkeypatch):
    image, layer = photo[..., : size[0], : size[1]].double(), st.Torralba(orientations=orientations, blur=0)
    at_once = layer(image)
    by_definition = torch.func.vjp(layer, image)[0]
    monkeypatch.setattr(band_statistics, "_GROUP_BYTES", 200_000)
    torch.testing.assert_close(layer(image), at_once, atol=1e-9, rtol=0)
    torch.testing.assert_close(by_definition, at_once, atol=1e-9, rtol=0)


@pytest.mark.parametrize("pattern", ["grating", "bars", "chessboard"])
def test_torralba_survives_a_singular_covariance(pattern, device):
    y, x = torch.meshgrid(torch.arange(200), torch.arange(320), indexing="ij")
    patterns = {"grating": (torch.pi * (x / 8 + y / 10)).sin(), "bars": y // 7 % 2, "chessboard": (x // 8 + y // 8) % 2}
    image = 0.5 + 0.4 * patterns[pattern] * torch.tensor([1, 0.7, 0.2]).view(1, 3, 1, 1)
    layer = st.Torralba(blur=0)
    torch.testing.assert_close(layer(image.to(device)).cpu(), layer(image.double()).float(), atol=0.03, rtol=0)


@pytest.mark.parametrize("size", [(21, 37), (20, 210), (97, 131)])
def test_torralba_is_accurate_on_small_images(photo, size, device):
    image = st.ops.resize(photo, size, "linear")
    maps = st.Torralba()(image.to(device)).cpu().double()
    torch.testing.assert_close(maps, st.Torralba()(image.double()), atol=1e-3, rtol=0)


def test_rounding_never_breaks_torralbas_factorisation_on_coloured_gratings(device, monkeypatch):
    factorise, failures = torch.linalg.cholesky_ex, []

    def watched(matrix):
        if matrix.shape[1] == 18:  # One scale's bands. The whole covariance is only probed.
            failures.append(factorise(matrix).info.count_nonzero().item())
        return factorise(matrix)

    monkeypatch.setattr(torch.linalg, "cholesky_ex", watched)
    cycles_down, cycles_across = torch.randint(40, (2, 40, 1, 1, 1))
    phase = cycles_down * torch.arange(120)[:, None] / 120 + cycles_across * torch.arange(160) / 160
    images = torch.lerp(*torch.rand(2, 40, 3, 1, 1), 0.5 + 0.4 * torch.sin(2 * torch.pi * phase))
    st.Torralba()(images.to(device))
    assert set(failures) == {0}
