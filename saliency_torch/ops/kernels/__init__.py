"""The Triton forms of ops, and the one place that chooses between an op's forms.

Importing this package does not import Triton: a kernel's module is loaded when a GPU first needs it.
"""

from saliency_torch.ops.kernels.choice import op
from saliency_torch.ops.kernels.forms import Form, call

__all__ = ["Form", "call", "op"]
