"""A deep model knows its training images in another data set, with or without a screen around them."""

import numpy as np
import pytest

import saliency_torch as st
from saliency_torch.data import simulate
from saliency_torch.runtime.images import Stimulus
from saliency_torch.studies.scoring.held_out import HeldOutDeep


def on_screens(dataset):
    margins = ((30, 90), (110, 50), (0, 0))
    stimuli = [Stimulus(stimulus.name, np.pad(stimulus.source, margins)) for stimulus in dataset.stimuli]
    fixations = dataset.fixations
    return dataset.replace(stimuli=stimuli, fixations=fixations.assign(x=fixations.x + 110, y=fixations.y + 30))


@pytest.mark.parametrize("trained_on_screens", [False, True])
def test_saved_weights_know_their_images_bare_and_padded(trained_on_screens, tiny_backbone, workspace, tmp_path):
    bare = simulate(images=4, people=2, workspace=workspace)
    padded = on_screens(bare)
    untrained = st.DeepSaliency(tiny_backbone, None, 48)
    is_trained_on = np.array([True, False, True, False])
    held_out = HeldOutDeep(untrained, padded if trained_on_screens else bare, workspace, seed=0)
    held_out.train(is_trained_on).save(tmp_path / "deep.safetensors")

    model = st.DeepSaliency(weights=tmp_path / "deep.safetensors")
    for dataset in (bare, padded):
        assert HeldOutDeep(model, dataset, workspace, seed=0).seen.tolist() == is_trained_on.tolist()
