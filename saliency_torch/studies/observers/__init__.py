"""Do these people look at pictures differently, and in what? (Ye, Sugano and Sato, 2013)"""

from saliency_torch.studies.observers.study import study_observers

__all__ = ["study_observers"]
