"""The conventions that every map layer keeps."""

import copy
import functools

import pytest
import torch
from torch._subclasses import FakeTensorMode

import saliency_torch as st
from benchmarks.traffic import count_work
from saliency_torch.ops import pieces
from saliency_torch.ops.kernels import choice

BUILDERS = {
    "gbvs": st.GBVS,
    "gbvs_paper": functools.partial(st.GBVS, "DCIO", weights="log_ratio", normalization="graph"),
    "itti_koch": st.IttiKoch,
    "torralba": st.Torralba,
    "contrast": st.MultiscaleContrast,
    "center_surround": st.CenterSurroundHistogram,
    "color_distribution": functools.partial(st.ColorSpatialDistribution, center_weighted=True),
    "liu": st.Liu,
    "clusters": st.ColorClusters,
}


@pytest.fixture(params=[*BUILDERS, "deep"])
def layer(request):
    if request.param != "deep":
        return BUILDERS[request.param]()
    deep = st.DeepSaliency(request.getfixturevalue("tiny_backbone"), None, patches=48)
    torch.nn.init.normal_(deep.readout.last.weight, std=0.3)
    return deep


@pytest.fixture
def images(photo):
    return torch.cat([photo[..., 100:196, 200:328], photo[..., 250:346, 60:188], photo[..., ::4, ::4][..., :96, :128]])


def channels(layer):
    return layer.components if isinstance(layer, st.ColorClusters) else 1


def with_mixture_fixed(layer, images):
    return functools.partial(layer, mixture=layer.fit(images)) if hasattr(layer, "fit") else layer


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (1, 40), (7, 5), (33, 47), (131, 17)])
def test_any_size_gives_maps_in_range(layer, size, device):
    maps = layer(torch.rand(2, 3, *size, device=device))
    assert maps.shape == (2, channels(layer), *size)
    assert maps.device.type == device.type
    assert 0 <= maps.min() <= maps.max() <= 1


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_dtype_follows_the_input(layer, images, dtype):
    rounded = images.to(dtype)
    maps = layer(rounded)
    assert maps.dtype == dtype
    assert (maps.float() - layer(rounded.float())).abs().mean() < 2e-3


@pytest.mark.parametrize("colour", [(0, 0, 0), (1, 1, 1), (0.5, 0.5, 0.5), (0.8, 0.3, 0.1)])
def test_flat_image_gives_a_flat_map_and_a_finite_gradient(layer, colour, device):
    image = torch.tensor(colour, device=device).float().view(1, 3, 1, 1).repeat(1, 1, 150, 210).requires_grad_()
    maps = layer(image)
    assert (maps - maps[..., :1, :1]).abs().max() < 1e-6
    assert torch.autograd.grad((maps * torch.rand_like(maps)).sum(), image)[0].isfinite().all()


def test_one_channel_is_grey(layer, images):
    grey = images[:1, :1]
    torch.testing.assert_close(layer(grey), layer(grey.repeat(1, 3, 1, 1)), atol=1e-4, rtol=0)


def test_an_image_gets_the_same_map_in_any_batch_and_any_pieces(layer, images, device, monkeypatch):
    images = images.to(device)
    together = layer(images)
    torch.testing.assert_close(layer(images[1:2]), together[1:2], atol=2e-4, rtol=0)
    torch.testing.assert_close(layer(images.contiguous(memory_format=torch.channels_last)), together, atol=2e-4, rtol=0)
    monkeypatch.setattr(pieces, "_piece_bytes", lambda _: 200_000)
    torch.testing.assert_close(layer(images), together, atol=2e-4, rtol=0)


def test_forward_changes_nothing(layer, images):
    state, generator, given = copy.deepcopy(layer.state_dict()), torch.get_rng_state(), images.clone()
    assert torch.equal(layer(images), layer(images))
    assert torch.equal(generator, torch.get_rng_state())
    assert torch.equal(images, given)
    torch.testing.assert_close(layer.state_dict(), state)


