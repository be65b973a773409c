"""Finished runs in one table and report."""

from saliency_torch.studies.compare.study import compare

__all__ = ["compare"]
