"""What the layers ask of a GPU, counted on meta tensors."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import saliency_torch as st
from benchmarks.traffic import count_work
from saliency_torch.ops.kernels.records import recorded_launches

BUDGETS = {
    "GBVS": (40, 30),
    "IttiKoch": (50, 35),
    "ColorClusters": (10, 45),
    "Liu": (60, 100),
    "Torralba": (100, 600),
    "SteerablePyramid": (30, 300),
}


@pytest.mark.parametrize("name", BUDGETS)
def test_operations_and_megabytes_stay_within_the_budget(name):
    work = count_work(getattr(st, name)(), torch.empty(64, 3, 600, 800, device="meta"))
    operations, megabytes = BUDGETS[name]
    assert work.operations <= operations
    assert 7.68 <= work.bytes / 64e6 <= megabytes  # No less than an image and a map.


class Results(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.values = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        self.values.append(function(*args, **(kwargs or {})))
        return self.values[-1]


@pytest.mark.parametrize("precision", ["highest", "high"])
@pytest.mark.parametrize("name", BUDGETS)
def test_float64_does_not_grow_with_the_pixels(name, precision, monkeypatch):
    monkeypatch.setattr(st.ops.precision, "_products_are_rounded", lambda _: precision == "high")

    def values_in_float64(*size):
        layer, images = getattr(st, name)(), torch.empty(1, 3, *size, device="meta", requires_grad=True)
        layer(images)[0].sum().backward()  # This builds the filters.
        with recorded_launches() as launches, Results() as results:
            layer(images)[0].sum().backward()
        values = tree_leaves([results.values, [launch.arguments for launch in launches]])
        return sum(x.numel() for x in values if torch.is_tensor(x) and x.dtype in (torch.float64, torch.complex128))

    assert values_in_float64(1200, 1600) <= 2.5 * values_in_float64(600, 800)
