"""The versions of the software behind a result."""

import functools
import importlib.metadata
import platform
from collections.abc import Iterable

from saliency_torch import __version__
from saliency_torch.report.words import in_words

CORE_SOFTWARE = ("torch", "numpy", "scipy", "pandas", "pingouin")
"""The packages behind the numbers of every report."""

RECORDED_SOFTWARE = (*CORE_SOFTWARE, "pillow", "kornia", "scikit-learn", "gpboost", "transformers", "triton")
"""The packages that may decide a run's numbers."""


@functools.cache
def version_of(package: str) -> str | None:
    """None if it is not installed."""
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        return None


def software_versions(packages: Iterable[str]) -> dict[str, str]:
    """The versions of saliency_torch, of Python and of those `packages` that are installed."""
    versions = {"saliency_torch": __version__, "Python": platform.python_version()}
    for package in packages:
        version = version_of(package)
        if version is not None:
            versions[package] = version
    return versions


def describe_software(packages: Iterable[str]) -> str:
    """The last sentence of a methods paragraph."""
    own, *others = (f"{name} {version}" for name, version in software_versions(packages).items())
    return f"The analysis used {own}, with {in_words(others)}."
