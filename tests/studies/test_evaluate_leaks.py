"""No fit sees the fold that it is scored on.

Each test changes the fixations of one fold, but for those of one observer. That observer's scores in the fold must
stay as they are. Their scores in the other fold must move, which shows that the change does reach the fit.
"""

import numpy as np
import pandas as pd
import pytest
import torch

import saliency_torch as st
from saliency_torch.data.dataset import Dataset
from saliency_torch.runtime.images import Stimulus
from saliency_torch.studies.evaluate import evaluate
from saliency_torch.studies.evaluate.ceiling import choose_mixes
from saliency_torch.studies.evaluate.fit import fit_models
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.train import train

FOLDS, SEED = 2, 0
IMAGES, SIZE = 6, (48, 64)
OTHERS, FIXATIONS = 5, 10


class Red(torch.nn.Module):
    def forward(self, images):
        return images[:, :1]


@pytest.fixture(scope="module")
def dataset():
    """On each image, each of the others keeps to a spot of their own, and `probe` looks anywhere."""
    rng = np.random.default_rng(0)
    extent = np.array(SIZE[::-1])
    stimuli, trials = [], []
    for image in range(IMAGES):
        blocks = rng.integers(256, size=(6, 8, 3), dtype=np.uint8)
        stimuli.append(Stimulus(f"{image}.png", blocks.repeat(8, 0).repeat(8, 1)))
        points = {"probe": rng.uniform(0, 1, (3, 2)) * extent}
        for observer in range(OTHERS):
            points[str(observer)] = rng.uniform(0.1, 0.9, 2) * extent + rng.uniform(-1, 1, (FIXATIONS, 2))
        for observer, own in points.items():
            trials.append(pd.DataFrame({"observer": observer, "image": image, "x": own[:, 0], "y": own[:, 1]}))
    return Dataset("spots", stimuli, pd.concat(trials))


def others_in_fold(dataset, fold):
    rows = dataset.fixations
    return (dataset.folds(FOLDS, SEED)[rows.image] == fold) & (rows.observer != "probe")


def moved_to_a_corner(dataset, fold):
    rows = dataset.fixations
    rows.loc[others_in_fold(dataset, fold), ["x", "y"]] /= 8
    return dataset.replace(fixations=rows)


def dealt_anew(dataset, fold):
    """The same points, with every spot shared by all the others. Only `human` can tell the difference."""
    rows = dataset.fixations.drop(columns="order")
    is_dealt = others_in_fold(dataset, fold)
    rows.loc[is_dealt, "observer"] = (np.arange(is_dealt.sum()) % OTHERS).astype(str)
    return dataset.replace(fixations=rows)


def assert_held_out(study, dataset, change, column):
    def probed(data):
        return study(data).tables["fixation_scores"].query("observer == 'probe'").reset_index()

    before = probed(dataset)
    folds = before.image.map(dict(zip(dataset.table("stimuli").image, dataset.folds(FOLDS, SEED), strict=True)))
    for fold in range(FOLDS):
        moved = (probed(change(dataset, fold))[column] - before[column]).abs()
        assert moved[folds == fold].max() < 1e-4, "the fit saw its test fold"
        assert moved[folds != fold].max() > 1e-2


@pytest.mark.parametrize(
    ("change", "column"),
    [(moved_to_a_corner, "center_nss"), (moved_to_a_corner, "red_ig"), (dealt_anew, "human_nss")],
    ids=["center", "calibration", "human"],
)
def test_evaluate_fits_nothing_on_its_test_fold(dataset, workspace, change, column):
    assert_held_out(lambda data: evaluate(data, Red(), workspace, SEED, FOLDS), dataset, change, column)


def test_the_settings_of_human_and_the_ceiling_do_not_depend_on_their_fold(dataset, workspace):
    """The ceiling reads the other observers of the probe's image, so its settings are watched, and not its scores."""

    def settings(data):
        baselines = Baselines(data, workspace, FOLDS, SEED)
        fitted = fit_models({"red": Red()}, baselines, refit=False)
        return baselines.humans, choose_mixes(baselines, fitted, {})

    def on_red(dataset, fold):
        rows = dataset.fixations
        rng = np.random.default_rng(0)
        for image, own in rows[others_in_fold(dataset, fold)].groupby("image"):
            y, x = np.nonzero(dataset.stimuli[image].source[..., 0] > 230)
            rows.loc[own.index, ["x", "y"]] = rng.choice(np.c_[x, y], len(own)) + 0.5
        return dataset.replace(fixations=rows)

    before = settings(dataset)
    for fold in range(FOLDS):
        changed = [settings(change(dataset, fold)) for change in (moved_to_a_corner, dealt_anew, on_red)]
        for old, *new in zip(before, *changed, strict=True):
            assert {own[fold] for own in new} == {old[fold]}, "the choice saw its test fold"
            assert {own[1 - fold] for own in new} != {old[1 - fold]}


def test_the_ceiling_of_an_image_does_not_depend_on_the_rest_of_its_fold(dataset, workspace):
    folds = dataset.folds(FOLDS, SEED)
    changed = dealt_anew(dataset, folds[0]).fixations.query("image != 0")
    changed = dataset.replace(fixations=pd.concat([dataset.fixations.query("image == 0"), changed]))

    def gains(data):
        scores = evaluate(data, Red(), workspace, SEED, FOLDS).scores
        return scores.query("model == 'ceiling' and observer == 'probe'").value.to_numpy()

    moved = np.abs(gains(changed) - gains(dataset))
    assert moved[0] < 1e-4
    assert moved[folds != folds[0]].min() > 1e-2


def test_train_scores_no_readout_on_its_training_images(dataset, workspace, tiny_backbone):
    model = st.DeepSaliency(tiny_backbone, None, 48)
    assert_held_out(lambda data: train(data, model, workspace, SEED, FOLDS), dataset, moved_to_a_corner, "deep_nss")


def test_a_copy_of_a_picture_tunes_no_centre_and_gives_no_negatives(dataset, workspace):
    rows = dataset.table()
    copies = [Stimulus(f"copy of {stimulus.name}", stimulus.source) for stimulus in dataset.stimuli]
    doubled = Dataset(
        "doubled", [*dataset.stimuli, *copies], pd.concat([rows, rows.assign(image="copy of " + rows.image)])
    )
    centers = [Baselines(data, workspace, FOLDS, SEED).centers for data in (dataset, doubled)]
    torch.testing.assert_close(*centers)

    def shuffled_aucs(data):
        scores = evaluate(data, Red(), workspace, SEED, FOLDS).scores
        return scores.query("metric == 'sauc' and model != 'human' and image == '0.png'").value.to_numpy()

    np.testing.assert_allclose(shuffled_aucs(doubled), shuffled_aucs(dataset), atol=1e-6)
