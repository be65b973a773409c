"""What a map gains from its calibration alone."""

import numpy as np
from torch import Tensor

from saliency_torch.models.calibration import SAMPLES, Calibration
from saliency_torch.models.human import read_center
from saliency_torch.studies.evaluate.fit import calibration_images
from saliency_torch.studies.scoring.baselines import Baselines
from saliency_torch.studies.scoring.fixation_batches import put_by_row
from saliency_torch.studies.scoring.image_batches import ImageBatch

_BYTES_A_FIXATION = 64


def flat_map_gains(baselines: Baselines) -> np.ndarray:
    """The gain of a calibrated flat map at each scored fixation. Its density is a power of the centre bias."""
    fixations = baselines.fixations

    def calibrate(fold: int) -> Calibration:
        """All flat maps are alike, so one stands for those of all the images."""
        unit_points = fixations.unit_points[fixations.rows_of(calibration_images(baselines, fold))]
        sampled = unit_points.new_zeros(1, SAMPLES)
        counts = fixations.images.new_full((1,), len(unit_points))
        fixated = unit_points.new_zeros(len(unit_points))
        return Calibration.fit(sampled, counts, fixated, unit_points, baselines.centers[fold])

    def compute() -> np.ndarray:
        calibrations = list(baselines.workspace.map(calibrate, range(len(baselines.centers))))

        def score(batch: ImageBatch) -> tuple[ImageBatch, Tensor]:
            density = calibrations[batch.kind.fold].density(batch.center * 0, batch.log_center)
            points = batch.fixations.points
            return batch, (read_center(density, points) / read_center(batch.center, points)).log2()

        gains = fixations.points.new_empty(len(fixations.points) + 1)
        images = range(len(baselines.folds))
        batches = baselines.batches.of(images, lambda _, count: _BYTES_A_FIXATION * count, "flat map")
        for batch, values in baselines.workspace.map(score, batches):
            put_by_row(gains, batch.fixations, values)
        return gains[:-1].cpu().numpy()

    return baselines.workspace.remember(("flat map", baselines.dataset.digest, baselines.folds), compute)
