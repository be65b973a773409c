"""Fast, differentiable saliency models and eye-tracking studies."""

from saliency_torch import ops
from saliency_torch.layers import *
