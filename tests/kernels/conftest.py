"""Kernels run on a GPU where there is one, and in Triton's interpreter otherwise.

The interpreter is chosen when Triton is imported, so `test_interpreter.py` runs this folder in other processes.
"""

import importlib.util

import pytest
import torch

from saliency_torch.ops.kernels import choice, trial

collect_ignore_glob = [] if importlib.util.find_spec("triton") else ["test_*.py"]

INTERPRETED = "cpu" in choice.KERNEL_DEVICES


@pytest.fixture(
    params=[pytest.param("cpu", marks=pytest.mark.interpreted), pytest.param("cuda", marks=pytest.mark.cuda)]
)
def kernel_device(request):
    return torch.device(request.param)


@pytest.fixture
def draw():
    return trial.seeded_draw(2)


def _strided(x):
    """The same values, with gaps between them and the axes in reverse order in memory."""
    reverse = tuple(reversed(range(x.ndim)))
    return torch.stack([x.permute(reverse)] * 2, -1)[..., 1].permute(reverse)


@pytest.fixture
def check(kernel_device):
    """`check(name, *tensors, **settings)`: the kernel equals the definition in both directions, at any strides."""

    def check(name, *tensors, tolerance=1e-4, **settings):
        op = choice.OPS[name]
        kernel = op.load_kernel()
        if op.transpose:
            kernel = kernel._replace(backward=lambda grad, _, **settings: [op.transpose(grad, **settings)])

        def strided(function):
            return function and (lambda *tensors, **settings: function(*map(_strided, tensors), **settings))

        assert op.suits is None or op.suits(*tensors, **settings)
        for form in (kernel, kernel._replace(forward=strided(kernel.forward), backward=strided(kernel.backward))):
            trial.compare(op.definition, form, trial.Call(tensors, settings), kernel_device, True, tolerance)

    return check
