import ast
import subprocess
import sys
from pathlib import Path

import pytest

import saliency_torch

ROOT = Path(saliency_torch.__file__).parent
LIGHT = ["__version__", "checks", "storage", "ops", "layers", "metrics", "objects", "models", "runtime"]
ORDER = [*LIGHT, "data", "stats", "report", "studies", "conf", "cli"]
ONLY_IN = {"hydra": "cli", "omegaconf": "cli", "pingouin": "stats", "gpboost": "stats"}


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from ((prefix + alias.name).split(".") for alias in node.names)


def test_a_folder_imports_only_from_those_above_it():
    for path in set(ROOT.rglob("*.py")) - {ROOT / "__init__.py"}:
        own = path.relative_to(ROOT).parts[0].removesuffix(".py")
        for package, *rest in imports(path):
            assert ONLY_IN.get(package, own) == own, path
            assert package != "saliency_torch" or ORDER.index(rest[0]) <= ORDER.index(own), path


@pytest.mark.parametrize(
    ("program", "absent"),
    [
        (
            "import saliency_torch as st, torch; st.GBVS()(torch.rand(1, 3, 9, 9)); st.models, st.objects, st.metrics;"
            "st.studies, st.overlay(image := torch.rand(3, 9, 9), st.predict(image))",
            "hydra pandas pingouin matplotlib scipy kornia torch._dynamo",
        ),
        ("import saliency_torch.runtime.workspace", "hydra pandas matplotlib scipy torchvision"),
        ("import saliency_torch.studies.maps", "matplotlib pingouin scipy.io bs4 kornia torch._dynamo"),
        ("import saliency_torch.cli", "torch pandas"),
    ],
)
def test_heavy_libraries_load_only_where_needed(program, absent):
    loaded = subprocess.check_output([sys.executable, "-c", f"{program}; import sys; print(*sys.modules)"], text=True)
    assert not set(absent.split()) & set(loaded.split())
