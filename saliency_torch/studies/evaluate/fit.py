"""What is fitted for each model before it is scored. Every fit is made for each fold, on the other folds."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from torch import Tensor

from saliency_torch.models.calibration import SAMPLES, Calibration, read_levels
from saliency_torch.report.methods import describe_model
from saliency_torch.runtime.workspace import Model
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.fixation_batches import put_by_row, upload
from saliency_torch.studies.scoring.held_out import HeldOutMaps
from saliency_torch.studies.scoring.image_batches import ImageBatch
from saliency_torch.studies.scoring.model_scores import full_size_bytes

_MOST_CALIBRATION_IMAGES = 300
"""A calibration has 25 weights, which this many images settle."""


class FittedModel(NamedTuple):
    """A model that is ready to be scored.

    Attributes:
        maps: each image's map, from weights that its fold did not train.
        calibrations: each fold's way from a map to a density, or None if the maps are densities of this data.
        training_densities: each calibration's density at the fixations on its `calibration_images`, as a multiple
            of the uniform density.
        method: the model and its settings, in words.
    """

    maps: HeldOutMaps
    calibrations: list[Calibration] | None
    training_densities: list[Tensor] | None
    method: str


def calibration_images(baselines: Baselines, fold: int) -> np.ndarray:
    """The images of the other folds that a fold's calibration is fitted on."""
    images = baselines.training_images(fold)
    spacing = math.ceil(len(images) / _MOST_CALIBRATION_IMAGES)
    return images[::spacing]


def _read_levels(baselines: Baselines, maps: HeldOutMaps, images: np.ndarray) -> tuple[Tensor, Tensor]:
    """`read_levels` of some images, in tables with a row for every image and for every scored fixation."""
    fixations = baselines.fixations

    def read(batch: ImageBatch) -> tuple[ImageBatch, Tensor, Tensor]:
        at_samples, at_fixations = read_levels(maps.batch(batch.images), batch.fixations.points)
        return batch, at_samples, at_fixations

    sampled = fixations.points.new_empty(len(baselines.folds), SAMPLES)
    fixated = fixations.points.new_empty(len(fixations.points) + 1)
    batches = baselines.batches.of(images, full_size_bytes, "calibrating")
    for batch, at_samples, at_fixations in baselines.workspace.map(read, batches):
        sampled[upload(batch.images, fixations.device)] = at_samples
        put_by_row(fixated, batch.fixations, at_fixations)
    return sampled, fixated


def calibrate(baselines: Baselines, maps: HeldOutMaps) -> tuple[list[Calibration], list[Tensor]]:
    """For each fold, the way from a map to a density that suits the other folds, and that density on them."""
    fixations = baselines.fixations
    folds = range(len(baselines.centers))
    training = [calibration_images(baselines, fold) for fold in folds]
    sampled, fixated = _read_levels(baselines, maps, np.unique(np.concatenate(training)))

    def fit(fold: int) -> tuple[Calibration, Tensor]:
        images = training[fold]
        rows = fixations.rows_of(images)
        counts = upload(fixations.fixation_counts[images], fixations.device)
        at_samples = sampled[upload(images, fixations.device)]
        data = at_samples, counts, fixated[rows], fixations.unit_points[rows], baselines.centers[fold]
        calibration = Calibration.fit(*data)
        return calibration, calibration.at_fixations(*data)

    calibrations, densities = zip(*baselines.workspace.map(fit, folds), strict=True)
    return list(calibrations), list(densities)


def fit_models(models: Mapping[str, Model], baselines: Baselines, refit: bool) -> dict[str, FittedModel]:
    """Run the models on every image, and fit what each needs on the baselines' folds.

    Args:
        models: by name.
        refit: train a deep model's readout anew for every fold.
    """
    maps = {
        name: HeldOutMaps(model, baselines.dataset, baselines.workspace, baselines.folds, baselines.seed, refit)
        for name, model in models.items()
    }
    HeldOutMaps.prepare_together(list(maps.values()))

    fitted = {}
    for name, own in maps.items():
        method = describe_model(models[name])
        if own.refitted:
            fitted[name] = FittedModel(own, None, None, method)
        else:
            fitted[name] = FittedModel(own, *calibrate(baselines, own), method)
    return fitted
