"""RGB to Lab to posteriors in one pass. A tile is `(components, pixels)`, and a thread has all of a pixel's."""

import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels import triangles
from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.lab import load_three, rgb_gradient, rgb_to_lab, store_three
from saliency_torch.ops.kernels.launch import blocks, item_and_block, kernel, launch, power_of_two


@kernel()
def _whiten(weights, means, covariances, out, components, BLOCK: tl.constexpr):
    _, component, exists = item_and_block(components, BLOCK)
    component = tl.minimum(component, components - 1)
    c = covariances + 9 * component
    covariance = tl.load(c), tl.load(c + 3), tl.load(c + 4), tl.load(c + 6), tl.load(c + 7), tl.load(c + 8)
    a = triangles.inverse(triangles.cholesky(covariance, (0.0, 0.0, 0.0)))
    x, y, z = load_three(means + 3 * component, 1, exists)
    shift = triangles.times_vector(a, -x, -y, -z)
    target, zero = out + 16 * component, tl.zeros_like(x)
    store_three(target, 1, (a[0], zero, zero), exists)
    store_three(target + 4, 1, (a[1], a[2], zero), exists)
    store_three(target + 8, 1, (a[3], a[4], a[5]), exists)
    store_three(target + 12, 1, (zero, zero, zero), exists)
    store_three(target + 3, 4, shift, exists)
    tl.store(target + 15, tl.log(tl.load(weights + component) * a[0] * a[2] * a[5]), exists)


def _whitening(weights: Tensor, means: Tensor, covariances: Tensor) -> Tensor:
    out, components = weights.new_empty(*weights.shape, 4, 4), weights.numel()
    inputs = (weights.contiguous(), means.contiguous(), covariances.contiguous())
    launch(_whiten, blocks(components, 32), *inputs, out, components, BLOCK=32, warps=1)
    return out


whitening = Form(_whitening)


@triton.jit
def load_mixture(mixtures, image, components, PADDED: tl.constexpr):
    """Each component's whitening triangle, shift and log peak, as columns. Padding has no weight."""
    component = tl.arange(0, PADDED)[:, None]
    exists = component < components
    m = mixtures + 16 * (image * components + tl.minimum(component, components - 1))
    triangle = tl.load(m), tl.load(m + 4), tl.load(m + 5), tl.load(m + 8), tl.load(m + 9), tl.load(m + 10)
    shift = tl.load(m + 3), tl.load(m + 7), tl.load(m + 11)
    return triangle, shift, tl.where(exists, tl.load(m + 15), float("-inf"))


@triton.jit
def _whitened(rgb, mixture):
    lightness, a, b = rgb_to_lab(rgb[0], rgb[1], rgb[2])
    lightness, a, b = lightness[None, :], a[None, :], b[None, :]
    m, shift, _ = mixture
    u1 = shift[1] + m[1] * lightness + m[2] * a
    return shift[0] + m[0] * lightness, u1, shift[2] + m[3] * lightness + m[4] * a + m[5] * b


@triton.jit
def _log_joints(rgb, mixture):
    u0, u1, u2 = _whitened(rgb, mixture)
    return mixture[2] - 0.5 * (u0 * u0 + u1 * u1 + u2 * u2)


@triton.jit
def posterior_tile(rgb, mixture):
    log_joints = _log_joints(rgb, mixture)
    odds = tl.exp(log_joints - tl.max(log_joints, 0)[None, :])
    return odds * (1 / tl.sum(odds, 0))[None, :]


@triton.jit
def pixel_gradient(rgb, mixture, grad):
    """The gradient of red, green and blue, from that of the posteriors."""
    posterior, m = posterior_tile(rgb, mixture), mixture[0]
    u0, u1, u2 = _whitened(rgb, mixture)
    pull = posterior * (tl.sum(posterior * grad, 0)[None, :] - grad)
    to_lightness = tl.sum(pull * (m[0] * u0 + m[1] * u1 + m[3] * u2), 0)
    to_a, to_b = tl.sum(pull * (m[2] * u1 + m[4] * u2), 0), tl.sum(pull * (m[5] * u2), 0)
    return rgb_gradient(rgb[0], rgb[1], rgb[2], to_lightness, to_a, to_b)


@kernel("images", "out", "pixels")
def _assign(images, mixtures, out, pixels, components, PADDED: tl.constexpr, BLOCK: tl.constexpr, LABELS: tl.constexpr):
    image, pixel, inside = item_and_block(pixels, BLOCK)
    rgb = load_three(images + image * 3 * pixels + pixel, pixels, inside)
    mixture = load_mixture(mixtures, image, components, PADDED)
    if LABELS:
        tl.store(out + image * pixels + pixel, tl.argmax(_log_joints(rgb, mixture), 0).to(tl.float32), inside)
    else:
        component = tl.arange(0, PADDED)[:, None]
        target = out + (image * components + component) * pixels + pixel[None, :]
        tl.store(target, posterior_tile(rgb, mixture), (component < components) & inside[None, :])


@kernel()
def _gradient(images, mixtures, grad, out, pixels, components, PADDED: tl.constexpr, BLOCK: tl.constexpr):
    image, pixel, inside = item_and_block(pixels, BLOCK)
    rgb = load_three(images + image * 3 * pixels + pixel, pixels, inside)
    component = tl.arange(0, PADDED)[:, None]
    source = grad + (image * components + component) * pixels + pixel[None, :]
    given = tl.load(source, (component < components) & inside[None, :], 0.0)
    gradient = pixel_gradient(rgb, load_mixture(mixtures, image, components, PADDED), given)
    store_three(out + image * 3 * pixels + pixel, pixels, gradient, inside)


def _run_assign(images: Tensor, mixture: Tensor, labels: bool) -> Tensor:
    (count, _, height, width), components = images.shape, mixture.shape[1]
    out = images.new_empty(count, 1 if labels else components, height, width)
    sizes = {"PADDED": power_of_two(components), "BLOCK": 512 if components <= 16 else 256}
    arguments = (images.contiguous(), mixture.contiguous(), out, height * width, components)
    launch(_assign, count * blocks(height * width, sizes["BLOCK"]), *arguments, LABELS=labels, **sizes)
    return out


def _backward(grad: Tensor, images: Tensor, mixture: Tensor) -> tuple[Tensor]:
    (count, _, height, width), components = images.shape, mixture.shape[1]
    out = images.new_empty(images.shape)
    arguments = (images.contiguous(), mixture.contiguous(), grad.contiguous(), out, height * width, components)
    launch(_gradient, count * blocks(height * width, 128), *arguments, PADDED=power_of_two(components), BLOCK=128)
    return (out,)


posteriors = Form(lambda images, mixture: _run_assign(images, mixture, labels=False), _backward)
likeliest_components = Form(lambda images, mixture: _run_assign(images, mixture, labels=True))
