import pytest
import torch

from saliency_torch.ops import differences, early_vision, gabor, markov, peaks  # noqa: F401 (Importing an op lists it.)
from saliency_torch.ops.resample import HALVE


@pytest.mark.parametrize(("shape", "steps"), [((1, 3, 71, 141), HALVE * 2), ((2, 3, 3, 1), ())])
def test_planes_with_ties_for_the_brightest(check, draw, shape, steps):
    check("planes_of", (draw(*shape) * 3).round() / 3, steps=steps)


@pytest.mark.parametrize(
    ("shape", "size"), [((1, 4, 5, 261), (32, 288)), ((2, 4, 1, 1), (28, 28)), ((2, 1, 3, 2), (30, 28))]
)
def test_padding(check, draw, shape, size):
    check("padded_last_plane", draw(*shape), size=size)


@pytest.mark.parametrize("channels", ["DIO", "OC", "ID"])
@pytest.mark.parametrize("shape", [(1, 4, 29, 31), (2, 4, 1, 3)])
def test_features(check, draw, shape, channels):
    planes = draw(*shape) * 1.2 - 0.1
    planes[:, 3] = planes[:, 3].abs() + 0.1
    planes[:, 1, :, 0] = planes[:, 0, :, 0]  # Red ties with green.
    planes[..., 1] = 0
    responses = [draw(shape[0], 4, shape[2] + 27, shape[3] + 26, 2) - 0.5] if "O" in channels else []
    check("channel_features", planes, *responses, channels=channels)


def test_one_coloured_pixel_makes_an_image_count_as_coloured(check, draw):
    planes = draw(2, 1, 61, 47).repeat(1, 4, 1, 1)
    planes[1, 2, -1, -1] -= 0.001
    check("counted_maps", planes, channels="ODI")


def test_varying_planes(check, draw):
    planes = 5 + draw(1, 3, 35, 41) * 0.01
    planes[0, 1, -1, -1] = 6
    check("planes_vary", planes, least=0.5)


@pytest.mark.parametrize("shape", [(2, 21, 19), (1, 3, 37), (1, 1, 1)])
def test_equilibrium(check, draw, shape):
    values = (draw(*shape) * 20).round()
    values[1:] = 3
    check("degree_shares", values, sigma=4.0)


@pytest.mark.parametrize("size", [(33, 37), (3, 3), (2, 5)])
def test_planes_with_many_peaks_one_and_none(check, draw, size):
    planes = torch.cat([draw(1, *size), torch.zeros(2, *size)])
    planes[1, 1, 1] = 1
    check("weigh_by_peaks", planes[None])
    check("weigh_by_peaks", planes[:, None].repeat(1, 2, 1, 1), draw(3, 1, 1, 1))
