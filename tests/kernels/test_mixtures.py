import pytest
import torch

from saliency_torch.ops import color_spread, gmm, posteriors  # noqa: F401 (Importing an op lists it.)


def mixture(draw, count, components):
    return posteriors.whitening.definition(*posteriors.example_mixture(draw, count, components)).float()


@pytest.mark.parametrize(("count", "points", "components"), [(1, 1231, 6), (2, 37, 1), (1, 333, 9)])
def test_fit(check, photo, count, points, components):
    colours = photo.flatten(2)[..., ::173][..., : count * points].unflatten(2, (count, -1))[0].transpose(0, 1)
    check("fit_colours", colours, components=components, steps=2, covariance_floor=0.1)


def test_fit_with_fewer_colours_than_components(check):
    check("fit_colours", torch.tensor([[[0.0], [0.5], [1.0]]]), components=3, steps=2, covariance_floor=0.5)


def test_whitening(check, draw):
    check("whitening", *posteriors.example_mixture(draw, 5, 7), tolerance=1e-12)


@pytest.mark.parametrize("name", ["posteriors", "likeliest_components"])
@pytest.mark.parametrize(("shape", "components"), [((1, 3, 23, 29), 15), ((2, 3, 1, 3), 2)])
def test_assigning(check, draw, name, shape, components):
    check(name, draw(*shape) ** 3, mixture(draw, shape[0], components))


@pytest.mark.parametrize("center_weighted", [False, True])
@pytest.mark.parametrize("shape", [(1, 3, 23, 29), (2, 3, 5, 3)])
def test_gathered_colours_with_a_component_that_has_no_pixels(check, draw, shape, center_weighted):
    images, whitening = draw(*shape) * torch.linspace(0.1, 1, shape[3]), mixture(draw, shape[0], 6)
    whitening[:, 2, 3, 3] -= 30
    check("gathered_colours", images, whitening, center_weighted=center_weighted, tolerance=1e-3)
