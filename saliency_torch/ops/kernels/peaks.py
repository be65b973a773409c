"""Weighing a plane by its peaks. One program takes a whole plane."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import kernel, launch


@triton.jit
def _value_and_is_peak(plane, pixel, height, width):
    y, x = pixel // width, pixel % width
    interior = (y > 0) & (y < height - 1) & (x > 0) & (x < width - 1)
    own = plane + pixel
    value = 10 * tl.load(own, y < height, 0.0)
    beside = tl.maximum(tl.load(own - 1, interior, 0.0), tl.load(own + 1, interior, 0.0))
    above_or_below = tl.maximum(tl.load(own - width, interior, 0.0), tl.load(own + width, interior, 0.0))
    return value, interior & (value >= tl.maximum(10 * tl.maximum(beside, above_or_below), 1.0))


@kernel()
def _weigh(planes, gains, grad, out, group, height, width, BLOCK: tl.constexpr):
    """Writes the result or, given `grad`, the gradient."""
    pixels = height * width
    first = tl.program_id(0).to(tl.int64) * pixels
    counts = tl.zeros((BLOCK,), tl.float32)
    shortfalls, through_weight = counts, counts
    for start in range(0, pixels, BLOCK):
        pixel = start + tl.arange(0, BLOCK)
        value, is_peak = _value_and_is_peak(planes + first, pixel, height, width)
        counts += is_peak.to(tl.float32)
        shortfalls += tl.where(is_peak, 10 - value, 0.0)
        if grad is not None:
            through_weight += value * tl.load(grad + first + pixel, pixel < pixels, 0.0)

    count = tl.sum(counts)
    shortfall = tl.sum(shortfalls) / tl.maximum(count, 1.0)
    weight = tl.where(count > 1, shortfall * shortfall, 1 + 99 * count)
    for_each_peak = tl.where(count > 1, -2 * shortfall * tl.sum(through_weight) / tl.maximum(count, 1.0), 0.0)
    gain = 10.0
    if gains is not None:
        gain *= tl.load(gains + tl.program_id(0) // group)

    for start in range(0, pixels, BLOCK):
        pixel = start + tl.arange(0, BLOCK)
        if grad is None:
            result = weight * tl.load(planes + first + pixel, pixel < pixels, 0.0)
        else:
            _, is_peak = _value_and_is_peak(planes + first, pixel, height, width)
            result = weight * tl.load(grad + first + pixel, pixel < pixels, 0.0) + tl.where(is_peak, for_each_peak, 0.0)
        tl.store(out + first + pixel, gain * result, pixel < pixels)


def _run(grad: Tensor | None, planes: Tensor, gain: Tensor | None = None) -> Tensor:
    planes = planes.contiguous()
    out, gain = torch.empty_like(planes), None if gain is None else gain.contiguous()
    launch(_weigh, planes.shape[0] * planes.shape[1], planes, gain, grad, out, *planes.shape[1:], BLOCK=1024, warps=8)
    return out


weigh_by_peaks = Form(
    lambda *tensors: _run(None, *tensors), lambda grad, *tensors: (_run(grad.contiguous(), *tensors),)
)
