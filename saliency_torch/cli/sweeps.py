"""What the jobs of a sweep need to know of the command, which may have run in another process."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.experimental.callback import Callback
from omegaconf import DictConfig

from saliency_torch.cli.schemas import choices_in

# Every launcher passes the environment on to its jobs.
_GPUS = "SALIENCY_TORCH_VISIBLE_DEVICES"
_SWEEP = "SALIENCY_TORCH_SWEEP"


class PrepareSweep(Callback):
    """Hydra calls this before a sweep, in the command's own process. `conf/config.yaml` names it."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        _check_hydras_file(Path(config.hydra.sweep.dir, "multirun.yaml"))

        arguments = list(config.hydra.overrides.task)
        overrides = OverridesParser.create().parse_overrides(arguments)
        swept = [override.key_or_group for override in overrides if override.is_sweep_override()]
        experiments = choices_in(arguments)["experiment"] if "experiment" in swept else []
        os.environ[_SWEEP] = json.dumps({"swept": swept, "experiments": experiments})
        if "CUDA_VISIBLE_DEVICES" in os.environ:
            os.environ[_GPUS] = os.environ["CUDA_VISIBLE_DEVICES"]


def _check_hydras_file(path: Path) -> None:
    """Hydra writes a sweep's config to this file without looking. Let it replace only that of an earlier sweep."""
    if not os.path.lexists(path):
        return
    is_ours = path.is_file() and b"\n    name: saliency-torch\n" in path.read_bytes().replace(b"\r", b"")
    if not is_ours:
        # Hydra would turn an exception from a callback into a warning.
        sys.exit(f"saliency-torch: {path} exists, and no sweep of this program wrote it. Choose another out.")


def experiments_sharing(key: str) -> list[str]:
    """The sweep's experiments, if it has several and gives all of their jobs one value of the setting `key`."""
    sweep = json.loads(os.environ.get(_SWEEP, "{}"))
    return [] if key in sweep.get("swept", [key]) else sweep["experiments"]


def show_gpus() -> None:
    """submitit's local executor hides every GPU from a job that reserved none. Show it those of the command."""
    if os.environ.get("SUBMITIT_EXECUTOR") == "local" and os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        del os.environ["CUDA_VISIBLE_DEVICES"]
        if _GPUS in os.environ:
            os.environ["CUDA_VISIBLE_DEVICES"] = os.environ[_GPUS]
