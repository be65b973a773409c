"""Comparing a form of an op with its definition."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from saliency_torch.ops.kernels.forms import Call, Form, as_tuple, definition_gradients

Draw = Callable[..., Tensor]

TOLERANCE = 1e-3
"""As a share of a result's largest value. Rounding stays far below it, and a fault far above."""


def seeded_draw(seed: int = 0) -> Draw:
    """`draw(*shape)`, which gives float32 numbers in 0–1 and leaves torch's own generator alone."""
    generator = torch.Generator("cpu").manual_seed(seed)
    return lambda *shape: torch.rand(shape, generator=generator, dtype=torch.float32, device="cpu")


def draw_example(example: Callable[[Draw], Call]) -> Call:
    """An op's example, which is the same every time."""
    return example(seeded_draw())


def _require_close(got: Tensor, expected: Tensor, what: str, tolerance: float) -> None:
    if got.shape != expected.shape:
        raise ArithmeticError(f"its {what} has shape {tuple(got.shape)}, not {tuple(expected.shape)}")
    got, expected = got.detach().cpu().double(), expected.detach().double()
    largest = expected.nan_to_num(0, 0, 0).abs().max().item()
    if not torch.allclose(got, expected, rtol=0, atol=tolerance * largest + 1e-12, equal_nan=True):
        gap = (got - expected).abs().max().item()
        raise ArithmeticError(f"its {what} differs from the definition's by {gap:.3g}, in values up to {largest:.3g}")


def compare(
    definition: Callable[..., Any],
    form: Form,
    arguments: Call,
    device: torch.device,
    with_gradient: bool,
    tolerance: float = TOLERANCE,
) -> None:
    """Raise unless `form` on `device` gives what the definition gives in float64 on the CPU."""
    tensors, settings = arguments
    placed = [x.to(device) for x in tensors]
    exact = [x.detach().double().requires_grad_() if x.is_floating_point() else x for x in tensors]
    outputs = as_tuple(form.forward(*placed, **settings))
    with torch.no_grad():
        expected = as_tuple(definition(*exact, **settings))
    for got, value in zip(outputs, expected, strict=True):
        _require_close(got, value, "result", tolerance)
    if not with_gradient or form.backward is None:
        return

    grad = (seeded_draw(1)(*outputs[0].shape) - 0.3).to(outputs[0].dtype)
    gradients = list(form.backward(grad.to(device), *placed, *outputs[1:], **settings))
    gradients += [None] * (len(tensors) - len(gradients))
    expected_gradients = definition_gradients(definition, grad.to(expected[0].dtype), Call(tuple(exact), settings))
    for gradient, true_gradient in zip(gradients, expected_gradients, strict=True):
        if true_gradient is not None:
            given = torch.zeros_like(true_gradient) if gradient is None else gradient
            _require_close(given, true_gradient, "gradient", tolerance)
