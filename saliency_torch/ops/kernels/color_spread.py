"""The colour spatial distribution without stored posteriors: one pass for their moments, and one for the map."""

import triton
import triton.language as tl
from torch import Tensor

from saliency_torch.ops.kernels.forms import Form
from saliency_torch.ops.kernels.lab import load_three, store_three
from saliency_torch.ops.kernels.launch import blocks, item_and_block, item_and_part, kernel, launch, power_of_two
from saliency_torch.ops.kernels.posteriors import load_mixture, pixel_gradient, posterior_tile

_PARTS = 128
"""An image's sums are taken in at most this many parts, which the next kernel adds up."""


@triton.jit
def _position(pixel, height, width):
    """From the centre, in units of the longer side, as rows of a tile."""
    scale = 1 / tl.maximum(height, width).to(tl.float32)
    y, x = (pixel // width + 0.5 - height / 2) * scale, (pixel % width + 0.5 - width / 2) * scale
    return y[None, :], x[None, :]


@kernel()
def _sum_parts(
    images, mixtures, grad, sums, height, width, components, parts,
    PADDED: tl.constexpr, BLOCK: tl.constexpr, CENTRAL: tl.constexpr,
):  # fmt: skip
    """Σ p × (1, y, x, y² + x², distance) for each part and component; or, given `grad`, Σ p × grad alone."""
    image, part = item_and_part(parts)
    pixels = height * width
    mixture = load_mixture(mixtures, image, components, PADDED)
    masses = tl.zeros((PADDED, BLOCK), tl.float32)
    ys, xs, squares, distances = masses, masses, masses, masses
    for block in range(part, tl.cdiv(pixels, BLOCK), parts):
        pixel = block * BLOCK + tl.arange(0, BLOCK)
        inside = pixel < pixels
        posterior = posterior_tile(load_three(images + image * 3 * pixels + pixel, pixels, inside), mixture)
        if grad is None:
            posterior *= inside.to(tl.float32)[None, :]
            y, x = _position(pixel, height, width)
            masses, ys, xs = masses + posterior, ys + posterior * y, xs + posterior * x
            squares += posterior * (y * y + x * x)
            if CENTRAL:
                distances += posterior * tl.sqrt(y * y + x * x)
        else:
            masses += posterior * tl.load(grad + image * pixels + pixel, inside, 0.0)[None, :]
    target = sums + (image * parts + part) * 5 * PADDED + tl.arange(0, PADDED)
    tl.store(target, tl.sum(masses, 1))
    if grad is None:
        store_three(target + PADDED, PADDED, (tl.sum(ys, 1), tl.sum(xs, 1), tl.sum(squares, 1)), True)
        tl.store(target + 4 * PADDED, tl.sum(distances, 1))


@triton.jit
def _total(sums, image, moment, parts, PARTS: tl.constexpr, PADDED: tl.constexpr):
    part = tl.arange(0, PARTS)[:, None]
    source = sums + ((image * parts + part) * 5 + moment) * PADDED + tl.arange(0, PADDED)[None, :]
    return tl.sum(tl.load(source, part < parts, 0.0).to(tl.float64), 0)


@triton.jit
def _one_minus_scaled(values, alive):
    """Also returns the divisor, which is infinite where the living components' values are all the same."""
    high = tl.max(tl.where(alive, values, 0.0))
    values = tl.where(alive, values, high)
    low = tl.min(values)
    divisor = tl.where(high - low > 1e-6, high - low, float("inf"))
    return 1 - (values - low) / divisor, divisor


@triton.jit
def _scaling_gradient(values, alive, grad):
    """That of `_one_minus_scaled`'s values. Those that tie for an extreme share its gradient."""
    result, divisor = _one_minus_scaled(values, alive)
    grad = tl.where(alive, grad, 0.0)
    is_low = (alive & (values == tl.min(tl.where(alive, values, float("inf"))))).to(tl.float32)
    is_high = (alive & (values == tl.max(tl.where(alive, values, 0.0)))).to(tl.float32)
    through_low = is_low * tl.sum(grad * result) / tl.maximum(tl.sum(is_low), 1.0)
    through_high = is_high * tl.sum(grad * (1 - result)) / tl.maximum(tl.sum(is_high), 1.0)
    return (through_low + through_high - grad) / divisor


@kernel()
def _describe(sums, spreads, weights, components, parts, PARTS: tl.constexpr, PADDED: tl.constexpr):
    """Each component's spread, and its weight in the map."""
    image = tl.program_id(0).to(tl.int64)
    component = tl.arange(0, PADDED)
    exists = component < components
    total = _total(sums, image, 0, parts, PARTS, PADDED)
    mass = tl.maximum(total, 0.25)
    y, x = _total(sums, image, 1, parts, PARTS, PADDED) / mass, _total(sums, image, 2, parts, PARTS, PADDED) / mass
    # The factor is 1 but where the mass was raised.
    variance = _total(sums, image, 3, parts, PARTS, PADDED) / mass - (2 - total / mass) * (y * y + x * x)
    variance, distance = variance.to(tl.float32), (_total(sums, image, 4, parts, PARTS, PADDED) / mass).to(tl.float32)
    spread = spreads + 5 * (image * components + component)
    store_three(spread, 1, (mass, y, x), exists)
    tl.store(spread + 3, variance, exists)
    tl.store(spread + 4, distance, exists)
    alive = mass.to(tl.float32) > 0.5
    weight = _one_minus_scaled(variance, alive)[0] * _one_minus_scaled(distance, alive)[0]
    tl.store(weights + image * PADDED + component, weight)


@kernel()
def _describe_gradient(sums, spreads, terms, components, parts, PARTS: tl.constexpr, PADDED: tl.constexpr):
    """The gradient of a posterior is grad × weight + c · (1, y, x, y² + x², distance). This writes the weight and c."""
    image = tl.program_id(0).to(tl.int64)
    component = tl.arange(0, PADDED)
    exists, spread = component < components, spreads + 5 * (image * components + component)
    mass, y, x = load_three(spread, 1, exists)
    variance, distance, alive = tl.load(spread + 3, exists, 0.0), tl.load(spread + 4, exists, 0.0), mass > 0.5
    gathered, central = _one_minus_scaled(variance, alive)[0], _one_minus_scaled(distance, alive)[0]
    to_weight = _total(sums, image, 0, parts, PARTS, PADDED).to(tl.float32)
    to_squares = _scaling_gradient(variance, alive, to_weight * central) / tl.maximum(mass, 0.25)
    to_distances = _scaling_gradient(distance, alive, to_weight * gathered) / tl.maximum(mass, 0.25)
    constant = to_squares * (y * y + x * x - variance) - to_distances * distance
    target = terms + image * 6 * PADDED + component
    store_three(target, PADDED, (gathered * central, constant, -2 * y * to_squares), True)
    store_three(target + 3 * PADDED, PADDED, (-2 * x * to_squares, to_squares, to_distances), True)


@kernel("images", "out", "pixels")
def _draw(images, mixtures, weights, out, pixels, components, PADDED: tl.constexpr, BLOCK: tl.constexpr):
    image, pixel, inside = item_and_block(pixels, BLOCK)
    rgb = load_three(images + image * 3 * pixels + pixel, pixels, inside)
    posterior = posterior_tile(rgb, load_mixture(mixtures, image, components, PADDED))
    weight = tl.load(weights + image * PADDED + tl.arange(0, PADDED)[:, None])
    tl.store(out + image * pixels + pixel, tl.sum(posterior * weight, 0), inside)


@kernel()
def _gradient(images, mixtures, terms, grad, out, height, width, components, PADDED: tl.constexpr, BLOCK: tl.constexpr):
    pixels = height * width
    image, pixel, inside = item_and_block(pixels, BLOCK)
    term = terms + image * 6 * PADDED + tl.arange(0, PADDED)[:, None]
    weight, constant, to_y = load_three(term, PADDED, True)
    to_x, to_square, to_distance = load_three(term + 3 * PADDED, PADDED, True)
    y, x = _position(pixel, height, width)
    to_posterior = weight * tl.load(grad + image * pixels + pixel, inside, 0.0)[None, :] + constant
    to_posterior += to_y * y + to_x * x + to_square * (y * y + x * x) + to_distance * tl.sqrt(y * y + x * x)
    rgb = load_three(images + image * 3 * pixels + pixel, pixels, inside)
    gradient = pixel_gradient(rgb, load_mixture(mixtures, image, components, PADDED), to_posterior)
    store_three(out + image * 3 * pixels + pixel, pixels, gradient, inside)


def _sums(images: Tensor, mixture: Tensor, grad: Tensor | None, central: bool) -> Tensor:
    (count, _, height, width), components = images.shape, mixture.shape[1]
    parts, padded = min(_PARTS, blocks(height * width, 8192)), power_of_two(components)
    sums = images.new_empty(count, parts, 5, padded)
    arguments = (images, mixture, grad, sums, height, width, components, parts)
    launch(_sum_parts, count * parts, *arguments, PADDED=padded, BLOCK=min(128, 1024 // padded), CENTRAL=central)
    return sums


def _forward(images: Tensor, mixture: Tensor, *, center_weighted: bool) -> tuple[Tensor, Tensor]:
    images, mixture = images.contiguous(), mixture.contiguous()
    (count, _, height, width), components = images.shape, mixture.shape[1]
    sums = _sums(images, mixture, None, center_weighted)
    _, parts, _, padded = sums.shape
    spreads, weights = images.new_empty(count, components, 5), images.new_empty(count, padded)
    launch(_describe, count, sums, spreads, weights, components, parts, PARTS=_PARTS, PADDED=padded)

    out, block = images.new_empty(count, 1, height, width), 512 if components <= 16 else 256
    arguments = (images, mixture, weights, out, height * width, components)
    launch(_draw, count * blocks(height * width, block), *arguments, PADDED=padded, BLOCK=block)
    return out, spreads


def _backward(
    grad: Tensor, images: Tensor, mixture: Tensor, spreads: Tensor, *, center_weighted: bool
) -> tuple[Tensor]:
    grad, images, mixture = grad.contiguous(), images.contiguous(), mixture.contiguous()
    (count, _, height, width), components = images.shape, mixture.shape[1]
    sums = _sums(images, mixture, grad, False)
    _, parts, _, padded = sums.shape
    terms = images.new_empty(count, 6, padded)
    launch(_describe_gradient, count, sums, spreads.contiguous(), terms, components, parts, PARTS=_PARTS, PADDED=padded)

    out, block = images.new_empty(images.shape), 256 if components <= 8 else 128
    arguments = (images, mixture, terms, grad, out, height, width, components)
    launch(_gradient, count * blocks(height * width, block), *arguments, PADDED=padded, BLOCK=block)
    return (out,)


gathered_colours = Form(_forward, _backward)
