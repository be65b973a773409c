"""Compile every kernel for the A100 and the H100, without one: python -m benchmarks.registers.

It prints the registers that each takes, and the bytes that it spills.
"""

import re
import subprocess
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

import torch
import triton
from torch import Tensor
from triton.backends.compiler import GPUTarget
from triton.runtime.jit import mangle_type

import saliency_torch as st
from saliency_torch.ops.kernels.choice import OPS
from saliency_torch.ops.kernels.forms import as_tuple
from saliency_torch.ops.kernels.records import Launch, recorded_launches
from saliency_torch.ops.kernels.trial import draw_example

ARCHITECTURES = (80, 90)


class Variant(NamedTuple):
    """A kernel with all that its compiled code depends on."""

    kernel: Any
    types: tuple[tuple[str, str], ...]
    constants: tuple[tuple[str, Any], ...]
    aligned: tuple[int, ...]
    warps: int

    def __str__(self) -> str:
        constants = " ".join(f"{name}={value}" for name, value in self.constants if name.isupper())
        return f"{self.kernel.fn.__module__.rpartition('.')[2]}.{self.kernel.fn.__name__} {constants}"


def _variant(launch: Launch) -> Variant:
    given = dict(zip(launch.kernel.arg_names, launch.arguments, strict=False)) | launch.constants
    types, constants, aligned = {}, {}, []
    for position, parameter in enumerate(launch.kernel.params):
        value = given[parameter.name]
        is_fixed_one = not parameter.do_not_specialize and isinstance(value, int) and value == 1
        if parameter.is_constexpr or value is None or is_fixed_one:
            types[parameter.name], constants[parameter.name] = "constexpr", value
            continue
        types[parameter.name] = mangle_type(value)
        if not parameter.do_not_specialize and (isinstance(value, Tensor) or value % 16 == 0):
            aligned.append(position)
    return Variant(launch.kernel, tuple(types.items()), tuple(constants.items()), tuple(aligned), launch.warps)


def _run_everything() -> None:
    """Each layer and each op's example, in both directions."""
    for shape in ((64, 3, 600, 800), (1, 3, 1, 1)):  # Triton takes some sizes of 1 as constants.
        images = torch.empty(shape, device="meta", requires_grad=True)
        for layer in (st.GBVS("DCIO"), st.IttiKoch(), st.Torralba(), st.Liu(), st.ColorClusters()):
            layer(images).sum().backward()
        st.SteerablePyramid()(images)[0].sum().backward()
    st.metrics  # noqa: B018 (Loading it lists its ops.)
    for op in OPS.values():
        tensors, settings = draw_example(op.example)
        kernel, tensors = op.load_kernel(), [x.to("meta") for x in tensors]
        outputs = as_tuple(kernel.forward(*tensors, **settings))
        if kernel.backward is not None:
            kernel.backward(outputs[0], *tensors, *outputs[1:], **settings)


def variants() -> Iterator[Variant]:
    """What a GPU would compile for the default layers and the ops' examples."""
    with recorded_launches() as launches:
        _run_everything()
    return iter(dict.fromkeys(map(_variant, launches)))


def compiled(variant: Variant, architecture: int) -> Any:
    """Triton's compiled kernel."""
    attributes = {(position,): [["tt.divisibility", 16]] for position in variant.aligned}
    source = triton.compiler.ASTSource(variant.kernel, dict(variant.types), dict(variant.constants), attributes)
    return triton.compile(source, target=GPUTarget("cuda", architecture, 32), options={"num_warps": variant.warps})


def registers_and_spills(variant: Variant, architecture: int) -> tuple[int, int]:
    """A thread's registers, and its bytes of stack, which is where spilled registers go."""
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(compiled(variant, architecture).asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = dict(re.findall(r"(REG|STACK):(\d+)", subprocess.check_output(command, text=True)))
    return int(usage["REG"]), int(usage["STACK"])


def main() -> None:
    for variant in variants():
        usage = (
            f"sm_{a}: {{:3}} registers, {{}} spilled".format(*registers_and_spills(variant, a)) for a in ARCHITECTURES
        )
        print(*usage, variant, sep="   ")


if __name__ == "__main__":
    main()
