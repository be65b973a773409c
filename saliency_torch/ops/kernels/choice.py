"""The one place that chooses between an op's definition, its Triton form and its CPU short cut."""

import functools
import importlib
import importlib.util
import os
import threading
import warnings
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from torch import Tensor

from saliency_torch.ops.kernels.forms import Call, Form, Gradients, Settings, WithBackward, WithTranspose
from saliency_torch.ops.kernels.tensors import is_plain, needs_gradient
from saliency_torch.ops.kernels.trial import Draw, compare, draw_example

KERNEL_DEVICES = ("cuda", "meta", "cpu") if os.environ.get("TRITON_INTERPRET") == "1" else ("cuda", "meta")
"""Meta tensors take a GPU's path without launching anything. Triton's interpreter runs kernels on the CPU."""

OPS: dict[str, "Op"] = {}
"""Every op that has a kernel, by name."""

_causes_reported: set[str] = set()


class Op:
    """A tensor function with several forms. See `op`."""

    def __init__(
        self,
        definition: Callable[..., Any],
        kernel: str | None = None,
        example: Callable[[Draw], Call] | None = None,
        suits: Callable[..., bool] | None = None,
        transpose: Callable[..., Tensor] | None = None,
        dtype: torch.dtype = torch.float32,
    ) -> None:
        self.definition, self.name = definition, definition.__name__.lstrip("_")
        self.kernel, self.example, self.suits, self.dtype = kernel, example, suits, dtype
        self.transpose = transpose
        self.cpu_form: Form | None = None
        self.verdicts: dict[tuple[torch.device, bool], Form | None] = {}
        self._trial_lock = threading.Lock()
        self.__doc__ = definition.__doc__
        if kernel is not None:
            OPS[self.name] = self

    def short_cut(
        self, backward: Callable[..., Gradients] | None = None, autograd_follows: bool = False, any_device: bool = False
    ) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
        """Decorate the op's quicker form for the CPU. The arguments are those of `Form`."""

        def register(forward: Callable[..., Any]) -> Callable[..., Any]:
            self.cpu_form = Form(forward, backward, autograd_follows, any_device)
            return forward

        return register

    def __call__(self, *tensors: Tensor, **settings: Any) -> Any:
        if torch.compiler.is_dynamo_compiling() and self._fits_kernel(tensors, settings):
            from saliency_torch.ops.kernels.compiled import call_in_graph

            return call_in_graph(self, tensors, settings)
        if not all(is_plain(x) for x in tensors):
            return self.definition(*tensors, **settings)

        tracked = needs_gradient(*tensors)
        form = self._choose(tensors, settings, tracked)
        if tracked and self.transpose is not None:
            return WithTranspose.apply(form.forward, self.transpose, settings, *tensors)
        if tracked and form.backward is not None:
            outputs = WithBackward.apply(form, self.definition, settings, *tensors)
            return outputs[0] if len(outputs) == 1 else outputs
        return form.forward(*tensors, **settings)

    def _fits_kernel(self, tensors: tuple[Tensor, ...], settings: Settings) -> bool:
        first = tensors[0]
        if self.kernel is None or first.dtype != self.dtype or first.device.type not in KERNEL_DEVICES:
            return False
        if any(x.numel() == 0 or x.device != first.device for x in tensors):
            return False
        return self.suits is None or self.suits(*tensors, **settings)

    def _serves(self, form: Form, tracked: bool) -> bool:
        return not tracked or form.backward is not None or form.autograd_follows or self.transpose is not None

    def _choose(self, tensors: tuple[Tensor, ...], settings: Settings, tracked: bool) -> Form:
        if self._fits_kernel(tensors, settings) and (kernel := self.kernel_on(tensors[0].device, tracked)):
            return kernel
        short_cut = self.cpu_form
        if short_cut and (tensors[0].is_cpu or short_cut.any_device) and self._serves(short_cut, tracked):
            return short_cut
        return Form(self.definition)

    def load_kernel(self) -> Form:
        """The Triton form, untried."""
        return getattr(importlib.import_module(f"saliency_torch.ops.kernels.{self.kernel}"), self.name)

    def kernel_on(self, device: torch.device, tracked: bool) -> Form | None:
        """The Triton form, if it equals the definition on this device; with its gradient, if `tracked`."""
        key = (device, tracked)
        if key not in self.verdicts:
            with self._trial_lock:
                if key not in self.verdicts:
                    self.verdicts[key] = self._try_kernel(device, tracked)
        return self.verdicts[key]

    def _try_kernel(self, device: torch.device, tracked: bool) -> Form | None:
        if device.type == "meta" and importlib.util.find_spec("triton") is None:
            return None
        try:
            kernel = self.load_kernel()
            if not self._serves(kernel, tracked):
                return None
            if device.type != "meta":
                # A new thread is free of the caller's grad mode, autocast and checkpointing hooks.
                with ThreadPoolExecutor(1) as thread:
                    thread.submit(self._compare, kernel, device, tracked).result()
        except Exception as error:  # Triton fails in many ways: not installed, no C compiler, an old GPU.
            _warn_once(self.name, device, error)
            return None
        return kernel

    def _compare(self, kernel: Form, device: torch.device, tracked: bool) -> None:
        assert self.example is not None
        compare(self.definition, kernel, draw_example(self.example), device, tracked)


def _warn_once(name: str, device: torch.device, error: Exception) -> None:
    """A cause that stops every kernel, such as a missing compiler, is told once for all of them."""
    cause = f"{type(error).__name__}: {error}"
    if cause not in _causes_reported:
        _causes_reported.add(cause)
        warnings.warn(f"Plain torch, which is slower, replaces the {name} kernel on {device}. {cause}", stacklevel=2)


def op(
    kernel: str | None = None,
    example: Callable[[Draw], Call] | None = None,
    suits: Callable[..., bool] | None = None,
    transpose: Callable[..., Tensor] | None = None,
    dtype: torch.dtype = torch.float32,
) -> Callable[[Callable[..., Any]], Op]:
    """Decorate an op's definition: plain torch that any device, derivative or compiler can follow.

    An op takes tensors by position and plain settings by keyword. It returns a tensor, or a tuple of
    tensors of which only the first has a gradient.

    Args:
        kernel: the module in this package that holds a `Form` of the op's name, less any leading underscore.
        example: makes small arguments from `draw(*shape)`, which gives seeded numbers in 0–1. The kernel is
            compared with the definition on them when a device first uses it.
        suits: takes the op's arguments, and says whether they are within the kernel's limits.
        transpose: for a linear op of one tensor, `transpose(grad, **settings)`. It is every form's backward pass.
        dtype: that of the first tensor, for the kernel to apply.
    """
    return functools.partial(Op, kernel=kernel, example=example, suits=suits, transpose=transpose, dtype=dtype)
