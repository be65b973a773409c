import os
import shutil
from pathlib import Path

import hypothesis
import pytest
import skimage.data
import torch

from saliency_torch.data import Workspace, simulate

hypothesis.settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")

if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)


def pytest_configure(config):
    config.addinivalue_line("markers", "cuda: needs a GPU")
    config.addinivalue_line("markers", "interpreted: needs TRITON_INTERPRET=1; see kernels/test_interpreter.py")


def pytest_collection_modifyitems(items):
    if os.environ.get("TRITON_INTERPRET") != "1":
        items[:] = [item for item in items if not item.get_closest_marker("interpreted")]


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda") and not torch.cuda.is_available():
        pytest.skip("no GPU")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return torch.device(request.param)


@pytest.fixture(autouse=True)
def _own_cache_and_seed(tmp_path, monkeypatch):
    monkeypatch.setenv("SALIENCY_TORCH_CACHE", str(tmp_path / ".cache"))
    torch.manual_seed(0)


@pytest.fixture(scope="session")
def real_data():
    if "SALIENCY_TORCH_TEST_DATA" not in os.environ:
        pytest.skip("SALIENCY_TORCH_TEST_DATA is not set")
    return Path(os.environ["SALIENCY_TORCH_TEST_DATA"]).resolve()


@pytest.fixture(scope="session")
def face_weights(real_data, tmp_path_factory):
    hub = tmp_path_factory.mktemp("hub")
    (hub / "checkpoints").mkdir()
    shutil.copy(real_data / "yunet/yunet_final.pth", hub / "checkpoints")
    torch.hub.set_dir(hub)


@pytest.fixture(scope="session")
def photo():
    """A 400×600 photograph, `(1, 3, H, W)`."""
    return torch.from_numpy(skimage.data.coffee()).permute(2, 0, 1)[None].contiguous() / 255


@pytest.fixture(scope="session")
def workspace():
    return Workspace("cpu", progress=False)


@pytest.fixture(scope="session")
def simulated(workspace):
    """Shared between tests, which must not change it."""
    return simulate(images=24, people=8, workspace=workspace)


@pytest.fixture(scope="session")
def tiny_backbone(tmp_path_factory):
    """The folder of a small DINOv2 with random weights."""
    import transformers

    folder = tmp_path_factory.mktemp("backbone")
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=56, patch_size=7
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        transformers.Dinov2Model(config).save_pretrained(folder)
    return str(folder)
