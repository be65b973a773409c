"""The best predictor that a run can offer: the other observers of an image, mixed with the best model.

The other observers alone are no ceiling. A few of them sample an image's fixations thinly, and a good model beats them.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from saliency_torch.models.human import CENTER_SHARES, UNTUNED, WIDTHS, mix_likelihoods, others_density
from saliency_torch.studies.evaluate.fit import FittedModel, calibration_images
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.fixation_batches import put_by_row, upload
from saliency_torch.studies.scoring.image_batches import ImageBatch
from saliency_torch.studies.scoring.model_scores import AT_FIXATIONS, Scores

_SHARES = (*CENTER_SHARES, 1.0)
"""The candidate weights of the model. With `center` among the models, `human` and each model alone are candidates."""

_MOST_TUNING_FIXATIONS = 8_000
"""This many settle a model, a width and a weight."""

_BYTES_A_PAIR = 20
"""The scratch memory of `others_density` for each pair of an image's fixations."""


class Mix(NamedTuple):
    """One fold's ceiling.

    Attributes:
        model: the one that the other observers are mixed with.
        share: its weight.
        width: the sigma of the other observers' kernel, as a share of the image's longer side.
    """

    model: str
    share: float
    width: float


def _pixel_probabilities(scores: Mapping[str, Scores], model: str) -> np.ndarray:
    """A model's density at each fixation, as its gain was scored."""
    return scores["center"].at_fixations("value") * np.exp2(scores[model].at_fixations("ig"))


def _training_densities(
    baselines: Baselines, fitted: Mapping[str, FittedModel], scores: Mapping[str, Scores], fold: int, rows: np.ndarray
) -> dict[str, Tensor]:
    """Each model's density at some rows of a fold's `calibration_images`, as a multiple of the uniform density."""
    device = baselines.fixations.device
    calibrated_rows = baselines.fixations.rows_of(calibration_images(baselines, fold))
    places = torch.searchsorted(calibrated_rows, upload(rows, device))

    densities = {"center": baselines.center_at(fold, rows)}
    for name, own in fitted.items():
        if own.training_densities is not None:
            densities[name] = own.training_densities[fold][places]
        else:
            # A readout predicts its own training images far too well, so the held-out densities stand in.
            areas = np.array([math.prod(stimulus.size) for stimulus in baselines.dataset.stimuli], np.float32)
            of_rows = areas[baselines.dataset.scored.image.to_numpy()[rows]]
            densities[name] = upload(_pixel_probabilities(scores, name)[rows] * of_rows, device)
    return densities


def choose_mixes(baselines: Baselines, fitted: Mapping[str, FittedModel], scores: Mapping[str, Scores]) -> list[Mix]:
    """For each fold, the mix under which the fixations of the other folds are most likely."""
    tuning = baselines.tuning

    def choose(fold: int) -> Mix:
        rows, others = tuning.on(calibration_images(baselines, fold))
        if len(rows) == 0:
            return Mix("center", UNTUNED.center_share, UNTUNED.width)

        # Evenly spaced rows could all be the same fixation of their trials.
        chosen = np.random.default_rng(baselines.seed).permutation(len(rows))[:_MOST_TUNING_FIXATIONS]
        on_device = upload(others[chosen], baselines.fixations.device)
        by_model = _training_densities(baselines, fitted, scores, fold, rows[chosen])
        likelihoods = torch.stack([mix_likelihoods(on_device, density, _SHARES) for density in by_model.values()])
        model, width, share = np.unravel_index(int(likelihoods.argmax()), likelihoods.shape)
        return Mix(list(by_model)[model], _SHARES[share], WIDTHS[width])

    return list(baselines.workspace.map(choose, range(len(baselines.centers))))


def _others_at_fixations(baselines: Baselines, widths: list[float]) -> np.ndarray:
    """`others_density` at every scored fixation, with each fold's width. It is NaN on an image with one observer."""
    fixations = baselines.fixations

    def predict(batch: ImageBatch) -> tuple[ImageBatch, Tensor]:
        points, mask, rows = batch.fixations
        return batch, others_density(points, fixations.observers[rows], mask, widths[batch.kind.fold], batch.kind.size)

    def compute() -> np.ndarray:
        table = fixations.points.new_full((len(fixations.points) + 1,), torch.nan)
        batches = baselines.batches.of(baselines.with_human, lambda _, count: _BYTES_A_PAIR * count**2, "ceiling")
        for batch, densities in baselines.workspace.map(predict, batches):
            put_by_row(table, batch.fixations, densities)
        return table[:-1].cpu().numpy()

    return baselines.workspace.remember(("other observers", baselines.dataset.digest, baselines.folds, widths), compute)


def score_ceiling(baselines: Baselines, mixes: list[Mix], scores: Mapping[str, Scores]) -> Scores:
    """The ceiling's `value` and `ig` at each fixation. The other metrics would take a whole map for each trial."""
    others = _others_at_fixations(baselines, [mix.width for mix in mixes])
    fold_of_row = baselines.folds.repeat(baselines.fixations.fixation_counts)
    densities = np.empty_like(others)
    for fold, mix in enumerate(mixes):
        mixed = (1 - mix.share) * others + mix.share * _pixel_probabilities(scores, mix.model)
        np.copyto(densities, mixed, where=fold_of_row == fold)

    center = scores["center"]
    by_fixation = np.full_like(center.by_fixation, np.nan)
    by_fixation[:, AT_FIXATIONS.index("value")] = densities
    by_fixation[:, AT_FIXATIONS.index("ig")] = np.log2(densities / center.at_fixations("value"))
    return Scores(by_fixation, np.full_like(center.by_image, np.nan))
