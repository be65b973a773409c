"""The settings of every run."""

from dataclasses import dataclass
from typing import Any

from saliency_torch.conf import NEEDED


@dataclass
class Run:
    # The groups, which config.yaml fills.
    experiment: Any = NEEDED
    data: Any = NEEDED
    model: Any = NEEDED
    fit: Any = NEEDED

    out: str = NEEDED  # The folder for results. Left out, it is a new one under outputs/ or multirun/.
    device: str = "auto"  # auto, cpu, cuda or cuda:N
    seed: int = 0
    cache: str | None = "${oc.env:SALIENCY_TORCH_CACHE,auto}"  # For features. auto is the user's cache folder.
    cache_gb: float = 20.0  # After a run, the features used longest ago are deleted down to this size.
    progress: bool = True
