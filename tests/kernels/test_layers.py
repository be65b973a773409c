"""Whole layers on the kernels, with photographs, against the same layers on their definitions in float64."""

import functools

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import saliency_torch as st
from saliency_torch.ops.kernels.records import recorded_launches

SMALL_SURROUND = functools.partial(st.CenterSurroundHistogram, sizes=(0.2, 0.5), aspect_ratios=(0.5, 1), cells=12)
LAYERS = {
    "gbvs": lambda: st.GBVS(map_size=12),
    "gbvs_paper": lambda: st.GBVS("CO", (1,), "log_ratio", "graph", map_size=12),
    "itti_koch": st.IttiKoch,
    "torralba": lambda: st.Torralba(scales=2, orientations=3),
    "clusters": lambda: st.ColorClusters(5, steps=4, samples=600),
    "liu": lambda: st.Liu(
        center_surround=SMALL_SURROUND(), color_distribution=st.ColorSpatialDistribution(4, True, steps=4, samples=600)
    ),
}


@pytest.fixture
def image(photo, draw):
    """Off the kinks at black, white and equal channels, where a gradient is a matter of convention."""
    crop = photo[..., ::5, ::5][..., :67, :90]
    return 0.9 * crop + 0.02 + 0.02 * draw(*crop.shape)


def map_and_gradient(layer, image, weights):
    image = image.detach().requires_grad_()
    maps = layer(image)
    return maps.cpu().double(), torch.autograd.grad(maps, image, weights.to(maps).expand_as(maps))[0].cpu().double()


@pytest.mark.parametrize("name", LAYERS)
def test_a_layer_on_kernels_equals_its_definition(name, image, draw, kernel_device):
    layer = LAYERS[name]()
    weights = draw(*layer(image.double()).shape)
    expected, expected_gradient = map_and_gradient(layer, image.double(), weights)
    with recorded_launches() as launches:
        maps, gradient = map_and_gradient(layer, image.to(kernel_device), weights)
    assert launches
    torch.testing.assert_close(maps, expected, atol=2e-4, rtol=0)
    assert (gradient - expected_gradient).norm() < 5e-3 * expected_gradient.norm()


@pytest.mark.parametrize("name", ["gbvs", "itti_koch", "liu", "clusters"])
def test_a_flat_image_gives_a_flat_map(name, kernel_device):
    image = torch.tensor([0.8, 0.3, 0.1], device=kernel_device).view(1, 3, 1, 1).repeat(1, 1, 23, 31)
    maps = LAYERS[name]()(image)
    assert (maps - maps[..., :1, :1]).abs().max() < 1e-6


def contrast_loss(image):
    return st.MultiscaleContrast(levels=2)(image[..., :20, :30]).square().sum()


def gradient(image, **options):
    image = image.detach().requires_grad_()
    return torch.autograd.grad(contrast_loss(image), image, **options)[0]


def second_derivative(image):
    image = image.detach().requires_grad_()
    (first,) = torch.autograd.grad(contrast_loss(image), image, create_graph=True)
    return torch.autograd.grad(first.square().sum(), image)[0]


def checkpointed(image):
    image = image.detach().requires_grad_()
    return torch.autograd.grad(checkpoint(contrast_loss, image, use_reentrant=False), image)[0]


def changed_in_place(image):
    image = image.detach().requires_grad_()
    return torch.autograd.grad(st.MultiscaleContrast(levels=2)(image[..., :20, :30]).square_().sum(), image)[0]


DERIVATIVES = {
    "second": second_derivative,
    "func.grad": torch.func.grad(contrast_loss),
    "jvp": lambda image: torch.func.jvp(contrast_loss, (image,), (image.flip(3),))[1],
    "vmap": lambda image: torch.func.vmap(contrast_loss)(torch.stack([image, image.flip(3)])),
    "batched": lambda image: gradient(image, grad_outputs=image.new_tensor([1, 2]), is_grads_batched=True),
    "checkpoint": checkpointed,
    "in place": changed_in_place,
}


@pytest.mark.parametrize("name", DERIVATIVES)
def test_every_way_to_differentiate_works_beside_the_kernels(name, image, kernel_device):
    expected = DERIVATIVES[name](image.double())
    assert (DERIVATIVES[name](image.to(kernel_device)).cpu() - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("name", ["gbvs", "liu"])
@pytest.mark.filterwarnings("ignore")
def test_a_compiled_layer_keeps_its_kernels(name, image, draw, kernel_device):
    layer, image = LAYERS[name](), image[..., :24, :30].to(kernel_device)
    weights = draw(1, 1, 24, 30)
    expected = map_and_gradient(layer, image, weights)
    torch.compiler.reset()
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    with recorded_launches() as launches:
        torch.testing.assert_close(map_and_gradient(compiled, image, weights), expected, atol=1e-4, rtol=1e-3)
    assert any(not launch.arguments[0].is_meta for launch in launches)


@pytest.mark.filterwarnings("ignore")
def test_a_transform_inside_a_compiled_function_takes_the_definitions(image, kernel_device):
    image, tangent = image.to(kernel_device), DERIVATIVES["jvp"]
    expected = tangent(image)
    torch.compiler.reset()
    torch.testing.assert_close(torch.compile(tangent, backend="aot_eager")(image), expected, atol=0, rtol=1e-3)
