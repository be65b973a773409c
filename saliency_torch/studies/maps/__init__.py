"""Writing each image's map."""

from saliency_torch.studies.maps.study import write_maps

__all__ = ["write_maps"]