def test_gradient_is_the_true_one(layer, device):
    image = (0.1 + 0.8 * torch.rand(1, 3, 26, 30, dtype=torch.float64, device=device)).requires_grad_()
    function = with_mixture_fixed(layer, image)
    assert torch.autograd.gradcheck(function, image, eps=1e-7, atol=1e-6, fast_mode=True, nondet_tol=1e-9)


def test_a_gradient_step_raises_the_map_as_predicted(layer, photo):
    image = (photo[..., ::2, ::2].double() * 0.9 + 0.01 + 0.01 * torch.rand(1, 3, 200, 300)).requires_grad_()
    function = with_mixture_fixed(layer, image)

    def in_region(x):
        return function(x)[:, 0, 60:140, 100:200].mean()

    before = in_region(image)
    (gradient,) = torch.autograd.grad(before, image)
    step = 1e-5 * gradient / gradient.norm()
    assert (in_region(image + step) - before).item() == pytest.approx(1e-5 * gradient.norm().item(), rel=0.02)
    assert in_region(image + 1000 * step) > before


@pytest.mark.parametrize("name", ["gbvs", "itti_koch", "torralba", "contrast", "center_surround", "color_distribution"])
def test_forward_and_second_derivatives_agree_with_the_gradient(name, photo):
    image = photo[..., ::2, ::2] * 0.9 + 0.01 + 0.01 * torch.rand(1, 3, 200, 300)
    function, direction = with_mixture_fixed(BUILDERS[name](), image), torch.randn_like(image)

    def loss(x):
        return function(x).square().mean()

    def slope(x):
        return (torch.autograd.grad(loss(x), x, create_graph=True)[0] * direction).sum()

    along = slope(image.requires_grad_())
    assert torch.func.jvp(loss, (image.detach(),), (direction,))[1].item() == pytest.approx(along.item(), rel=0.01)
    ahead, behind = (slope(image.double() + step * direction.double()) for step in (1e-9, -1e-9))
    curvature = (torch.autograd.grad(along, image)[0] * direction).sum()
    assert curvature.item() == pytest.approx((ahead - behind).item() / 2e-9, rel=0.02)


def test_constants_made_in_inference_mode_serve_a_later_gradient(layer):
    image = torch.rand(1, 3, 43, 59)
    with torch.inference_mode():
        layer(image)
    assert torch.autograd.grad(layer(image.requires_grad_()).square().sum(), image)[0].abs().sum() > 0


def test_autocast_and_reduced_matmul_precision_change_nothing(layer, images, device):
    images = images.to(device)
    expected = layer(images)
    with torch.autocast(device.type, torch.bfloat16):
        torch.testing.assert_close(layer(images), expected, atol=1e-5, rtol=0)
    if not isinstance(layer, st.DeepSaliency):  # A network may use the precision that its user chose.
        torch.set_float32_matmul_precision("medium")
        try:
            torch.testing.assert_close(layer(images), expected, atol=3e-4, rtol=0)
        finally:
            torch.set_float32_matmul_precision("highest")


@pytest.mark.parametrize("name", [*BUILDERS, "pyramid"])
def test_no_stray_cpu_tensor_and_no_value_is_read(name):
    layer = BUILDERS.get(name, st.SteerablePyramid)()
    output = layer(images := torch.empty(2, 3, 50, 70, device="meta", requires_grad=True))
    assert torch.autograd.grad((output[0] if name == "pyramid" else output).sum(), images)[0].is_meta
    # Earlier versions of torch need a driver even for fake CUDA tensors.
    if torch.cuda.is_available() or (torch.backends.cuda.is_built() and torch.__version__ >= "2.14"):
        with FakeTensorMode():
            assert layer(torch.empty(1, 3, 150, 170, device="cuda"))[0].is_cuda
    assert type(layer(torch.rand(1, 3, 50, 70))[0]) is torch.Tensor


