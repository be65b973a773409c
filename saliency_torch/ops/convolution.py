"""Convolutions that keep float32's accuracy on a GPU.

By default cuDNN may round to TF32, and whether it does depends on the batch's length. The switch for
that is one for the whole process, so these convolutions do without cuDNN.
"""

import torch.nn.functional as F
from torch import Tensor, nn

from saliency_torch.ops.precision import matmul


def convolve_by_product(x: Tensor, weight: Tensor, stride: tuple[int, ...], padding: tuple[int, ...]) -> Tensor:
    """`F.conv2d` of `(B, C, H, W)` with `(O, C, h, w)`, as one matrix product with the image's windows."""
    if any(padding):
        down, across = padding
        x = F.pad(x, (across, across, down, down))
    _, _, height, width = weight.shape
    windows = x.unfold(2, height, stride[0]).unfold(3, width, stride[1])
    size = windows.shape[2:4]
    columns = windows.permute(0, 1, 4, 5, 2, 3).reshape(len(x), -1, size.numel())
    filters = weight.flatten(1).expand(len(x), -1, -1)
    return matmul(filters, columns).unflatten(2, size)


class Float32Conv2d(nn.Conv2d):
    """`nn.Conv2d`, for dense or depthwise filters with zero padding and no dilation."""

    def forward(self, x: Tensor) -> Tensor:
        if x.device.type == "cpu":
            return super().forward(x)
        if self.groups > 1:
            return super().forward(x.contiguous())  # In this layout, torch has a depthwise kernel of its own.
        y = convolve_by_product(x, self.weight, self.stride, tuple(map(int, self.padding)))
        return y if self.bias is None else y + self.bias[:, None, None]


def keep_float32(network: nn.Module) -> None:
    """Turn a pretrained network's convolutions into `Float32Conv2d`, with the same weights."""
    for part in network.modules():
        if type(part) is not nn.Conv2d or isinstance(part.padding, str):
            continue
        if part.dilation == (1, 1) and part.padding_mode == "zeros":
            part.__class__ = Float32Conv2d
