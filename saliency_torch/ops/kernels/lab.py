"""sRGB to Lab inside a kernel, in the precision of its input, and the gradient of that."""

import triton
import triton.language as tl

from saliency_torch.ops import color

_SRGB_KNEE, _LAB_KNEE = tl.constexpr(color.SRGB_KNEE), tl.constexpr(color.LAB_KNEE)
_POWER_AT_KNEE, _ROOT_AT_KNEE = tl.constexpr((color.SRGB_KNEE + 0.055) ** 2.4), tl.constexpr(color.LAB_KNEE ** (1 / 3))
_DARK_SLOPE = tl.constexpr(1.055**2.4 / 12.92)
(_XR, _XG, _XB), (_YR, _YG, _YB), (_ZR, _ZG, _ZB) = (map(tl.constexpr, row) for row in color.XYZ_OVER_WHITE)


@triton.jit
def _power(x, EXPONENT: tl.constexpr):
    return tl.exp2(tl.log2(x) * EXPONENT)


@triton.jit
def _linear(value):
    """Linear light, and its slope."""
    bright = value > _SRGB_KNEE
    base = tl.where(bright, value + 0.055, 1.0)
    power = _power(base, 2.4)
    light = tl.where(bright, power + (_SRGB_KNEE * _DARK_SLOPE - _POWER_AT_KNEE), value * _DARK_SLOPE)
    return light, tl.where(bright, 2.4 * power / base, _DARK_SLOPE)


@triton.jit
def _root(value):
    """Lab's cube root, less its value at black, and its slope."""
    bright = value > _LAB_KNEE
    base = tl.where(bright, value, 1.0)
    root = _power(base, 1 / 3)
    result = tl.where(bright, root + (_LAB_KNEE * 7.787 - _ROOT_AT_KNEE), value * 7.787)
    return result, tl.where(bright, root / (3 * base), 7.787)


@triton.jit
def _xyz(red, green, blue):
    r, g, b = _linear(red)[0], _linear(green)[0], _linear(blue)[0]
    return r * _XR + g * _XG + b * _XB, r * _YR + g * _YG + b * _YB, r * _ZR + g * _ZG + b * _ZB


@triton.jit
def rgb_to_lab(red, green, blue):
    x, y, z = _xyz(red, green, blue)
    x, y, z = _root(x)[0], _root(y)[0], _root(z)[0]
    return 116 * y, 500 * (x - y), 200 * (y - z)


@triton.jit
def rgb_gradient(red, green, blue, to_l, to_a, to_b):
    """The gradient of red, green and blue, from that of their Lab."""
    x, y, z = _xyz(red, green, blue)
    to_x = 500 * to_a * _root(x)[1]
    to_y = (116 * to_l - 500 * to_a + 200 * to_b) * _root(y)[1]
    to_z = -200 * to_b * _root(z)[1]
    to_red = (to_x * _XR + to_y * _YR + to_z * _ZR) * _linear(red)[1]
    to_green = (to_x * _XG + to_y * _YG + to_z * _ZG) * _linear(green)[1]
    return to_red, to_green, (to_x * _XB + to_y * _YB + to_z * _ZB) * _linear(blue)[1]


@triton.jit
def load_three(source, stride, inside):
    """The same positions of three planes."""
    return (
        tl.load(source, inside, 0.0),
        tl.load(source + stride, inside, 0.0),
        tl.load(source + 2 * stride, inside, 0.0),
    )


@triton.jit
def store_three(target, stride, values, inside):
    tl.store(target, values[0], inside)
    tl.store(target + stride, values[1], inside)
    tl.store(target + 2 * stride, values[2], inside)
