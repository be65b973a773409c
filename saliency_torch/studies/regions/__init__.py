"""Does saliency predict what is looked at, beyond size and position?"""

from saliency_torch.studies.regions.study import study_regions

__all__ = ["study_regions"]
