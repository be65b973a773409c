"""The sum of squared magnitudes over complex planes."""

import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.frequencies import as_complex_memory, load_complex, store_complex
from saliency_torch.ops.kernels.launch import blocks, item_and_block, kernel, launch

_BLOCK = 512


@kernel()
def _sum(planes, out, count, pixels, BLOCK: tl.constexpr):
    item, pixel, inside = item_and_block(pixels, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    for plane in range(count):
        real, imaginary = load_complex(planes + (item * count + plane) * 2 * pixels, pixel, inside)
        total += real * real + imaginary * imaginary
    tl.store(out + item * pixels + pixel, total, inside)


@kernel()
def _gradient(planes, grad, out, count, pixels, BLOCK: tl.constexpr):
    item, pixel, inside = item_and_block(pixels, BLOCK)
    weight = 2 * tl.load(grad + item * pixels + pixel, inside, 0.0)
    for plane in range(count):
        start = (item * count + plane) * 2 * pixels
        real, imaginary = load_complex(planes + start, pixel, inside)
        store_complex(out + start, pixel, weight * real, weight * imaginary, inside)


def _forward(planes: Tensor) -> Tensor:
    items, count, height, width, _ = planes.shape
    out, pixels = planes.new_empty(items, 1, height, width), height * width
    launch(_sum, items * blocks(pixels, _BLOCK), as_complex_memory(planes), out, count, pixels, BLOCK=_BLOCK)
    return out


def _backward(grad: Tensor, planes: Tensor) -> tuple[Tensor]:
    items, count, height, width, _ = planes.shape
    out, pixels = planes.new_empty(planes.shape), height * width
    arguments = (as_complex_memory(planes), grad.contiguous(), out, count, pixels)
    launch(_gradient, items * blocks(pixels, _BLOCK), *arguments, BLOCK=_BLOCK)
    return (out,)


squared_magnitude = Form(_forward, _backward)
