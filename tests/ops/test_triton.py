"""The GPU kernel, as far as it can be tested without a GPU."""

import importlib.util
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")

INTERPRETED = """
import contextlib, torch
from saliency_torch.ops import markov, markov_triton

torch.cuda.device = lambda _: contextlib.nullcontext()
torch.manual_seed(0)
for shape in ((2, 24, 32), (3, 21, 19), (1, 1, 1)):
    values, grad = torch.rand(2, *shape)
    falloff = [markov._falloff(values, n, 4.0) for n in shape[1:]]
    for given in (None, grad):
        expected = markov._sum_row_pairs(values, given, *falloff)
        torch.testing.assert_close(markov_triton.pair_sums(values, given, *falloff), expected, atol=1e-3, rtol=0)
"""


def test_the_kernel_equals_the_torch_path_in_the_interpreter():
    options = {"env": os.environ | {"TRITON_INTERPRET": "1"}, "capture_output": True, "text": True}
    done = subprocess.run([sys.executable, "-c", INTERPRETED], **options)
    if "only 0-dimensional arrays" in done.stderr:
        pytest.skip("this Triton's interpreter does not work with this NumPy")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("backward", [False, True])
def test_the_kernel_compiles_for_an_h100(backward, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    import triton
    from triton.backends.compiler import GPUTarget

    from saliency_torch.ops.markov_triton import _kernel

    constants = {"BACKWARD": backward, "NODES": 128, "COLUMNS": 32}
    signature = dict(zip(_kernel.arg_names, ["*fp32"] * 5 + ["i32"] * 2 + ["constexpr"] * 3, strict=True))
    source = triton.compiler.ASTSource(_kernel, signature, constants)
    assert triton.compile(source, target=GPUTarget("cuda", 90, 32)).asm["cubin"]
