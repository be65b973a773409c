"""GBVS's sum over all pairs of cells as one GPU kernel, which never stores the pairs."""

import torch
import triton
import triton.language as tl
from torch import Tensor

_NODES = 128


@triton.jit
def _kernel(  # type: ignore[no-untyped-def]
    values, grad, down, across, sums, height, width,
    BACKWARD: tl.constexpr, NODES: tl.constexpr, COLUMNS: tl.constexpr,
):  # fmt: skip
    base = tl.program_id(0).to(tl.int64) * height * width
    node = tl.program_id(1) * NODES + tl.arange(0, NODES)
    column = tl.arange(0, COLUMNS)
    is_node, is_column = node < height * width, column < width
    own = tl.load(values + base + node, is_node, 0.0)
    own_grad = tl.load(grad + base + node, is_node, 0.0)
    total = tl.zeros((COLUMNS, NODES), own.dtype)
    for row in range(height):
        others = base + row * width + column
        difference = own[None, :] - tl.load(values + others, is_column, 0.0)[:, None]
        if BACKWARD:
            both = own_grad[None, :] + tl.load(grad + others, is_column, 0.0)[:, None]
            term = tl.where(difference > 0, both, tl.where(difference < 0, -both, 0.0))
        else:
            term = tl.abs(difference)
        total += term * tl.load(down + row * height + node // width, is_node, 0.0)[None, :]
    weight = tl.load(across + column[:, None] * width + (node % width)[None, :], is_column[:, None], 0.0)
    tl.store(sums + base + node, tl.sum(total * weight, 0), is_node)


def pair_sums(values: Tensor, grad: Tensor | None, down: Tensor, across: Tensor) -> Tensor:
    """See `markov._pair_sums`. `down` and `across` are the two factors of K."""
    count, height, width = values.shape
    values = values.contiguous()
    sums = torch.empty_like(values)
    with torch.cuda.device(values.device):
        _kernel[count, triton.cdiv(height * width, _NODES)](
            values, values if grad is None else grad.contiguous(), down, across, sums, height, width,
            grad is not None, _NODES, triton.next_power_of_2(width),
        )  # fmt: skip
    return sums
