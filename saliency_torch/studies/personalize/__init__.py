"""How few images does it take to learn where one person looks next?"""

from saliency_torch.studies.personalize.study import personalize

__all__ = ["personalize"]
