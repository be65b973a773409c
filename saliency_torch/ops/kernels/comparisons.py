"""CC, SIM and KL: each is a sum over pixels of a function of two normalised maps."""

import functools

import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.launch import item_and_part, kernel, launch
from saliency_torch.ops.kernels.normalised import (
    BLOCK,
    DISTRIBUTION,
    PARTS,
    STANDARD,
    normalise,
    pixel_gradient,
    scaling_of,
    summarise,
)

_CORRELATION, _OVERLAP, _DIVERGENCE = tl.constexpr(0), tl.constexpr(1), tl.constexpr(2)


@triton.jit
def _term(p, q, length, epsilon, metric):
    """A pixel's part of the score, and its slopes in `p` and in `q`."""
    if metric == _CORRELATION:
        term, by_p, by_q = p * q / length, q / length, p / length
    elif metric == _OVERLAP:
        term = tl.minimum(p, q, propagate_nan=tl.PropagateNan.ALL)
        by_p = tl.where(p == q, 0.5, (p < q).to(tl.float32))
        by_q = 1 - by_p
    else:
        ratio = q / (p + epsilon)
        logarithm, damping = tl.log(ratio + epsilon), ratio / (ratio + epsilon)
        term, by_p, by_q = q * logarithm, -ratio * damping, logarithm + damping
    return term, by_p, by_q


@kernel()
def _sums(
    maps, targets, map_summaries, target_summaries, length, parts, target_count, epsilon, metric, way, out,
    SLOPES: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    """Each part's score; or, with `SLOPES`, its Σ slope and Σ slope × value for the map and for the target."""
    item, part = item_and_part(parts)
    target = item % target_count
    map_scaling = scaling_of(map_summaries, item, parts, way)
    target_scaling = scaling_of(target_summaries, target, parts, way)
    zeros = tl.zeros((BLOCK,), tl.float32)
    score, p_total, p_moment, q_total, q_moment = zeros, zeros, zeros, zeros, zeros
    for start in range(part * BLOCK, length, parts * BLOCK):
        pixel = start + tl.arange(0, BLOCK)
        inside = pixel < length
        p = normalise(tl.load(maps + item * length + pixel, inside, map_scaling[0]), map_scaling)
        q = normalise(tl.load(targets + target * length + pixel, inside, target_scaling[0]), target_scaling)
        term, by_p, by_q = _term(p, q, length, epsilon, metric)
        if SLOPES:
            by_p, by_q = tl.where(inside, by_p, 0.0), tl.where(inside, by_q, 0.0)
            p_total += by_p
            p_moment += by_p * p
            q_total += by_q
            q_moment += by_q * q
        else:
            score += tl.where(inside, term, 0.0)
    if SLOPES:
        sums = out + item * 4 * parts + part
        tl.store(sums, tl.sum(p_total))
        tl.store(sums + parts, tl.sum(p_moment))
        tl.store(sums + 2 * parts, tl.sum(q_total))
        tl.store(sums + 3 * parts, tl.sum(q_moment))
    else:
        tl.store(out + item * parts + part, tl.sum(score))


@kernel()
def _gradients(
    maps, targets, map_summaries, target_summaries, length, parts, target_count, epsilon, metric, way,
    slope_sums, grad, map_out, target_out, PARTS: tl.constexpr, BLOCK: tl.constexpr,
):  # fmt: skip
    item, part = item_and_part(parts)
    target = item % target_count
    map_scaling = scaling_of(map_summaries, item, parts, way)
    target_scaling = scaling_of(target_summaries, target, parts, way)
    sums, is_part = slope_sums + item * 4 * parts + tl.arange(0, PARTS), tl.arange(0, PARTS) < parts
    p_total = tl.sum(tl.load(sums, is_part, 0.0))
    p_moment = tl.sum(tl.load(sums + parts, is_part, 0.0))
    q_total = tl.sum(tl.load(sums + 2 * parts, is_part, 0.0))
    q_moment = tl.sum(tl.load(sums + 3 * parts, is_part, 0.0))
    weight = tl.load(grad + item)
    for start in range(part * BLOCK, length, parts * BLOCK):
        pixel = start + tl.arange(0, BLOCK)
        inside = pixel < length
        x = tl.load(maps + item * length + pixel, inside, map_scaling[0])
        y = tl.load(targets + target * length + pixel, inside, target_scaling[0])
        _, by_p, by_q = _term(normalise(x, map_scaling), normalise(y, target_scaling), length, epsilon, metric)
        by_x = pixel_gradient(x, by_p, p_total, p_moment, map_scaling, way)
        by_y = pixel_gradient(y, by_q, q_total, q_moment, target_scaling, way)
        tl.store(map_out + item * length + pixel, weight * by_x, inside)
        tl.store(target_out + item * length + pixel, weight * by_y, inside)


def _arguments(metric: int, maps: Tensor, targets: Tensor, epsilon: float) -> tuple[tuple[Tensor | float, ...], int]:
    """What the kernels' arguments start with, and the number of a row's parts."""
    maps, targets = maps.contiguous(), targets.contiguous()
    summaries = summarise(maps), summarise(targets)
    parts = summaries[0].shape[2]
    way = STANDARD if metric == _CORRELATION.value else DISTRIBUTION
    return (maps, targets, *summaries, maps.shape[1], parts, targets.shape[0], epsilon, metric, way), parts


def _forward(metric: int, maps: Tensor, targets: Tensor, *, epsilon: float = 0.0) -> Tensor:
    arguments, parts = _arguments(metric, maps, targets, epsilon)
    scores = maps.new_empty(maps.shape[0], parts)
    launch(_sums, scores.numel(), *arguments, scores, SLOPES=False, BLOCK=BLOCK)
    return scores.sum(1)


def _backward(metric: int, grad: Tensor, maps: Tensor, targets: Tensor, *, epsilon: float = 0.0) -> tuple[Tensor, ...]:
    arguments, parts = _arguments(metric, maps, targets, epsilon)
    programs = maps.shape[0] * parts
    slope_sums = maps.new_empty(maps.shape[0], 4, parts)
    by_map, by_target = maps.new_empty(maps.shape), maps.new_empty(maps.shape)
    launch(_sums, programs, *arguments, slope_sums, SLOPES=True, BLOCK=BLOCK)
    launch(_gradients, programs, *arguments, slope_sums, grad.contiguous(), by_map, by_target, PARTS=PARTS, BLOCK=BLOCK)
    return by_map, by_target.sum_to_size(targets.shape)


def _form(metric: tl.constexpr) -> Form:
    return Form(functools.partial(_forward, metric.value), functools.partial(_backward, metric.value))


correlation, overlap, divergence = _form(_CORRELATION), _form(_OVERLAP), _form(_DIVERGENCE)
