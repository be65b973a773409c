"""What kernels on spectra share: complex numbers in memory, and where a frequency lies on each grid.

Kernels take half spectra as `torch.fft.rfft2` lays them out, with the frequencies across innermost.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor


def as_complex_memory(pairs: Tensor) -> Tensor:
    """`(..., 2)`, contiguous and aligned as complex numbers are."""
    if pairs.is_contiguous() and pairs.storage_offset() % 2 == 0:
        return pairs
    return pairs.clone(memory_format=torch.contiguous_format)


def by_rows(spectra: Tensor) -> Tensor:
    """`(..., w, h, 2)` as `(..., h, w, 2)`. What `analyse` made on a GPU is not copied."""
    return as_complex_memory(spectra.transpose(-3, -2))


@triton.jit
def load_complex(numbers, index, mask):
    """The real and imaginary parts of complex numbers, each fetched as one word; zero where masked."""
    word = tl.load(numbers.to(tl.pointer_type(tl.int64)) + index, mask, 0)
    return word.to(tl.int32).to(tl.float32, bitcast=True), (word >> 32).to(tl.int32).to(tl.float32, bitcast=True)


@triton.jit
def store_complex(numbers, index, real, imaginary, mask):
    low = real.to(tl.uint32, bitcast=True).to(tl.int64)
    high = imaginary.to(tl.uint32, bitcast=True).to(tl.int64)
    tl.store(numbers.to(tl.pointer_type(tl.int64)) + index, (high << 32) | low, mask)


@triton.jit
def multiply(a_real, a_imaginary, b_real, b_imaginary):
    return a_real * b_real - a_imaginary * b_imaginary, a_real * b_imaginary + a_imaginary * b_real


@triton.jit
def negated(index, length):
    """The index of the opposite frequency."""
    return tl.where(index == 0, 0, length - index)


@triton.jit
def row_on(row, height, new_height):
    """Where a row's frequency lies on a grid of `new_height`, and whether that grid holds it."""
    frequency = tl.where(row < (height + 1) // 2, row, row - height)
    is_held = (row < height) & (frequency >= -(new_height // 2)) & (frequency < (new_height + 1) // 2)
    return tl.where(frequency < 0, frequency + new_height, frequency), is_held
