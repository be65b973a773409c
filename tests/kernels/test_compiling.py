import pytest

from benchmarks import registers


@pytest.mark.parametrize("architecture", registers.ARCHITECTURES)
def test_every_kernel_compiles_without_spills(architecture):
    spills = {str(v): registers.registers_and_spills(v, architecture)[1] for v in registers.variants()}
    assert len(spills) > 5
    assert {name: spilled for name, spilled in spills.items() if spilled} == {}
