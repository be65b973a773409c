"""Tensor functions: filters, resizing, mixtures, Markov equilibria and solvers."""

from saliency_torch.ops.color import rgb_to_lab
from saliency_torch.ops.gmm import Mixture
from saliency_torch.ops.maps import gaussians, unit_range
from saliency_torch.ops.markov import concentration_equilibrium, dissimilarity_equilibrium
from saliency_torch.ops.nnls import nnls, nnls_gram
from saliency_torch.ops.resample import blur, resize

__all__ = [
    "Mixture",
    "blur",
    "concentration_equilibrium",
    "dissimilarity_equilibrium",
    "gaussians",
    "nnls",
    "nnls_gram",
    "resize",
    "rgb_to_lab",
    "unit_range",
]
