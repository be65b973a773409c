"""All EM steps of an image's colour mixture in one program.

A component is its mass, its mean μ, and the lower-triangular A that whitens it. Each step takes the moments of
u = A (x − μ) with the last step's A and μ. They are near those of a unit Gaussian, and so float32 serves.
"""

import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels import triangles
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.kmeans import WARPS, kmeans, least_of_components, sum_of_points, tile_axes, tile_sizes
from saliency_torch.ops.kernels.lab import load_three, store_three
from saliency_torch.ops.kernels.launch import kernel, launch

_LEAST_MASS = tl.constexpr(1e-30)
_LOG2_E = tl.constexpr(1.4426950408889634)


@triton.jit
def _moments(lab, labels, stride, seen, component, offset, components, mass, mean, whiten):
    """The mass, Σu and Σuuᵀ of the first `seen` points: shared out by their `labels`, or else by their posteriors."""
    peak = tl.log2(mass) + tl.log2(whiten[0] * whiten[2] * whiten[5])
    depth = tl.where(component < components, -peak, float("inf"))
    s = tl.zeros((component + offset).shape, tl.float32)
    s0, s1, s2, s00, s10, s11, s20, s21, s22 = s, s, s, s, s, s, s, s, s
    upcoming = load_three(lab + offset, stride, offset < seen)
    for start in tl.range(0, seen, offset.shape[1], loop_unroll_factor=2):
        point = start + offset
        x, y, z = upcoming
        upcoming = load_three(lab + point + offset.shape[1], stride, point + offset.shape[1] < seen)
        u0, u1, u2 = triangles.times_vector(whiten, x - mean[0], y - mean[1], z - mean[2])
        if labels is None:
            cost = depth + (0.5 * _LOG2_E) * (u0 * u0 + u1 * u1 + u2 * u2)
            odds = tl.exp2(least_of_components(cost) - cost)
            share = odds * tl.where(point < seen, 1 / tl.sum(tl.sum(odds, 0, keep_dims=True), 2, keep_dims=True), 0.0)
        else:
            share = (component == tl.load(labels + point, point < seen, -1)).to(tl.float32)
        w0, w1, w2 = share * u0, share * u1, share * u2
        s, s0, s1, s2 = s + share, s0 + w0, s1 + w1, s2 + w2
        s00, s10, s11 = s00 + w0 * u0, s10 + w1 * u0, s11 + w1 * u1
        s20, s21, s22 = s20 + w2 * u0, s21 + w2 * u1, s22 + w2 * u2
    first = sum_of_points(s0), sum_of_points(s1), sum_of_points(s2)
    upper_left = sum_of_points(s00), sum_of_points(s10), sum_of_points(s11)
    return sum_of_points(s), first, upper_left + (sum_of_points(s20), sum_of_points(s21), sum_of_points(s22))  # noqa: RUF005


@triton.jit
def _step(lab, labels, stride, seen, component, offset, components, mass, mean, whiten, floor):
    """The next mass, mean and whitening. A component with no points stays finite, at black."""
    mass, first, second = _moments(lab, labels, stride, seen, component, offset, components, mass, mean, whiten)
    alive = mass > _LEAST_MASS
    mass = tl.maximum(mass, _LEAST_MASS)
    per_point = tl.where(alive, 1 / mass, 0.0)
    m0, m1, m2 = first[0] * per_point, first[1] * per_point, first[2] * per_point
    floored = triangles.times_own_transpose(whiten)  # The floor, as it looks in u.
    covariance = (
        second[0] * per_point - m0 * m0 + floor * floored[0],
        second[1] * per_point - m1 * m0 + floor * floored[1],
        second[2] * per_point - m1 * m1 + floor * floored[2],
        second[3] * per_point - m2 * m0 + floor * floored[3],
        second[4] * per_point - m2 * m1 + floor * floored[4],
        second[5] * per_point - m2 * m2 + floor * floored[5],
    )
    least = floor * whiten[0] * whiten[0], floor * whiten[2] * whiten[2], floor * whiten[5] * whiten[5]
    dx, dy, dz = triangles.times_vector(triangles.inverse(whiten), m0, m1, m2)
    mean = tl.where(alive, mean[0] + dx, 0.0), tl.where(alive, mean[1] + dy, 0.0), tl.where(alive, mean[2] + dz, 0.0)
    return mass, mean, triangles.product(triangles.inverse(triangles.cholesky(covariance, least)), whiten)


@triton.jit
def _as_float64(m):
    upper_left = m[0].to(tl.float64), m[1].to(tl.float64), m[2].to(tl.float64)
    return upper_left + (m[3].to(tl.float64), m[4].to(tl.float64), m[5].to(tl.float64))  # noqa: RUF005


@kernel()
def _em(
    labs, labels, means, weights, covariances, points, subsample, components, steps, floor,
    OWN: tl.constexpr, POINTS: tl.constexpr, SHARED: tl.constexpr,
):  # fmt: skip
    """`means` holds the centres of k-means at first."""
    image = tl.program_id(0).to(tl.int64)
    lab = labs + image * 3 * points
    component, offset = tile_axes(OWN, POINTS, SHARED)
    entry, exists = image * components + component, component < components
    x, y, z = load_three(means + 3 * entry, 1, exists)
    mean = x.to(tl.float32), y.to(tl.float32), z.to(tl.float32)
    zero = tl.zeros(component.shape, tl.float32)
    mass, whiten = zero + 1, (zero + 1, zero, zero + 1, zero, zero, zero + 1)

    own_labels = labels + image * subsample
    mass, mean, whiten = _step(
        lab, own_labels, points, subsample, component, offset, components, mass, mean, whiten, floor
    )
    for step in range(steps):
        seen = tl.where(4 * (step + 1) > 3 * steps, points, subsample)
        mass, mean, whiten = _step(lab, None, points, seen, component, offset, components, mass, mean, whiten, floor)

    tl.store(weights + entry, mass.to(tl.float64) / points, exists)
    store_three(means + 3 * entry, 1, mean, exists)
    c = triangles.times_own_transpose(triangles.inverse(_as_float64(whiten)))
    store_three(covariances + 9 * entry, 1, (c[0], c[1], c[3]), exists)
    store_three(covariances + 9 * entry + 3, 1, (c[1], c[2], c[4]), exists)
    store_three(covariances + 9 * entry + 6, 1, (c[3], c[4], c[5]), exists)


def _fit(colours: Tensor, *, components: int, steps: int, covariance_floor: float) -> tuple[Tensor, Tensor, Tensor]:
    count, _, points = colours.shape
    lab, means, labels = kmeans(colours, components)
    weights, covariances = means.new_empty(count, components), means.new_empty(count, components, 3, 3)
    sizes = (points, labels.shape[1], components, steps, float(covariance_floor))
    launch(_em, count, lab, labels, means, weights, covariances, *sizes, warps=WARPS, **tile_sizes(components))
    return weights, means, covariances


fit_colours = Form(_fit)
