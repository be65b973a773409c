"""Maps and outlines to a score for each object."""

from saliency_torch.objects.overlay import object_overlay
from saliency_torch.objects.pooling import pool
from saliency_torch.objects.proto import proto_objects
from saliency_torch.objects.regions import Regions
from saliency_torch.objects.scores import score_objects

__all__ = ["Regions", "object_overlay", "pool", "proto_objects", "score_objects"]
