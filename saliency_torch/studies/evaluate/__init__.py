"""How well do models predict fixations, beside a centre bias and the other observers?"""

from saliency_torch.studies.evaluate.study import evaluate

__all__ = ["evaluate"]
