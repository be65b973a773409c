"""What was read, before anyone trusts a result."""

from saliency_torch.studies.inspect.study import inspect_data

__all__ = ["inspect_data"]
