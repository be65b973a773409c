"""`evaluate`'s batches and lattices against a plain computation: one full-size map at a time, in NumPy."""

import numpy as np
import pandas as pd
import pytest
import skimage.transform
import torch

import saliency_torch as st
from saliency_torch.data import Workspace
from saliency_torch.data.dataset import Dataset
from saliency_torch.models import human
from saliency_torch.ops import pieces
from saliency_torch.runtime.images import Stimulus
from saliency_torch.studies.evaluate import evaluate
from saliency_torch.studies.evaluate.ceiling import choose_mixes
from saliency_torch.studies.evaluate.fit import calibration_images, fit_models
from saliency_torch.studies.evaluate.flat_map import flat_map_gains
from saliency_torch.studies.maps import write_maps
from saliency_torch.studies.scoring import negatives as shuffled_auc
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.held_out import HeldOutMaps

FOLDS, SEED = 2, 3
DEGREE_PX = 12.0
SIZES = [(240, 320), (300, 200), (240, 320), (70, 90), (240, 320), (240, 320), (300, 200), (240, 320)]


class Red(torch.nn.Module):
    def forward(self, images):
        return images[:, :1]


def gaussian(point, sigma, size):
    y, x = (np.arange(side) + 0.5 for side in size)
    return np.outer(np.exp(-((y - point[1]) ** 2) / (2 * sigma**2)), np.exp(-((x - point[0]) ** 2) / (2 * sigma**2)))


@pytest.fixture(scope="module")
def dataset():
    """Images of three sizes and two zooms, with ties in their maps. Trials differ in length, and some are missing."""
    rng = np.random.default_rng(0)
    stimuli, trials = [], []
    for image, size in enumerate(SIZES):
        extent = np.array(size[::-1])
        targets = rng.uniform(0.1, 0.9, (3, 2)) * extent
        red = sum(gaussian(target, 30, size) for target in targets) / 4 + rng.uniform(0, 0.1, size)
        pixels = np.uint8(255 * red)[..., None].repeat(3, 2)
        stimuli.append(Stimulus(f"{image}.png", pixels, zoom=1.5 if image == 4 else 1))
        for observer in rng.choice(["2", "10", "a", "b", "c"], 1 if image == 5 else rng.integers(2, 6), replace=False):
            count = rng.integers(1, 25)
            points = targets[rng.integers(3, size=count)] + rng.normal(0, 0.04 * max(size), (count, 2))
            x, y = points.clip(0, extent - 0.01).T
            trials.append(pd.DataFrame({"observer": str(observer), "image": image, "x": x, "y": y}))
    fixations = pd.concat(trials, ignore_index=True).assign(follows=False, scored=True)
    return Dataset("mixed", stimuli, fixations, DEGREE_PX)


def points_in(rows):
    return rows[["x", "y"]].to_numpy()


def read(map_, points):
    return map_[points[:, 1].astype(int), points[:, 0].astype(int)]


def center_of(baselines, image):
    fitted = baselines.centers[baselines.folds[image]].double().cpu().numpy()
    density = skimage.transform.resize(fitted, SIZES[image], order=1, mode="edge")
    return density / density.sum()


def human_density(rows, settings, center):
    kernels = [gaussian(point, max(settings.width * max(center.shape), 0.5), center.shape) for point in points_in(rows)]
    others = sum(kernel / kernel.sum() for kernel in kernels) / len(kernels)
    return (1 - settings.center_share) * others + settings.center_share * center


def calibrated(map_, weights, center):
    ratio = (map_ - map_.min()) / (map_ - map_.min()).mean()
    link = np.interp(np.log(ratio + 0.01), np.log(0.01) + 0.5 * np.arange(25), np.r_[0, weights[:-1].cumsum()])
    density = np.exp(link) * center ** weights[-1]
    return density / density.sum()


def at_fixations(map_, density, center, points, negatives):
    values = read(map_, points)

    def area(others):
        return np.mean([(others < value).mean() + (others == value).mean() / 2 for value in values])

    return {
        "nss": (values.mean() - map_.mean()) / map_.std(),
        "auc": area(map_),
        "sauc": area(read(map_, negatives)),
        "ig": np.log2(read(density / center, points)).mean(),
    }


def between_maps(map_, density, points, degree_px):
    target = sum(gaussian(point, degree_px, map_.shape) for point in points)
    target /= target.sum()
    return pd.Series({
        "cc": np.corrcoef(map_.ravel(), target.ravel())[0, 1],
        "sim": np.minimum(map_ / map_.sum(), target).sum(),
        "kl": (target * np.log(target / density + 1e-300)).sum(),
    })  # fmt: skip


