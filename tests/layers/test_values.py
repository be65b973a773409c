"""A user's own layer, and the values that layers refuse."""

import functools

import pytest
import torch
import torch.nn.functional as F

import saliency_torch as st
from saliency_torch.layers import values
from saliency_torch.ops import pieces
from saliency_torch.runtime.keys import layer_key


class Bright(st.Layer):
    """A comparison, which hides NaN."""

    def compute(self, images, level=0.5):
        return (images.mean(1, keepdim=True) > level).to(images.dtype)


SPREADING = [
    st.GBVS,
    functools.partial(st.GBVS, "I", weights="log_ratio", normalization="graph"),
    st.GBVSFeatures,
    st.IttiKoch,
    st.Torralba,
    st.MultiscaleContrast,
    st.CenterSurroundHistogram,
    st.ColorSpatialDistribution,
    st.Liu,
]


@pytest.fixture(params=[*SPREADING, st.ColorClusters, st.SteerablePyramid, st.FaceMap, st.DeepSaliency, Bright])
def layer(request):
    if request.param is st.DeepSaliency:
        return st.DeepSaliency(request.getfixturevalue("tiny_backbone"), None, patches=48)
    return request.param()


@pytest.fixture
def image(photo):
    return photo[..., ::3, ::3].clone()


def test_forward_checks_cuts_and_casts_around_compute(monkeypatch):
    seen = []

    class Spy(st.Layer):
        def compute(self, images, gains):
            seen.append((images.shape[:2], images.dtype, torch.is_autocast_enabled("cpu")))
            return images[:, :1] * gains

    monkeypatch.setattr(pieces, "_piece_bytes", lambda _: 2 * 32 * 20)
    grey, gains = torch.rand(3, 1, 4, 5).half(), torch.rand(3, 1, 1, 1)
    with torch.autocast("cpu"):
        maps = Spy()(grey, gains)
    torch.testing.assert_close(maps, (grey * gains).half())
    assert seen == [((2, 3), torch.float32, False), ((1, 3), torch.float32, False)]
    assert Bright()(grey, level=-1).all()


def test_a_layer_says_what_its_compute_lacks(image):
    class Pooled(st.Layer):
        def compute(self, images):
            return images.mean((0, 1))

    with pytest.raises(NotImplementedError, match="compute"):
        st.Layer()(image)
    with pytest.raises(ValueError, match="a row an image"):
        Pooled()(image)


def test_other_ranges_are_refused_with_the_way_out(layer, image, device):
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    cases = [
        (255 * image, "/ 255"),
        (2 * image - 1, r"\+ 1"),
        (0.8 * image - 0.4, r"\+ 1"),
        ((image - mean) / deviation, "ImageNet"),
    ]
    for wrong, remedy in cases:
        with pytest.raises(ValueError, match=f"expected images in 0–1, got .*{remedy}"):
            layer(torch.cat([image, wrong]).to(device))


@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_one_pixel_that_is_not_finite_is_refused(layer, image, value):
    image[0, 1, 76, 91] = value  # In a row that the check of the range passes over.
    with pytest.raises(ValueError, match="NaN or infinity"):
        layer(image)


@pytest.mark.parametrize("build", SPREADING)
@pytest.mark.parametrize("value", [torch.nan, torch.inf, -torch.inf])
def test_where_nothing_is_checked_such_a_pixel_spoils_only_its_own_map(build, value, image, device, monkeypatch):
    monkeypatch.setattr(values, "has_values", lambda _: False)
    images = image.repeat(2, 1, 1, 1).to(device)
    images[0, 1, 75, 91] = value
    assert build()(images).isnan().flatten(1).any(1).tolist() == [True, False]


def test_overshoots_pass(image):
    binary = torch.rand(1, 3, 50, 50).round()
    sharp = F.interpolate(binary, scale_factor=3.3, mode="bicubic")
    assert sharp.min() < -0.3
    for passing in (sharp, 1.1 * image - 0.05, 0.05 * torch.randn_like(image), torch.ones(1, 3, 300, 300).half()):
        assert Bright()(passing).isfinite().all()


def test_fits_and_further_methods_check_too(image):
    for method in (st.Liu().fit, st.Liu().features, st.GBVS().channel_maps, st.IttiKoch().feature_maps):
        with pytest.raises(ValueError, match="0–255"):
            method(255 * image)


def test_a_fitted_model_checks_for_a_module_that_does_not(image):
    model = st.models.RingModel([torch.nn.Identity()], torch.tensor([20.0]), torch.ones(2, 3))
    for wrong in (255 * image, image.index_fill(2, torch.tensor([76]), torch.nan)):
        with pytest.raises(ValueError, match="images in 0–1"):
            model(wrong, torch.ones(1, 2))


def test_checking_leaves_the_cache_key_alone(image, device):
    layer = st.GBVS()
    before = layer_key(layer)
    layer(image.to(device))
    assert layer_key(layer) == before is not None


def test_off_the_cpu_a_layer_checks_until_it_has_had_good_images(image):
    class OnGpu(torch.Tensor):
        is_cpu = False

    layer = st.GBVS()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(values, "has_values", lambda _: True)
        for _ in range(2):
            with pytest.raises(ValueError, match="0–255"):
                values.check_range(layer, (255 * image).as_subclass(OnGpu))
        values.check_range(layer, image.as_subclass(OnGpu))
        patch.delattr(values, "require_image_values")
        values.check_range(layer, image.as_subclass(OnGpu))


def test_vmap_and_export_pass_the_checks_by(image):
    layer = st.MultiscaleContrast(levels=2)
    expected = layer(image)
    torch.testing.assert_close(torch.vmap(layer)(image[None])[0], expected)
    torch.testing.assert_close(torch.export.export(layer, (image,)).module()(image), expected)
