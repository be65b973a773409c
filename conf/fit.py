"""The choices of `fit=`: how the observer study fits its weights."""

from dataclasses import dataclass


@dataclass
class Exact:
    _target_: str = "saliency_torch.models.ExactFit"


@dataclass
class Sampled:
    _target_: str = "saliency_torch.models.SampledFit"
    negatives: int = 1  # For each saccade.


@dataclass
class SVM(Sampled):
    _target_: str = "saliency_torch.models.SVMFit"
    cost: float = 1.0


CHOICES = {
    "exact": Exact,
    "sampled": Sampled,
    "svm": SVM,
}
