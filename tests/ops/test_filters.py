import kornia
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as some

from saliency_torch import ops
from saliency_torch.ops.row_sums import row_sums
from saliency_torch.ops.spectra import regrid


@pytest.mark.parametrize("size", [(37, 51), (400, 250), (900, 1300)])
@pytest.mark.parametrize("kernel", ["cubic", "linear"])
@pytest.mark.parametrize(("dtype", "atol"), [(torch.float32, 1e-6), (torch.float64, 1e-9)])
def test_resize_equals_torchs_away_from_the_border(photo, size, kernel, dtype, atol):
    expected = F.interpolate(photo.double(), size, mode=f"bi{kernel}", antialias=True)
    inside = np.s_[..., 5:-5, 5:-5]
    resized = ops.resize(photo.to(dtype), size, kernel).double()
    torch.testing.assert_close(resized[inside], expected[inside], atol=atol, rtol=0)


@pytest.mark.parametrize("sigma", [1, 7, 20])
def test_blur_equals_scipys(photo, sigma):
    expected = scipy.ndimage.gaussian_filter(photo.numpy(), (0, 0, sigma, sigma), mode="nearest", truncate=3)
    np.testing.assert_allclose(ops.blur(photo, sigma), expected, atol=1e-5)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
def test_the_gradient_of_a_filter_is_its_transpose(dtype):
    x = torch.rand(2, 300, 420, dtype=dtype, requires_grad=True)
    y = ops.blur(ops.resize(x, (500, 200)), 3)
    weights = torch.rand_like(y)
    assert (torch.autograd.grad(y, x, weights)[0] * x).sum().item() == pytest.approx((y * weights).sum().item())


def test_a_filters_result_can_be_changed_in_place():
    x = torch.rand(1, 1, 200, 300, requires_grad=True)
    ops.resize(x, (100, 300)).mul_(2).sum().backward()
    torch.testing.assert_close(x.grad, torch.ones_like(x))


@pytest.mark.parametrize("shared", [False, True])
@pytest.mark.parametrize("tracked", [False, True])
def test_row_sums_equal_a_loop(shared, tracked, device):
    tables, index, weight = torch.rand(3, 9, 5), torch.randint(9, (3, 4, 2)), torch.randn(3, 4, 2)
    if shared:
        index, weight = index[0], weight[0]
    expected = torch.zeros(3, 4, 5)
    for b, o, t in np.ndindex(3, 4, 2):
        expected[b, o] += weight.expand(3, 4, 2)[b, o, t] * tables[b, index.expand(3, 4, 2)[b, o, t]]
    sums = row_sums(*(x.to(device) for x in (tables.requires_grad_(tracked), index, weight)))
    torch.testing.assert_close(sums.cpu(), expected)


@given(some.integers(1, 40), some.integers(1, 40), some.integers(0, 9), some.integers(0, 9))
def test_a_finer_grid_holds_an_image_without_loss(height, width, taller, wider):
    x = torch.rand(2, 2 * height + 1, 2 * width + 1, dtype=torch.float64)
    size = (x.shape[1] + taller, x.shape[2] + wider)
    expected = scipy.signal.resample(scipy.signal.resample(x.numpy(), size[0], axis=1), size[1], axis=2)
    np.testing.assert_allclose(regrid(x, size), expected, atol=1e-10)
    torch.testing.assert_close(regrid(regrid(x, size), tuple(x.shape[1:])), x)


def test_whole_numbers_are_scaled_to_the_unit_range():
    assert ops.unit_range(torch.tensor([[2, 3, 6]], dtype=torch.uint8)).tolist() == [[0, 0.25, 1]]


def test_lab_equals_kornias(photo):
    torch.testing.assert_close(ops.rgb_to_lab(photo), kornia.color.rgb_to_lab(photo), atol=2e-3, rtol=0)
