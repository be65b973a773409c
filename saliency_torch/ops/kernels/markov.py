"""GBVS's sum over all pairs of cells, which never stores the pairs. One program takes a whole map."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import kernel, launch, sign

_SIZES = {"CELLS": 256, "COLUMNS": 16}


@triton.jit
def _falloff(distance, sigma):
    distance = distance.to(tl.float32)
    return tl.exp(distance * distance * (-0.5 / (sigma * sigma)))


@triton.jit
def _pair_sums(values, grad, mean_grad, cell, sigma, height, width, COLUMNS: tl.constexpr):
    """Σⱼ K(i, j) |Fᵢ − Fⱼ| at some cells i; or, given `grad`, Σⱼ K(i, j) sign(Fᵢ − Fⱼ) (gᵢ + gⱼ − 2 `mean_grad`)."""
    own = tl.load(values + cell)[None, :]
    if grad is not None:
        own_grad = tl.load(grad + cell)[None, :] - 2 * mean_grad
    y, x = (cell // width)[None, :], (cell % width)[None, :]
    sums = tl.zeros(cell.shape, tl.float32)
    for start in range(0, width, COLUMNS):
        column = start + tl.arange(0, COLUMNS)[:, None]
        by_column = tl.zeros((COLUMNS, cell.shape[0]), tl.float32)
        for row in range(height):
            difference = own - tl.load(values + row * width + column, column < width, 0.0)
            if grad is None:
                term = tl.abs(difference)
            else:
                term = sign(difference) * (own_grad + tl.load(grad + row * width + column, column < width, 0.0))
            by_column += term * _falloff(row - y, sigma)
        sums += tl.sum(by_column * tl.where(column < width, _falloff(column - x, sigma), 0.0), 0)
    return sums


@kernel()
def _shares(values, sigma, shares, degree, height, width, CELLS: tl.constexpr, COLUMNS: tl.constexpr):
    cells = height * width
    first = tl.program_id(0).to(tl.int64) * cells
    totals = tl.zeros((CELLS,), tl.float32)
    for start in range(0, cells, CELLS):
        cell = start + tl.arange(0, CELLS)
        sums = _pair_sums(values + first, None, 0.0, tl.minimum(cell, cells - 1), sigma, height, width, COLUMNS)
        tl.store(degree + first + cell, sums, cell < cells)
        totals += tl.where(cell < cells, sums, 0.0)
    total = tl.sum(totals)
    tl.debug_barrier()  # Threads read what others have stored.
    for start in range(0, cells, CELLS):
        cell = start + tl.arange(0, CELLS)
        share = tl.load(degree + first + cell, cell < cells, 0.0) / tl.where(total > 0, total, 1.0)
        tl.store(shares + first + cell, tl.where(total > 0, share, 1.0 / cells), cell < cells)


@kernel()
def _gradient(values, sigma, grad, degree, out, height, width, CELLS: tl.constexpr, COLUMNS: tl.constexpr):
    cells = height * width
    first = tl.program_id(0).to(tl.int64) * cells
    totals = tl.zeros((CELLS,), tl.float32)
    weighted = totals
    for start in range(0, cells, CELLS):
        cell = start + tl.arange(0, CELLS)
        sums = tl.load(degree + first + cell, cell < cells, 0.0)
        totals += sums
        weighted += sums * tl.load(grad + first + cell, cell < cells, 0.0)
    total = tl.sum(totals)
    total = tl.where(total > 0, total, float("inf"))
    mean_grad = tl.sum(weighted) / total
    for start in range(0, cells, CELLS):
        cell = start + tl.arange(0, CELLS)
        inside = tl.minimum(cell, cells - 1)
        sums = _pair_sums(values + first, grad + first, mean_grad, inside, sigma, height, width, COLUMNS)
        tl.store(out + first + cell, sums / total, cell < cells)


def _forward(values: Tensor, *, sigma: float) -> tuple[Tensor, Tensor]:
    values, (count, *size) = values.contiguous(), values.shape
    shares, degree = torch.empty_like(values), torch.empty_like(values)
    launch(_shares, count, values, sigma, shares, degree, *size, **_SIZES)
    return shares, degree


def _backward(grad: Tensor, values: Tensor, degree: Tensor, *, sigma: float) -> tuple[Tensor]:
    values, (count, *size) = values.contiguous(), values.shape
    out = torch.empty_like(values)
    launch(_gradient, count, values, sigma, grad.contiguous(), degree.contiguous(), out, *size, **_SIZES)
    return (out,)


degree_shares = Form(_forward, _backward)
