"""Watching which kernels are launched, for benchmarks and tests."""

import contextlib
from collections.abc import Iterator
from typing import Any, NamedTuple


class Launch(NamedTuple):
    """A kernel with all that it was given."""

    kernel: Any
    arguments: tuple[Any, ...]
    constants: dict[str, Any]
    warps: int


_records: list[list[Launch]] = []


@contextlib.contextmanager
def recorded_launches() -> Iterator[list[Launch]]:
    """A list that fills with the launches made meanwhile."""
    launches: list[Launch] = []
    _records.append(launches)
    try:
        yield launches
    finally:
        _records.pop()


def record(launch: Launch) -> None:
    """Tell whoever is watching."""
    for launches in _records:
        launches.append(launch)
