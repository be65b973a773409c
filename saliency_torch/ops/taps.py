"""Linear filters along one axis, as a table of taps for each output sample.

A filter is named by a *step*, such as `("cubic", 32)`, and steps compose into one table, so that a
chain of them costs one pass over the image.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

Step = tuple[str, Any]
Taps = tuple[np.ndarray, np.ndarray]
"""Input positions and their weights, both `(outputs, taps)`."""


def round_half_up(x: float) -> int:
    """Round a non-negative number as MATLAB does."""
    return math.floor(x + 0.5)


def _normalised(index: np.ndarray, weight: np.ndarray) -> Taps:
    return index, weight / weight.sum(1, keepdims=True)


def _halve(n: int, _: None) -> Taps:
    """Binomial low-pass and decimation by two. Taps outside the image are dropped."""
    index = 2 * np.arange(n // 2)[:, None] + np.arange(-2, 4)
    is_inside = (index >= 0) & (index < n)
    weight = np.where(is_inside, [1.0, 5, 10, 10, 5, 1], 0)
    return _normalised(index.clip(0, n - 1), weight)


def _interpolate(n: int, m: int, kernel: Callable[[np.ndarray], np.ndarray], radius: int) -> Taps:
    """Antialiased resizing with mirrored edges, as MATLAB's `imresize`."""
    stretch = max(n / m, 1)
    centre = (np.arange(m)[:, None] + 0.5) * n / m - 0.5
    reach = radius * stretch
    before_first = np.floor(centre - reach).astype(int)
    position = before_first + np.arange(1, math.ceil(2 * reach) + 1)
    weight = kernel(np.abs(centre - position) / stretch)

    in_period = position % (2 * n)
    mirrored = np.minimum(in_period, 2 * n - 1 - in_period)
    return _normalised(mirrored, weight)


def _cubic(n: int, m: int) -> Taps:
    def kernel(x: np.ndarray) -> np.ndarray:
        """Keys's cubic, with a = −0.5, at distances `x`."""
        inner = (1.5 * x - 2.5) * x * x + 1
        outer = ((-0.5 * x + 2.5) * x - 4) * x + 2
        return np.select([x <= 1, x < 2], [inner, outer])

    return _interpolate(n, m, kernel, 2)


def _linear(n: int, m: int) -> Taps:
    return _interpolate(n, m, lambda x: (1 - x).clip(0), 1)


def _blur(n: int, sigma_and_cut: tuple[float, float]) -> Taps:
    """A Gaussian that is cut at a number of sigmas, with edges replicated."""
    sigma, cut = sigma_and_cut
    radius = round_half_up(cut * sigma)
    offset = np.arange(-radius, radius + 1)
    weight = np.exp(-0.5 * (offset / max(sigma, 1e-6)) ** 2)
    index = np.arange(n)[:, None] + offset
    return _normalised(index.clip(0, n - 1), np.tile(weight, (n, 1)))


def _fade(n: int, width: int) -> Taps:
    """The outer `width` samples fall linearly towards zero."""
    from_edge = np.minimum(np.arange(1, n + 1), np.arange(n, 0, -1))
    weight = (from_edge / (width + 1)).clip(max=1)
    return np.arange(n)[:, None], weight[:, None]


_STEPS: dict[str, Callable[[int, Any], Taps]] = {
    "halve": _halve,
    "cubic": _cubic,
    "linear": _linear,
    "blur": _blur,
    "fade": _fade,
}


def length_after(n: int, steps: tuple[Step, ...]) -> int:
    """The length of an axis of `n` samples after `steps`."""
    for name, argument in steps:
        if name == "halve":
            n //= 2
        elif name in ("cubic", "linear"):
            n = argument
    return n


def _compose(n: int, steps: tuple[Step, ...]) -> Taps:
    """The taps of `steps`, applied in order to an axis of length `n`."""
    index = np.arange(n)[:, None]
    weight = np.ones((n, 1))
    for name, argument in steps:
        outer_index, outer_weight = _STEPS[name](len(index), argument)
        weight = (weight[outer_index] * outer_weight[..., None]).reshape(len(outer_index), -1)
        index = index[outer_index].reshape(len(outer_index), -1)
    return index, weight


def band(n: int, steps: tuple[Step, ...], transposed: bool) -> Taps:
    """The matrix of `steps` on an axis of length `n`, or its transpose, as one run of taps for each output."""
    index, weight = _compose(n, steps)
    outputs, taps = index.shape
    output_of_tap = np.repeat(np.arange(outputs), taps)
    input_of_tap = index.ravel()
    rows = input_of_tap if transposed else output_of_tap
    columns = output_of_tap if transposed else input_of_tap
    height = n if transposed else outputs
    width = outputs if transposed else n

    # Each row's run starts at its first column, and taps in the same column are summed.
    first = np.full(height, width - 1)
    np.minimum.at(first, rows, columns)
    offsets = columns - first[rows]
    span = offsets.max() + 1
    merged = np.bincount(rows * span + offsets, weight.ravel(), minlength=height * span)
    runs = first[:, None] + np.arange(span)
    return runs.clip(max=width - 1), merged.reshape(height, span)
