import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch import nn

import saliency_torch as st
from saliency_torch.data import Stimulus, Workspace, read_image
from saliency_torch.runtime import pipeline, readers
from saliency_torch.runtime.devices import choose_device
from saliency_torch.runtime.threads import in_threads
from saliency_torch.runtime.workspace import Request


@pytest.fixture
def space(device):
    return Workspace(device, progress=False)


def test_one_decoding_serves_every_request(space, stimuli, decoded, threads):
    requests = [Request(st.GBVS()), Request(st.MultiscaleContrast(), 8), Request(st.GBVSFeatures(), None)]
    batches = list(space.stream(requests, stimuli, images=True))
    assert [batch.positions for batch in batches] == [range(2), range(2, 3), range(3, 4), range(4, 5), range(5, 6)]
    assert sorted(decoded) == [stimulus.name for stimulus in stimuli]
    images = torch.cat([read_image(stimulus.source) for stimulus in stimuli[:2]])
    contrast = st.ops.resize(st.MultiscaleContrast()(images), (6, 8), "linear")
    expected = [st.GBVS()(images), contrast, st.GBVSFeatures()(images)]
    torch.testing.assert_close(batches[0].outputs, expected, atol=1e-3, rtol=0, check_device=False)


class Red(nn.Module):
    """Changes its input, and notes how it was called."""

    def __init__(self, fits=100):
        super().__init__()
        self.fits, self.calls = fits, []
        self.dropout, self.frozen = nn.Dropout(), nn.BatchNorm2d(1).eval()

    def forward(self, images):
        self.calls.append((len(images), threading.get_ident()))
        if len(images) > self.fits:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return self.dropout(images.mul_(2)[:, :1])


def red_of(stimuli):
    return 2 * torch.cat([read_image(stimulus.source) for stimulus in stimuli])[:, :1]


def test_a_users_module_runs_in_their_thread_and_is_left_as_it_was(space, stimuli, threads):
    module = Red()
    batch, *_ = space.stream([Request(module), Request(module)], stimuli, images=True)
    torch.testing.assert_close(batch.outputs, [red_of(stimuli[:2])] * 2, check_device=False)
    assert batch.images.max() <= 1
    assert {thread for _, thread in module.calls} == {threading.get_ident()}
    assert (module.training, module.dropout.training, module.frozen.training) == (True, True, False)
    assert module.frozen.weight.device.type == "cpu"


def test_running_out_of_memory_is_retried_with_shorter_batches(space, stimuli, monkeypatch):
    monkeypatch.setitem(pipeline.LONGEST_BATCH, "cpu", 128)
    module, alike = Red(fits=2), stimuli[:2] * 4
    (batch,) = space.stream([Request(module)], alike)
    torch.testing.assert_close(batch.outputs[0].cpu(), red_of(alike))
    assert [length for length, _ in module.calls] == [8, 4, 2, 2, 2, 2]
    with pytest.raises(MemoryError, match=r"red runs out of memory .* one image of 40×32"):
        list(space.stream([Request(Red(fits=0))], alike))


def test_nan_is_named_before_its_batch_is_handed_on(space):
    class Logarithm(nn.Module):
        def forward(self, images):
            return images.log()

    stimuli = [Stimulus(f"{level}.png", np.full((4, 4, 3), level, np.uint8)) for level in (9, 0, 7)]
    with pytest.raises(ValueError, match=r"logarithm gives NaN or infinity for 0\.png"):
        next(space.stream([Request(Logarithm())], stimuli))


@pytest.mark.parametrize("budget", [0, 15_000, 10**6])
def test_readers_give_the_same_from_memory_and_from_disk(device, stimuli, budget, monkeypatch):
    monkeypatch.setattr(readers, "CPU_BUDGET_BYTES", budget)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (budget / readers.GPU_BUDGET_SHARE, 0))
    monkeypatch.setitem(pipeline.LONGEST_BATCH, device.type, 2)
    module = Red()
    (reader,) = Workspace(device, progress=False).readers([Request(module)], stimuli)
    assert [length for length, _ in module.calls] == [2, 2, 2]  # Images of one size were brought together.
    assert reader.bytes_held <= budget
    assert (reader.bytes_held > 0) == (budget > 0)
    with ThreadPoolExecutor(3) as pool:
        for stimulus, output in zip(stimuli, pool.map(reader, range(6)), strict=True):
            torch.testing.assert_close(output.cpu(), red_of([stimulus])[0])
    torch.testing.assert_close(reader.batch([5, 0, 3]).cpu(), red_of([stimuli[i] for i in (5, 0, 3)]))


def test_readers_share_one_budget_and_give_it_back(monkeypatch):
    monkeypatch.setattr(readers, "CPU_BUDGET_BYTES", 1000)
    workspace, values = Workspace("cpu"), torch.rand(2, 100)
    first, second = workspace.hold(), workspace.hold()
    first.extend(values)
    second.extend(values)
    assert (first.bytes_held, second.bytes_held) == (800, 0)
    del first
    second.extend(-values)
    assert second.bytes_held == 800
    assert torch.equal(second.batch(range(4)), torch.cat([values, -values]))


def test_map_works_on_several_items_at_once_in_order(threads, stimuli):
    together = threading.Barrier(threads, timeout=20)

    def work(number):
        together.wait()
        return number, torch.get_num_threads(), torch.is_grad_enabled()

    workspace = Workspace("cpu")
    workspace.expect(stimuli)
    assert list(workspace.map(work, range(8))) == [(number, 1, False) for number in range(8)]
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(torch.get_num_threads).result() == torch.get_num_threads() == threads


def test_threads_take_on_no_more_than_their_share(threads):
    started = []
    for finished in in_threads(lambda number: started.append(number) or number, range(20), share=lambda _: 0.5):
        assert max(started) <= finished + 1


@pytest.mark.cuda
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_a_pass_never_stops_the_gpu(stimuli, tmp_path):
    workspace = Workspace("cuda", tmp_path / "cache", progress=False)
    requests = [Request(st.GBVS()), Request(st.IttiKoch(), 8)]
    list(workspace.stream(requests, stimuli[1:], store=False))
    torch.cuda.set_sync_debug_mode("error")
    try:
        assert [len(workspace.readers(requests, stimuli)[1]) for _ in ("cold", "warm")] == [6, 6]
    finally:
        torch.cuda.set_sync_debug_mode("default")


def test_jobs_take_the_gpus_in_turn(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    assert [choose_device("auto", job).index for job in range(5)] == [0, 1, 2, 0, 1]
    assert choose_device("cuda:0", 2).index == 0
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(ValueError, match="no GPUs"):
        choose_device("cuda")


@pytest.mark.parametrize("seems_available", [False, True])
def test_a_gpu_that_cannot_start_leaves_auto_with_the_cpu(monkeypatch, caplog, seems_available):
    zeros = torch.zeros

    def busy(*size, device):
        if device.type == "cuda":
            raise RuntimeError("all CUDA-capable devices are busy")
        return zeros(*size)

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: seems_available)
    monkeypatch.setattr(torch, "zeros", busy)
    assert Workspace("auto").device.type == "cpu"
    assert "CUDA cannot start" in caplog.text
    with pytest.raises(ValueError, match="device='cpu'"):
        Workspace("cuda")
