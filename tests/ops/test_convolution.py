import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn

from saliency_torch.ops.convolution import convolve_by_product, keep_float32


@pytest.mark.parametrize(
    ("kernel", "stride", "padding"), [((1, 1), (1, 1), (0, 0)), ((7, 7), (7, 7), (0, 0)), ((3, 5), (2, 1), (1, 2))]
)
def test_the_product_is_the_convolution(kernel, stride, padding):
    inputs = (torch.rand(2, 3, 16, 23).double().requires_grad_(), torch.rand(4, 3, *kernel).double().requires_grad_())
    ours, theirs = convolve_by_product(*inputs, stride, padding), F.conv2d(*inputs, None, stride, padding)
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.square().sum(), inputs) for y in (ours, theirs)))


def test_a_network_keeps_the_accuracy_of_float32(device):
    network = nn.Sequential(nn.Conv2d(3, 64, 3, 2, 1), nn.Conv2d(64, 64, 5, padding=2, groups=64), nn.Conv2d(64, 64, 1))
    images = torch.rand(8, 3, 64, 64)
    expected = copy.deepcopy(network).double()(images.double()).float()
    keep_float32(network)
    torch.testing.assert_close(network.to(device)(images.to(device)).cpu(), expected, atol=3e-6, rtol=0)
    assert network.to("meta")(images.to("meta")).shape == expected.shape
