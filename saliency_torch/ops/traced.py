"""What `torch.compile` may take as a constant. Importing this loads the compiler, so only tracing does it."""

from collections.abc import Callable
from typing import Any

import torch


@torch.compiler.assume_constant_result
def call_once(function: Callable[..., Any], *args: Any) -> tuple[Any]:
    """`function(*args)`, in a tuple: the compiler would give every bare tensor from here the same name."""
    return (function(*args),)
