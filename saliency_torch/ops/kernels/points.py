"""The pixels that points lie in."""

import torch
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import blocks, kernel, launch

_BLOCK = 512


@kernel()
def _locate(points, index, on_image, count, height, width, BLOCK: tl.constexpr):
    point = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    x = tl.load(points + 2 * point, point < count, 0.0)
    y = tl.load(points + 2 * point + 1, point < count, 0.0)
    inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
    row, column = tl.where(inside, y, 0.0).to(tl.int64), tl.where(inside, x, 0.0).to(tl.int64)
    tl.store(index + point, row * width + column, point < count)
    tl.store(on_image + point, inside, point < count)


def _forward(points: Tensor, *, size: tuple[int, int]) -> tuple[Tensor, Tensor]:
    index = points.new_empty(points.shape[:-1], dtype=torch.int64)
    on_image = torch.empty_like(index, dtype=torch.bool)
    count = index.numel()
    launch(_locate, blocks(count, _BLOCK), points.contiguous(), index, on_image, count, *size, BLOCK=_BLOCK)
    return index, on_image


pixel_index = Form(_forward)
