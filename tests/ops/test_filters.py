import kornia
import numpy as np
import pytest
import scipy.ndimage
import torch
import torch.nn.functional as F

from saliency_torch import ops


@pytest.mark.parametrize("size", [(37, 51), (400, 250), (900, 1300)])
@pytest.mark.parametrize("kernel", ["cubic", "linear"])
def test_resize_equals_torchs_away_from_the_border(photo, size, kernel):
    expected = F.interpolate(photo.double(), size, mode=f"bi{kernel}", antialias=True)
    inside = np.s_[..., 5:-5, 5:-5]
    torch.testing.assert_close(ops.resize(photo.double(), size, kernel)[inside], expected[inside], atol=1e-9, rtol=0)


def test_blur_equals_scipys(photo):
    expected = scipy.ndimage.gaussian_filter(photo.numpy(), (0, 0, 7, 7), mode="nearest", truncate=3)
    np.testing.assert_allclose(ops.blur(photo, 7), expected, atol=1e-5)


def test_the_gradient_of_a_filter_in_blocks_is_its_transpose():
    x = torch.rand(1, 300, 420, dtype=torch.float64, requires_grad=True)
    y = ops.blur(ops.resize(x, (500, 200)), 3)
    weights = torch.rand_like(y)
    assert (torch.autograd.grad(y, x, weights)[0] * x).sum().item() == pytest.approx((y * weights).sum().item())


def test_lab_equals_kornias(photo):
    torch.testing.assert_close(ops.rgb_to_lab(photo), kornia.color.rgb_to_lab(photo), atol=2e-3, rtol=0)
