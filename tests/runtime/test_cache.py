"""A cached result always equals a fresh one."""

import errno
import shutil

import numpy as np
import pytest
import torch
from torch import nn

import saliency_torch as st
from saliency_torch import storage
from saliency_torch.data import Stimulus, Workspace, read_image
from saliency_torch.runtime import keys
from saliency_torch.runtime.cache import Cache
from saliency_torch.runtime.keys import layer_key
from saliency_torch.runtime.workspace import Request


@pytest.fixture
def cached(tmp_path, device):
    return Workspace(device, tmp_path / "cache", progress=False)


def outputs(workspace, model, stimuli, cells=8):
    reader = workspace.readers([Request(model, cells)], stimuli)[0]
    return torch.cat([reader(position).flatten() for position in range(len(stimuli))]).cpu()


def fresh(workspace, model, stimuli):
    return outputs(Workspace(workspace.device, progress=False), model, stimuli)


def test_a_second_pass_decodes_only_what_is_new(cached, stimuli, decoded, threads):
    layer = st.MultiscaleContrast()
    outputs(cached, layer, stimuli[1::2])
    decoded.clear()
    partly = outputs(cached, st.MultiscaleContrast(), stimuli)
    assert sorted(decoded) == ["0.jpg", "2.jpg", "4.jpg"]
    renamed = [Stimulus("other", stimulus.source) for stimulus in stimuli]
    assert torch.equal(outputs(cached, layer, renamed), partly)
    assert len(decoded) == 3
    torch.testing.assert_close(partly, fresh(cached, layer, stimuli))


def test_a_file_that_changes_between_calls_is_not_taken_for_the_old_one(cached, stimuli):
    layer = st.MultiscaleContrast()
    outputs(cached, layer, stimuli[:1])
    shutil.copy(stimuli[1].source, stimuli[0].source)
    assert torch.equal(outputs(cached, layer, stimuli[:1]), fresh(cached, layer, stimuli[1:2]))
    shutil.copy(stimuli[2].source, stimuli[0].source)
    with pytest.raises(ValueError, match=r"0\.jpg has changed its size"):
        outputs(cached, layer, stimuli[:1])


class Mine(st.Layer):
    def __init__(self, part=None, **options):
        super().__init__()
        self.part, self.options = part or nn.Identity(), options

    def forward(self, images):
        return self.part(images[:, :1] * self.options.get("gain", torch.ones(1)).mean().item())


class Brighter(st.MultiscaleContrast):
    gain = 1

    def forward(self, images):
        return super().forward(images) * self.gain


@pytest.mark.parametrize(
    "other",
    [
        Mine(nn.Sigmoid()),
        Mine(gain=torch.tensor(2.0)),
        Mine(gain=torch.ones(9999).index_fill(0, torch.tensor(5000), 1e4)),
    ],
    ids=["submodule", "kwargs", "large tensor"],
)
def test_layers_that_differ_anywhere_do_not_share_maps(cached, stimuli, other):
    first = outputs(cached, Mine(gain=torch.ones(9999)), stimuli)
    second = outputs(cached, other, stimuli)
    assert torch.equal(second, fresh(cached, other, stimuli))
    assert not torch.allclose(first, second)


def test_edited_code_and_changed_weights_give_new_maps(cached, stimuli, monkeypatch):
    before = outputs(cached, Brighter(), stimuli)
    monkeypatch.setattr(Brighter, "gain", 2)
    torch.testing.assert_close(outputs(cached, Brighter(), stimuli), 2 * before)

    module = nn.Conv2d(3, 1, 1, bias=False)
    before = outputs(cached, module, stimuli)
    module.weight.data *= 2
    torch.testing.assert_close(outputs(cached, module, stimuli), 2 * before)
    assert not list(cached.cache.folder.rglob("*.npy"))


def test_every_public_layer_has_a_key_of_its_own_that_a_call_does_not_change(tiny_backbone):
    deep = st.DeepSaliency(tiny_backbone, weights=None, patches=16)
    plain = (st.GBVS, st.GBVSFeatures, st.IttiKoch, st.Liu, st.Torralba, st.ColorClusters, st.MultiscaleContrast)
    layers = [*(build() for build in plain), st.GBVS(map_size=24), deep, deep.features, st.DeepFeatures(deep)]
    before = [layer_key(layer) for layer in layers]
    assert len({*before, layer_key(st.FaceMap())} - {None}) == len(layers) + 1
    for layer in layers:
        layer.eval()(torch.rand(1, 3, 64, 64))
    assert [layer_key(layer) for layer in layers] == before
    assert layer_key(st.DeepSaliency(tiny_backbone, weights=None, patches=16)) == layer_key(deep)


