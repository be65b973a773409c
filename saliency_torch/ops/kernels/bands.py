"""A level of the steerable pyramid, through complex transforms of half the width.

A real row x of even length, read as complex numbers, is z[n] = x[2n] + i x[2n + 1]. Its spectrum is
Z[k] = (1 + i t) X[k] + (1 − i t) X[k + w/2], with t = exp(2πi k / w). So the inverse transform of Z is
the band as it lies in memory, and takes half the time of a GPU's complex-to-real one.
"""

import numpy as np
import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.constants import constant, constant_like
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.frequencies import (
    as_complex_memory,
    by_rows,
    load_complex,
    multiply,
    negated,
    row_on,
    store_complex,
)
from saliency_torch.ops.kernels.launch import blocks, item_and_block, kernel, launch
from saliency_torch.ops.resample import Size
from saliency_torch.ops.steerable import filter_phase, filter_responses, level_gain, level_size

_BLOCK = 512


@constant_like
def _responses(like: Tensor, size: Size, scales: int, orientations: int, level: int) -> Tensor:
    return filter_responses(like, size, scales, orientations, level).mT.contiguous()


@constant
def _twiddles(width: int) -> np.ndarray:
    """i t for each frequency across, as `(w // 2 + 1, 2)`."""
    turned = 1j * np.exp(2j * np.pi * np.fft.rfftfreq(width))
    return np.stack([turned.real, turned.imag], 1)


@triton.jit
def _cropped(spectrum, y, k, inside, full_height, full_across, height, half):
    """The cropped spectrum at (y, k). Its first and last columns are their own mirror images in a real band."""
    real, imaginary = load_complex(spectrum, row_on(y, height, full_height)[0] * full_across + k, inside)
    is_edge = inside & ((k == 0) | (k == half))
    mirror = row_on(negated(y, height), height, full_height)[0] * full_across + k
    mirror_real, mirror_imaginary = load_complex(spectrum, mirror, is_edge)
    share = tl.where(is_edge, 0.5, 1.0)
    return share * (real + mirror_real), share * (imaginary - mirror_imaginary)


@kernel()
def _pack(
    spectra, out, responses, twiddles, bands, full_height, full_across, height, half, gain_real, gain_imaginary,
    BLOCK: tl.constexpr,
):  # fmt: skip
    plane, position, inside = item_and_block(height * half, BLOCK)
    y, k = position // half, position % half
    spectrum = spectra + plane * 2 * full_height * full_across
    turn_real, turn_imaginary = load_complex(twiddles, k, inside)

    # X[k + w/2] is the conjugate of the half spectrum at (−y, w/2 − k).
    mirror_y, mirror_k = negated(y, height), half - k
    a_real, a_imaginary = _cropped(spectrum, y, k, inside, full_height, full_across, height, half)
    b_real, b_imaginary = _cropped(spectrum, mirror_y, mirror_k, inside, full_height, full_across, height, half)
    a_real, a_imaginary = multiply(a_real, a_imaginary, gain_real, gain_imaginary)
    b_real, b_imaginary = multiply(b_real, b_imaginary, gain_real, gain_imaginary)
    a_real, a_imaginary = multiply(a_real, a_imaginary, 1 + turn_real, turn_imaginary)
    b_real, b_imaginary = multiply(b_real, -b_imaginary, 1 - turn_real, -turn_imaginary)

    for band in range(bands):
        response = responses + band * height * (half + 1)
        a_weight = tl.load(response + (y * (half + 1) + k), inside, 0.0)
        b_weight = tl.load(response + (mirror_y * (half + 1) + mirror_k), inside, 0.0)
        real = a_weight * a_real + b_weight * b_real
        imaginary = a_weight * a_imaginary + b_weight * b_imaginary
        store_complex(out + (plane * bands + band) * 2 * height * half, position, real, imaginary, inside)


@kernel()
def _unpack(
    packed, out, responses, twiddles, bands, full_height, full_across, height, half, gain_real, gain_imaginary,
    BLOCK: tl.constexpr,
):  # fmt: skip
    """The transpose of `_pack`."""
    plane, position, inside = item_and_block(full_height * full_across, BLOCK)
    k = position % full_across
    y, is_held = row_on(position // full_across, full_height, height)
    is_held = is_held & inside & (k <= half)
    own = y * half + tl.where(k == half, 0, k)
    mirror = negated(y, height) * half + negated(k, half)

    zeros = tl.zeros((BLOCK,), tl.float32)
    a_real, a_imaginary, b_real, b_imaginary = zeros, zeros, zeros, zeros
    for band in range(bands):
        weight = tl.load(responses + band * height * (half + 1) + (y * (half + 1) + k), is_held, 0.0)
        source = packed + (plane * bands + band) * 2 * height * half
        real, imaginary = load_complex(source, own, is_held)
        a_real += weight * real
        a_imaginary += weight * imaginary
        real, imaginary = load_complex(source, mirror, is_held)
        b_real += weight * real
        b_imaginary += weight * imaginary

    turn_real, turn_imaginary = load_complex(twiddles, k, is_held)
    a_real, a_imaginary = multiply(a_real, a_imaginary, 1 + turn_real, -turn_imaginary)
    b_real, b_imaginary = multiply(b_real, -b_imaginary, 1 - turn_real, turn_imaginary)
    real, imaginary = multiply(a_real + b_real, a_imaginary + b_imaginary, gain_real, -gain_imaginary)
    share = tl.where((k == 0) | (k == half), 0.5, 1.0)
    store_complex(out + plane * 2 * full_height * full_across, position, share * real, share * imaginary, inside)


def _level(like: Tensor, size: Size, scales: int, orientations: int, level: int) -> tuple[Tensor | float, ...]:
    """Both kernels' arguments from `responses` on."""
    responses = _responses(like, size, scales, orientations, level)
    height, width = level_size(size, level)
    gain = level_gain(size, level) * complex(filter_phase(scales, orientations, level))
    sizes = (responses.shape[0], size[0], size[1] // 2 + 1, height, width // 2)
    return responses, _twiddles(like, width), *sizes, gain.real, gain.imag


def _forward(spectra: Tensor, *, size: Size, scales: int, orientations: int, level: int) -> Tensor:
    count, (height, width) = spectra.shape[0], level_size(size, level)
    bands = orientations if 0 <= level < scales else 1
    packed = spectra.new_empty(count, bands, height, width // 2, 2)
    arguments = (by_rows(spectra), packed, *_level(spectra, size, scales, orientations, level))
    launch(_pack, count * blocks(height * width // 2, _BLOCK), *arguments, BLOCK=_BLOCK)
    return torch.view_as_real(torch.fft.ifft2(torch.view_as_complex(packed), norm="forward")).flatten(3)


def _backward(
    grad: Tensor, spectra: Tensor, *, size: Size, scales: int, orientations: int, level: int
) -> tuple[Tensor]:
    pairs = torch.view_as_complex(as_complex_memory(grad.unflatten(3, (-1, 2))))
    packed = torch.view_as_real(torch.fft.fft2(pairs)).contiguous()
    count, across, height, _ = spectra.shape
    out = spectra.new_empty(count, height, across, 2)
    arguments = (packed, out, *_level(spectra, size, scales, orientations, level))
    launch(_unpack, count * blocks(height * across, _BLOCK), *arguments, BLOCK=_BLOCK)
    return (out.transpose(1, 2),)


level_bands = Form(_forward, _backward)
