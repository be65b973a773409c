"""Kernels inside `torch.compile`, as one custom operator for each direction.

This module is imported only while compiling: a custom operator takes longer to call than a kernel to launch.
"""

import ast
import functools
from typing import Any

import torch
from torch import Tensor

from saliency_torch.ops.kernels.choice import OPS, Op
from saliency_torch.ops.kernels.forms import Settings, as_tuple
from saliency_torch.ops.kernels.tensors import has_memory, needs_gradient


@functools.cache
def _settings(text: str) -> Settings:
    return dict(ast.literal_eval(text))


def _outputs(name: str, settings: str, tensors: list[Tensor]) -> list[Tensor]:
    return [x.contiguous() for x in as_tuple(OPS[name].load_kernel().forward(*tensors, **_settings(settings)))]


_forward = torch.library.custom_op("saliency_torch::forward", _outputs, mutates_args=())


@_forward.register_fake
def _output_shapes(name: str, settings: str, tensors: list[Tensor]) -> list[Tensor]:
    stand_ins = [torch.empty([int(n) for n in x.shape], dtype=x.dtype, device="meta") for x in tensors]
    return [tensors[0].new_empty(x.shape, dtype=x.dtype) for x in _outputs(name, settings, stand_ins)]


@torch.library.custom_op("saliency_torch::backward", mutates_args=())
def _backward(name: str, settings: str, grad: Tensor, saved: list[Tensor], wanted: list[int]) -> list[Tensor]:
    op = OPS[name]
    if op.transpose is not None:
        return [op.transpose(grad, **_settings(settings)).contiguous()]
    backward = op.load_kernel().backward
    assert backward is not None
    found = dict(enumerate(backward(grad, *saved, **_settings(settings))))
    results = []
    for i in wanted:
        gradient = found.get(i)
        if gradient is None:
            gradient = torch.zeros_like(saved[i])
        if gradient.data_ptr() == grad.data_ptr():  # An operator may not return its own argument.
            gradient = gradient.clone()
        results.append(gradient.contiguous())
    return results


@_backward.register_fake
def _gradient_shapes(name: str, settings: str, grad: Tensor, saved: list[Tensor], wanted: list[int]) -> list[Tensor]:
    return [saved[i].new_empty(saved[i].shape) for i in wanted]


def _save(ctx: Any, inputs: tuple[str, str, list[Tensor]], output: list[Tensor]) -> None:
    ctx.name, ctx.settings, tensors = inputs
    ctx.count = len(tensors)
    ctx.wanted = [i for i, x in enumerate(tensors) if x.requires_grad]
    ctx.save_for_backward(*tensors, *output[1:])
    ctx.mark_non_differentiable(*output[1:])


def _gradients(ctx: Any, grads: list[Tensor]) -> tuple[None, None, list[Tensor | None]]:
    gradients = _backward(ctx.name, ctx.settings, grads[0], list(ctx.saved_tensors), ctx.wanted)
    found = dict(zip(ctx.wanted, gradients, strict=True))
    return None, None, [found.get(i) for i in range(ctx.count)]


_forward.register_autograd(_gradients, setup_context=_save)


@torch.compiler.assume_constant_result
def _kernel_is_usable(name: str, device: torch.device, tracked: bool) -> bool:
    # An exported graph must stand without this package, and `torch.func` cannot see through an operator.
    if torch.compiler.is_exporting() or not has_memory(torch.empty(0)):
        return False
    kernel = OPS[name].kernel_on(device, tracked)
    return kernel is not None and not kernel.autograd_follows


@torch.compiler.assume_constant_result
def _as_text(settings: tuple[tuple[str, Any], ...]) -> str:
    return repr(settings)


def call_in_graph(op: Op, tensors: tuple[Tensor, ...], settings: Settings) -> Any:
    """Put the op's kernel into the graph that is being traced, or else its definition."""
    if not _kernel_is_usable(op.name, tensors[0].device, needs_gradient(*tensors)):
        return op.definition(*tensors, **settings)
    outputs = _forward(op.name, _as_text(tuple(settings.items())), list(tensors))
    return outputs[0] if len(outputs) == 1 else tuple(outputs)