def plain_scores(dataset, pool):
    """Every score by (model, observer, image, metric). Only the fitted settings come from the package."""
    workspace = Workspace("cpu", progress=False)
    baselines = Baselines(dataset, workspace, FOLDS, SEED)
    fitted = fit_models({"red": Red()}, baselines, refit=False)
    calibrations = fitted["red"].calibrations
    mixes = choose_mixes(baselines, fitted, {})
    halving = torch.Generator().manual_seed(SEED)
    scores = {}
    for image, rows in dataset.scored.groupby("image"):
        stimulus, fold, center = dataset.stimuli[image], baselines.folds[image], center_of(baselines, image)
        negatives = pool[pool.image != image][["unit_x", "unit_y"]].to_numpy() * stimulus.size[::-1]
        degree_px = DEGREE_PX / stimulus.zoom
        red = stimulus.source[..., 0] / 255
        maps = {"red": (red, calibrated(red, calibrations[fold].weights.numpy(), center)), "center": (center, center)}
        for model, pair in maps.items():
            scores[model, "all", stimulus.name] = between_maps(*pair, points_in(rows), degree_px)
            for observer, own in rows.groupby("observer"):
                scores[model, observer, stimulus.name] = at_fixations(*pair, center, points_in(own), negatives)

        observers = np.unique(rows.observer_index)
        if len(observers) < 2:
            continue
        for observer, own in rows.groupby("observer"):
            density = human_density(rows.drop(own.index), baselines.humans[fold], center)
            scores["human", observer, stimulus.name] = at_fixations(density, density, center, points_in(own), negatives)
            mix = mixes[fold]
            density = human_density(
                rows.drop(own.index), human.OtherObservers(mix.width, mix.share), maps[mix.model][1]
            )
            scores["ceiling", observer, stimulus.name] = {"ig": np.log2(read(density / center, points_in(own))).mean()}
        in_first = rows.observer_index.isin(observers[torch.randperm(len(observers), generator=halving).numpy()[::2]])
        halves = []
        for predictors in (in_first, ~in_first):
            density = human_density(rows[predictors], baselines.humans[fold], center)
            halves.append(between_maps(density, density, points_in(rows[~predictors]), degree_px))
        scores["human", "all", stimulus.name] = sum(halves) / 2
    return pd.Series({(*key, metric): value for key, row in scores.items() for metric, value in row.items()})


@pytest.mark.parametrize(("negatives", "piece_bytes"), [(100_000, 2**30), (250, 2**12)])
def test_the_scores_equal_a_plain_computation(dataset, device, monkeypatch, negatives, piece_bytes):
    monkeypatch.setattr(shuffled_auc, "MOST_NEGATIVES", negatives)
    monkeypatch.setattr(pieces, "CPU_PIECE_BYTES", piece_bytes)
    results = evaluate(dataset, Red(), Workspace(device, progress=False), SEED, FOLDS)
    scores = results.scores.set_index(["model", "observer", "image", "metric"])

    shuffled = torch.randperm(len(dataset.scored), generator=torch.Generator().manual_seed(SEED))
    expected = plain_scores(dataset, dataset.scored.iloc[shuffled[:negatives].numpy()])
    assert sorted(scores.index) == sorted(expected.index)
    errors = (scores.value - expected.rename_axis(scores.index.names)).abs().groupby(["model", "metric"]).max()
    assert errors["red"].max() < (2e-3 if device.type == "cuda" else 1e-4)
    assert errors.drop(("human", "sauc")).drop("red").max() < 1e-3
    assert errors["human", "sauc"] < 0.01  # One negative on the other side of a fixation moves it by 0.004.

    weighted = (scores.value * scores.fixations).groupby(["metric", "model", "image"]).sum()
    by_image = weighted / scores.fixations.groupby(["metric", "model", "image"]).sum()
    for test in results.tests.itertuples():
        first, second = test.comparison.split(" vs ")
        differences = (by_image[test.metric, first] - by_image[test.metric, second]).dropna()
        assert test.difference == pytest.approx(differences.mean(), abs=1e-6)


def test_fixations_that_pile_up_on_one_pixel_tie_in_the_human_baseline(dataset, workspace):
    fixations = dataset.fixations.copy()
    first = fixations.groupby(["image", "observer"]).head(3)
    fixations.loc[first.index, ["y", "x"]] = np.array(SIZES)[first.image] / 2
    crowded = dataset.replace(fixations=fixations)
    scores = evaluate(crowded, Red(), workspace, SEED, FOLDS).scores
    errors = scores.set_index(["model", "observer", "image", "metric"]).value
    errors -= plain_scores(crowded, crowded.scored).rename_axis(errors.index.names)
    assert errors["human"].abs().max() < 1e-3


