"""Assigning pixels to the components of a colour mixture.

A colour is whitened for each component, which is accurate in float32.
"""

import math
from collections.abc import Iterator

import torch
import torch.nn.functional as F
from torch import Tensor

from saliency_torch.ops.color import LAB, lab_roots, mix_channels
from saliency_torch.ops.gmm import MOST_COMPONENTS, Mixture
from saliency_torch.ops.kernels import call, op
from saliency_torch.ops.kernels.forms import Call
from saliency_torch.ops.kernels.trial import Draw
from saliency_torch.ops.pieces import join, piece_length
from saliency_torch.ops.row_sums import mix_rows

_LOG2_E = math.log2(math.e)


def example_mixture(draw: Draw, count: int = 2, components: int = 3) -> Mixture:
    """Wide, overlapping components, to try kernels with."""
    factors = 20 * draw(count, components, 3, 3).double()
    means = 60 * draw(count, components, 3).double() - torch.tensor([-20, 30, 30])
    weights = draw(count, components).double() + 0.1
    covariances = factors @ factors.mT + 200 * torch.eye(3)
    return Mixture(weights, means, covariances)


@op(kernel="posteriors", example=lambda draw: call(*example_mixture(draw)), dtype=torch.float64)
def whitening(weights: Tensor, means: Tensor, covariances: Tensor) -> Tensor:
    """A mixture in the form that the other functions here take: `(B, K, 4, 4)`.

    A component's first three rows are the lower-triangular affine map that whitens (L, a, b, 1). Its last
    entry is log(weight × peak density), less a constant, and the rest of that row is zero.
    """
    identity = torch.eye(3, dtype=means.dtype, device=means.device).expand_as(covariances)
    centring = torch.cat([identity, -means[..., None]], -1)
    factors = torch.linalg.cholesky_ex(covariances).L
    maps = torch.linalg.solve_triangular(factors, centring, upper=False)
    determinants = maps.diagonal(dim1=2, dim2=3).prod(-1)
    peaks = (weights * determinants).log()
    last_rows = F.pad(peaks[..., None, None], (3, 0))
    return torch.cat([maps, last_rows], 2)


def _log_joints(roots: Tensor, maps: Tensor, peaks: Tensor) -> Tensor:
    """log(weight × density) `(B, K, N)` of the `lab_roots` `(B, 3, N)`, less a constant."""
    with_ones = F.pad(roots, (0, 0, 0, 1), value=1)
    first, *others = mix_rows(with_ones, maps).chunk(3, 1)
    total = torch.addcmul(peaks, first, first, value=-0.5)
    for axis in others:
        total.addcmul_(axis, axis, value=-0.5)
    return total


def _maps_from_roots(mixture: Tensor) -> Tensor:
    """The whitening maps `(B, 3 × K, 4)`, axis by axis, made to take `lab_roots`. That spares the pixels a pass."""
    from_lab = mixture[:, :, :3].transpose(1, 2).flatten(1, 2)
    linear = from_lab[..., :3]
    shift = from_lab[..., 3:]
    lab_transposed = tuple(zip(*LAB, strict=True))
    from_roots = mix_channels(linear.mT, lab_transposed).mT
    return torch.cat([from_roots, shift], 2)


def _log_joint_strips(images: Tensor, mixture: Tensor) -> Iterator[Tensor]:
    """`_log_joints` `(B × rows, K, W)` of some rows of the images at a time.

    With rows outermost, each of the CPU's threads keeps the same pixels from one operation to the next.
    """
    mixture = mixture.detach()
    maps = _maps_from_roots(mixture)
    peaks = mixture[:, :, 3, 3:]

    count, _, _, width = images.shape
    bytes_per_pixel = 64 + 20 * mixture.shape[1]
    step = piece_length(images, count * width * bytes_per_pixel)
    for strip in images.transpose(1, 2).split(step, 1):
        rows = strip.shape[1]
        roots = lab_roots(strip.flatten(0, 1))
        yield _log_joints(roots, maps.repeat_interleave(rows, 0), peaks.repeat_interleave(rows, 0))


@op()
def _softmax_(log_joints: Tensor) -> Tensor:
    """The softmax over axis 1. `log_joints` may be overwritten."""
    return log_joints.softmax(1)


@_softmax_.short_cut()
def _softmax_without_denormals_(log_joints: Tensor) -> Tensor:
    """Far components are held at 10⁻¹⁸, because denormal numbers make the CPU's softmax twice as slow."""
    offset = log_joints.amax(1, keepdim=True).mul_(-_LOG2_E)
    log2_odds = torch.add(offset, log_joints, alpha=_LOG2_E, out=log_joints)
    odds = log2_odds.clamp_(min=-60).exp2_()
    return odds.mul_(odds.sum(1, keepdim=True).reciprocal_())


def posterior_strips(images: Tensor, mixture: Tensor) -> Iterator[Tensor]:
    """The posteriors `(B, rows, K, W)` of some rows of the images at a time."""
    for strip in _log_joint_strips(images, mixture):
        yield _softmax_(strip).unflatten(0, (len(images), -1))


def example_pixels(draw: Draw, **settings: bool) -> Call:
    """Small images and their mixtures, to try kernels with."""
    images = draw(2, 3, 6, 8)
    mixture = whitening.definition(*example_mixture(draw))
    return call(images, mixture.float(), **settings)


def fits_registers(images: Tensor, mixture: Tensor, **_: bool) -> bool:
    """Whether the kernels can hold the mixture."""
    return mixture.shape[1] <= MOST_COMPONENTS


@op(kernel="posteriors", example=example_pixels, suits=fits_registers)
def posteriors(images: Tensor, mixture: Tensor) -> Tensor:
    """Each pixel's posterior `(B, K, H, W)` in its image's `whitening`, which gets no gradient."""
    strips = (strip.transpose(1, 2) for strip in posterior_strips(images, mixture))
    return join(strips, images.shape[2], 2).contiguous()


def _first_highest(log_joints: Tensor) -> Tensor:
    """`argmax` over axis 1, as floats, in a fifth of its time on the CPU. `log_joints` is overwritten."""
    components = log_joints.shape[1]
    countdown = torch.arange(components, 0, -1, dtype=log_joints.dtype, device=log_joints.device)
    is_highest = log_joints.eq_(log_joints.amax(1, keepdim=True))
    return components - is_highest.mul_(countdown[:, None]).amax(1)


@op(kernel="posteriors", example=example_pixels, suits=fits_registers)
def likeliest_components(images: Tensor, mixture: Tensor) -> Tensor:
    """Each pixel's likeliest component, as floats `(B, 1, H, W)`."""
    strips = _log_joint_strips(images, mixture)
    labels = (_first_highest(strip).unflatten(0, (len(images), -1)) for strip in strips)
    return join(labels, images.shape[2], dim=1)[:, None]
