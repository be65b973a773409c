"""Padding a plane for the Gabor filters' FFT."""

import triton.language as tl
from torch import Tensor

from saliency_torch.ops.gabor import RADIUS
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, item_and_block, kernel, launch
from saliency_torch.ops.resample import Size

_BLOCK = 1024


@kernel()
def _pad(planes, out, stride, height, width, new_height, new_width, RADIUS: tl.constexpr, BLOCK: tl.constexpr):
    values = 2 * new_height * new_width
    image, position, inside = item_and_block(values, BLOCK)
    y = tl.minimum(tl.maximum(position // 2 // new_width - RADIUS, 0), height - 1)
    x = tl.minimum(tl.maximum(position // 2 % new_width - RADIUS, 0), width - 1)
    plane = planes + image * stride
    real = tl.load(plane + y * width + x) - tl.load(plane)
    tl.store(out + image * values + position, tl.where(position % 2 == 0, real, 0.0), inside)


@kernel()
def _fold(grad, out, channels, height, width, new_height, new_width, RADIUS: tl.constexpr, BLOCK: tl.constexpr):
    """One program gives a row of the last plane the gradients of all its copies, and the other planes zero."""
    image, y = (tl.program_id(0) // height).to(tl.int64), tl.program_id(0) % height
    top = tl.where(y == 0, 0, y + RADIUS)
    bottom = tl.where(y == height - 1, new_height, y + RADIUS + 1)
    source = grad + image * 2 * new_height * new_width
    target = out + (image * channels * height + y) * width
    last = target + (channels - 1) * height * width
    left, right = 0.0, 0.0
    for start in range(0, new_width, BLOCK):
        column = start + tl.arange(0, BLOCK)
        total = tl.zeros((BLOCK,), tl.float32)
        for row in range(top, bottom):
            total += tl.load(source + 2 * (row * new_width + column), column < new_width, 0.0)
        x = column - RADIUS
        left += tl.sum(tl.where(x <= 0, total, 0.0))
        right += tl.sum(tl.where((x > 0) & (x >= width - 1), total, 0.0))
        tl.store(last + x, total, (x > 0) & (x < width - 1))
        for channel in range(channels - 1):
            tl.store(target + channel * height * width + column, 0.0, column < width)
    tl.store(last, tl.where(width == 1, left + right, left))
    tl.store(last + width - 1, right, width > 1)


def _forward(planes: Tensor, *, size: Size) -> Tensor:
    last, (count, _, height, width) = planes.contiguous()[:, -1], planes.shape
    out = planes.new_empty(count, 1, *size, 2)
    programs = count * blocks(2 * size[0] * size[1], _BLOCK)
    launch(_pad, programs, last, out, last.stride(0), height, width, *size, RADIUS=RADIUS, BLOCK=_BLOCK)
    return out


def _backward(grad: Tensor, planes: Tensor, *, size: Size) -> tuple[Tensor]:
    out = planes.new_empty(planes.shape)
    programs = planes.shape[0] * planes.shape[2]
    launch(_fold, programs, grad.contiguous(), out, *planes.shape[1:], *size, RADIUS=RADIUS, BLOCK=256, warps=2)
    return (out,)


padded_last_plane = Form(_forward, _backward)
