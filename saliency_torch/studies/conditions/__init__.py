"""Do groups, tasks or periods look differently, in what, and which way?"""

from saliency_torch.studies.conditions.study import study_conditions

__all__ = ["study_conditions"]
