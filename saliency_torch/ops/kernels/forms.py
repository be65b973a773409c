"""A faster form of an op, and how autograd goes through one."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from saliency_torch.ops.kernels.tensors import is_plain

Settings = dict[str, Any]
Gradients = Sequence[Tensor | None]


class Call(NamedTuple):
    """An op's arguments."""

    tensors: tuple[Tensor, ...]
    settings: Settings


def call(*tensors: Tensor, **settings: Any) -> Call:
    """Write down arguments as they would be passed."""
    return Call(tensors, settings)


class Form(NamedTuple):
    """Another way to compute an op.

    Attributes:
        forward: takes and returns what the definition does.
        backward: `backward(grad, *inputs, *further_outputs, **settings)` returns a tuple with the gradients
            of the leading inputs. `grad` is that of the first output.
        autograd_follows: `forward` is made of torch operations and needs no `backward`. A form with
            neither gives way to the definition when a gradient is needed.
        any_device: a short cut that also serves a GPU whose kernel cannot be used.
    """

    forward: Callable[..., Any]
    backward: Callable[..., Gradients] | None = None
    autograd_follows: bool = False
    any_device: bool = False


def as_tuple(outputs: Tensor | Sequence[Tensor]) -> tuple[Tensor, ...]:
    """An op's one or several outputs."""
    return (outputs,) if isinstance(outputs, Tensor) else tuple(outputs)


def definition_gradients(definition: Callable[..., Any], grad: Tensor, arguments: Call) -> Gradients:
    """The gradients of the inputs that require one, by autograd through the definition."""
    with torch.enable_grad():
        # A view for each input keeps their gradients apart, even if one was computed from another.
        inputs = [x.view_as(x) for x in arguments.tensors]
        output = as_tuple(definition(*inputs, **arguments.settings))[0]
    wanted = [x for x in inputs if x.requires_grad]
    found = iter(torch.autograd.grad(output, wanted, grad, create_graph=torch.is_grad_enabled(), allow_unused=True))
    return [next(found) if x.requires_grad else None for x in inputs]


class WithBackward(torch.autograd.Function):
    """Runs a form and its backward pass. Second derivatives and batched gradients come from the definition."""

    generate_vmap_rule = True

    @staticmethod
    def forward(form: Form, definition: Callable[..., Any], settings: Settings, *tensors: Tensor) -> tuple[Tensor, ...]:
        # Detached, because a result that is a view could not be changed in place.
        return tuple(x.detach() for x in as_tuple(form.forward(*tensors, **settings)))

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
        ctx.form, ctx.definition, ctx.settings, *tensors = inputs
        ctx.count = len(tensors)
        ctx.save_for_backward(*tensors, *output[1:])
        ctx.mark_non_differentiable(*output[1:])
        ctx.set_materialize_grads(False)

    @staticmethod
    def backward(ctx: Any, grad: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        saved = ctx.saved_tensors
        gradients: Gradients
        if grad is None:
            gradients = ()
        elif torch.is_grad_enabled() or not is_plain(grad):
            gradients = definition_gradients(ctx.definition, grad, Call(saved[: ctx.count], ctx.settings))
        else:
            gradients = ctx.form.backward(grad, *saved, **ctx.settings)
        missing = [None] * (ctx.count - len(gradients))
        return None, None, None, *gradients, *missing


class WithTranspose(torch.autograd.Function):
    """Runs a linear op of one tensor. Its gradient is its transpose, so nothing is kept for it."""

    generate_vmap_rule = True

    @staticmethod
    def forward(forward: Callable[..., Any], transpose: Callable[..., Any], settings: Settings, x: Tensor) -> Tensor:
        return forward(x, **settings).detach()

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
        _, ctx.transpose, ctx.settings, _ = inputs

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:  # type: ignore[override]
        return None, None, None, ctx.transpose(grad, **ctx.settings)
