"""Lower-triangular and symmetric 3×3 matrices inside a kernel, as tuples of their entries 00, 10, 11, 20, 21, 22."""

import triton
import triton.language as tl


@triton.jit
def cholesky(m, least):
    """L with L Lᵀ = m. No squared diagonal entry falls below its counterpart in the tuple `least`."""
    l00 = tl.sqrt(tl.maximum(m[0], least[0]))
    l10, l20 = m[1] / l00, m[3] / l00
    l11 = tl.sqrt(tl.maximum(m[2] - l10 * l10, least[1]))
    l21 = (m[4] - l20 * l10) / l11
    return l00, l10, l11, l20, l21, tl.sqrt(tl.maximum(m[5] - l20 * l20 - l21 * l21, least[2]))


@triton.jit
def inverse(m):
    i00, i11, i22 = 1 / m[0], 1 / m[2], 1 / m[5]
    i10 = -m[1] * i00 * i11
    return i00, i10, i11, -(m[3] * i00 + m[4] * i10) * i22, -m[4] * i11 * i22, i22


@triton.jit
def times_vector(m, x, y, z):
    return m[0] * x, m[1] * x + m[2] * y, m[3] * x + m[4] * y + m[5] * z


@triton.jit
def product(a, b):
    p00, p10, p20 = times_vector(a, b[0], b[1], b[3])
    return p00, p10, a[2] * b[2], p20, a[4] * b[2] + a[5] * b[4], a[5] * b[5]


@triton.jit
def times_own_transpose(m):
    s11, s21 = m[1] * m[1] + m[2] * m[2], m[3] * m[1] + m[4] * m[2]
    return m[0] * m[0], m[1] * m[0], s11, m[3] * m[0], s21, m[3] * m[3] + m[4] * m[4] + m[5] * m[5]
