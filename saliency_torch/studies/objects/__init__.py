"""Which objects will be looked at, and do objects predict fixations better than pixels? (Dziemianko et al., 2013)"""

from saliency_torch.studies.objects.study import study_objects

__all__ = ["study_objects"]
