"""What a run's record keeps of its results."""

from pathlib import Path

from saliency_torch.data.dataset import Dataset
from saliency_torch.report import methods
from saliency_torch.runtime.models import Model
from saliency_torch.runtime.output_folder import OutputFolder
from saliency_torch.studies.record import Details
from saliency_torch.studies.results import Results


def _copies(dataset: Dataset) -> dict[str, str]:
    originals: dict[int, str] = {}
    copies = {}
    for stimulus, picture in zip(dataset.stimuli, dataset.pictures, strict=True):
        original = originals.setdefault(picture, stimulus.name)
        if original != stimulus.name:
            copies[stimulus.name] = original
    return copies


def details_of(results: Results, dataset: Dataset | None, model: Model | None, out: Path) -> Details:
    """The details of a run whose results are saved in `out`."""
    details = Details(notices=results.report.notices, findings=results.report.findings, files=OutputFolder(out).names)
    if model is not None:
        details.model = methods.describe_model(model)
    if dataset is not None:
        details.data_name = dataset.name
        details.data = methods.describe_data(dataset)
    if dataset is not None and results.headline is not None:
        details.copies = _copies(dataset)
    return details