def test_whatever_is_done_to_one_of_our_layers_changes_or_removes_its_key(tiny_backbone, monkeypatch):
    deep = st.DeepSaliency(tiny_backbone, weights=None, patches=16)
    seen = [layer_key(deep)]
    deep.readout.first.weight.data[3, 5] += 1e-3
    seen.append(layer_key(deep))
    deep.readout.blocks[0][2] = nn.ReLU()
    seen.append(layer_key(deep))
    deep.features.network.layernorm.eps = 0.1
    seen.append(layer_key(deep))
    monkeypatch.setattr(keys, "SOURCE", "edited")
    seen.append(layer_key(deep))
    assert len(set(seen) - {None}) == 5

    hooked, patched, rebuilt = st.Liu(), st.Liu(), st.Liu()
    hooked.contrast.register_forward_hook(lambda *_: None)
    patched.forward = lambda images: images
    rebuilt.contrast = Brighter()
    assert [layer_key(layer) for layer in (hooked, patched, rebuilt)] == [None] * 3


def test_the_source_hash_sees_any_edit(tmp_path):
    (tmp_path / "ops").mkdir()
    (tmp_path / "ops/blur.py").write_text("cut = 3")
    before = keys.hash_sources(tmp_path)
    (tmp_path / "ops/blur.py").write_text("cut = 4")
    assert keys.hash_sources(tmp_path) != before


def test_remembered_arrays_depend_on_all_of_the_key_and_on_the_libraries(cached, monkeypatch):
    large = np.zeros(9999)
    assert cached.remember((large,), lambda: np.array(1)) == 1
    assert cached.remember((large.copy(),), lambda: np.array(2)) == 1
    large[5000] = 1
    assert cached.remember((large,), lambda: np.array(3)) == 3
    monkeypatch.setattr(keys, "_versions", lambda: {"torch": "99"})
    assert cached.remember((large,), lambda: np.array(4)) == 4


def test_half_precision_features_are_the_same_fresh_and_stored(cached, stimuli, tiny_backbone, decoded):
    backbone = st.DeepSaliency(tiny_backbone, weights=None, patches=16).features
    assert torch.equal(outputs(cached, backbone, stimuli, None), outputs(cached, backbone, stimuli, None))
    assert len(decoded) == len(stimuli)


def test_damaged_entries_are_made_again(cached, stimuli, decoded):
    before = outputs(cached, st.MultiscaleContrast(), stimuli)
    paths = sorted(cached.cache.folder.rglob("*.npy"))
    content = [path.read_bytes() for path in paths]
    damaged = [
        b"",
        content[1][:140],
        content[2][:-64] + bytes(64),
        content[3][:150] + bytes([content[3][150] ^ 1]) + content[3][151:],
        content[5],
    ]
    for path, wrong in zip(paths, damaged, strict=False):
        path.write_bytes(wrong)
    decoded.clear()
    torch.testing.assert_close(outputs(cached, st.MultiscaleContrast(), stimuli), before)
    assert len(decoded) == len(damaged)


def test_full_size_maps_are_stored_on_a_gpu_only_when_asked(cached, stimuli, decoded):
    request = Request(st.MultiscaleContrast())
    list(cached.stream([request], stimuli))
    assert len(list(cached.cache.folder.rglob("*.npy"))) == (6 if cached.device.type == "cpu" else 0)
    list(cached.stream([request], stimuli, store=True))
    decoded.clear()
    first = next(cached.stream([request], stimuli)).outputs[0][:1]
    torch.testing.assert_close(first.cpu(), request.model(read_image(stimuli[0].source)), atol=1e-4, rtol=0)
    assert not decoded


def test_trimming_bounds_the_size_and_takes_old_formats_too(tmp_path):
    cache = Cache(tmp_path)
    storage.write_bytes(tmp_path / "features-v1/ab/old.npy", bytes(1000))
    for number in range(4):
        cache.save(cache.path(number), np.zeros(1000, np.uint8))
    np.testing.assert_array_equal(np.load(cache.path(0)), np.zeros(1000))
    cache.trim(2500)
    assert len(list(tmp_path.rglob("*.npy"))) == 2


def test_a_full_disk_leaves_the_old_file_and_no_other(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError, match="No space left"), storage.atomic_write(tmp_path / "a") as file:
        file.write(b"half")
        raise OSError(errno.ENOSPC, "full")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]
