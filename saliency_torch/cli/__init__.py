"""The `saliency-torch` command. It loads torch only once there is a job to run.

`command.py` hands the arguments to Hydra, which calls `job.py` once, or once for each job of a sweep. `run.py` takes a
job from its settings to its files. The settings themselves are in `conf/`.
"""

from saliency_torch.cli.command import main

__all__ = ["main"]
