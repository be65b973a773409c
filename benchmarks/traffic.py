"""Count what each layer asks of a GPU: python -m benchmarks.traffic.

Without a GPU the layers run on meta tensors, which take the path of an 80 GB one and launch nothing. An operation
is one of torch's, other than a view, or a Triton kernel. Its bytes are those of its arguments and its results.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import saliency_torch as st
from saliency_torch.ops.kernels.records import recorded_launches

_FREE = ("_unsafe_view", "device", "empty", "empty_like", "new_empty")
_READS_A_PART = ("gather", "index", "searchsorted")
_READS_NOTHING = ("full_like", "new_zeros", "ones_like", "zeros_like")


def _bytes(*values: Any) -> int:
    tensors = (x for x in tree_leaves(values) if isinstance(x, Tensor))
    return sum(x.element_size() * math.prod(n for n, s in zip(x.shape, x.stride(), strict=True) if s) for x in tensors)


class Work(TorchDispatchMode):
    """The operations run inside it, other than views, and their bytes."""

    operations = bytes = 0

    def __torch_dispatch__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result, name = function(*args, **(kwargs or {})), function.overloadpacket.__name__
        if not function.is_view and name not in _FREE:
            read = () if name in _READS_NOTHING else result if name in _READS_A_PART else (args, kwargs)
            self.operations += 1
            self.bytes += _bytes(read, result) * (2 if name == "_fft_c2r" else 1)  # That one copies its input.
        return result


def count_work(layer: Callable[[Tensor], Any], images: Tensor) -> Work:
    """The work of a second call, when the filters have been built."""
    layer(images)
    with recorded_launches() as launches, Work() as work:
        layer(images)
    work.operations += len(launches)
    work.bytes += _bytes([launch.arguments for launch in launches])
    return work


def main() -> None:
    images = torch.rand(64, 3, 600, 800, device="cuda" if torch.cuda.is_available() else "meta")
    for layer in (st.SteerablePyramid, st.Torralba, st.GBVS, st.IttiKoch, st.ColorClusters, st.Liu):
        work = count_work(layer(), images)
        print(f"{layer.__name__:17} {work.operations:5} operations a batch {work.bytes / 64e6:6.0f} MB an image")


if __name__ == "__main__":
    main()
