"""The start of a colour mixture: Lab, k-means++ seeds and k-means. One program takes an image's subsample.

This is in float64, as its definition is, because rounding would change the choice of a seed and with it the
whole mixture. It sees a few thousand colours, whatever the image's size.
"""

import torch
import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops import gmm
from saliency_torch.ops.kernels.lab import load_three, rgb_to_lab, store_three
from saliency_torch.ops.kernels.launch import blocks, item_and_block, kernel, launch, power_of_two

_CANDIDATES, _STEPS = tl.constexpr(gmm.CANDIDATES), tl.constexpr(gmm.KMEANS_STEPS)

WARPS = 8
_COMPONENTS_A_THREAD = 4


def tile_sizes(components: int) -> dict[str, int]:
    """A tile `(OWN, POINTS, SHARED)`: each thread has a few components of its own, and neighbours share a point."""
    padded = power_of_two(max(components, _COMPONENTS_A_THREAD))
    shared = padded // _COMPONENTS_A_THREAD
    return {"OWN": _COMPONENTS_A_THREAD, "POINTS": 32 * WARPS // shared, "SHARED": shared}


@triton.jit
def tile_axes(OWN: tl.constexpr, POINTS: tl.constexpr, SHARED: tl.constexpr):
    """The numbers of a tile's components `(OWN, 1, SHARED)` and of its points `(1, POINTS, 1)`."""
    component = tl.arange(0, OWN)[:, None, None] * SHARED + tl.arange(0, SHARED)[None, None, :]
    return component, tl.arange(0, POINTS)[None, :, None]


@triton.jit
def least_of_components(tile):
    return tl.min(tl.min(tile, 0, keep_dims=True), 2, keep_dims=True)


@triton.jit
def sum_of_points(tile):
    return tl.sum(tile, 1, keep_dims=True)


@kernel()
def _to_lab(colours, exact, rounded, points, subsample, BLOCK: tl.constexpr):
    image, point, inside = item_and_block(points, BLOCK)
    red, green, blue = load_three(colours + image * 3 * points + point, points, inside)
    lab = rgb_to_lab(red.to(tl.float64), green.to(tl.float64), blue.to(tl.float64))
    store_three(exact + image * 3 * subsample + point, subsample, lab, point < subsample)
    store_three(rounded + image * 3 * points + point, points, lab, inside)


@triton.jit
def _squared_distance(point, other):
    dx, dy, dz = point[0] - other[0], point[1] - other[1], point[2] - other[2]
    return dx * dx + dy * dy + dz * dz


@kernel()
def _seed(labs, scratch, centres, points, components, BLOCK: tl.constexpr):
    """`scratch` holds each point's squared distance to its nearest seed."""
    image = tl.program_id(0).to(tl.int64)
    lab, nearest = labs + image * 3 * points, scratch + image * points
    candidate = tl.arange(0, _CANDIDATES)
    quantiles = (candidate.to(tl.float64) + 0.5) / _CANDIDATES
    far = tl.full((BLOCK,), 1e12, tl.float64)
    total = points.to(tl.float64) * 1e12
    chosen = 0
    for component in range(components):
        seed = load_three(lab + chosen, points, True)
        carried = tl.zeros((), tl.float64)
        below = tl.zeros((_CANDIDATES, BLOCK), tl.int32)
        for start in range(0, points, BLOCK):
            point = start + tl.arange(0, BLOCK)
            inside = point < points
            distance = far
            if component > 0:
                to_seed = _squared_distance(load_three(lab + point, points, inside), seed)
                distance = tl.minimum(tl.load(nearest + point, inside, 0.0), to_seed)
            tl.store(nearest + point, distance, inside)
            distance = tl.where(inside, distance, 0.0)
            cumulative = carried + tl.cumsum(distance, 0)
            below += (inside[None, :] & (cumulative[None, :] < (quantiles * total)[:, None])).to(tl.int32)
            carried += tl.sum(distance)
        drawn = tl.minimum(tl.sum(below, 1), points - 1)
        tl.debug_barrier()  # Threads read what others have stored.

        candidates = load_three(lab + drawn[:, None], points, True)
        costs = tl.zeros((_CANDIDATES, BLOCK), tl.float64)
        for start in range(0, points, BLOCK):
            point = (start + tl.arange(0, BLOCK))[None, :]
            to_candidate = _squared_distance(load_three(lab + point, points, point < points), candidates)
            costs += tl.minimum(tl.load(nearest + point, point < points, 0.0), to_candidate)
        cost = tl.sum(costs, 1)
        total = tl.min(cost)
        chosen = tl.min(tl.where(cost == total, drawn, points - 1))
        store_three(centres + (image * components + component) * 3, 1, load_three(lab + chosen, points, True), True)
        tl.debug_barrier()


@kernel()
def _cluster(labs, centres, labels, points, components, OWN: tl.constexpr, POINTS: tl.constexpr, SHARED: tl.constexpr):
    image = tl.program_id(0).to(tl.int64)
    component, offset = tile_axes(OWN, POINTS, SHARED)
    exists = component < components
    x, y, z = load_three(centres + (image * components + component) * 3, 1, exists)
    for _ in range(_STEPS):
        half_square = tl.where(exists, (x * x + y * y + z * z) / 2, float("inf"))
        sizes = tl.zeros((OWN, POINTS, SHARED), tl.int32)
        xs = tl.zeros((OWN, POINTS, SHARED), tl.float64)
        ys, zs = xs, xs
        for start in range(0, points, POINTS):
            point = start + offset
            px, py, pz = load_three(labs + image * 3 * points + point, points, point < points)
            cost = half_square - x * px - y * py - z * pz
            label = least_of_components(tl.where(cost == least_of_components(cost), component, components - 1))
            tl.store(labels + image * points + point, label, point < points)
            member = (component == label) & (point < points)
            sizes += member.to(tl.int32)
            xs, ys, zs = xs + tl.where(member, px, 0.0), ys + tl.where(member, py, 0.0), zs + tl.where(member, pz, 0.0)
        size = sum_of_points(sizes)
        x = tl.where(size > 0, sum_of_points(xs) / tl.maximum(size, 1), x)
        y = tl.where(size > 0, sum_of_points(ys) / tl.maximum(size, 1), y)
        z = tl.where(size > 0, sum_of_points(zs) / tl.maximum(size, 1), z)
    store_three(centres + (image * components + component) * 3, 1, (x, y, z), exists)


def kmeans(colours: Tensor, components: int) -> tuple[Tensor, Tensor, Tensor]:
    """The Lab `(B, 3, N)` of RGB colours, the clusters' centres `(B, K, 3)`, and the subsample's labels `(B, n)`."""
    count, _, points = colours.shape
    subsample = gmm.subsample_length(points)
    lab = colours.new_empty(count, 3, points)
    exact = colours.new_empty(count, 3, subsample, dtype=torch.float64)
    launch(_to_lab, count * blocks(points, 128), colours.contiguous(), exact, lab, points, subsample, BLOCK=128)

    centres, scratch = exact.new_empty(count, components, 3), exact.new_empty(count, subsample)
    launch(_seed, count, exact, scratch, centres, subsample, components, BLOCK=512, warps=16)
    labels = colours.new_empty(count, subsample, dtype=torch.int32)
    launch(_cluster, count, exact, centres, labels, subsample, components, warps=WARPS, **tile_sizes(components))
    return lab, centres, labels