@pytest.mark.parametrize("name", [*BUILDERS, "pyramid"])
def test_a_larger_batch_takes_no_more_operations_off_the_cpu(name):
    layer = BUILDERS.get(name, st.SteerablePyramid)()
    few, many = (count_work(layer, torch.empty(n, 3, 120, 160, device="meta")) for n in (2, 32))
    assert many.operations == few.operations
    assert many.bytes > 4 * few.bytes


@pytest.mark.parametrize("name", [*BUILDERS, "pyramid"])
@pytest.mark.filterwarnings("ignore")
def test_traces_as_one_graph(name, images, device):
    small = {"clusters": {"components": 2, "steps": 2}, "color_distribution": {"components": 2, "steps": 2}}
    parts = {
        "center_surround": st.CenterSurroundHistogram((0.3,)),
        "color_distribution": st.ColorSpatialDistribution(2, steps=2),
    }
    small |= {
        "center_surround": {"sizes": (0.3,)},
        "liu": parts,
        "gbvs": {"map_size": 8},
        "gbvs_paper": {"map_size": 8},
    }
    layer = BUILDERS.get(name, st.SteerablePyramid)(**small.get(name, {}))
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="eager")
    for batch in (images[:2], images[..., :70, :90]):
        batch = batch.to(device).requires_grad_()
        torch.testing.assert_close(compiled(batch), layer(batch), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    "bad",
    [
        torch.zeros(3, 8, 8),
        torch.zeros(1, 8, 8, 3),
        torch.zeros(1, 3, 8, 8, dtype=torch.uint8),
        torch.zeros(1, 3, 0, 8),
        [1.0],
    ],
)
def test_wrong_input_is_named(layer, bad):
    with pytest.raises(ValueError, match=r"expected .* got"):
        layer(bad)


@pytest.mark.cuda
def test_cuda_agrees_with_the_cpu(layer, photo):
    results = []
    for image in (photo.clone(), photo.cuda()):
        maps = layer(image.requires_grad_())
        results.append((maps.cpu(), torch.autograd.grad(maps.square().sum(), image)[0].cpu()))
    (maps, gradient), (cuda_maps, cuda_gradient) = results
    torch.testing.assert_close(cuda_maps, maps, atol=3e-3, rtol=0)
    assert (cuda_gradient - gradient).norm() < 0.02 * gradient.norm()


@pytest.mark.cuda
@pytest.mark.parametrize("name", [*BUILDERS, "pyramid"])
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_forward_never_waits_for_the_gpu(name, images):
    layer, images = BUILDERS.get(name, st.SteerablePyramid)(), images.cuda()
    expected = layer(images)
    torch.cuda.set_sync_debug_mode("error")
    try:
        again = layer(images)
    finally:
        torch.cuda.set_sync_debug_mode("default")
    torch.testing.assert_close(again, expected)


@pytest.mark.cuda
@pytest.mark.parametrize("name", [*BUILDERS, "pyramid"])
def test_a_cuda_graph_replays_on_new_images(name, images):
    layer, given, graph = BUILDERS.get(name, st.SteerablePyramid)(), images.cuda(), torch.cuda.CUDAGraph()
    layer(given)
    with torch.cuda.graph(graph):
        maps = layer(given)
    given.copy_(images.flip(0, 3))
    graph.replay()
    torch.testing.assert_close(maps, layer(given))


@pytest.mark.cuda
@pytest.mark.parametrize(("name", "kernels"), [("gbvs", True), ("liu", True), ("contrast", True), ("contrast", False)])
@pytest.mark.filterwarnings("ignore")
def test_compiles_with_inductor(name, kernels, images, monkeypatch):
    layer, images = BUILDERS[name](), images.cuda()
    expected = layer(images)
    if not kernels:
        monkeypatch.setattr(choice, "KERNEL_DEVICES", ())
    torch.compiler.reset()
    torch.testing.assert_close(torch.compile(layer, fullgraph=True)(images), expected, atol=1e-3, rtol=0)
