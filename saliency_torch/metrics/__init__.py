"""Maps and fixations to scores, in pysaliency's conventions."""

from saliency_torch.metrics.at_fixations import auc, ig, nss, sauc
from saliency_torch.metrics.between_maps import cc, kl, sim

HIGHER_IS_BETTER = {"nss": True, "auc": True, "sauc": True, "cc": True, "sim": True, "kl": False, "ig": True}

__all__ = ["HIGHER_IS_BETTER", "auc", "cc", "ig", "kl", "nss", "sauc", "sim"]
