import pytest
import torch

import saliency_torch as st
from saliency_torch.ops.kernels.records import recorded_launches


def spectra_of(draw, size, *batch):
    return draw(*batch, size[1] // 2 + 1, size[0], 2) - 0.5


@pytest.mark.parametrize(
    ("size", "orientations", "level"),
    [((1, 2), 1, -1), ((21, 34), 6, -1), ((34, 38), 6, 0), ((35, 39), 3, 1), ((19, 23), 4, 1), ((31, 23), 2, 2)],
)
def test_a_pyramids_level(check, draw, size, orientations, level):
    spectra = torch.view_as_real(torch.fft.rfft2(draw(2, *size) - 0.5).mT)
    check("level_bands", spectra, size=size, scales=2, orientations=orientations, level=level)


@pytest.mark.parametrize(
    ("count", "size", "scales", "orientations"), [(2, (5, 4), 1, 1), (1, (19, 21), 2, 3), (1, (10, 66), 2, 2)]
)
def test_band_covariance(check, draw, count, size, scales, orientations):
    check("band_covariance", spectra_of(draw, size, count, 3), size=size, scales=scales, orientations=orientations)


@pytest.mark.parametrize(
    ("size", "grid", "weights"),
    [
        ((3, 5), (3, 5), (1, 1, 2, 3, 1)),
        ((9, 67), (9, 67), (1, 3, 2, 3, 2)),
        ((19, 21), (20, 24), (2, 2, 1, 3, 3)),
        ((51, 18), (26, 10), (1, 2, 1, 3, 6)),
    ],
)
def test_paired_mixtures(check, draw, size, grid, weights):
    check(
        "paired_mixtures", spectra_of(draw, size, weights[0], 3), draw(*weights) - 0.5, size=size, scales=2, grid=grid
    )


def test_sums_in_several_parts(check, draw, monkeypatch):
    monkeypatch.setattr("saliency_torch.ops.kernels.oriented._STEPS", 2)
    spectra, settings = spectra_of(draw, (15, 40), 2, 3), {"size": (15, 40), "scales": 1}
    check("band_covariance", spectra, orientations=1, **settings)
    check("paired_mixtures", spectra, draw(2, 2, 1, 3, 1), grid=(15, 40), **settings)


@pytest.mark.parametrize("shape", [(1, 1, 1, 1), (2, 3, 19, 29)])
def test_squared_magnitude(check, draw, shape):
    check("squared_magnitude", draw(*shape, 2) - 0.5)


def flat_bands(images):
    return torch.cat([band.flatten() for band in st.SteerablePyramid(2, 3)(images).values()])


@pytest.mark.parametrize(("layer", "kernel"), [(flat_bands, "_pack"), (st.Torralba(2, 2), "_pair")])
def test_whole_layers_equal_their_float64_definitions(layer, kernel, photo, kernel_device):
    results = []
    for dtype, device in ((torch.float64, "cpu"), (torch.float32, kernel_device)):
        image = photo[..., ::10, ::14][..., :23, :28].to(device, dtype).requires_grad_()
        with recorded_launches() as launches:
            output = layer(image)
        results.append([x.cpu().double() for x in (output, *torch.autograd.grad(output.pow(3).sum(), image))])
    assert kernel in {launch.kernel.fn.__name__ for launch in launches}
    for expected, got in zip(*results, strict=True):
        torch.testing.assert_close(got, expected, atol=2e-4 * expected.abs().max().item(), rtol=0)
