"""The page that `train` writes."""

from saliency_torch.report.page import Report
from saliency_torch.studies.evaluate.analysis import Evaluation
from saliency_torch.studies.evaluate.report import write_report as write_evaluation


def write_report(evaluation: Evaluation) -> Report:
    """The page of `evaluate`, which also says how the saved readout differs from those that were scored."""
    report = write_evaluation(evaluation)
    report.findings.append(
        "Each score is from a readout trained on the other folds of images. The saved one, models/deep.safetensors, "
        f"was trained on all {len(evaluation.dataset.stimuli)}; use it with `model=DeepSaliency(weights=FILE)`."
    )
    report.methods.append("The saved readout was trained from scratch on all the images, and was not scored.")
    return report
