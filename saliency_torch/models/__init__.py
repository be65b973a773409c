"""Features and fixations to fitted predictors."""

from saliency_torch.models.calibration import Calibration
from saliency_torch.models.center import center_density, fit_center
from saliency_torch.models.gaze import GazeModel
from saliency_torch.models.ring_fits import ExactFit, SampledFit, SVMFit
from saliency_torch.models.rings import RingModel

__all__ = ["Calibration", "ExactFit", "GazeModel", "RingModel", "SVMFit", "SampledFit", "center_density", "fit_center"]
