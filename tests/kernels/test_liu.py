import pytest

from saliency_torch.ops import boxes, differences  # noqa: F401 (Importing an op lists it.)


@pytest.mark.parametrize("matrix", [((0.2, -1.0, 3.0),), ((1.0, 2.0, 3.0), (0.0, -1.0, 0.5), (4.0, 0.0, 1.0))])
def test_mixing_channels(check, draw, matrix):
    check("mixed_channels", draw(2, 3, 33, 35), matrix=matrix)


@pytest.mark.parametrize(
    ("fine", "coarse"), [((1, 2, 19, 67), (5, 17)), ((2, 1, 3, 5), (1, 1)), ((1, 1, 1, 1), (1, 1))]
)
def test_squared_difference(check, draw, fine, coarse):
    check("squared_difference", draw(*fine), draw(*fine[:2], *coarse))


@pytest.mark.parametrize(("size", "radius"), [((19, 67), 1), ((3, 2), 4), ((7, 9), 2)])
def test_contrast_with_a_coarser_level(check, draw, size, radius):
    check("local_contrast", draw(1, 1, *size), draw(1, 1, size[0] // 2, size[1] // 2), radius=radius)


@pytest.mark.parametrize("size", [(1, 1), (1, 7), (17, 5)])
def test_contrast_alone(check, draw, size):
    check("local_contrast", draw(2, 1, *size), radius=1)


@pytest.mark.parametrize(
    ("shape", "cell_px", "bins"), [((1, 3, 22, 26), 2, 4), ((2, 3, 3, 9), 3, 3), ((1, 3, 1, 5), 1, 8)]
)
def test_histograms(check, draw, shape, cell_px, bins):
    check("soft_histograms", draw(*shape) * 1.2 - 0.1, cell_px=cell_px, bins=bins)


@pytest.mark.parametrize("shape", [(1, 9, 11, 64), (2, 5, 7, 27)])
def test_box_search(check, draw, shape):
    histograms = draw(*shape) ** 4
    histograms[..., 0] = 0
    check("best_boxes", *boxes._integrate(histograms), shapes=((1, 1, 2, 2), (0, 0, 1, 1), (0, 2, 1, 3)))