@pytest.mark.parametrize("most", [200, 7])
def test_the_candidates_likelihoods_equal_those_of_their_maps(dataset, device, monkeypatch, most):
    monkeypatch.setattr("saliency_torch.studies.scoring.baselines.TUNING_FIXATIONS", most)
    baselines = Baselines(dataset, Workspace(device, progress=False), FOLDS, SEED)
    assert 5 not in baselines.tuning.images  # It has one observer.
    for image in (0, 2, 7):
        rows = dataset.scored[dataset.scored.image == image]
        targets, others = baselines.tuning.on([image])
        assert targets.tolist() == rows.index[:: -(-len(rows) // most)].tolist()
        at_targets = baselines.center_at(baselines.folds[image], targets)
        likelihoods = human.mix_likelihoods(torch.from_numpy(others).to(device), at_targets, human.CENTER_SHARES)

        center = center_of(baselines, image)
        for width, share in [(6, 0), (9, 4), (15, 10)]:
            settings = human.OtherObservers(human.WIDTHS[width], human.CENTER_SHARES[share])
            expected = 0
            for observer, own in rows.loc[targets].groupby("observer"):
                density = human_density(rows[rows.observer != observer], settings, center)
                expected += np.log(read(density * center.size, points_in(own))).sum()
            assert likelihoods[width, share].item() == pytest.approx(expected, abs=0.1)


def test_the_densities_that_choose_the_ceiling_and_a_flat_maps_gain_are_those_of_whole_maps(dataset, device):
    baselines = Baselines(dataset, Workspace(device, progress=False), FOLDS, SEED)
    red = fit_models({"red": Red()}, baselines, refit=False)["red"]
    expected = []
    for image in calibration_images(baselines, 0):
        fitted = baselines.centers[0].double().cpu().numpy()
        center = skimage.transform.resize(fitted, SIZES[image], order=1, mode="edge")
        density = calibrated(
            dataset.stimuli[image].source[..., 0] / 255, red.calibrations[0].weights.cpu().numpy(), center
        )
        expected += list(read(density * density.size, points_in(dataset.scored[dataset.scored.image == image])))
    np.testing.assert_allclose(red.training_densities[0].cpu(), expected, rtol=0.05)

    flat = Red()
    flat.register_forward_hook(lambda _, __, maps: 0 * maps)
    gains = evaluate(dataset, flat, baselines.workspace, SEED, FOLDS).tables["fixation_scores"].red_ig
    assert gains.abs().max() > 0.01
    np.testing.assert_allclose(flat_map_gains(baselines), gains, atol=1e-4)


def test_the_model_sees_each_image_once_and_each_size_together(dataset, workspace):
    seen = []
    model = Red()
    model.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0].shape))
    evaluate(dataset, model, workspace, SEED, FOLDS)
    assert sorted((*shape[2:], shape[0]) for shape in seen) == [(70, 90, 1), (240, 320, 5), (300, 200, 2)]


def flipped(layer):
    layer.register_forward_hook(lambda _, __, maps: maps.flip(-1) ** 2)
    return layer


@pytest.mark.parametrize("layer", [st.GBVS(), st.IttiKoch(blur=0), flipped(st.GBVS())], ids=["gbvs", "itti", "hooked"])
def test_the_maps_that_are_scored_are_the_layers_own(dataset, device, layer):
    maps = HeldOutMaps(layer, dataset, Workspace(device, progress=False), dataset.folds(FOLDS, SEED), SEED)
    for images in ([6, 1], [3]):
        pixels = np.stack([dataset.stimuli[image].source for image in images])
        expected = layer(torch.from_numpy(pixels).permute(0, 3, 1, 2).to(device) / 255)
        torch.testing.assert_close(maps.batch(images), expected, atol=1e-4, rtol=0)


@pytest.mark.parametrize("layer", [st.GBVS(), st.MultiscaleContrast()], ids=["small", "full_size"])
def test_evaluate_finds_the_maps_that_were_put_in_the_cache(dataset, tmp_path, layer):
    workspace = Workspace("cpu", tmp_path / "cache", progress=False)
    write_maps(dataset, layer, tmp_path / "out", workspace, to_cache=True)
    filled = set(tmp_path.glob("cache/**/*.npy"))
    HeldOutMaps(layer, dataset, workspace, dataset.folds(FOLDS, SEED), SEED).prepare()
    assert len(filled) == len(SIZES)
    assert set(tmp_path.glob("cache/**/*.npy")) == filled
