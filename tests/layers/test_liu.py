import numpy as np
import pytest
import torch

import saliency_torch as st
from benchmarks import baselines
from saliency_torch.layers.color_clusters import ColorLabels


def as_array(image):
    return image[0].permute(1, 2, 0).contiguous().numpy()


def lab_of(image):
    return st.ops.rgb_to_lab(image.double())[0].flatten(1).T.numpy()


@pytest.mark.parametrize("crop", [np.s_[...], np.s_[..., :151, :203]])
def test_features_and_their_sum_equal_the_numpy_baseline(photo, crop):
    image, liu = photo[crop], st.Liu()
    array, mixture = as_array(image), baselines.as_sklearn(*liu.fit(image))
    contrast, surround, colours = liu.features(image)[0].numpy()
    np.testing.assert_allclose(contrast, baselines.multiscale_contrast(array), atol=1e-4)
    np.testing.assert_allclose(surround, baselines.center_surround(array), atol=0.01)
    # OpenCV's Lab comes from an interpolated table.
    assert np.abs(colours - baselines.color_distribution(array, mixture)).mean() < 0.005
    assert np.abs(liu(image)[0, 0].numpy() - baselines.liu(array, mixture)).mean() < 0.002


def test_posteriors_equal_scikit_learns_for_the_same_mixture(photo):
    image = photo[..., ::3, ::3]
    layer = st.ColorClusters()
    expected = baselines.as_sklearn(*layer.fit(image)).predict_proba(lab_of(image))
    np.testing.assert_allclose(layer(image)[0].flatten(1).T, expected, atol=1e-3)
    assert (ColorLabels()(image).flatten().numpy() == expected.argmax(1)).mean() > 0.999


def test_the_fit_is_as_likely_as_scikit_learns(photo):
    image = photo[..., ::2, ::2]
    lab = lab_of(image)
    assert (
        baselines.as_sklearn(*st.ColorClusters().fit(image)).score(lab)
        > baselines.fit_colours(lab, 15).score(lab) - 0.02
    )


def test_fewer_colours_than_components_each_get_one():
    palette = torch.tensor([[1.0, 0, 0], [0, 0, 1], [0.5, 0.5, 0.5]])
    labels = torch.randint(3, (40, 50))
    posterior = st.ColorClusters()(palette[labels].permute(2, 0, 1)[None])[0]
    assert posterior.amax(0).min() > 0.999
    assert len(torch.stack([labels, posterior.argmax(0)]).flatten(1).unique(dim=1).T) == 3
    assert len(posterior.argmax(0).unique()) == 3


def test_grey_images_keep_a_proper_mixture(photo):
    mixture = st.ColorClusters().fit(photo[:, [1, 1, 1]])
    assert mixture.weights.sum().item() == pytest.approx(1)
    assert torch.linalg.eigvalsh(mixture.covariances).min() > 0.099


def test_a_mixture_for_another_batch_is_refused(photo):
    with pytest.raises(ValueError, match="mixture"):
        st.Liu()(photo.repeat(2, 1, 1, 1), mixture=st.Liu().fit(photo))
